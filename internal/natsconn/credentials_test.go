package natsconn_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/test/testkit"
)

// connectWithFile connects as a receiver. It returns a function that replaces the credentials file, as the kubelet does.
func connectWithFile(t *testing.T, log *slog.Logger) (jetstream.JetStream, credentials.Keys, func([]byte)) {
	keys := testkit.Must(credentials.KeysFrom(credentials.NewRoot()))
	server := testkit.StartConfiguredNATS(t, string(testkit.Must(keys.ServerConfig()))+"resolver: MEMORY")
	dir := testkit.Files(t, files{"creds": testkit.Must(keys.Credentials(credentials.Receiver))})
	js := testkit.Must(natsconn.Connect(natsconn.Config{URL: server.URL, AuthDir: dir}, "test", log))
	t.Cleanup(js.Conn().Close)
	return js, keys, func(file []byte) {
		testkit.Check(t, os.Rename(filepath.Join(testkit.Files(t, files{"creds": file}), "creds"), filepath.Join(dir, "creds")))
	}
}

func TestAConnectionGetsThePermissionsOfANewFile(t *testing.T) {
	t.Parallel()
	js, keys, replace := connectWithFile(t, slog.New(slog.DiscardHandler))
	replace(testkit.Must(keys.Credentials(credentials.Dispatcher)))
	testkit.Eventually(t, func() error {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S"})
		return err
	})
	testkit.Must(js.UpdateStream(t.Context(), jetstream.StreamConfig{Name: "S", MaxBytes: 1 << 20}))
}

// logLines is a log's destination that passes on each line.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

func TestAConnectionOutlivesAFileThatNATSRefuses(t *testing.T) {
	t.Parallel()
	lines := make(logLines, 100)
	js, _, replace := connectWithFile(t, slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{Level: slog.LevelWarn})))
	replace(testkit.Must(testkit.Must(credentials.KeysFrom(credentials.NewRoot())).Credentials(credentials.Receiver)))
	if line := <-lines; !strings.Contains(line, "keeps the old ones") {
		t.Fatalf("got the warning %s", line)
	}
	if _, err := js.Stream(t.Context(), "S"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("the connection no longer works: %v", err)
	}
}

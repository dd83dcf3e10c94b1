package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/cli/simulate"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

// hostile contains HTML, both kinds of terminal escape, and a character that reverses the text.
const hostile = "<img src=x onerror=alert(1)><script>alert(1)</script>\x1b[2J\u009b2J\u202e"

// shop is a dev with the endpoint github, whose subscription billing posts to an application that can be broken.
type shop struct {
	replica
	t      *testing.T
	broken atomic.Bool

	mu      sync.Mutex
	handled map[string]int
}

func openShop(t *testing.T) *shop {
	s := &shop{t: t, handled: map[string]int{}}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch id := r.Header.Get("ce-id"); {
		case strings.Contains(id, "script"):
			http.Error(w, hostile, http.StatusBadRequest)
		case s.broken.Load():
			http.Error(w, "cannot book "+id+": column amount_cents does not exist", http.StatusInternalServerError)
		default:
			s.mu.Lock()
			defer s.mu.Unlock()
			s.handled[id]++
		}
	}))
	t.Cleanup(app.Close)
	manifests := githubSecret("shop", "one", "") + githubEndpoint("shop", "shop.github") + "  filter: headers['x-github-event'] != 'star'\n" +
		pushTo("shop", "billing", "retry: {schedule: [100ms]}, http: {url: '"+app.URL+"'}") + pushTo("shop", "audit", "eventTypes: [issues]")
	s.replica = launchReplica(t, "dev", "-f", testkit.Files(t, map[string][]byte{"all.yaml": []byte(manifests)}), "--data-dir", t.TempDir(),
		"--nats-listen", "127.0.0.1:0")
	s.awaitReady(t)
	return s
}

var keptAlive = &http.Transport{MaxIdleConnsPerHost: 16}

func (s *shop) post(secret string, event provider.SampleRequest) error {
	_, err := simulate.Sender{
		Provider: provider.Lookup("github"), Secret: []byte(secret), URL: s.url + "/hooks/shop/github", Transport: keptAlive,
	}.Send(s.t.Context(), event)
	return err
}

func (s *shop) send(event provider.SampleRequest) {
	s.t.Helper()
	testkit.Check(s.t, s.post("one", event))
}

// sendHostile puts hostile in every field that a sender controls. It sends an event that is dead-lettered, a duplicate, and a
// forgery, and returns their id. HTTP forbids ESC in a header, so the headers leave it out.
func (s *shop) sendHostile() string {
	id := strings.ReplaceAll(hostile, "\x1b", "")
	event := provider.SampleRequest{ID: id, Type: id, ContentType: "text/html; x=" + id, Body: []byte(hostile)}
	s.send(event)
	s.send(event)
	testkit.Check(s.t, s.post("forged", event))
	s.await(`(?s)rejected.*duplicate`, "events", "requests")
	s.await("terminated", "dlq", "list", id)
	return id
}

// deployBadly breaks the application until the events evt_0, evt_1 and so on are dead letters, and then repairs it.
func (s *shop) deployBadly(events int) {
	s.broken.Store(true)
	testkit.Check(s.t, natsio.Each(testenv.IDs("evt_", events),
		func(_ int, id string) error { return s.post("one", provider.SampleRequest{ID: id}) }))
	s.await(fmt.Sprintf(`(?m)^%d +billing`, events), "dlq", "errors")
	s.broken.Store(false)
}

// awaitHandled waits until the application has handled each event of deployBadly once. It must never handle the id except.
func (s *shop) awaitHandled(events int, except string) {
	s.t.Helper()
	testkit.Eventually(s.t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range testenv.IDs("evt_", events) {
			if times := s.handled[id]; times > 1 || (times == 0) != (id == except) {
				return fmt.Errorf("%s was handled %d times", id, times)
			}
		}
		return nil
	})
}

func (s *shop) command(args ...string) *exec.Cmd {
	return exec.CommandContext(s.t.Context(), "hookjet", append(args, "-n", "shop", "--server", "http://"+s.admin)...)
}

// try runs a command and returns its stdout and stderr. It returns an error unless the command succeeds and they match.
func (s *shop) try(pattern string, args ...string) (string, error) {
	output, err := s.command(args...).CombinedOutput()
	if err != nil || !regexp.MustCompile(pattern).Match(output) {
		err = fmt.Errorf("hookjet %q: %v: want %s in:\n%.3000s", args, err, pattern, output) //nolint:errorlint // it may be nil
	}
	return string(output), err
}

func (s *shop) expect(pattern string, args ...string) string {
	s.t.Helper()
	output, err := s.try(pattern, args...)
	testkit.Check(s.t, err)
	return output
}

func (s *shop) await(pattern string, args ...string) {
	s.t.Helper()
	testkit.Eventually(s.t, func() error {
		_, err := s.try(pattern, args...)
		if err != nil {
			time.Sleep(100 * time.Millisecond) // Each try starts a process, so poll less often than usual.
		}
		return err
	})
}

func TestAnIncidentThroughTheCLI(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.deployBadly(4000)
	s.expect(`(?s)ID: +evt_1234\n.*Subscription audit: unwanted.*Subscription billing: dead after 2 attempts: 500 Internal Server Error: cannot book evt_1234: column amount_cents.*Payload:`, "events", "get", "evt_1234")
	const group = "500 Internal Server Error: cannot book *: column amount_cents does not exist"
	s.expect(regexp.QuoteMeta(group), "dlq", "errors")
	if _, err := s.try("", "dlq", "replay", "--all", "--except", "evt_12340"); err == nil || !strings.Contains(err.Error(), "nothing was done") {
		t.Errorf("a misspelled exception gave %v", err)
	}

	replay := s.command("dlq", "replay", "--error", group, "--except", "evt_1234", "--rate", "200")
	summary := &testkit.Log{}
	replay.Stdout, replay.Stderr = summary, summary
	testkit.Check(t, replay.Start())
	s.await(`(?m)^[123]\d\d\d +billing`, "dlq", "errors")
	if err := replay.Wait(); err != nil || summary.String() != "Replayed 3999 dead letters.\n" {
		t.Fatal(err, summary)
	}
	s.awaitHandled(4000, "evt_1234")
	s.expect(`^evt_1234 [^\n]*\n$`, "dlq", "list", "--no-headers")
	s.await(`(?s)billing: acknowledged: the application responded with 200\n +Replayed at`, "events", "get", "evt_7")
	if listed := s.expect("", "events", "list", "--all", "--no-headers"); strings.Count(listed, "\n") != 4000 {
		t.Errorf("%d events are listed", strings.Count(listed, "\n"))
	}
	s.expect("Discarded 1", "dlq", "discard", "evt_1234")
	s.await("billing: discarded", "events", "get", "evt_1234")
	if log := s.Output.(*testkit.Log).String(); !regexp.MustCompile(`msg=audit user=local action=replayDeadLetters .*done=3999`).MatchString(log) {
		t.Error("the replay is not in the log")
	}
}

func TestASendersTextStaysTextInTheTerminal(t *testing.T) {
	t.Parallel()
	s, tailed := openShop(t), &testkit.Log{}
	tail := s.command("events", "tail")
	tail.Stdout = tailed
	testkit.Check(t, tail.Start())
	awaitText := func(want string) {
		testkit.Eventually(t, func() error {
			if !strings.Contains(tailed.String(), want) {
				return fmt.Errorf("the tail lacks %s: %s", want, tailed)
			}
			return nil
		})
	}
	awaitText("RECEIVED")
	id := s.sendHostile()
	awaitText("<script>")
	s.await("<script>", "events", "attempts", "--subscription", "billing")

	outputs := []string{tailed.String()}
	for _, args := range [][]string{
		{"events", "list"},
		{"events", "get", id},
		{"events", "requests"},
		{"events", "attempts", "--subscription", "billing"},
		{"dlq", "list"},
		{"dlq", "errors"},
		{"dlq", "show", id},
		{"quarantine", "list"},
		{"quarantine", "show", id},
	} {
		for _, format := range []string{"text", "json", "yaml"} {
			outputs = append(outputs, s.expect("script", append(args, "-o", format)...))
		}
	}
	for _, output := range outputs {
		if strings.ContainsAny(output, "\x1b\u009b\u202e") {
			t.Errorf("a terminal would act on %q", output)
		}
	}
	for format, asJSON := range map[string]func([]byte) ([]byte, error){
		"json": func(text []byte) ([]byte, error) { return text, nil }, "yaml": yaml.YAMLToJSON,
	} {
		var got struct{ ID, Text string }
		if err := json.Unmarshal(testkit.Must(asJSON([]byte(s.expect("", "events", "get", id, "-o", format)))), &got); err != nil ||
			got.ID != id || got.Text != hostile {
			t.Errorf("%s: got %q, %v", format, got, err)
		}
	}
	if payload := s.expect("", "events", "get", id, "--payload"); payload != hostile {
		t.Errorf("the payload is %q", payload)
	}
}

// Package natsconn connects hookjet's processes to NATS with shared settings, and checks the connection and the server's
// version.
package natsconn

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// Config holds the address of NATS and the credentials for it.
type Config struct {
	URL string // URL has one or more server URLs, separated by commas.
	// AuthDir is a directory of credential files. See natsio.AuthOptions.
	AuthDir string
	CAFile  string
	Domain  string
	Options []nats.Option
}

// WithoutCredentials removes any user, password or token from a list of URLs.
func WithoutCredentials(urls string) string { return userInfo.ReplaceAllString(urls, "$1$2") }

var userInfo = regexp.MustCompile(`(^|,)\s*(\w+://)?[^,]*@`)

// Connect returns a JetStream client without waiting for the connection. The client connects and reconnects in the background,
// with no limit on attempts. It also reconnects when the file creds in config.AuthDir changes.
func Connect(config Config, name string, log *slog.Logger) (jetstream.JetStream, error) {
	connected := func(conn *nats.Conn) { log.Info("connected to NATS", "server", conn.ConnectedAddr()) }
	options := []nats.Option{
		nats.Name(name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		// Do not buffer while disconnected. A buffered publish could arrive long after its ledger lookup, and store a duplicate.
		nats.ReconnectBufSize(-1),
		// Detect a server that has stopped responding, and switch to another server before senders time out.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(5 * time.Second),
		nats.ReconnectOnFlusherError(),
		// A large buffer lets one write carry a whole burst of events, even if the events are large.
		nats.WriteBufferSize(1 << 20),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("disconnected from NATS", "error", err) }),
		nats.ReconnectErrHandler(logReconnectErrors(log)),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS error", "error", err) }),
	}
	file := new(credentialsFile)
	if config.AuthDir != "" {
		auth, err := natsio.AuthOptions(config.AuthDir)
		if err != nil || len(auth) == 0 {
			return nil, cmp.Or(err, errors.New(config.AuthDir+" has none of creds, nkey, token, user and tls.crt"))
		}
		options = append(append(options, auth...), file.track)
	}
	if config.CAFile != "" {
		options = append(options, nats.RootCAs(config.CAFile))
	}
	conn, err := nats.Connect(config.URL, append(options, config.Options...)...)
	if _, isURLError := errors.AsType[*url.Error](err); isURLError {
		// The error would repeat the URL, password included.
		return nil, errors.New("the NATS URL is not valid: want nats://HOST:PORT")
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	if file.read != nil {
		go file.follow(conn, log)
	}
	return natsio.JetStream(conn, config.Domain)
}

// logReconnectErrors returns a handler that logs at most one failed reconnect every 30 seconds.
func logReconnectErrors(log *slog.Logger) nats.ConnErrHandler {
	sometimes := &rate.Sometimes{Interval: 30 * time.Second}
	return func(_ *nats.Conn, err error) {
		sometimes.Do(func() { log.Warn("cannot reach NATS, still trying", "error", err) })
	}
}

// ErrTooOld means that the NATS server lacks bug fixes that hookjet's guarantees depend on.
var ErrTooOld = errors.New("hookjet needs NATS 2.12.9, 2.14.1 or later")

// Check returns an error if the connection is down or the server is too old.
func Check(conn *nats.Conn) error {
	if !conn.IsConnected() {
		return connectError(conn)
	}
	return CheckVersion(conn.ConnectedServerVersion())
}

// CheckVersion returns an error that wraps ErrTooOld if hookjet does not support a server version.
func CheckVersion(version string) error {
	v := "v" + version
	if version == "" || semver.Compare(v, "v2.14.1") >= 0 || semver.MajorMinor(v) == "v2.12" && semver.Compare(v, "v2.12.9") >= 0 {
		return nil // An empty version means that the connection has just broken.
	}
	return fmt.Errorf("%w, and the server is %s; upgrade it", ErrTooOld, version)
}

// connectError returns the reason why a connection is down. It dials once more, because a reconnecting client does not keep its
// errors.
func connectError(conn *nats.Conn) error {
	return cmp.Or(tryConnecting(conn.Opts), nats.ErrDisconnected)
}

// tryConnecting opens and closes one connection with the servers and the credentials of the options.
func tryConnecting(o nats.Options) error {
	trial, err := nats.Options{
		Url: o.Url, Servers: o.Servers, Timeout: time.Second,
		Secure: o.Secure, TLSConfig: o.TLSConfig, TLSCertCB: o.TLSCertCB, RootCAsCB: o.RootCAsCB,
		UserJWT: o.UserJWT, Nkey: o.Nkey, SignatureCB: o.SignatureCB, UserInfo: o.UserInfo, TokenHandler: o.TokenHandler,
	}.Connect()
	if err == nil {
		trial.Close()
	}
	return err
}

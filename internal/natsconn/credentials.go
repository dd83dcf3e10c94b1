package natsconn

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// fileInterval is how often a credentials file is read. refusedInterval is the pause after NATS has refused the file's credentials.
const fileInterval, refusedInterval = 500 * time.Millisecond, 5 * time.Second

// credentialsFile moves a connection to new credentials when their file changes. NATS checks a user and its permissions only
// when the user connects, so the connection would otherwise keep the old credentials until it breaks.
type credentialsFile struct {
	// read returns the JWT that is in the file now. It is nil if the connection uses another kind of credentials.
	read nats.UserJWTHandler
	// presented is the JWT of the connection's latest attempt to connect.
	presented atomic.Value
}

// track is a nats.Option that records each JWT that the connection presents. It must follow the option that sets the JWT.
func (f *credentialsFile) track(options *nats.Options) error {
	if f.read = options.UserJWT; f.read != nil {
		options.UserJWT = func() (string, error) {
			token, err := f.read()
			f.presented.Store(token)
			return token, err
		}
	}
	return nil
}

// follow reconnects after each change of the file, until the connection is closed. It tries the new credentials on another
// connection first, so that a wrong file cannot end a connection that works.
func (f *credentialsFile) follow(conn *nats.Conn, log *slog.Logger) {
	warnings := rate.Sometimes{Interval: time.Minute}
	for ; !conn.IsClosed(); time.Sleep(fileInterval) {
		if token, err := f.read(); err != nil || token == f.presented.Load() || !conn.IsConnected() {
			continue
		}
		trial := conn.Opts
		trial.UserJWT = f.read
		if err := tryConnecting(trial); err != nil {
			warnings.Do(func() {
				log.Warn("cannot connect to NATS with the new credentials, and keeps the old ones", "error", err)
			})
			time.Sleep(refusedInterval)
			continue
		}
		log.Info("reconnecting to NATS with new credentials")
		_ = conn.ForceReconnect() // It fails only if the connection is closed.
	}
}

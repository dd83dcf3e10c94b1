package dev

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// keepRequests loads or generates the sealing key, and puts the spool into the data folder.
func (l *loop) keepRequests() error {
	l.Serve.Sealer = new(kept.Sealer)
	dir := filepath.Join(l.DataDir, "kept")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Processes that share an external NATS may share the data folder, and must then agree on one key.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	key, err := readOrCreate(filepath.Join(dir, "sealing-key"), kept.NewKey())
	if err == nil {
		l.Serve.Sealer.SetKey(key)
		// Each NATS has its own spool, so that an event is never stored in another NATS than the one that it was meant for.
		nats := sha256.Sum256([]byte(natsconn.WithoutCredentials(l.NATS.URL)))
		l.Serve.SpoolDir = filepath.Join(dir, fmt.Sprintf("spool-%.4x", nats))
	}
	return err
}

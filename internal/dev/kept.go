package dev

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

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
		l.Serve.SpoolDir = filepath.Join(dir, "spool")
	}
	return err
}

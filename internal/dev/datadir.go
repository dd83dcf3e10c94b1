package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// dataFormat is the version of the data folder's layout. In this version:
//   - nats/ is the NATS server's store.
//   - signing/ has the generated signing secrets.
//   - webhooks/ has the manifests of the webhooks that were registered through the API.
//   - kept/ has the sealing key and the spool.
//   - demo.yaml is the demo's manifest.
const dataFormat = "1"

// openDataDir creates the data folder and locks it, because two NATS servers on one store would corrupt the store.
func openDataDir(dir string) (unlock func(), err error) {
	_, statErr := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another hookjet dev is using %s; stop it, or pass another --data-dir", dir)
	}
	unlock = func() { _ = lock.Unlock() }
	err = checkFormat(dir)
	if err == nil && statErr != nil {
		// Payloads and the demo's secret must not be committed by accident.
		err = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// checkFormat returns an error if the data folder has another format version. In a new folder, it writes the current version.
func checkFormat(dir string) error {
	file := filepath.Join(dir, "format")
	found, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(found) == 0 {
		return os.WriteFile(file, []byte(dataFormat+"\n"), 0o600)
	}
	if version := strings.TrimSpace(string(found)); err == nil && version != dataFormat {
		return fmt.Errorf("%s has data format %q, and this hookjet reads %s; use a newer hookjet, or another --data-dir", dir, version, dataFormat)
	}
	return err
}

// writeSecretFile atomically replaces a file that contains a secret. Only the user can read the file, and Git ignores its
// folder.
func writeSecretFile(file string, content []byte) error {
	dir := filepath.Dir(file)
	temporary, gitignore := filepath.Join(dir, ".draft"), filepath.Join(dir, ".gitignore")
	err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(gitignore, []byte("*\n"), 0o600), os.WriteFile(temporary, content, 0o600))
	if err != nil {
		return err
	}
	return os.Rename(temporary, file)
}

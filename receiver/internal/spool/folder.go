package spool

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Each process has a subfolder, which it locks. In it, a request's file is named <namespace>_<endpoint>_<Unix nanoseconds>_<digest>.
const (
	lockName  = "lock"
	draftName = "draft"
)

// Open creates the process's subfolder, and takes over the requests of every process that used the same folder and has ended.
// It does nothing once it has succeeded.
func (s *Spool) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open()
}

func (s *Spool) open() error {
	if s.isOpen {
		return nil
	}
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return err
	}
	// Without this lock, another process could take over the new subfolder before it is locked.
	opening := flock.New(filepath.Join(s.root, lockName))
	if err := opening.Lock(); err != nil {
		return err
	}
	defer opening.Close()
	if err := cmp.Or(os.MkdirAll(s.dir, 0o700), s.lock.Lock()); err != nil {
		return err
	}
	locks, _ := fs.Glob(os.DirFS(s.root), "*/"+lockName) // It fails only for an invalid pattern.
	for _, lock := range locks {
		if err := s.takeOver(filepath.Join(s.root, filepath.Dir(lock))); err != nil {
			return err
		}
	}
	s.isOpen = true
	return nil
}

// takeOver moves the requests from a subfolder, unless its process is still running, as this process is.
func (s *Spool) takeOver(dir string) error {
	lock := flock.New(filepath.Join(dir, lockName))
	defer lock.Close()
	if hasEnded, err := lock.TryLock(); !hasEnded {
		return err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		entry, isRequest := entryOf(file.Name())
		if !isRequest || s.entries[entry.ID] != nil {
			continue
		}
		info, err := file.Info()
		if err == nil {
			err = os.Rename(filepath.Join(dir, file.Name()), s.pathOf(entry))
		}
		if err != nil {
			return err
		}
		entry.size = blocksOf(info.Size())
		s.index(entry)
	}
	return os.RemoveAll(dir)
}

// Close unlocks the spool. Its requests stay for the next process.
func (s *Spool) Close() { _ = s.lock.Close() }

func (s *Spool) pathOf(entry *Entry) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s_%s_%d_%s", entry.Namespace, entry.Endpoint, entry.ReceivedAt.UnixNano(), entry.Digest))
}

func entryOf(name string) (entry *Entry, isRequest bool) {
	parts := strings.Split(name, "_")
	if len(parts) != 4 {
		return nil, false
	}
	nanoseconds, err := strconv.ParseInt(parts[2], 10, 64)
	return &Entry{ID: ID{parts[0], parts[1], parts[3]}, ReceivedAt: time.Unix(0, nanoseconds)}, err == nil
}

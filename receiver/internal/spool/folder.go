package spool

import (
	"errors"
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

// Open creates a spool of at most limit bytes in a new subfolder of root. It takes over the requests of every process that used
// root and has ended.
func Open(root string, limit int64) (*Spool, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	// Without this lock, another process could take over the new subfolder before it is locked.
	opening := flock.New(filepath.Join(root, lockName))
	if err := opening.Lock(); err != nil {
		return nil, err
	}
	defer opening.Close()
	others, _ := fs.Glob(os.DirFS(root), "*/"+lockName) // It fails only for an invalid pattern.
	dir, err := os.MkdirTemp(root, "")
	if err != nil {
		return nil, err
	}
	s := &Spool{dir: dir, limit: limit, lock: flock.New(filepath.Join(dir, lockName)), entries: map[ID]*Entry{}, usage: map[string]Usage{}}
	err = s.lock.Lock()
	for _, lock := range others {
		err = errors.Join(err, s.takeOver(filepath.Join(root, filepath.Dir(lock))))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// takeOver moves the requests from the subfolder of another process, unless that process is still running.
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

// Package spool keeps sealed requests in a folder while NATS cannot store their events. It limits the folder's size, and gives
// each namespace a share of it. Start reading at Spool.Add.
//
// Each request is one file. The files are not synced to disk, because the spool must only survive a restart of the process.
package spool

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// blockSize is the unit in which a file system gives space to a file.
const blockSize = 4 << 10

// ErrFull means that a namespace has used its share of the spool.
var ErrFull = errors.New("the namespace's share of the spool is full")

// Spool is the spool of one process. It is safe for concurrent use.
type Spool struct {
	root, dir string
	limit     int64
	lock      *flock.Flock

	mu      sync.Mutex
	isOpen  bool
	entries map[ID]*Entry
	usage   map[string]Usage // by namespace
}

// New returns a spool of at most limit bytes, in a new subfolder of root. It does not touch the disk yet.
func New(root string, limit int64) *Spool {
	dir := filepath.Join(root, rand.Text())
	return &Spool{
		root: root, dir: dir, limit: limit, lock: flock.New(filepath.Join(dir, lockName)), entries: map[ID]*Entry{}, usage: map[string]Usage{},
	}
}

// ID identifies a request. The retries of a request have the same ID, so the spool keeps one of them.
type ID struct{ Namespace, Endpoint, Digest string }

// Entry is a request in the spool.
type Entry struct {
	ID
	ReceivedAt time.Time
	size       int64
	// holders counts the callers of Add that have not called Release.
	holders int
}

// Usage is the part of the spool that a namespace uses.
type Usage struct{ Requests, Bytes int64 }

// Add writes a request, unless the spool already has it. Waiting leaves the request out until the caller calls Release, because
// the caller may still store the events itself. The argument namespaces is the number of namespaces that share the spool.
func (s *Spool) Add(id ID, receivedAt time.Time, sealed []byte, namespaces int) (*Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("opening the spool: %w", err)
	}
	entry := s.entries[id]
	if entry == nil {
		entry = &Entry{ID: id, ReceivedAt: receivedAt, size: blocksOf(int64(len(sealed)))}
		if !s.hasRoom(entry, namespaces) {
			return nil, ErrFull
		}
		if err := s.write(entry, sealed); err != nil {
			return nil, fmt.Errorf("writing to the spool: %w", err)
		}
		s.index(entry)
	}
	entry.holders++
	return entry, nil
}

// hasRoom reports whether an entry fits. Half of the spool is divided equally among the namespaces. A namespace that has used its
// part may also use the other half, for as long as that has room.
func (s *Spool) hasRoom(entry *Entry, namespaces int) bool {
	reserved, own := s.limit/2/int64(max(namespaces, 1)), s.usage[entry.Namespace].Bytes+entry.size
	total, shared := own, max(own-reserved, 0)
	for namespace, usage := range s.usage {
		if namespace != entry.Namespace {
			total, shared = total+usage.Bytes, shared+max(usage.Bytes-reserved, 0)
		}
	}
	return total <= s.limit && (own <= reserved || shared <= s.limit/2)
}

// write creates an entry's file. The file gets its name only when it is complete.
func (s *Spool) write(entry *Entry, sealed []byte) error {
	draft := filepath.Join(s.dir, draftName)
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), os.WriteFile(draft, sealed, 0o600)); err != nil {
		return err
	}
	return os.Rename(draft, s.pathOf(entry))
}

func (s *Spool) index(entry *Entry) {
	usage := s.usage[entry.Namespace]
	s.entries[entry.ID], s.usage[entry.Namespace] = entry, Usage{usage.Requests + 1, usage.Bytes + entry.size}
}

// Release ends the hold that Add has given to its caller.
func (s *Spool) Release(entry *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.holders--
}

// Remove deletes a request. It does nothing if the request has already been removed.
func (s *Spool) Remove(entry *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[entry.ID] != entry {
		return
	}
	_ = os.Remove(s.pathOf(entry)) // If the file stays, the next process finds that its events are duplicates.
	delete(s.entries, entry.ID)
	if usage := s.usage[entry.Namespace]; usage.Requests > 1 {
		s.usage[entry.Namespace] = Usage{usage.Requests - 1, usage.Bytes - entry.size}
	} else {
		delete(s.usage, entry.Namespace)
	}
}

// Read returns the sealed request of an entry.
func (s *Spool) Read(entry *Entry) ([]byte, error) { return os.ReadFile(s.pathOf(entry)) }

// Waiting returns the requests that no caller of Add holds. Each slice has the requests of one endpoint, oldest first.
func (s *Spool) Waiting() (byEndpoint [][]*Entry) {
	groups := map[ID][]*Entry{}
	s.mu.Lock()
	for id, entry := range s.entries {
		if id.Digest = ""; entry.holders == 0 {
			groups[id] = append(groups[id], entry)
		}
	}
	s.mu.Unlock()
	for _, entries := range groups {
		slices.SortFunc(entries, func(a, b *Entry) int {
			return cmp.Or(a.ReceivedAt.Compare(b.ReceivedAt), cmp.Compare(a.Digest, b.Digest))
		})
		byEndpoint = append(byEndpoint, entries)
	}
	return byEndpoint
}

func blocksOf(size int64) int64 { return (size + blockSize - 1) / blockSize * blockSize }

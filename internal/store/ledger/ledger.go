// Package ledger is the deduplication index. It remembers which events are stored, even after the stream's duplicate window has
// passed. A lookup of a new event needs no round trip to NATS.
//
// The event stream is the source of truth. Receivers collect the fingerprints of the events that the stream has stored,
// write them as pages to a key-value bucket, and cache them in memory. A fingerprint is recorded only after its event is
// stored, so a crash cannot make a lost event look like a duplicate. There is no leader: any receiver may write any page.
//
// Start with StreamLedger.LookUp in stream.go. catchup.go keeps the cache current, and page.go defines the stored format.
package ledger

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Ledger holds a StreamLedger for each stream that a receiver publishes to. It keeps their memory within a shared limit.
type Ledger struct {
	lifetime context.Context
	js       jetstream.JetStream
	log      *slog.Logger
	maxIDs   int64

	mu      sync.Mutex
	streams map[string]*StreamLedger
	planned *listing // see nextListing

	retention    atomic.Int64 // how long the bucket keeps a page, as a time.Duration
	evicted      atomic.Int64 // the number of ids that were dropped early to stay within maxIDs
	evictionMu   sync.Mutex
	limitWarning rate.Sometimes
}

// New starts a ledger that runs until ctx ends. It uses about memoryLimit bytes at most.
func New(ctx context.Context, js jetstream.JetStream, memoryLimit int64, log *slog.Logger) *Ledger {
	l := &Ledger{
		lifetime: ctx, js: js, log: log,
		maxIDs:       memoryLimit / bytesPerID,
		streams:      map[string]*StreamLedger{},
		limitWarning: rate.Sometimes{Interval: time.Hour},
	}
	l.retention.Store(int64(MaxRetention))
	go l.expireOldIDs(ctx)
	return l
}

// ForStream returns the ledger of a stream. The first call starts to load it in the background, and does not wait for NATS.
func (l *Ledger) ForStream(namespace, stream string) *StreamLedger {
	l.mu.Lock()
	defer l.mu.Unlock()
	if existing := l.streams[stream]; existing != nil {
		return existing
	}
	following, stop := context.WithCancel(l.lifetime)
	s := &StreamLedger{ledger: l, namespace: namespace, stream: stream, opened: time.Now(), stop: stop}
	s.state.Store(emptyState())
	s.acks.conn, s.acks.subjectPrefix = l.js.Conn(), wire.LedgerAcksSubject(stream)+"."
	// These calls still work after stop, because requests that are in flight may still use the StreamLedger.
	s.catchUp.work = func() error { return s.readToHead(l.lifetime) }
	s.validate.work = func() error { return s.validateCache(l.lifetime) }
	l.streams[stream] = s
	go s.follow(following)
	return s
}

// Keep stops and removes the ledgers of all streams that are not in the set.
func (l *Ledger) Keep(streams map[string]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, s := range l.streams {
		if !streams[name] {
			s.stop()
			delete(l.streams, name)
		}
	}
}

// Loading reports whether the first attempt to load some stream's ledger is still running.
// If NATS is down, that attempt fails quickly, so readiness does not wait for NATS.
func (l *Ledger) Loading() bool {
	return slices.ContainsFunc(l.allStreams(), func(s *StreamLedger) bool { return !s.firstLoadEnded.Load() })
}

func (l *Ledger) allStreams() []*StreamLedger {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.streams))
}

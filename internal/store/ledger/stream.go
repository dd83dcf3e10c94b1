package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrBehind means that the ledger has no record of an event, but could not catch up with the stream.
// If the caller publishes the event anyway, the event may be stored twice.
var ErrBehind = errors.New("the ledger is behind the stream")

// StreamLedger is the ledger of one event stream.
type StreamLedger struct {
	ledger            *Ledger
	namespace, stream string
	opened            time.Time
	stop              context.CancelFunc

	acks     ackBroadcast
	state    atomic.Pointer[state]
	catchUp  coalescedCall // runs readToHead, which alone replaces the cache and the snapshot
	validate coalescedCall // runs validateCache, which is the only user of validated
	// validated has two snapshots. validateCache has confirmed that validated.latest includes the history of validated.base.
	validated struct{ base, latest *Snapshot }
	// firstLoadEnded is set when the first attempt to load has succeeded or failed.
	firstLoadEnded atomic.Bool
	// pagesLost is set when a page has disappeared from the bucket.
	pagesLost atomic.Bool
	// evictedThrough is the time, in Unix seconds, before which ids may have been evicted to save memory.
	evictedThrough atomic.Int64
}

// state is what a StreamLedger knows at one moment. A catch-up reads the stream's new events into the cache, and then replaces the
// whole state.
type state struct {
	cache *fingerprintCache
	// snapshot is nil before the first load. The cached fingerprints are valid only while the stream's history
	// still includes the last message of this snapshot.
	snapshot *Snapshot
	// completeAt is the start of the last successful catch-up. Every event that was stored before it is in the cache.
	completeAt time.Time
	// isComplete is set if the cache has every event of the snapshot.
	isComplete bool
}

func emptyState() *state { return &state{cache: &fingerprintCache{index: newIndex()}} }

// isCurrent reports whether every event that the cache lacks is still within the stream's duplicate window, so that NATS
// would drop a repeat. The cache may be behind by only half of the window. The other half is the time that a publish has to reach
// NATS.
func (s *state) isCurrent(now time.Time) bool {
	return s.snapshot != nil && !s.cache.invalid.Load() && now.Sub(s.completeAt) < s.snapshot.duplicateWindow/2
}

// fingerprintCache holds the entries of a stream in memory. A stream that is restored or created again gets a new cache.
type fingerprintCache struct {
	*index
	lastSequence uint64      // the cache has the entries up to this sequence
	invalid      atomic.Bool // set when the stream has lost events that are in the cache
}

// lookUp sets Seen in each lookup, and returns the number of events that were seen.
func (c *fingerprintCache) lookUp(lookups []Lookup, now time.Time, ttl time.Duration) (hits int) {
	for i := range lookups {
		lookups[i].Seen = !c.invalid.Load() && c.contains(lookups[i].Fingerprint, stampOf(now), maxAge(ttl))
		if lookups[i].Seen {
			hits++
		}
	}
	return hits
}

// Lookup is the query for one event. The caller sets Fingerprint, and LookUp sets Seen.
type Lookup struct {
	Fingerprint Fingerprint
	Seen        bool
}

// LookUp sets Seen for each event that was stored within the ttl. If Seen is false, the caller can publish the event with its
// fingerprint as the Nats-Msg-Id, and the stream will store the event once. Seen is also valid when the error is ErrBehind.
//
// A new event normally needs no round trip to NATS. A duplicate needs a round trip to confirm that the stream has not
// lost the event, and concurrent lookups share that round trip.
func (l *StreamLedger) LookUp(lookups []Lookup, ttl time.Duration, deadline time.Time) error {
	for caughtUp := false; ; caughtUp = true {
		now, known := time.Now(), l.state.Load()
		hits := known.cache.lookUp(lookups, now, ttl)
		if hits > 0 {
			if err := l.validate.start().wait(deadline); err != nil {
				return fmt.Errorf("confirming a duplicate: %w", err)
			}
			if known.cache.invalid.Load() {
				hits = known.cache.lookUp(lookups, now, ttl)
			}
		}
		if hits == len(lookups) || known.isCurrent(now) {
			return nil
		}
		if caughtUp {
			return ErrBehind
		}
		if err := l.CatchUp(deadline); err != nil {
			return err
		}
	}
}

// IsLoaded reports whether a catch-up has succeeded since the ledger was opened.
func (l *StreamLedger) IsLoaded() bool { return !l.state.Load().completeAt.IsZero() }

// CatchUp reads the stream's new events. After it, a LookUp sees every event that was stored before the call.
func (l *StreamLedger) CatchUp(deadline time.Time) error {
	if err := l.catchUp.start().wait(deadline); err != nil {
		return fmt.Errorf("%w: %w", ErrBehind, err)
	}
	return nil
}

// Attempt reports the PubAcks of one try to publish. It remembers the stream's leader epoch from before the publish. An epoch is a
// period in which the stream has one leader; see leaderEpoch.
type Attempt struct {
	ledger *StreamLedger
	epoch  string
}

// Attempt returns the value through which the caller reports its PubAcks. Call it before the publish.
func (l *StreamLedger) Attempt() Attempt {
	if snapshot := l.state.Load().snapshot; snapshot != nil {
		return Attempt{l, snapshot.epoch}
	}
	return Attempt{ledger: l}
}

// Stored reports a PubAck to the ledger. If the event is the last event of a page, this receiver writes the page.
func (a Attempt) Stored(fingerprint Fingerprint, sequence uint64) {
	a.ledger.acks.publish(a.epoch, sequence, newEntry(fingerprint, time.Now()))
	if sequence%pageSize == 0 {
		a.ledger.catchUp.start()
	}
}

// validateCache invalidates the cache if the stream was deleted, or was restored to a state without the cached events.
func (l *StreamLedger) validateCache(ctx context.Context) error {
	known := l.state.Load()
	if known.snapshot == nil {
		return nil
	}
	// Each check starts from the previous check, so that no message, however large, is fetched twice.
	if l.validated.base != known.snapshot {
		l.validated.base, l.validated.latest = known.snapshot, known.snapshot
	}
	now, intact, err := NextSnapshot(ctx, l.ledger.js, l.stream, l.validated.latest)
	switch {
	case intact:
		l.validated.latest = now
	case err == nil || errors.Is(err, jetstream.ErrStreamNotFound):
		l.invalidate(known.cache)
	default:
		return err
	}
	return nil
}

func (l *StreamLedger) invalidate(cache *fingerprintCache) {
	wasInvalid := cache.invalid.Swap(true)
	if !wasInvalid && cache.size.Load() > 0 {
		l.ledger.log.Warn("the stream was deleted or lost events; reloading its ledger, so that they can be sent again", "stream", l.stream)
	}
}

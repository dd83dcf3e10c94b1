package ledger

import (
	"context"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// listing is one listing of the event streams, which all quiet streams share. The other fields are valid once done is closed.
type listing struct {
	done      chan struct{}
	requested time.Time
	streams   natsio.Listing
}

// nextListing returns a listing that has not been requested yet. If none is planned, it plans one for after the pause.
func (l *Ledger) nextListing(pause time.Duration) *listing {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.planned == nil {
		next := &listing{done: make(chan struct{})}
		l.planned = next
		time.AfterFunc(pause, func() {
			defer close(next.done)
			l.mu.Lock()
			l.planned = nil
			l.mu.Unlock()
			next.requested = time.Now()
			next.streams = natsio.RespondingStreams(l.lifetime, l.js, wire.Below(wire.StreamSubject("*")))
		})
	}
	return l.planned
}

// waitWhileQuiet returns when the stream needs a catch-up, or with false when ctx ends. A listing that shows the same last message
// proves as much as a catch-up that finds nothing, so the cache stays current without a call for each stream.
func (l *StreamLedger) waitWhileQuiet(ctx context.Context, known *state) bool {
	for {
		next := l.ledger.nextListing(known.snapshot.followPause())
		select {
		case <-ctx.Done():
			return false
		case <-next.done:
		}
		info := next.streams[l.stream]
		if info == nil || !known.snapshot.hasSameHead(snapshotOf(l.ledger.js, info)) || known.cache.invalid.Load() || l.pagesLost.Load() {
			return true
		}
		confirmed := *known
		confirmed.completeAt = next.requested
		if !l.state.CompareAndSwap(known, &confirmed) { // A request has started a catch-up.
			return true
		}
		known = &confirmed
	}
}

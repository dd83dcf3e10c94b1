package ledger

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

const (
	retryDelay = 500 * time.Millisecond
	// If the stream has more new events than waitForAcksAbove, a catch-up first waits for the receivers' broadcasts.
	waitForAcksAbove = 256
)

// follow catches up with the stream regularly until ctx ends, so that requests seldom have to wait for a catch-up.
func (l *StreamLedger) follow(ctx context.Context) {
	if subscription, err := l.acks.conn.Subscribe(l.acks.subjectPrefix+"*", l.acks.receive); err == nil {
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
	warning := rate.Sometimes{Interval: time.Minute}
	for running := true; running; {
		before := l.state.Load().snapshot
		catchUp := l.catchUp.start()
		<-catchUp.done
		l.firstLoadEnded.Store(true)
		err := catchUp.err
		if err == nil {
			err = l.rewriteLostPages(ctx)
		}
		switch known := l.state.Load(); {
		case err != nil || known.snapshot == nil:
			if ctx.Err() == nil {
				warning.Do(func() { l.ledger.log.Warn("cannot update the ledger", "stream", l.stream, "error", err) })
			}
			running = natsio.Sleep(ctx, retryDelay)
		case known.isComplete && (before == nil || before.hasSameHead(known.snapshot)):
			running = l.waitWhileQuiet(ctx, known)
		default:
			running = natsio.Sleep(ctx, known.snapshot.followPause())
		}
	}
}

// followPause returns the time until the next catch-up. It is random, so that receivers read each other's pages instead of racing to
// write them.
func (s *Snapshot) followPause() time.Duration {
	return s.duplicateWindow/16 + rand.N(s.duplicateWindow/8+1)
}

// readToHead brings the cache and the bucket up to date with the stream's last message.
func (l *StreamLedger) readToHead(ctx context.Context) error {
	started, known := time.Now(), l.state.Load()
	// The old head is checked after the new head was read. A restore at any moment then fails this check or the next check.
	snapshot, intact, err := NextSnapshot(ctx, l.ledger.js, l.stream, known.snapshot)
	if err != nil {
		return err
	}
	snapshot.acks = &l.acks
	l.acks.setEpoch(snapshot.epoch)
	if !intact {
		l.invalidate(known.cache)
	}
	if known.cache.invalid.Load() {
		known = emptyState()
	}
	cache := known.cache
	l.state.Store(&state{cache: cache, snapshot: snapshot, completeAt: known.completeAt})
	if cache.lastSequence < snapshot.head.sequence {
		if snapshot.epoch != "" && snapshot.head.sequence-cache.lastSequence > waitForAcksAbove {
			time.Sleep(3 * broadcastDelay)
		}
		err = l.readPages(ctx, snapshot, cache.lastSequence, func(p *page, retention time.Duration) {
			l.addToCache(cache, p, snapshot, retention)
		})
	}
	if wasLoaded := !known.completeAt.IsZero(); err != nil && wasLoaded {
		l.pagesLost.Store(true)
		if l.readWithoutBucket(ctx, snapshot, cache) {
			err = nil
		}
	}
	if err == nil {
		l.acks.dropThrough(cache.lastSequence)
		l.state.Store(&state{cache: cache, snapshot: snapshot, completeAt: started, isComplete: true})
	}
	return err
}

// readPages visits every page that has entries after a sequence, in order. It writes the pages that the bucket lacks.
func (l *StreamLedger) readPages(ctx context.Context, snapshot *Snapshot, after uint64, visit func(*page, time.Duration)) error {
	pages, err := newPageIterator(ctx, snapshot)
	if err != nil {
		return err
	}
	l.ledger.retention.Store(int64(pages.store.retention))
	if after == 0 {
		err = pages.seekOldest(ctx)
	} else {
		pages.start = pageOf(after + 1)
		var last *page
		last, err = pages.store.load(ctx, pageOf(after))
		if err == nil && last.last().sequence < after {
			l.pagesLost.Store(true)
		}
	}
	if err != nil {
		return err
	}
	for number := pages.start; number <= pageOf(snapshot.head.sequence); number++ {
		p, err := pages.complete(ctx, number)
		if err != nil {
			return err
		}
		visit(p, pages.store.retention)
	}
	return nil
}

// readWithoutBucket fills the cache from the stream alone, so that a failing bucket does not delay requests.
// It gives up at a gap in the sequences, because the gap may be a retired event that only a page records.
func (l *StreamLedger) readWithoutBucket(ctx context.Context, snapshot *Snapshot, cache *fingerprintCache) (isComplete bool) {
	for cache.lastSequence < snapshot.head.sequence {
		p := &page{number: pageOf(cache.lastSequence + 1)}
		err := snapshot.fill(ctx, p, cache.lastSequence+1, min(p.end(), snapshot.head.sequence))
		if err != nil || slices.Contains(p.between(cache.lastSequence, p.end()), entry{}) {
			return false
		}
		l.addToCache(cache, p, snapshot, MaxRetention)
	}
	return true
}

// addToCache adds the entries of a page that the cache lacks, up to the snapshot's head.
func (l *StreamLedger) addToCache(cache *fingerprintCache, p *page, snapshot *Snapshot, retention time.Duration) {
	through := min(p.end(), snapshot.head.sequence)
	cache.add(p.between(cache.lastSequence, through), stampOf(time.Now()), maxAge(retention))
	cache.lastSequence = through
	l.ledger.keepWithinLimit()
}

// rewriteLostPages refills a bucket that was deleted, purged or restored. It may have to read the whole stream,
// so it is not part of readToHead, for which requests wait.
func (l *StreamLedger) rewriteLostPages(ctx context.Context) error {
	if !l.pagesLost.Swap(false) {
		return nil
	}
	err := l.readPages(ctx, l.state.Load().snapshot, 0, func(*page, time.Duration) {})
	if err != nil {
		l.pagesLost.Store(true)
	}
	return err
}

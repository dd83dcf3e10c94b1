package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// bytesPerID is the memory that is counted for one entry, including its part of the index.
const bytesPerID = 16

// expireOldIDs removes the ids that are older than the bucket's retention, once a minute until ctx ends.
func (l *Ledger) expireOldIDs(ctx context.Context) {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			for _, s := range l.allStreams() {
				s.state.Load().cache.expire(stampOf(now), maxAge(time.Duration(l.retention.Load())))
			}
		}
	}
}

// keepWithinLimit evicts ids until the ledger is within its memory limit. It evicts the oldest ids of the namespace that
// has the most ids, so that a flood of events in one namespace does not affect the other namespaces.
func (l *Ledger) keepWithinLimit() {
	l.evictionMu.Lock()
	defer l.evictionMu.Unlock()
	for {
		streams := l.allStreams()
		total, byNamespace := countIDs(streams)
		if total > l.maxIDs/5*4 {
			l.limitWarning.Do(func() {
				l.log.Warn("the ledger uses over 80% of its memory; raise --ledger-memory", "ids", total, "limit", l.maxIDs)
			})
		}
		if total <= l.maxIDs {
			return
		}
		largest := slices.MaxFunc(streams, func(a, b *StreamLedger) int {
			return cmp.Or(cmp.Compare(byNamespace[a.namespace], byNamespace[b.namespace]), cmp.Compare(a.size(), b.size()))
		})
		now, cache := stampOf(time.Now()), largest.state.Load().cache
		age := cache.ageOfOldestTenth(now)
		evicted := cache.expire(now, age-1)
		l.evicted.Add(evicted)
		largest.evictedThrough.Store(time.Now().Add(-time.Duration(age-1) * time.Minute).Unix())
		l.log.Error("the ledger is at its memory limit and forgot ids, whose repeats will be stored again",
			"stream", largest.stream, "ids", evicted, "olderThan", time.Duration(age)*time.Minute)
	}
}

// Covers reports whether the ledger still has the ids of all events that were stored since a time. It is false if the ledger
// has evicted some of them.
func (l *StreamLedger) Covers(since time.Time) bool { return since.Unix() >= l.evictedThrough.Load() }

// countIDs returns the number of ids in memory, in total and by namespace.
func countIDs(streams []*StreamLedger) (total int64, byNamespace map[string]int64) {
	byNamespace = map[string]int64{}
	for _, s := range streams {
		byNamespace[s.namespace] += s.size()
		total += s.size()
	}
	return total, byNamespace
}

func (l *StreamLedger) size() int64 { return l.state.Load().cache.size.Load() }

package retention

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
)

// pauseFactor delays the repetition of a scan, by a multiple of the time that it took to read the events that had to stay.
const pauseFactor = 10

// cursor is the position of deleteIndividually. Without the cursor, each run would again read all the events that must stay.
type cursor struct {
	next uint64
	// isComplete means that the scan has reached its end or its goal. The next scan starts from the beginning, after pauseUntil.
	isComplete bool
	pauseUntil time.Time
	// skippedBytes is the size of the events that had to stay, since the scan last started from the beginning.
	skippedBytes uint64
}

// deleteIndividually deletes the events before the given end sequence, oldest first, and skips the events that must stay.
func (r *Retirer) deleteIndividually(ctx context.Context, s *dlq.Stream, g goal, end uint64, at *cursor) (outcome, error) {
	if at.isComplete && time.Now().After(at.pauseUntil) || at.next > s.CachedInfo().State.LastSeq+1 {
		*at = cursor{pauseUntil: time.Now()}
	}
	var firstErr error
	for started := time.Now(); time.Since(started) < maxRetireTime; {
		readAt := time.Now()
		events, sizes, err := nextBatch(ctx, s, g, at.next, end)
		if err != nil || len(events) == 0 {
			at.isComplete = at.isComplete || err == nil
			return finished, errors.Join(firstErr, err)
		}
		pausePerEvent := pauseFactor * time.Since(readAt) / time.Duration(len(events))
		deleted, err := r.deleteEvents(ctx, s, g.Policy, events)
		firstErr = cmp.Or(firstErr, err)
		at.next, at.isComplete = events[len(events)-1].Sequence+1, false
		for i, event := range events {
			if !deleted.Has(event.Sequence) {
				at.pauseUntil, at.skippedBytes = at.pauseUntil.Add(pausePerEvent), at.skippedBytes+sizes[i]
			}
		}
		if err := s.Refresh(ctx); err != nil {
			return finished, errors.Join(firstErr, err)
		}
	}
	return outOfTime, firstErr
}

// nextBatch returns enough events to reach the goal, starting at the given sequence. It also returns their sizes. The events have no
// headers or payloads.
func nextBatch(ctx context.Context, s *dlq.Stream, g goal, from, end uint64) (events []*natsio.Message, sizes []uint64, err error) {
	filters := withoutBacklogs(g.filters, g.keptFor, max(from, s.CachedInfo().State.FirstSeq))
	if g.excess(s) == 0 || len(filters) == 0 && len(g.filters) > 0 {
		return nil, nil, nil
	}
	// Without the lower bound, a small excess would lead to many tiny batches when most events must stay.
	wantedBytes, bytes := max(g.excess(s), s.CachedInfo().State.Bytes/50), uint64(0)
	for event, err := range natsio.Scan(ctx, s.Stream, natsio.Range{From: from, Through: end - 1, Filters: filters, HeadersOnly: true}) {
		if err != nil {
			return nil, nil, err
		}
		size := natsio.SizeOf(event)
		bytes, sizes = bytes+size, append(sizes, size)
		events = append(events, &natsio.Message{Subject: event.Subject, Sequence: event.Sequence})
		if bytes >= wantedBytes || len(events) == batchSize {
			break
		}
	}
	return events, sizes, nil
}

// deleteEvents deletes the given events that no consumer needs, and returns their sequences. The events must be in order.
func (r *Retirer) deleteEvents(ctx context.Context, s *dlq.Stream, policy dlq.Policy, events []*natsio.Message) (dlq.Sequences, error) {
	released, releaseErr := s.ReleaseEach(ctx, policy, events)
	if len(released) == 0 {
		return nil, releaseErr
	}
	err := r.ledger.EnsurePages(ctx, r.JS, s.CachedInfo().Config.Name, slices.Values(released))
	if err == nil {
		err = natsio.Each(released, func(_ int, sequence uint64) error { return natsio.Delete(ctx, s.Stream, sequence) })
	}
	if err != nil {
		return nil, errors.Join(releaseErr, err)
	}
	return released, releaseErr
}

package retention

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// evictBodies frees space if the body store is nearly full or NATS is out of storage. It retires the oldest large events that no
// consumer needs. If there are no such events and the store is at its limit, it gives up bodies that only other namespaces still
// need, because other namespaces must not stop this namespace from storing new events.
func (s *BodySweeper) evictBodies(ctx context.Context, store *jetstream.StreamInfo, hasShortage bool) error {
	isNearlyFull := isAbove(store, highWatermark)
	if !hasShortage && !isNearlyFull {
		return nil
	}
	oldestFirst, bytes := s.oldestFirst(), store.State.Bytes
	for _, b := range oldestFirst {
		if b.reference == nil && b.wasReferenced { // the next sweep deletes this body
			bytes -= min(b.size, bytes)
		}
	}
	// reduceTo continues after an error, because a problem with one stream or consumer must not block the other bodies.
	reduceTo := func(keptBytes uint64, ignoreForeign bool) (firstErr error) {
		for _, b := range oldestFirst {
			if bytes <= keptBytes || b.reference == nil || ctx.Err() != nil {
				continue
			}
			isReleased, err := s.releaseBody(ctx, b.reference, ignoreForeign)
			firstErr = cmp.Or(firstErr, err)
			if isReleased {
				b.reference, b.ignoresForeign = nil, ignoreForeign
				bytes -= min(b.size, bytes)
			}
			if errors.Is(err, context.DeadlineExceeded) { // every other body would wait for the same timeout
				break
			}
		}
		return firstErr
	}
	if !isNearlyFull {
		return reduceTo(uint64(keptInShortage*float64(store.State.Bytes)), false)
	}
	bytesBefore := bytes
	if err := reduceTo(shareOfSize(store, lowWatermark), false); err != nil || bytes < bytesBefore || !pool.ClaimOf(store).IsAtLimit() {
		return err
	}
	return reduceTo(shareOfSize(store, lastResortWatermark), true)
}

// releaseBody tries to retire the event that refers to a body, and reports whether the reference no longer counts.
// With ignoreForeign, foreign consumers get a dead letter in place of the event, and a foreign dead letter does not count.
func (s *BodySweeper) releaseBody(ctx context.Context, reference *bodyReference, ignoreForeign bool) (bool, error) {
	retirer := s.RetirerOf(reference.stream)
	if reference.isDeadLetter() || retirer == nil {
		return ignoreForeign && s.isForeign(reference), nil
	}
	stream, err := retirer.Finder.Open(ctx)
	if stream == nil || time.Since(reference.Time) < stream.CachedInfo().Config.Duplicates {
		return false, err
	}
	consumers, err := stream.DurableConsumers(ctx)
	if retirable := retirableFilters(stream, consumers); err != nil || len(retirable) == 0 || !wire.Matches(reference.Subject, retirable) {
		return false, err
	}
	// A dead letter in this namespace would refer to the body just as the event does, so it would free no space.
	policy := dlq.Policy{Own: dlq.Keep, Foreign: dlq.Keep, Why: "its endpoint's Object Store was nearly full"}
	if ignoreForeign {
		policy.Foreign = dlq.DeadLetterOrDrop
	}
	deleted, err := retirer.deleteEvents(ctx, stream, policy, []*natsio.Message{reference.Message})
	return len(deleted) > 0, err
}

// Package retention removes old events from the event streams, and unused large bodies from the body stores.
//
// NATS does not remove these messages itself, because it would also remove events that a consumer still needs. This package decides
// what should be removed, and package dlq first dead-letters the events that are still pending.
//
// Start reading at Retirer.Retire for events, and at BodySweeper.Sweep for large bodies.
package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// These constants are shares of the size of an event stream or a body store.
const (
	// A stream that is above highWatermark is reduced to lowWatermark.
	highWatermark, lowWatermark = 0.8, 0.7
	// A foreign consumer can lose events or bodies only above lastResortWatermark.
	lastResortWatermark = 0.9
	// A foreign consumer can lose events only if the events that cannot retire also take more than maxBlockedShare.
	maxBlockedShare = 0.25
)

const (
	// keptInShortage is the share of its current size that a stream keeps each time that NATS is out of storage.
	keptInShortage = 0.875
	// batchSize is the number of sequences that retire at a time.
	batchSize = 8192
	// maxRetireTime limits each method of retiring, to leave time for the other work on the stream.
	maxRetireTime = 2 * time.Second
)

// Retirer retires the events of one event stream. Set the exported fields before the first use.
type Retirer struct {
	JS     jetstream.JetStream
	Finder *dlq.Finder

	// ledger makes sure that the ledger has the ids of the events before they retire.
	ledger ledger.Recorder
	// Each kind of goal has its own cursor.
	byAge, bySize, lastResort cursor
	unread                    unreadShare
	// isOutOfTime is set if Retire has left work unfinished. previous is the stream's state at the previous NextRun.
	isOutOfTime bool
	previous    jetstream.StreamState
}

// goal says which events of a stream should retire.
type goal struct {
	// minAge and filters select the events that may retire. An empty list of filters matches all events.
	minAge  time.Duration
	filters []string
	// keptBytes is the size of the stream at which the goal is reached.
	keptBytes uint64
	// keptFor has the consumers whose pending events all stay. It only saves work, because the Policy decides what stays.
	keptFor []*dlq.Consumer
	dlq.Policy
}

// excess returns the number of bytes that the stream has above the goal.
func (g goal) excess(s *dlq.Stream) uint64 {
	return max(s.CachedInfo().State.Bytes, g.keptBytes) - g.keptBytes
}

// isAbove reports whether a stream has a size limit and uses more than a share of its size.
// A released stream is exempt, because it reserves only what it holds and gets no new events.
func isAbove(info *jetstream.StreamInfo, share float64) bool {
	claim := pool.ClaimOf(info)
	return claim.Limit > 0 && !claim.IsReleased() && info.State.Bytes > shareOfSize(info, share)
}

// shareOfSize returns a share of a stream's reservation, or of its limit if that was lowered below the reservation.
func shareOfSize(info *jetstream.StreamInfo, share float64) uint64 {
	claim := pool.ClaimOf(info)
	return uint64(share * float64(min(claim.Reserved, claim.Limit)))
}

// Retire removes the events that have reached the stream's maxAge. It also removes the oldest events if the stream is nearly full,
// or if hasShortage says that NATS is out of storage. The list of consumers must be complete.
func (r *Retirer) Retire(ctx context.Context, s *dlq.Stream, consumers []*dlq.Consumer, hasShortage bool) error {
	if err := errors.Join(r.retireByAge(ctx, s), r.retireBySize(ctx, s, consumers, hasShortage)); err != nil {
		return fmt.Errorf("retiring events: %w", err)
	}
	return nil
}

// FlushLedger writes the ids of retired events that the ledger could not store earlier, because NATS was out of storage.
func (r *Retirer) FlushLedger(ctx context.Context, stream string) error {
	return r.ledger.Flush(ctx, r.JS, stream)
}

// NextRun returns how soon Retire should run again. The usual interval is cut to a tenth while a stream with a size limit is changing
// or is near that limit, so that events retire before the stream is full. A stream that only waits for the pool is not hurried,
// because each of its runs asks the pool again.
func (r *Retirer) NextRun(s *dlq.Stream, interval time.Duration) time.Duration {
	info := s.CachedInfo()
	isChanging := info.State.LastSeq != r.previous.LastSeq || info.State.Msgs != r.previous.Msgs
	if info.Config.MaxBytes > 0 && (isChanging || isAbove(info, lowWatermark) && pool.ClaimOf(info).IsAtLimit()) {
		interval, r.previous = interval/10, info.State
	}
	if r.isOutOfTime {
		interval, r.isOutOfTime = 0, false
	}
	return interval
}

func (r *Retirer) retireByAge(ctx context.Context, s *dlq.Stream) error {
	info := s.CachedInfo()
	// No event retires inside the duplicate window, because NATS could then miss a duplicate. After a restart, NATS knows only the
	// message ids of the events that are still stored.
	maxAge := max(streammeta.MaxAgeOf(info.Config), info.Config.Duplicates)
	// The margin lets some old events accumulate, so that a stream with steady traffic is not purged in every run.
	if info.State.Msgs == 0 || time.Since(info.State.FirstTime) <= maxAge+min(maxAge/100, time.Minute) {
		return nil
	}
	g := goal{minAge: maxAge, Policy: dlq.Policy{Own: dlq.DeadLetter, Foreign: dlq.DeadLetter, Why: "it reached the stream's maxAge"}}
	if info.Config.MaxBytes <= 0 { // the last resort never applies, so another namespace could make the stream grow forever
		g.Foreign = dlq.DeadLetterOrDrop
	}
	_, err := r.pursue(ctx, s, g, &r.byAge)
	return err
}

func (r *Retirer) retireBySize(ctx context.Context, s *dlq.Stream, consumers []*dlq.Consumer, hasShortage bool) error {
	if isAbove(s.CachedInfo(), lowWatermark) {
		grown, err := pool.MakeRoom(ctx, r.JS, s.Stream, 0)
		if err == nil && grown != s.Stream {
			err = s.Refresh(ctx)
		}
		if err != nil && !isAbove(s.CachedInfo(), lastResortWatermark) { // The stream may still grow, so its events can wait.
			return err
		}
	}
	info := s.CachedInfo()
	if !hasShortage && !isAbove(info, highWatermark) {
		return nil
	}
	g := goal{minAge: info.Config.Duplicates, filters: retirableFilters(s, consumers), Policy: dlq.Policy{Why: "the stream was nearly full"}}
	if len(g.filters) == 0 || time.Since(info.State.FirstTime) < g.minAge {
		return nil
	}
	if hasShortage { // pending events stay, because a dead letter would need as much storage as its event
		g.keptBytes, g.keptFor = uint64(keptInShortage*float64(info.State.Bytes)), consumers
		_, err := r.pursue(ctx, s, g, &r.bySize)
		return err
	}

	g.keptBytes, g.Own, g.Foreign = shareOfSize(info, lowWatermark), dlq.DeadLetter, dlq.DeadLetter
	keepsPending := !pool.ClaimOf(info).IsAtLimit()
	if !keepsPending && slices.ContainsFunc(consumers, func(c *dlq.Consumer) bool { return subscription.Pending(c.ConsumerInfo) > 0 }) {
		// Subscribers must not get dead letters only because an endpoint without consumers has filled the stream.
		var err error
		if keepsPending, err = r.unread.isOverHalf(ctx, s, g.filters); err != nil {
			return err
		}
	}
	if keepsPending {
		g.Own, g.Foreign, g.keptFor = dlq.Keep, dlq.Keep, consumers
	}
	isProgressing, err := r.pursue(ctx, s, g, &r.bySize)
	isStuck := !isProgressing && isAbove(s.CachedInfo(), lastResortWatermark) && r.bySize.skippedBytes > shareOfSize(info, maxBlockedShare)
	if !isStuck || keepsPending || !slices.ContainsFunc(consumers, (*dlq.Consumer).IsForeign) {
		return err
	}
	// The full dead-letter stream of another namespace must not stop this stream from storing new events.
	g.keptBytes, g.Foreign = shareOfSize(info, highWatermark), dlq.DeadLetterOrDrop
	_, lastResortErr := r.pursue(ctx, s, g, &r.lastResort)
	return errors.Join(err, lastResortErr)
}

// outcome says why a method of retiring has stopped.
type outcome int

const (
	finished outcome = iota
	outOfTime
	// blocked means that purging cannot continue, usually because the next event must stay.
	blocked
)

// pursue retires events until a goal is reached. It first purges ranges of the oldest events, which is fast. After the first event
// that must stay, it deletes events individually. It reports whether it ran out of time while the stream was still shrinking.
func (r *Retirer) pursue(ctx context.Context, s *dlq.Stream, g goal, at *cursor) (isProgressing bool, err error) {
	end, err := natsio.FirstSince(ctx, s.Stream, time.Now().Add(-g.minAge))
	if err != nil {
		return false, err
	}
	bytesBefore := s.CachedInfo().State.Bytes
	result, purgeErr := r.purgeOldest(ctx, s, g, end)
	if result == blocked {
		result, err = r.deleteIndividually(ctx, s, g, end, at)
	}
	r.isOutOfTime = r.isOutOfTime || result == outOfTime
	return result == outOfTime && s.CachedInfo().State.Bytes < bytesBefore, errors.Join(purgeErr, err)
}

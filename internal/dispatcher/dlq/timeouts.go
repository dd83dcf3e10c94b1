package dlq

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
)

const (
	// minCheckInterval and maxCheckInterval limit the time between two checks of a subscription.
	minCheckInterval, maxCheckInterval = 100 * time.Millisecond, 5 * time.Second
	// maxCheckpoints limits the memory of a timeoutDetector. A dead letter can be late by the schedule's total duration divided by
	// this number.
	maxCheckpoints = 64
	// maxSilence is three times the longest time for which the Go package sends nothing about an event that it is processing.
	maxSilence = 15 * time.Second
	// packagePullTime is twice the time for which a pull request of the Go package waits while an event is unacknowledged.
	packagePullTime = 2 * time.Second
	// pausePerNak is added to the pause after requeueUnrecorded, for each sequence in the range.
	pausePerNak = 50 * time.Microsecond
)

// timeoutDetector finds the events of one subscription whose attempts have all timed out. NATS does not report how often an event
// was delivered, so the detector measures time. If the client has pulled for the duration of the whole schedule, and an event is
// still unacknowledged, then the event has had all of its attempts.
//
// The Go package never lets an event time out, and it writes its own dead letters. If the package sends nothing about an event,
// then a crash or a lost connection has interrupted the event. The detector makes NATS deliver such an event again.
type timeoutDetector struct {
	// previous is the state of the consumer at the previous check, which ran at previousAt. That time is zero after an idle period.
	previous   *jetstream.ConsumerInfo
	previousAt time.Time
	// clock runs only while the client is pulling all events that are due. All durations below are readings of this clock.
	clock       time.Duration
	checkpoints []checkpoint
	// postponedUntil has the events for which the client has sent a nak or "in progress", and their new timeouts.
	postponedUntil map[uint64]time.Duration
	// hasSeenPull is set after the first observed pull request. The client counts as the Go package until goPackageUntil.
	hasSeenPull    bool
	goPackageUntil time.Duration
	// nextRequeue is the earliest time for the next run of requeueUnrecorded.
	nextRequeue time.Duration
}

// checkpoint records how far delivery had come at one time. The field "at" is a reading of the detector's clock. By then, NATS had
// delivered every event up to the sequence in the field "through".
type checkpoint struct {
	through uint64
	at      time.Duration
}

func newTimeoutDetector(c *Consumer) timeoutDetector {
	return timeoutDetector{previous: c.ConsumerInfo, previousAt: time.Now(), postponedUntil: map[uint64]time.Duration{}}
}

// checkInterval returns the time between two checks of a subscription. It is short enough to see every attempt.
func checkInterval(s *subscription.Subscription) time.Duration {
	return min(max(s.AttemptTime()/4, minCheckInterval), maxCheckInterval)
}

// check advances the clock, and dead-letters the events that have had all of their attempts.
func (d *timeoutDetector) check(ctx context.Context, c *Consumer, observed observedAcks, records *records) error {
	sub, margin := c.Subscription, 2*checkInterval(c.Subscription)
	if d.wasPulling(c, observed.hasPulled) {
		elapsed := min(time.Since(d.previousAt), margin)
		if d.previousAt.IsZero() { // the client did not pull while the stream was idle
			elapsed = checkInterval(sub)
		}
		d.clock += elapsed
	}
	d.previous, d.previousAt = c.ConsumerInfo, time.Now()
	for sequence, e := range observed.extensions {
		if sequence <= c.stream.CachedInfo().State.LastSeq+maxEntries { // a client can name any sequence
			d.postponedUntil[sequence] = d.clock + sub.TimeLeft(e.attempt) + max(e.delay-c.Config.AckWait, 0) + margin
		}
	}
	lifetime := sub.TimeLeft(1) + margin
	expiredThrough := d.updateCheckpoints(c, lifetime)

	d.hasSeenPull = d.hasSeenPull || observed.hasPulled
	if observed.isGoPackage {
		d.goPackageUntil = d.clock + lifetime + packagePullTime
	}
	silence := min(sub.AttemptTime(), maxSilence) + margin
	interrupted := records.interrupted(c.AckedThrough(), d.clock, silence)
	switch {
	case d.clock < d.goPackageUntil:
		if len(interrupted) > 0 {
			if err := natsio.NakAll(ctx, c.finder.js.Conn(), c.ConsumerInfo, slices.Values(interrupted)); err != nil {
				return err
			}
		}
		return d.requeueUnrecorded(ctx, c, records, expiredThrough, silence)
	case !d.hasSeenPull && d.clock < packagePullTime: // the next pull request may show that the client is the Go package
		return nil
	case expiredThrough == 0, c.Delivered.Consumer-c.AckFloor.Consumer < sub.Attempts(): // too few deliveries to exhaust any event
		return nil
	}
	cause := deadletter.Cause{Reason: deadletter.Exhausted, Attempts: sub.Attempts(), LastError: "the client did not acknowledge it in time"}
	return c.deadLetterUnacknowledged(ctx, expiredThrough, cause, slices.Sorted(maps.Keys(d.postponedUntil)))
}

// requeueUnrecorded makes NATS deliver the events up to a sequence again, except for the events that have a record or were postponed.
// NATS has no list of the unacknowledged events, so this needs a nak for every sequence. A long range is therefore repeated less often.
func (d *timeoutDetector) requeueUnrecorded(ctx context.Context, c *Consumer, records *records, through uint64, pause time.Duration) error {
	from := max(c.AckedThrough()+1, c.stream.CachedInfo().State.FirstSeq)
	if from > through || d.clock < d.nextRequeue {
		return nil
	}
	d.nextRequeue = d.clock + pause + time.Duration(through-from)*pausePerNak
	return natsio.NakAll(ctx, c.finder.js.Conn(), c.ConsumerInfo, func(yield func(uint64) bool) {
		for sequence := range natsio.Sequences(from, through) {
			if _, isPostponed := d.postponedUntil[sequence]; !isPostponed && !records.has(sequence) && !yield(sequence) {
				return
			}
		}
	})
}

// wasPulling reports whether the client has received all events that were due since the previous check. There are three signs of
// that: a waiting pull request, a pull request that got nothing, and a first delivery, because NATS sends due retries first.
func (d *timeoutDetector) wasPulling(c *Consumer, hasPulled bool) bool {
	gotNothing := hasPulled && c.Delivered.Consumer == d.previous.Delivered.Consumer
	return !c.Paused && !d.previous.Paused && (c.NumWaiting > 0 || c.Delivered.Stream > d.previous.Delivered.Stream || gotNothing)
}

// updateCheckpoints forgets acknowledged events, and adds a checkpoint for new deliveries. It returns the sequence of the newest
// checkpoint that is at least as old as lifetime, or 0.
func (d *timeoutDetector) updateCheckpoints(c *Consumer, lifetime time.Duration) (expiredThrough uint64) {
	acked := c.AckedThrough()
	d.checkpoints = slices.DeleteFunc(d.checkpoints, func(p checkpoint) bool { return p.through <= acked })
	maps.DeleteFunc(d.postponedUntil, func(sequence uint64, until time.Duration) bool { return sequence <= acked || until < d.clock })
	// The newest expired checkpoint covers all older checkpoints.
	for len(d.checkpoints) > 1 && d.clock-d.checkpoints[1].at >= lifetime {
		d.checkpoints = d.checkpoints[1:]
	}
	newest := checkpoint{through: acked, at: d.clock - lifetime}
	if len(d.checkpoints) > 0 {
		newest = d.checkpoints[len(d.checkpoints)-1]
	}
	if c.Delivered.Stream > newest.through && d.clock-newest.at >= lifetime/maxCheckpoints {
		d.checkpoints = append(d.checkpoints, checkpoint{c.Delivered.Stream, d.clock})
	}
	if len(d.checkpoints) == 0 || d.clock-d.checkpoints[0].at < lifetime {
		return 0
	}
	return d.checkpoints[0].through
}

package push

import (
	"context"
	"sync"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/internal/store/attempts"
)

// An outage check looks at the circuit breaker every outageCheckPoll. It ends when no attempt has run for outageCheckIdle.
const outageCheckIdle, outageCheckPoll = 2 * downDelay, 20 * time.Millisecond

// undecidedEvents holds the retry states of the events whose last attempt failed at a time when an outage may have been starting.
//
// These states are only in memory. If the dispatcher crashes, the next dispatcher repeats the last attempt under the same
// number, as it does for any request that a crash interrupts.
type undecidedEvents struct {
	mu     sync.Mutex
	states map[uint64]attempts.RetryState
}

// add stores an event's state. It reports false if it already holds so many events that the circuit breaker has decided.
func (u *undecidedEvents) add(sequence uint64, state attempts.RetryState) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.states) >= minOutageSize {
		return false
	}
	u.states[sequence] = state
	return true
}

func (u *undecidedEvents) get(sequence uint64) (attempts.RetryState, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	state, found := u.states[sequence]
	return state, found
}

func (u *undecidedEvents) remove(sequence uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.states, sequence)
}

// decide removes an event and calls apply, unless a retry that a user requested has replaced the state in the meantime.
// It holds the lock during apply, so that an early delivery finds either this state or the state that apply saves.
func (u *undecidedEvents) decide(sequence uint64, state attempts.RetryState, apply func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.states[sequence] == state {
		delete(u.states, sequence)
		apply()
	}
}

// giveUpUnlessOutage dead-letters an event that has no retry left, unless the next attempts of other events show that the
// target is down. Without this check, the first events of an outage would be dead-lettered before the circuit breaker opens.
// The check runs in its own goroutine, so that those other attempts can go on.
func (h *handler) giveUpUnlessOutage(ctx context.Context, j *job, state attempts.RetryState, reason deadletter.Reason) pull.AckFunc {
	waiting := state
	waiting.RetryAfter = max(state.RetryAfter, h.maxOutageCheck()+outageCheckIdle) // an early delivery must not start an attempt
	if !h.undecided.add(j.attempt.Sequence, waiting) {
		if h.breaker.isDown(time.Now()) {
			return h.retry(j, state)
		}
		return h.giveUp(ctx, j, state, reason)
	}
	return func(d *pull.Delivery) error {
		h.followUps.Go(func() {
			isOutage := h.awaitOutage(d)
			h.undecided.decide(j.attempt.Sequence, waiting, func() { // if a nak is lost, NATS delivers the event after AckWait
				if h.wasErased(ctx, d) {
					return
				}
				if isOutage {
					_ = h.retry(j, state)(d)
					return
				}
				h.states.Set(j.attempt.Sequence, h.recordLastAttempt(j, state, reason))
				_ = d.Requeue() // the payload is no longer in memory, so the next delivery stores the dead letter
			})
		})
		return nil
	}
}

// awaitOutage reports whether the latest failures turn out to be an outage. It keeps waiting while other attempts are in
// flight, because each of them can take a whole timeout to fail.
func (h *handler) awaitOutage(d *pull.Delivery) bool {
	h.resumeInherited() // after a restart during an outage, the inherited retries may be the only other events
	started := time.Now()
	activeAt, extendedAt, failures := started, time.Time{}, h.breaker.failuresInARow()
	for ; h.breaker.hasFailures(); time.Sleep(outageCheckPoll) {
		now := time.Now()
		if h.breaker.isDown(now) {
			return true
		}
		if latest := h.breaker.failuresInARow(); h.inFlight.Load() > 0 || latest != failures {
			activeAt, failures = now, latest
		}
		if now.Sub(activeAt) > outageCheckIdle || now.Sub(started) > h.maxOutageCheck() {
			return false
		}
		if now.Sub(extendedAt) > outageCheckIdle {
			extendedAt = now
			_ = d.InProgress() // if this is lost, NATS delivers the event early, and Handle does not post it
		}
	}
	return false
}

// maxOutageCheck returns the longest time of an outage check. It is enough for the failures that open the circuit breaker,
// even if they happen one after another and each takes a whole timeout.
func (h *handler) maxOutageCheck() time.Duration { return downAfter*h.Timeout + outageCheckIdle }

package push

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/attempts"
)

const (
	// jitter is the largest fraction by which a wait can be longer than the schedule says.
	jitter = 0.1
	// maxRetryAfter limits the wait that a target can ask for with the Retry-After header.
	maxRetryAfter = 24 * time.Hour
	// deadLetterRetryDelay is the time between two tries to store a dead letter.
	deadLetterRetryDelay = 30 * time.Second
)

// handleResponse applies the retry rules: it decides whether an event is acknowledged, retried or dead-lettered.
func (h *handler) handleResponse(ctx context.Context, j *job, response response) pull.AckFunc {
	if h.wasErased(ctx, j.Delivery) {
		return h.ack
	}
	if response.isSuccess() {
		return h.acknowledge(j, attempts.Delivered)
	}
	now := time.Now()
	state := attempts.RetryState{
		Attempts: j.state.Attempts + 1, Step: j.state.Step, Delivery: j.Meta.Sequence.Consumer,
		FailedAtMilli: now.UnixMilli(), RetryAfter: min(response.retryAfter, maxRetryAfter),
	}
	outcome, reason := response.outcome(), deadletter.Exhausted
	isLastStep, mayBeOutage := int(state.Step) >= len(h.Schedule), outcome == unavailable || outcome == misconfigured
	// An event that has waited for a broken deploy keeps its schedule. Otherwise, the pods that a rollout has not replaced yet
	// would dead-letter their share of the waiting events as soon as the first new pod responds.
	isRetryable := response.isRetryable() || outcome == misconfigured && hasWaitedInOutage(j.state)
	if !isRetryable {
		isLastStep, reason = true, deadletter.Terminated
	}
	switch {
	case mayBeOutage && h.breaker.isDown(now) && (isLastStep || state.Attempts > 1 || h.needsProbe()):
		// While the target is down, a failed retry uses up no step of the schedule. A failed first attempt normally does,
		// because the event itself may be the cause.
		return h.retry(j, state)
	case !isLastStep:
		state.Step++
		state.Wait = state.WaitIn(h.Schedule)
		return h.retry(j, state)
	case mayBeOutage && h.breaker.hasFailures():
		return h.giveUpUnlessOutage(ctx, j, state, reason)
	default:
		return h.giveUp(ctx, j, state, reason)
	}
}

// hasWaitedInOutage reports whether an event has failed while the target was down. Only such a failure uses no step.
func hasWaitedInOutage(state attempts.RetryState) bool { return state.Attempts > state.Step }

// needsProbe reports whether the scheduler has no retry queued. A target that is down needs a queued retry, because retries
// are how the dispatcher finds out that the target is back.
func (h *handler) needsProbe() bool {
	_, retries := h.scheduler.queued()
	return retries == 0
}

// acknowledge records the result of an event that needs no further attempt.
func (h *handler) acknowledge(j *job, result attempts.Result) pull.AckFunc {
	h.record(j.attempt, result)
	if j.state.Attempts > 0 {
		h.states.Delete(j.attempt.Sequence)
	}
	return h.ack
}

// skip acknowledges an event without a request.
func (h *handler) skip(j *job, result attempts.Result) pull.AckFunc {
	j.attempt.Time = time.Now().UTC()
	return h.acknowledge(j, result)
}

// retry records a failed attempt, and has the event delivered again when its next attempt is due.
func (h *handler) retry(j *job, state attempts.RetryState) pull.AckFunc {
	h.record(j.attempt, attempts.Retrying)
	h.warn("an event failed, and will be retried", "id", j.attempt.ID, "attempt", j.attempt.Number, "error", j.attempt.Error)
	h.states.Set(j.attempt.Sequence, state)
	if state.Wait <= 0 && state.RetryAfter <= 0 {
		return h.deferAs(pacedRetry)
	}
	return nakUntilDue(state)
}

// nakUntilDue returns a nak whose delay ends when the event's next attempt is due, plus jitter.
func nakUntilDue(state attempts.RetryState) pull.AckFunc {
	extra := time.Duration(jitter * rand.Float64() * float64(max(state.Wait, state.RetryAfter)))
	return nakAfter(max(time.Until(state.Due()), 0) + extra + time.Millisecond) // stored times are rounded down to milliseconds
}

// giveUp records an event's last attempt and dead-letters the event.
func (h *handler) giveUp(ctx context.Context, j *job, state attempts.RetryState, reason deadletter.Reason) pull.AckFunc {
	ack, _ := h.deadLetter(ctx, j.Delivery, h.recordLastAttempt(j, state, reason))
	return ack
}

// recordLastAttempt records an attempt as the event's last, and returns the state with the cause for its dead letter.
func (h *handler) recordLastAttempt(j *job, state attempts.RetryState, reason deadletter.Reason) attempts.RetryState {
	h.record(j.attempt, attempts.Dead)
	state.Final = &attempts.FinalFailure{Reason: reason, LastError: lastError(j.attempt)}
	return state
}

// deadLetter stores an event's dead letter, and returns an ack only if that succeeded. Otherwise it saves the state, so that
// the next delivery stores the dead letter without another attempt. isFull reports that the DLQ has no free space.
//
// After the dead letter is stored, the event's earlier state stays until the ack floor passes the event. Otherwise a lost ack would
// start the schedule again.
func (h *handler) deadLetter(ctx context.Context, d *pull.Delivery, state attempts.RetryState) (_ pull.AckFunc, isFull bool) {
	owner := deadletter.Owner{Namespace: h.Namespace, Kind: deadletter.Subscription, Name: h.Name}
	cause := deadletter.Cause{Reason: state.Final.Reason, Attempts: uint64(state.Attempts), LastError: state.Final.LastError}
	if _, err := d.DeadLetter(ctx, h.consumer, owner, cause); err != nil {
		h.states.Set(d.Meta.Sequence.Stream, state)
		if errors.Is(err, pull.ErrNoPayload) {
			return h.postpone(err), false
		}
		h.warn("an event cannot be dead-lettered, so it stays unacknowledged", "error", err)
		return nakAfter(deadLetterRetryDelay), natsio.Full(err)
	}
	h.warn("an event is dead-lettered", "id", d.Headers().Get(wire.HeaderID), "attempts", cause.Attempts, "error", cause.LastError)
	return h.ack, false
}

// record adds an attempt to the history and to the metrics.
func (h *handler) record(attempt attempts.Attempt, result attempts.Result) {
	attempt.Result = result
	h.history.Add(attempt)
	h.metrics.count(attempt)
}

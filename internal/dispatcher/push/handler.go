package push

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/push/ordering"
	"github.com/hookjet/hookjet/internal/egress"
	"github.com/hookjet/hookjet/internal/provider/outbound"
	"github.com/hookjet/hookjet/internal/store/attempts"
)

const (
	// internalErrorDelay is how long an event waits after an error of hookjet or NATS. Such an error uses up no attempt.
	internalErrorDelay = 5 * time.Second
	// backlogAge is the age at which an event's first delivery shows that the subscription has a backlog.
	backlogAge = time.Second
)

// handler decides what happens to each message of one consumer. All goroutines of the pull loop share one handler.
type handler struct {
	*targetWorker
	consumer  *jetstream.ConsumerInfo
	records   *attempts.Records
	states    *attempts.RetryStates
	scheduler *scheduler
	undecided undecidedEvents
	// gate is nil without http.ordering. ack acknowledges an event, through the gate if there is a gate.
	gate *ordering.Gate
	ack  pull.AckFunc
	// resumeDue is signalled when the scheduler may have a slot for a deferred event.
	resumeDue chan struct{}
	// lastDelivery is the consumer sequence of a recent delivery. NATS accepts a nak only with a valid consumer sequence.
	lastDelivery atomic.Uint64
	// inFlight counts the attempts that have a slot.
	inFlight atomic.Int32
	// startedAt is when this dispatcher took over the consumer.
	startedAt        time.Time
	resumedInherited sync.Once
	// followUps tracks the goroutines that outlive the attempt which started them.
	followUps sync.WaitGroup
}

func (w *targetWorker) newHandler(consumer *jetstream.ConsumerInfo) *handler {
	records := attempts.RecordsOf(w.pusher.js, w.Namespace, consumer)
	return &handler{
		targetWorker: w, consumer: consumer, records: records, states: attempts.NewRetryStates(records, consumer, w.Schedule),
		scheduler: newScheduler(w.MaxInFlight, w.breaker), resumeDue: make(chan struct{}, 1), startedAt: time.Now(),
		undecided: undecidedEvents{states: map[uint64]attempts.RetryState{}}, ack: (*pull.Delivery).Ack,
	}
}

// Close implements pull.Worker. A handler holds nothing that needs closing.
func (*handler) Close() {}

// job is one attempt at a delivered event.
type job struct {
	*pull.Delivery
	// state describes the event's failures before this attempt.
	state   attempts.RetryState
	attempt attempts.Attempt
	// isPosted says whether a request was made, and isDelivered says whether that request succeeded.
	isPosted, isDelivered bool
	// rateLimitWait is how long the attempt waited for the rate limit.
	rateLimitWait time.Duration
}

func newJob(d *pull.Delivery, state attempts.RetryState) *job {
	return &job{Delivery: d, state: state, attempt: attempts.Attempt{
		ID: wire.DecodeAttribute(d.Headers().Get(wire.HeaderID)), Type: d.Headers().Get(wire.HeaderType),
		Sequence: d.Meta.Sequence.Stream, Number: uint64(state.Attempts) + 1,
	}}
}

// Handle makes at most one attempt for a message, and returns the ack or nak to send.
//
// NATS also delivers messages early, for example after a restart. So Handle posts an event only if its retry is due and the
// scheduler has a slot for it.
func (h *handler) Handle(ctx context.Context, d *pull.Delivery) pull.AckFunc {
	h.lastDelivery.Store(d.Meta.Sequence.Consumer)
	state, err := h.stateOf(ctx, d)
	if err != nil {
		return h.postpone(err)
	}
	if state.Final != nil {
		ack, isFull := h.deadLetter(ctx, d, state)
		if !isFull {
			return ack
		}
		// If the event stream is full too, no replay can free space in the DLQ. A user can therefore request a retry, which posts the
		// event again.
		isRequested, _ := h.records.IsRetryRequested(ctx, d.Meta.Sequence.Stream, state) // the next delivery checks again
		if !isRequested {
			return ack
		}
		state.Final = nil
	}
	isWanted, err := h.isWanted(ctx, d)
	if err != nil {
		return h.postpone(err)
	}
	if !isWanted {
		return h.skip(newJob(d, state), attempts.Filtered)
	}
	now := time.Now()
	kind, err := h.kindOf(ctx, d, state, now)
	if err != nil {
		return h.postpone(err)
	}
	if kind == pacedRetry && state.Due().After(now) {
		return nakUntilDue(state)
	}
	hasBacklog := d.Meta.NumPending > 0 || d.Meta.NumDelivered == 1 && now.Sub(d.Meta.Timestamp) > backlogAge
	slot, isAdmitted := h.scheduler.admit(candidateOf(d, kind), hasBacklog, now)
	if !isAdmitted {
		return h.deferAs(kind)
	}
	if kind == requestedRetry {
		h.undecided.remove(slot.sequence)
	}
	j := newJob(d, state)
	h.inFlight.Add(1)
	defer h.release(slot, j)
	if h.DiscardStale && slot.group.resource != "" {
		return h.postUnlessStale(ctx, j)
	}
	return h.post(ctx, j)
}

// stateOf returns what is known about the earlier attempts of a delivered event.
func (h *handler) stateOf(ctx context.Context, d *pull.Delivery) (attempts.RetryState, error) {
	if state, found := h.undecided.get(d.Meta.Sequence.Stream); found {
		return state, nil
	}
	return h.states.Get(ctx, d.Meta)
}

func candidateOf(d *pull.Delivery, kind attemptKind) candidate {
	group := group{d.Headers().Get(wire.HeaderType), d.Headers().Get(wire.HeaderResource)}
	return candidate{sequence: d.Meta.Sequence.Stream, kind: kind, group: group, size: d.Size()}
}

// kindOf returns the kind of an event's next attempt. It reads the users' retry requests only if such a request could change the
// result.
func (h *handler) kindOf(ctx context.Context, d *pull.Delivery, state attempts.RetryState, now time.Time) (attemptKind, error) {
	switch {
	case state.Attempts == 0 && h.forbidden.Load() == nil:
		return firstAttempt, nil
	case state.Attempts == 0 || !state.Due().After(now) && !h.breaker.isDown(now):
		return pacedRetry, nil
	}
	isRequested, err := h.records.IsRetryRequested(ctx, d.Meta.Sequence.Stream, state)
	if isRequested {
		return requestedRetry, nil
	}
	return pacedRetry, err
}

// release returns a job's slot to the scheduler.
func (h *handler) release(slot slot, j *job) {
	h.inFlight.Add(-1)
	if j.isPosted {
		slot.started = slot.started.Add(j.rateLimitWait) // the scheduler must not mistake the wait for a slow request
		h.scheduler.finish(slot, j.isDelivered, time.Now())
	} else {
		h.scheduler.cancel(slot)
	}
	if slot.isLimited {
		notify(h.resumeDue)
	}
}

// post sends an event to the target, and handles the response.
func (h *handler) post(ctx context.Context, j *job) pull.AckFunc {
	if !h.awaitRateLimit(j) {
		return (*pull.Delivery).Requeue
	}
	if h.wasErased(ctx, j.Delivery) { // the event may have waited in memory for a long time
		return h.ack
	}
	request, err := h.newRequest(ctx, j.Delivery, j.attempt.Number)
	if errors.Is(err, bodystore.ErrGone) || errors.Is(err, outbound.ErrUnsignable) {
		j.state.Final = &attempts.FinalFailure{Reason: deadletter.Terminated, LastError: err.Error()}
		ack, _ := h.deadLetter(ctx, j.Delivery, j.state)
		return ack
	}
	if err != nil {
		return h.postpone(err)
	}
	started := time.Now()
	response := h.roundTrip(ctx, request, &j.attempt)
	if forbidden, ok := errors.AsType[egress.ForbiddenError](response.err); ok {
		h.forbidden.Store(&forbidden)
		h.breaker.trip(started)
		h.warn("the target is forbidden, so events wait", "error", forbidden)
		return h.deferAs(pacedRetry)
	}
	if response.err != nil && ctx.Err() != nil { // a shutdown cancelled the request, so it does not count
		return (*pull.Delivery).Requeue
	}
	h.forbidden.Store(nil)
	j.isPosted, j.isDelivered = true, response.isSuccess()
	outage, isOver := h.breaker.observe(h.observationOf(j, response, started), time.Now())
	if isOver {
		h.followUps.Go(func() { h.endWaits(outage) })
	}
	return h.handleResponse(ctx, j, response)
}

// postpone logs an error that is not the target's, and has the event delivered again a little later.
func (h *handler) postpone(err error) pull.AckFunc {
	h.warn("an event waits for NATS", "error", err)
	return nakAfter(internalErrorDelay)
}

func nakAfter(delay time.Duration) pull.AckFunc {
	return func(d *pull.Delivery) error { return d.NakWithDelay(delay) }
}

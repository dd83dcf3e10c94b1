package dlq

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// queueTimeout is how long the dead letter for an observed failure is retried. It is longer than a leader election in NATS.
const queueTimeout = 30 * time.Second

// The first words of the messages that a client sends on an ack subject. Any other message, except a record, is an ack.
const verbNak, verbInProgress, verbTerm = "-NAK", "+WPI", "+TERM"

// subscriptionState is what a Finder remembers about the consumer of one subscription.
type subscriptionState struct {
	// created is the creation time of the consumer. A new consumer with the same name gets a new state.
	created time.Time
	records *records

	// Finder.mu guards these two fields. attempts is the number of attempts in the subscription's schedule.
	attempts uint64
	observed observedAcks

	// Only the goroutine of CheckConsumers uses these two fields. orphanedThrough is the progress of deadLetterOrphans.
	timeouts        timeoutDetector
	orphanedThrough uint64
}

// observedAcks is what the clients of a subscription have sent since the last check.
type observedAcks struct {
	hasPulled bool
	// isGoPackage means that at least one client uses hookjet's Go package.
	isGoPackage bool
	// extensions has the latest nak or "in progress" for each sequence. Both show that the event has not timed out.
	extensions map[uint64]extension
}

// extension is a nak or an "in progress" for an attempt. delay is the delay of a nak.
type extension struct {
	attempt uint64
	delay   time.Duration
}

// track returns the state of a subscription, and creates it if necessary. It also returns what was observed since the last call.
func (f *Finder) track(c *Consumer) (*subscriptionState, observedAcks) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := f.subscriptions[c.Name]
	if state == nil || !state.created.Equal(c.Created) {
		state = &subscriptionState{created: c.Created, records: newRecords(c.Delivered.Stream), timeouts: newTimeoutDetector(c)}
		f.subscriptions[c.Name] = state
	}
	observed := state.observed
	state.attempts, state.observed = c.Subscription.Attempts(), observedAcks{extensions: map[uint64]extension{}}
	return state, observed
}

// Observe subscribes, until ctx ends, to the acks and pull requests that clients send to the stream's consumers.
// It calls onFailure when HandleObservedFailures has new work, and onActivity when the state of a consumer may change. Neither may block.
func (f *Finder) Observe(ctx context.Context, onFailure, onActivity func()) error {
	observePull := func(m *nats.Msg) {
		if f.observePull(m) {
			onActivity()
		}
	}
	observeAck := func(m *nats.Msg) {
		onActivity()
		if f.observeAck(m) {
			onFailure()
		}
	}
	for subject, handler := range map[string]nats.MsgHandler{
		"$JS.API.CONSUMER.MSG.NEXT." + f.name + ".*": observePull,
		wire.AckSubjects(f.name, "*")[0]:             observeAck,
		wire.AckSubjects(f.name, "*")[1]:             observeAck,
		wire.Naked.Subject(f.name, "*"):              func(*nats.Msg) { f.receivesAdvisories.Store(true) },
		// This subscription is needed because no client sends a message when an event reaches MaxDeliver. NATS also cannot store the
		// advisory while it is at its storage limit.
		wire.MaxDeliveries.Subject(f.name, "*"): func(m *nats.Msg) {
			f.enqueue(parseAdvisory(m.Subject, m.Data))
			onFailure()
		},
	} {
		sub, err := f.js.Conn().Subscribe(subject, handler)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() }) // it fails only on a closed connection
	}
	return nil
}

// observePull handles a pull request, and reports whether its consumer has pending events.
func (f *Finder) observePull(m *nats.Msg) (isBacklogged bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if state := f.subscriptions[consumerIn(m.Subject)]; state != nil {
		state.observed.hasPulled = true
		state.observed.isGoPackage = state.observed.isGoPackage || m.Header.Get(subscription.HeaderCountsAttempts) != ""
	}
	return f.backlogged[consumerIn(m.Subject)]
}

// observeAck handles a message on an ack subject, and reports whether it has queued a possible failure.
func (f *Finder) observeAck(m *nats.Msg) (isQueued bool) {
	verb, detail, _ := strings.Cut(string(m.Data), " ")
	isAboutRecord := verb == subscription.GetRecord || verb == subscription.PutRecord
	isAck := verb != verbNak && verb != verbInProgress && verb != verbTerm && !isAboutRecord
	f.mu.Lock()
	defer f.mu.Unlock()
	if isAck && len(f.pending) == 0 { // this is the usual case, so it avoids the parsing
		return false
	}
	meta, err := (&nats.Msg{Reply: m.Subject, Sub: m.Sub}).Metadata()
	if err != nil {
		return false
	}
	// The dispatchers and the Go package use attempt 0 for a message that is not about a failed attempt.
	name, sequence, attempt := meta.Consumer, meta.Sequence.Stream, meta.NumDelivered
	if known := f.pending[name]; known != nil && (isAck || verb == verbTerm) {
		delete(known.probed, sequence)
		delete(known.delayedUntil, sequence)
	}
	if isAck {
		return false
	}
	var nak struct{ Delay time.Duration }
	if verb == verbNak {
		_ = json.Unmarshal([]byte(detail), &nak) // most naks have no delay
	}
	if isProbe := attempt == 0 && m.Reply != ""; nak.Delay > 0 && !isProbe && len(f.pendingOf(name).delayedUntil) < maxEntries {
		f.pendingOf(name).delayedUntil[sequence] = time.Now().Add(nak.Delay)
	}

	state := f.subscriptions[name]
	if state == nil { // with this temporary state, every record is unknown and any nak may be the last
		state = &subscriptionState{records: newRecords(math.MaxUint64)}
	}
	if isAboutRecord {
		state.observed.isGoPackage = true
		state.records.serve(m, verb, detail)
	}
	if isAboutRecord || attempt == 0 {
		return false
	}
	state.records.observe(verb, sequence, attempt)
	if verb == verbTerm || verb == verbNak && attempt >= state.attempts {
		a := advisory{kind: wire.Naked, received: time.Now(), Time: time.Now(), Consumer: name, Sequence: sequence, Deliveries: attempt}
		if verb == verbTerm {
			a.kind, a.Reason = wire.Terminated, detail
		}
		f.enqueueLocked(a)
		return true
	}
	if extensions := state.observed.extensions; extensions != nil && len(extensions) < maxEntries {
		extensions[sequence] = extension{attempt, nak.Delay}
	}
	return false
}

// enqueue queues a possible failure. If the queue is full, the stored advisories or the timeouts find the event later.
func (f *Finder) enqueue(a advisory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.enqueueLocked(a)
}

func (f *Finder) enqueueLocked(a advisory) {
	if len(f.queued[a.Consumer]) < maxEntries {
		f.queued[a.Consumer] = append(f.queued[a.Consumer], a)
	}
}

// HandleObservedFailures dead-letters the failures that Observe has queued. After an error, a failure stays in the queue for up to
// queueTimeout. If the dead-letter stream is full, the failure is left to the periodic checks.
func (f *Finder) HandleObservedFailures(ctx context.Context) (errs error) {
	f.mu.Lock()
	queued := f.queued
	f.queued = map[string][]advisory{}
	f.mu.Unlock()
	for name, advisories := range queued {
		var c *Consumer
		stream, err := f.Open(ctx)
		if stream != nil {
			c, err = stream.lookUpConsumer(ctx, name)
		}
		err = errors.Join(err, c.handleAdvisories(ctx, advisories))
		errs = errors.Join(errs, err)
		for _, a := range advisories {
			// At its storage limit NATS cannot store advisories, so the queue may have the only evidence of a term.
			if natsio.OutOfStorage(err) || err != nil && !natsio.Full(err) && time.Since(a.received) < queueTimeout {
				f.enqueue(a)
			}
		}
	}
	return errs
}

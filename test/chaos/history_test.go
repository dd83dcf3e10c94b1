//go:build chaos && linux

package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// history records what the senders, the applications and the stream have shown during a run.
type history struct {
	// scanMu is held while the stream is scanned, and while a fault destroys it. scannedThrough is the last sequence read.
	scanMu         sync.Mutex
	scannedThrough uint64

	mu     sync.Mutex
	events map[eventID]*record
	acks   int
	// refusal is the latest reason for which a request got no 200.
	refusal error
	// lostAt is when a fault last destroyed stored events. toResend lists the events that must be sent again.
	lostAt   time.Time
	toResend []eventID
	// streamFilled means that any event may have retired for space, and storeFilled that events with a body in the Object Store may have.
	streamFilled, storeFilled bool
	// longStopsEnded has the times at which processes went on that a fault had stopped for at least half of the duplicate window.
	longStopsEnded []time.Time

	// keys is the number of keys of the ordered subscriber.
	keys   keyCount
	report report
}

// delivery is one event on its way to one subscriber.
type delivery struct {
	subscriber string
	id         eventID
}

// record is the history of one event.
type record struct {
	acked, corrupt, wasDoubled bool
	// These fields are set for an event that is sent once. requests has the start of each request of the stand-in, of which all but
	// the first are redeliveries that backfill has asked for. firstCopy stays when a fault destroys the stream.
	requests  []time.Time
	firstCopy storedCopy
	// promisedAt is when the event first got a 200. An event that is sent once also counts as acked and promised when a scan finds it.
	// promisedAt is reset if a fault destroys the event.
	promisedAt time.Time
	copies     []storedCopy
	// handled lists the subscribers whose application has accepted the event.
	handled []string
	// successes lists the accepted requests of the ordered subscriber, oldest first.
	successes []success
}

type storedCopy struct {
	sequence uint64
	// stored is NATS's timestamp, requested is when the request started, and seen is when a scan found the copy.
	stored, requested, seen time.Time
	// forgotten is when a fault deleted the ledger, if this copy had retired by then. Nothing remembers its id after that.
	forgotten time.Time
	recovered wire.RecoverySource
}

const clock = "15:04:05.000"

func (c storedCopy) String() string {
	return fmt.Sprintf("#%d requested %s stored %s %s", c.sequence, c.requested.Format(clock), c.stored.Format(clock), c.recovered)
}

func newHistory() *history {
	return &history{
		events: map[eventID]*record{}, keys: 251,
		report: report{
			doubled: map[time.Time]bool{}, forgotten: map[time.Time]bool{}, ordered: map[time.Time]bool{}, repeatedLate: map[time.Time]bool{},
			violations: map[string]map[string]bool{},
		},
	}
}

// recordOf must be called with mu held.
func (h *history) recordOf(id eventID) *record {
	if h.events[id] == nil {
		h.events[id] = &record{}
	}
	return h.events[id]
}

// noteAck records a request's 200. It reports false if a fault may have destroyed the events since the request started.
func (h *history) noteAck(ids []eventID, started time.Time) (isValid bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.acks++
	isValid = started.After(h.lostAt)
	for _, id := range ids {
		r := h.recordOf(id)
		r.acked = true
		if isValid && r.promisedAt.IsZero() {
			r.promisedAt = time.Now()
		}
	}
	return isValid
}

func (h *history) noteRefusal(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusal = err
}

func (h *history) lastRefusal() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return fmt.Sprint(h.refusal)
}

func (h *history) noteHandled(subscriber string, id eventID, digest string) {
	isIntact := digest == digestOf(id.body())
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.recordOf(id)
	r.corrupt = r.corrupt || !isIntact
	if !slices.Contains(r.handled, subscriber) {
		r.handled = append(r.handled, subscriber)
	}
}

func (h *history) isHandled(d delivery) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.recordOf(d.id).handled, d.subscriber)
}

// unhandled lists the deliveries that a 200 has promised and no application has taken.
func (h *history) unhandled() (deliveries []delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, r := range h.events {
		for _, subscriber := range subscribersOf[id.endpoint()] {
			if r.acked && !slices.Contains(r.handled, subscriber) {
				deliveries = append(deliveries, delivery{subscriber, id})
			}
		}
	}
	return deliveries
}

// noteCopy records a stored copy of an event. The caller must hold scanMu.
func (h *history) noteCopy(id eventID, found storedCopy) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scannedThrough = found.sequence
	r := h.recordOf(id)
	if !slices.ContainsFunc(r.copies, func(c storedCopy) bool { return c.stored.Equal(found.stored) }) {
		r.copies = append(r.copies, found)
	}
	if id.shape() == sentOnce {
		r.acked, r.promisedAt, r.firstCopy = true, cmp.Or(r.promisedAt, found.seen), cmp.Or(r.firstCopy, found)
	}
}

// noteLoss cancels the promises made since some time, and queues those events to be sent again. To keep a run short, it queues an
// event that every application has handled only if the event is recent.
func (h *history) noteLoss(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lostAt, h.scannedThrough = time.Now(), 0
	for id, r := range h.events {
		// The next scan finds the copies again that have survived.
		r.copies = slices.DeleteFunc(r.copies, func(c storedCopy) bool { return c.stored.After(since.Add(-window)) })
		if r.promisedAt.After(since) {
			if len(r.handled) < len(subscribersOf[id.endpoint()]) || time.Since(r.promisedAt) < 2*window {
				h.toResend = append(h.toResend, id)
			}
			r.promisedAt = time.Time{}
		}
	}
}

func (h *history) queueResend(ids ...eventID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.toResend = append(h.toResend, ids...)
}

func (h *history) takeResend() (id eventID, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	found = len(h.toResend) > 0
	if found {
		id, h.toResend = h.toResend[0], h.toResend[1:]
	}
	return id, found
}

// noteFilled notes that the event stream, or else the Object Store, has been nearly full.
func (h *history) noteFilled(isEventStream bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streamFilled, h.storeFilled = h.streamFilled || isEventStream, h.storeFilled || !isEventStream
}

// noteStop records that a process goes on, which has been stopped since some time.
func (h *history) noteStop(since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(since) >= window/2 {
		h.longStopsEnded = append(h.longStopsEnded, time.Now())
	}
}

// mayRetire reports whether any event may have retired for space.
func (h *history) mayRetire() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streamFilled || h.storeFilled
}

// noteLedgerLost marks the copies that the stream no longer had when the ledger was deleted.
func (h *history) noteLedgerLost(at time.Time, after observation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.events {
		for i, c := range r.copies {
			if !after.sequences[c.sequence] && c.forgotten.IsZero() && c.stored.Before(at) {
				r.copies[i].forgotten = at
			}
		}
	}
}

func (h *history) ackCount() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.acks
}

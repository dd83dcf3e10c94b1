package receiver

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
)

// publishBatch has the messages that are in flight to NATS at the same time. Later requests reuse its memory.
type publishBatch struct {
	messages []message
	lookups  []ledger.Lookup // one for each message
	// hasIDs is false if no event of the batch has an id. None of the events can then be a duplicate.
	hasIDs bool
}

// message is the NATS message of one event, and the state of its publish.
type message struct {
	nats.Msg
	// values is the backing array of all header values, which saves an allocation for each header.
	values []string

	pending *publisher.Pending
	// bodyParts has the parts of a large body that are not yet in the body store.
	bodyParts []*nats.Msg
	// timedOut is set when an attempt has timed out, and done is set when the message is stored or is a duplicate.
	timedOut, done, isDuplicate bool
}

// startBatch empties the batch.
func (in *ingestion) startBatch() {
	if in.timedOut { // The publisher may still read the previous messages, so their memory is not reused.
		in.batch = publishBatch{}
	}
	in.batch.reset()
}

// appendMessages adds the messages of some events to a batch.
func (in *ingestion) appendMessages(b *publishBatch, events []Event) {
	first := len(b.messages)
	b.messages = slices.Grow(b.messages, len(events))[:first+len(events)]
	for i := range events {
		b.hasIDs = b.hasIDs || events[i].ID != "" || events[i].DerivedID != ""
		b.lookups = append(b.lookups, ledger.Lookup{Fingerprint: in.fillMessage(&b.messages[first+i], &events[i])})
	}
}

// reset empties the batch and keeps its memory.
func (b *publishBatch) reset() {
	for i := range b.messages {
		m := &b.messages[i]
		clear(m.Header)
		clear(m.values)
		*m = message{Msg: nats.Msg{Header: m.Header}, values: m.values[:0]}
	}
	*b = publishBatch{messages: b.messages[:0], lookups: b.lookups[:0]}
}

// fillMessage sets the subject, headers and payload that applications see, and returns the event's fingerprint.
func (in *ingestion) fillMessage(m *message, event *Event) ledger.Fingerprint {
	e, id := in.endpoint, in.idOf(event)
	fingerprint, receivedAt := e.fingerprintOf(event, id), formatTime(in.receivedAt)
	m.Subject, m.Data = e.subjectOf(event), event.Payload

	m.set(jetstream.MsgIDHeader, fingerprint.String())
	m.set(jetstream.ExpectedStreamHeader, e.Stream)
	m.set(wire.HeaderSpecVersion, wire.SpecVersion)
	m.setAttribute(wire.HeaderID, id)
	m.set(wire.HeaderType, m.Subject[len(e.Subject)+1:])
	m.set(wire.HeaderSource, wire.EventSource(e.defaultPath, event.Scope))
	m.set(wire.HeaderTime, cmp.Or(formatTime(event.Time), receivedAt))
	m.setAttribute(wire.HeaderContentType, event.ContentType)
	m.setAttribute(wire.HeaderResource, event.Resource)
	m.setAttribute(wire.HeaderSequence, event.Sequence)
	m.set(wire.HeaderProvider, e.Provider)
	m.set(wire.HeaderReceivedAt, receivedAt)
	m.set(wire.HeaderRecovered, string(in.recovered))
	m.set(wire.HeaderTraceParent, in.traceParent)
	m.set(wire.HeaderMethod, event.Method)
	m.set(wire.HeaderPackaging, string(event.Packaging))
	for _, attribute := range event.Envelope {
		m.setAttribute(wire.BatchHeader(attribute.Name), attribute.Value)
	}
	for _, header := range e.forwarded {
		if values := in.header[header.inRequest]; len(values) > 0 {
			m.set(header.inMessage, wire.Bounded(values[0]))
		}
	}
	return fingerprint
}

func (e *endpoint) subjectOf(event *Event) string {
	return e.Subject + "." + wire.EventType(event.Type, event.Action)
}

func (e *endpoint) fingerprintOf(event *Event, id string) ledger.Fingerprint {
	return ledger.FingerprintOf(e.Namespace, e.Name, e.Provider, event.Scope, id)
}

// idOf returns the event's stable id, or a random id if the event has no stable id. It does not hash the payload,
// because different events can have identical payloads.
func (in *ingestion) idOf(event *Event) string {
	if id := in.stableID(event); id != "" {
		return id
	}
	return rand.Text()
}

// stableID returns an id that is the same in every retry of the event, or "" if there is no such id.
func (in *ingestion) stableID(event *Event) string {
	id := cmp.Or(event.ID, event.DerivedID)
	if id == "" && in.nonce != "" {
		return fmt.Sprintf("%.16x", sha256.Sum256([]byte(in.nonce)))
	}
	return id
}

// lacksID reports whether an event has no stable id.
func (in *ingestion) lacksID(event Event) bool { return in.stableID(&event) == "" }

// setAttribute sets a header to text from the sender, which it shortens and percent-encodes.
func (m *message) setAttribute(name, text string) {
	m.set(name, wire.EncodeAttribute(wire.Bounded(text)))
}

// set sets a header, unless the value is empty.
func (m *message) set(name, value string) {
	if value == "" {
		return
	}
	if m.Header == nil {
		m.Header = nats.Header{}
	}
	m.values = append(m.values, value)
	n := len(m.values)
	m.Header[name] = m.values[n-1 : n : n]
}

// formatTime formats a time as RFC 3339. It returns "" if the time is not set or its year has more than four digits.
func formatTime(t time.Time) string {
	if t.IsZero() || t.Year() > 9999 {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

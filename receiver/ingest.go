package receiver

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/store/ledger"
)

// Event is one webhook event, with the attributes that its provider gave it.
type Event = provider.Event

// counts says how many events were stored, and how many were duplicates.
type counts struct {
	Stored, Duplicates int
	// Unchecked means that an event was stored while the ledger was behind the stream. That event may be stored twice.
	Unchecked bool
}

// ingestion is the state of storing some events of one endpoint. It does not depend on an HTTP request.
type ingestion struct {
	ctx      context.Context
	receiver *Receiver
	endpoint *endpoint
	events   []Event
	// An event is a duplicate if an event with the same fingerprint was stored within dedupeTTL.
	dedupeTTL time.Duration
	deadline  time.Time

	// These fields are used in the message of every event. Only receivedAt is required.
	receivedAt  time.Time
	traceParent string
	header      http.Header // the source of the forwarded headers
	nonce       string      // an event that has no id gets an id that is derived from nonce
	// recovered is empty unless the events come from a kept request.
	recovered wire.RecoverySource

	// onFailure, if set, is told about each attempt that fails.
	onFailure interface{ spool() }

	batch   publishBatch
	counts  counts
	skipped []skippedEvent
	// timedOut is set when a publish has timed out. That message may still be sent and stored.
	timedOut bool
	// overdue is set when a publish has timed out after the deadline.
	overdue bool
	// problem gives the details of an outcome. It never quotes a payload or a secret.
	problem error
}

// ingest stores the events in batches. It returns nil if every event is stored or is a duplicate.
func (in *ingestion) ingest() *Outcome {
	for events := range slices.Chunk(in.events, batchSize) {
		in.startBatch()
		in.appendMessages(&in.batch, events)
		if outcome := in.retry(in.storeBatch); outcome != nil {
			return outcome
		}
	}
	return nil
}

// storeBatch makes one attempt to deduplicate and publish the messages of the batch that are not done. Every attempt
// looks the messages up again, because the result of an earlier lookup is valid only for a limited time.
func (in *ingestion) storeBatch() error {
	if err := in.ctx.Err(); err != nil {
		return err
	}
	unchecked, err := in.lookUpBatch()
	if err != nil {
		return err
	}
	batch, attempt := &in.batch, in.endpoint.ledger.Attempt()
	for i := range batch.messages {
		if m := &batch.messages[i]; !m.done && !batch.lookups[i].Seen {
			in.startPublish(m)
		}
	}
	for i := range batch.messages {
		m, lookup := &batch.messages[i], &batch.lookups[i]
		if m.done {
			continue
		}
		isDuplicate := lookup.Seen
		if !isDuplicate {
			ack, failure := in.finishPublish(m)
			if failure != nil {
				err = cmp.Or(err, failure)
				continue
			}
			isDuplicate = ack.Duplicate
			if !isDuplicate {
				attempt.Stored(lookup.Fingerprint, ack.Sequence)
			}
		}
		// If an earlier attempt timed out, then that attempt probably stored the message. The message therefore counts as stored, and
		// not as a duplicate.
		in.markDone(m, isDuplicate && !m.timedOut, unchecked)
	}
	return err
}

// lookUpBatch asks the ledger which messages of the batch are duplicates.
//
// If the ledger is behind the stream, lookUpBatch waits until a quarter of the provider's timeout is left. After that, lookUpBatch
// lets the messages be published unchecked, because storing an event twice is better than losing it. A kept request can wait, so
// its messages are never published unchecked.
func (in *ingestion) lookUpBatch() (unchecked bool, err error) {
	waitUntil := in.deadline.Add(-in.endpoint.provider.Deadline / 4)
	lookupDeadline := waitUntil
	if now := time.Now(); !now.Before(waitUntil) {
		lookupDeadline = now.Add(in.deadline.Sub(now) / 2)
	}
	err = in.endpoint.ledger.LookUp(in.batch.lookups, in.dedupeTTL, lookupDeadline)
	if errors.Is(err, ledger.ErrBehind) && in.recovered == "" && (!in.batch.hasIDs || !time.Now().Before(waitUntil)) {
		return in.batch.hasIDs, nil
	}
	return false, err
}

// markDone counts a message as stored or as a duplicate.
func (in *ingestion) markDone(m *message, isDuplicate, unchecked bool) {
	m.done, m.isDuplicate = true, isDuplicate
	if isDuplicate {
		in.counts.Duplicates++
		in.skipped = append(in.skipped, skippedEvent{
			result: ResultDuplicate, id: wire.DecodeAttribute(m.Header.Get(wire.HeaderID)),
			eventType: m.Header.Get(wire.HeaderType), source: m.Header.Get(wire.HeaderSource),
		})
		return
	}
	in.counts.Stored++
	in.counts.Unchecked = in.counts.Unchecked || unchecked
}

package receiver

import (
	"cmp"
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
)

// malformedEvent is an event of a verified request that the provider's checks or spec.require do not accept.
type malformedEvent struct {
	Event
	problem error
	// position is the event's place among all events of its request.
	position int
}

// allEvents returns the events to store, followed by the malformed events.
func (req *requestState) allEvents() []Event {
	events := slices.Clip(req.events)
	for _, event := range req.malformed {
		events = append(events, event.Event)
	}
	return events
}

// deadLetterMalformed writes the request's malformed events to the dead-letter stream.
func (req *requestState) deadLetterMalformed() *Outcome {
	for events := range slices.Chunk(req.malformed, batchSize) {
		if outcome := req.deadLetterBatch(events); outcome != nil {
			return outcome
		}
	}
	return nil
}

func (in *ingestion) deadLetterBatch(events []malformedEvent) *Outcome {
	var messages []message
	isLarge := func(m message) bool { return len(m.bodyParts) > 0 || !in.receiver.publisher.Fits(&m.Msg) }
	return in.retry(func() error {
		state, err := in.checkMalformedShare(wire.DeadLetterStream(in.endpoint.Namespace))
		if err != nil {
			return err
		}
		if messages == nil { // Later attempts send the same messages, so that NATS recognises them as duplicates.
			messages = in.deadLettersOf(events, state)
		}
		// isLarge is reliable here, because the publisher has learned the server's max_payload during the call above.
		if slices.ContainsFunc(messages, isLarge) {
			if _, err := in.checkMalformedShare(wire.ObjectStream(wire.BodyBucket(in.endpoint.Namespace))); err != nil {
				return err
			}
		}
		for i := range messages {
			in.startPublish(&messages[i])
		}
		for i := range messages {
			_, failure := in.finishPublish(&messages[i])
			err = cmp.Or(err, failure)
		}
		return err
	})
}

func (in *ingestion) deadLettersOf(events []malformedEvent, dlq jetstream.StreamState) []message {
	owner := deadletter.Owner{Namespace: in.endpoint.Namespace, Kind: deadletter.Endpoint, Name: in.endpoint.Name}
	messages := make([]message, len(events))
	for i := range events {
		in.fillMessage(&messages[i], &events[i].Event)
		messages[i].Msg = *deadletter.OfMalformed(owner, &messages[i].Msg, events[i].problem, dlq)
	}
	return messages
}

// checkMalformedShare returns a stream's state, and an error if malformed events may not use any more of the stream.
func (in *ingestion) checkMalformedShare(stream string) (jetstream.StreamState, error) {
	r := in.receiver
	state, err := publisher.Call(r.publisher, in.attemptTimeout(), func(ctx context.Context) (jetstream.StreamState, error) {
		return pool.CheckMalformedShare(ctx, r.js, stream)
	})
	return state, r.makeRoom(err, stream, 0, in.attemptTimeout())
}

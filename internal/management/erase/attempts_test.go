//go:build !unit

package erase_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func TestTheAttemptsForOtherEndpointsStay(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	own, foreign, event := f.subscribe("shop", "billing"), f.subscribe("audit", "archive"), f.store(eventWith("1", "text"))
	f.store(deadLetterOf(event, foreign))
	f.record(foreign, event)

	// The subscriber's own endpoint has used the id twice: at the same sequence, and at one that a dead letter of shop claims.
	internal, later := *foreign, *event
	internal.Name, later.Sequence = "audit_internal", 77
	f.record(&internal, event, &later)
	f.store(deadLetterOf(&later, own))

	// So has another endpoint of shop, whose event has retired.
	request := testenv.ConsumerRequest("audit", "other")
	request.Pushed, request.Origin.Endpoint = true, "shop/other"
	f.record(f.Add(request).CachedInfo(), event)

	f.expect(f.run(erase.ErasureRequest{IDs: []string{"1"}, Endpoint: "stripe"}),
		erase.ErasedEvent{ID: "1", Endpoint: "stripe", Stored: 1, DeadLetters: 2, ForeignDeadLetters: 1, Attempts: 1})
	f.expectIDs(wire.AttemptStream("audit"), "", "")
}

func TestTheAttemptsOfDeletedSubscriptionsAreErased(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	own, foreign, event := f.subscribe("shop", "billing"), f.subscribe("audit", "archive"), f.store(eventWith("1", "text"))
	f.store(deadLetterOf(event, foreign))
	for _, consumer := range []*jetstream.ConsumerInfo{own, foreign} {
		f.record(consumer, event)
		testkit.Check(t, f.JS.DeleteConsumer(t.Context(), consumer.Stream, consumer.Name))
	}
	// The subscription had the same name earlier, with another endpoint. A dead letter of shop claims the sequence of that attempt.
	earlier := *event
	earlier.Sequence = 77
	f.record(foreign, &earlier)
	f.store(deadLetterOf(&earlier, own))

	f.expect(f.erase("1"), erase.ErasedEvent{ID: "1", Endpoint: "stripe", Stored: 1, DeadLetters: 2, ForeignDeadLetters: 1, Attempts: 2})
	f.expectIDs(wire.AttemptStream("audit"), "")
}

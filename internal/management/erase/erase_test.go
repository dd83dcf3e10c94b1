//go:build !unit

package erase_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func TestARepeatFinishesAnErasureThatFailedInAnyStream(t *testing.T) {
	t.Parallel()
	server := testkit.StartNATS(t)
	f := setUp(testenv.On(t, server.URL, testkit.StreamPolicy()))
	markers, _ := f.storeEveryCopy()
	// Every second deletion fails, so each run erases one message.
	deletions, copies, report := 0, 0, erase.ErasureReport{Error: "not started"}
	f.eraser.JS = interceptor{f.JS, func(string) error {
		if deletions++; deletions%2 == 0 {
			return errors.New("the disk has failed")
		}
		return nil
	}}
	for report.Error != "" && deletions < 100 {
		report = testkit.Must(f.eraser.Erase(t.Context(), erase.ErasureRequest{IDs: []string{"evt_1", "evt_2"}}, func() {}))
		for _, event := range report.Events {
			copies += event.Copies()
		}
	}
	if want := everyCopy[0].Copies() + everyCopy[1].Copies(); copies != want || deletions < 2*streamsWithCopies {
		t.Errorf("%d deletions have erased %d copies, want %d; the last error is %q", deletions, copies, want, report.Error)
	}
	awaitFiles(t, 0, []*testkit.NATS{server}, markers...)
}

func TestAnErasedEventIsNotRecovered(t *testing.T) {
	t.Parallel()
	server := testkit.StartNATS(t)
	f := setUp(testenv.On(t, server.URL, testkit.StreamPolicy()))
	f.Publish("invoice.paid", "before", "evt_1") // No receiver has written a page, and the erased event is the last in its stream.
	f.erase("evt_1")
	server.Stop() // NATS forgets the message id of a deleted message.
	server.Start()
	testkit.Stream(t, f.JS, testenv.EventStream)

	recoverer := testkit.Must(receiver.NewRecoverer(t.Context(), f.JS, stripe, receiver.RecovererOptions{}))
	for _, source := range []wire.RecoverySource{wire.RecoveredFromSpool, wire.RecoveredByBackfill} {
		requests := []*kept.Request{
			{Verified: true, ReceivedAt: time.Now(), Body: []byte(`{"id":"evt_1","type":"invoice.paid"}`)},
			{Verified: true, ReceivedAt: time.Now(), Body: fmt.Appendf(nil, `{"id":%q,"type":"invoice.paid"}`, source)},
		}
		if got := testkit.Must(recoverer.Recover(t.Context(), source, requests)); got[0].Status != kept.Duplicate || got[1].Status != kept.Stored {
			t.Errorf("%s: got %v, want only the second event stored", source, got)
		}
	}
}

func TestADeadLetterOfAPendingEventIsDroppedAfterTheErasure(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	own, foreign := f.subscribe("shop", "billing"), f.subscribe("audit", "archive")
	event, other := f.store(eventWith("evt_1", "text")), f.store(eventWith("evt_2", "text"))
	f.expect(f.erase("evt_1"), erase.ErasedEvent{ID: "evt_1", Endpoint: "stripe", Stored: 1})
	// The applications still have the event in memory, and fail now.
	late := []*nats.Msg{deadLetterOf(event, own), deadLetterOf(event, foreign), deadLetterOf(other, own)}
	testkit.Must(natsio.PublishAll(t.Context(), f.JS, late))
	f.expectIDs(wire.DeadLetterStream("shop"), "evt_2")
	f.expectIDs(wire.DeadLetterStream("audit"))
}

func TestAFullDeadLetterStreamDoesNotStopAnErasure(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	consumer := f.subscribe("shop", "billing")
	f.store(deadLetterOf(f.store(eventWith("other", "text")), consumer))
	info := testkit.Stream(t, f.JS, wire.DeadLetterStream("shop")).CachedInfo()
	info.Config.MaxBytes = int64(info.State.Bytes) + 1
	testkit.Must(f.JS.UpdateStream(t.Context(), info.Config))
	f.store(eventWith("evt_1", "text"))
	if report := f.erase("evt_1"); !strings.Contains(fmt.Sprint(report.Warnings), "is full") {
		t.Errorf("got the warnings %q", report.Warnings)
	}
	f.expectIDs(testenv.EventStream, "other")
}

func TestAPlainClientGetsNoDeadLetterOfAnErasedEvent(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	consumer, metrics := f.Subscribe("billing", time.Hour), f.Dispatch(f.JS)
	f.Publish("invoice.paid", "held", "failed", "unread")
	held, failed := testkit.Must(consumer.Next()), testkit.Must(consumer.Next())
	f.erase("held", "unread")
	testkit.Check(t, errors.Join(held.Term(), failed.Term()))
	f.AwaitPending(consumer, 0)
	f.AwaitDeadLetters(1)
	f.expectIDs(wire.DeadLetterStream("shop"), "failed")
	for _, family := range testkit.Must(metrics.Gather()) {
		for _, metric := range family.GetMetric() {
			if strings.Contains(family.GetName(), "lost") && metric.GetCounter().GetValue() > 0 {
				t.Errorf("%s has counted an event", family.GetName())
			}
		}
	}
}

func TestCopiesThatAreWrittenDuringAnErasureAreErased(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	consumer, event, isWritten := f.subscribe("shop", "billing"), f.store(eventWith("evt_1", "text")), false
	f.eraser.JS = interceptor{f.JS, func(string) error {
		if !isWritten {
			isWritten = true
			replay := f.store(deadletter.Replay(event, consumer))
			f.store(deadLetterOf(replay, consumer))
			f.record(consumer, replay)
		}
		return nil
	}}
	f.expect(f.erase("evt_1"), erase.ErasedEvent{ID: "evt_1", Endpoint: "stripe", Stored: 1, Replays: 1, DeadLetters: 1, Attempts: 1})
	f.expectIDs(testenv.EventStream)
	f.expectIDs(wire.DeadLetterStream("shop"))
}

// stalledPublisher calls a function before its first asynchronous publish.
type stalledPublisher struct {
	jetstream.JetStream
	stall func()
}

func (p *stalledPublisher) PublishMsgAsync(m *nats.Msg, options ...jetstream.PublishOpt) (jetstream.PubAckFuture, error) {
	if stall := p.stall; stall != nil {
		p.stall = nil
		stall()
	}
	return p.JetStream.PublishMsgAsync(m, options...)
}

func TestAReplayThatHasReadAnEventDoesNotBringItBack(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	consumer := f.subscribe("shop", "billing")
	for _, id := range []string{"evt_1", "evt_2"} {
		f.store(deadLetterOf(f.store(eventWith(id, "text")), consumer))
	}
	service := f.Events("shop")
	service.JS = &stalledPublisher{f.JS, func() { f.erase("evt_1") }}
	testkit.Check(t, service.ReplayDeadLetters(t.Context(), events.BulkRequest{All: true}, func(events.BulkProgress) {}))
	f.expectIDs(testenv.EventStream, "evt_2", "evt_2")
}

func TestOnlyTheEventsOfTheNamespacesEndpointsAreErased(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	own, foreign := f.subscribe("shop", "billing"), f.subscribe("audit", "archive")
	from := func(source string) *nats.Msg {
		event := eventWith("1", "text")
		event.Header.Set(wire.HeaderSource, source)
		event.Header.Set(jetstream.MsgIDHeader, source)
		return event
	}
	event, scoped := f.store(from("/hooks/shop/stripe")), wire.EventSource("/hooks/shop/stripe", "account")
	f.store(from(scoped))
	f.store(from("/hooks/shop/other"))
	f.store(deadLetterOf(event, foreign))
	f.record(foreign, event)
	// Both namespaces also subscribe to an endpoint of a third namespace, which has used the same id.
	alien := &natsio.Message{Subject: "shop-eu.stripe.paid", Header: from("/hooks/shop-eu/stripe").Header, Sequence: 77}
	f.store(deadLetterOf(alien, own))
	f.store(deadLetterOf(alien, foreign))
	elsewhere := *foreign
	elsewhere.Name = "audit_elsewhere"
	f.record(&elsewhere, alien)

	subscriber := f.eraser
	subscriber.Service = f.Events("audit")
	if report := testkit.Must(subscriber.Erase(t.Context(), erase.ErasureRequest{IDs: []string{"1"}}, func() {})); len(report.Events) > 0 {
		t.Errorf("a subscriber has erased %+v", report.Events)
	}
	successor := f.eraser
	successor.UID = "a new namespace with the same name"
	if _, err := successor.Erase(t.Context(), erase.ErasureRequest{IDs: []string{"1"}}, func() {}); err == nil {
		t.Error("a namespace has erased the events of an earlier namespace")
	}
	webhookID := wire.UniqueID(scoped, "1")
	f.expect(f.erase(webhookID), erase.ErasedEvent{ID: webhookID, Endpoint: "stripe", Stored: 1})
	f.expect(f.run(erase.ErasureRequest{IDs: []string{"1"}, Endpoint: "stripe"}),
		erase.ErasedEvent{ID: "1", Endpoint: "stripe", Stored: 1, DeadLetters: 1, ForeignDeadLetters: 1, Attempts: 1})
	f.expect(f.erase("1"), erase.ErasedEvent{ID: "1", Endpoint: "other", Stored: 1})
	f.expectIDs(wire.DeadLetterStream("shop"), "1")
	f.expectIDs(wire.DeadLetterStream("audit"), "1")
	f.expectIDs(wire.AttemptStream("audit"), "")
}

func TestTheDeadLettersOfAnEarlierNamespaceStay(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	f.eraser.Created = time.Now()
	earlier := &natsio.Message{Subject: "shop.stripe.paid", Header: eventWith("evt_1", "text").Header}
	earlier.Header.Set(wire.HeaderReceivedAt, time.Now().Add(-time.Hour).Format(time.RFC3339))
	f.store(deadLetterOf(earlier, f.subscribe("audit", "archive")))
	request := erase.ErasureRequest{IDs: []string{"evt_1"}, DryRun: true}
	f.expect(f.run(request))
	f.eraser.Adopts = true
	f.expect(f.run(request), erase.ErasedEvent{ID: "evt_1", Endpoint: "stripe", DeadLetters: 1, ForeignDeadLetters: 1})
}

func TestADeadLetterLeadsToItsOwnBodyOnly(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	foreign := f.subscribe("audit", "archive")
	retired, other := f.storeLarge("evt_1", "text"), f.storeLarge("evt_2", "text")
	f.store(deadLetterOf(retired, foreign))
	f.retire(retired)
	mislabelled := deadLetterOf(other, foreign) // An application writes its own dead letters.
	mislabelled.Header.Set(wire.HeaderID, "evt_1")
	f.store(mislabelled)

	f.expect(f.erase("evt_1"), erase.ErasedEvent{ID: "evt_1", Endpoint: "stripe", DeadLetters: 2, ForeignDeadLetters: 2, LargeBodies: 1})
	for event, want := range map[*natsio.Message]error{retired: bodystore.ErrGone, other: nil} {
		if _, err := bodystore.FromStore(f.JS).Payload(t.Context(), event.Header, event.Data); !errors.Is(err, want) {
			t.Errorf("reading the body of event %d gives %v, want %v", event.Sequence, err, want)
		}
	}
}

func TestQuarantinedCopiesAreFoundByTheirContent(t *testing.T) {
	t.Parallel()
	f := setUp(testenv.New(t))
	f.KeepQuarantine()
	batch, custom := stripe, stripe
	batch.Name, batch.Provider = "mail", "sendgrid"
	custom.Name, custom.Rules.Event.ID, custom.Rules.Filter = "custom", "body.order", "false"
	f.verifier.Apply([]route.Endpoint{stripe, batch, custom})
	withoutID := eventWith("RANDOM", "text")
	withoutID.Data = []byte(`{"name":"no id"}`)
	arrival := wire.ArrivalOf(f.store(withoutID).Header, 0).ReceivedAt

	f.quarantine(quarantine.Entry{Endpoint: "mail", ID: "first"}, `[{"sg_event_id":"first"},{"sg_event_id":"evt_1"}]`)
	f.quarantine(quarantine.Entry{Endpoint: "custom", ID: "another"}, `{"id":"another","order":"evt_1"}`)
	f.quarantine(quarantine.Entry{Endpoint: "deleted", ID: "evt_1"}, `{"id":"evt_1"}`)
	f.quarantine(quarantine.Entry{}, string(withoutID.Data))
	f.quarantine(quarantine.Entry{ReceivedAt: arrival}, `{"id":"what today's rules make of it"}`)
	staying := []uint64{
		f.quarantine(quarantine.Entry{ID: "evt_10"}, `{"id":"evt_10","about":"evt_1"}`).Sequence,
		f.quarantine(quarantine.Entry{}, `{"name":"no id either"}`).Sequence,
	}
	report := f.erase("evt_1", "RANDOM")
	for _, want := range []string{"request 1 also contains other events (1)", "endpoint deleted cannot be opened", `only rejected requests have the id "evt_1"`} {
		if !strings.Contains(fmt.Sprint(report.Warnings), want) {
			t.Errorf("the warnings %q lack %q", report.Warnings, want)
		}
	}
	var left []uint64
	for _, m := range testkit.Messages(t, f.JS, wire.QuarantineStream("shop")) {
		left = append(left, m.Sequence)
	}
	if !slices.Equal(left, staying) {
		t.Errorf("the quarantine has the requests %v, want %v", left, staying)
	}
}

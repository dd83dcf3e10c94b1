//go:build !unit

package erase_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reverify"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/attempts"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

// fixture is the namespace shop with its endpoint stripe.
type fixture struct {
	*testenv.Installation
	eraser   erase.Eraser
	verifier *reverify.Verifier
}

var stripe = route.Endpoint{
	Namespace: "shop", Name: "stripe", Claimed: true, Provisioned: true, Secrets: []route.Secret{{Value: []byte("whsec_right")}},
	Settings: route.Settings{Provider: "stripe", Subject: testenv.Subject, Stream: testenv.EventStream, DedupeTTL: time.Hour, MaxBodySize: 1 << 20},
}

func setUp(s *testenv.Installation) *fixture {
	sealer := new(kept.Sealer)
	sealer.SetKey(kept.NewKey())
	f := &fixture{Installation: s, verifier: reverify.New(s.JS, sealer, s.Logger)}
	f.verifier.Apply([]route.Endpoint{stripe})
	f.eraser = erase.Eraser{Service: s.Events("shop"), Sealer: sealer, Verifier: f.verifier}
	return f
}

// erase erases some ids, and fails the test unless the erasure finishes.
func (f *fixture) erase(ids ...string) erase.ErasureReport {
	f.Helper()
	return f.run(erase.ErasureRequest{IDs: ids})
}

func (f *fixture) run(request erase.ErasureRequest) erase.ErasureReport {
	f.Helper()
	report, err := f.eraser.Erase(f.Context(), request, func() {})
	if err != nil || report.Error != "" {
		f.Fatalf("the erasure failed: %v %s", err, report.Error)
	}
	return report
}

func (f *fixture) expect(report erase.ErasureReport, want ...erase.ErasedEvent) {
	f.Helper()
	if !slices.Equal(report.Events, want) {
		f.Errorf("got %+v with the warnings %q, want %+v", report.Events, report.Warnings, want)
	}
}

// subscribe adds an HTTP subscription of a namespace.
func (f *fixture) subscribe(namespace, name string) *jetstream.ConsumerInfo {
	request := testenv.ConsumerRequest(namespace, name)
	request.Pushed, request.Origin.Endpoint = true, string(stripe.Key())
	return f.Add(request).CachedInfo()
}

// store publishes a message, and returns it as its stream has stored it.
func (f *fixture) store(m *nats.Msg) *natsio.Message {
	ack := testkit.Must(natsio.Publish(f.Context(), f.JS, m))
	return testkit.Must(testkit.Stream(f, f.JS, ack.Stream).GetMsg(f.Context(), ack.Sequence))
}

// eventWith returns an event that has a text in its payload and in a header.
func eventWith(id, text string) *nats.Msg {
	event := testenv.Event(testenv.Subject, "invoice.paid", id, 0)
	event.Data = fmt.Appendf(nil, `{"id":%q,"text":%q}`, id, text)
	event.Header.Set(wire.HeaderResource, text)
	return event
}

// storeLarge stores an event whose body has three chunks, each of which contains a text.
func (f *fixture) storeLarge(id, text string) *natsio.Message {
	event := eventWith(id, text)
	for len(event.Data) < 5<<10 {
		event.Data = append(event.Data, text+rand.Text()...)
	}
	testkit.Must(natsio.PublishAll(f.Context(), f.JS, bodystore.Detach(event, "shop", testenv.EventStream, 4<<10)))
	return f.store(event)
}

func deadLetterOf(event *natsio.Message, consumer *jetstream.ConsumerInfo) *nats.Msg {
	sub := subscription.Of(consumer)
	owner := deadletter.Owner{Namespace: sub.Namespace, Kind: deadletter.Subscription, Name: sub.Name}
	return deadletter.Of(event, consumer, owner, deadletter.Cause{Reason: deadletter.Exhausted})
}

// record stores one page of attempts. Each response repeats the event's ce-subject.
func (f *fixture) record(consumer *jetstream.ConsumerInfo, events ...*natsio.Message) {
	var page []attempts.Attempt
	for _, event := range events {
		page = append(page, attempts.Attempt{
			Time: time.Now(), ID: event.Header.Get(wire.HeaderID), Sequence: event.Sequence, Response: event.Header.Get(wire.HeaderResource),
		})
	}
	f.store(&nats.Msg{Subject: attempts.HistorySubject(subscription.Of(consumer).Namespace, consumer.Name), Data: testkit.Must(json.Marshal(page))})
}

// quarantine stores a request that has failed to verify. By default, it has just arrived at the endpoint stripe.
func (f *fixture) quarantine(entry quarantine.Entry, body string) *natsio.Message {
	entry.Namespace, entry.Endpoint, entry.ReceivedAt = "shop", cmp.Or(entry.Endpoint, "stripe"), cmp.Or(entry.ReceivedAt, time.Now())
	request := &kept.Request{Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body), ReceivedAt: entry.ReceivedAt}
	return f.store(entry.Message(testkit.Must(f.eraser.Sealer.Seal(route.KeyOf("shop", entry.Endpoint), request))))
}

// retire removes an event as a dispatcher does.
func (f *fixture) retire(event *natsio.Message) {
	testkit.Check(f, testkit.Stream(f, f.JS, testenv.EventStream).Purge(f.Context(), jetstream.WithPurgeSequence(event.Sequence+1)))
}

// expectIDs fails the test unless a stream's messages have exactly the given ids.
func (f *fixture) expectIDs(stream string, want ...string) {
	f.Helper()
	var got []string
	for _, m := range testkit.Messages(f, f.JS, stream) {
		got = append(got, m.Header.Get(wire.HeaderID))
	}
	if !slices.Equal(got, want) {
		f.Errorf("%s has %q, want %q", stream, got, want)
	}
}

// storeEveryCopy stores the events evt_1 and evt_2 with every kind of copy, between two events that must stay. It returns texts
// that only the copies contain, and a text that only the other events contain.
func (f *fixture) storeEveryCopy() (markers []string, other string) {
	f.KeepQuarantine()
	marker, other := rand.Text(), rand.Text()
	own, foreign := f.subscribe("shop", "billing"), f.subscribe("audit", "archive")
	before, small := f.storeLarge("before", other), f.store(eventWith("evt_1", marker))
	large, after := f.storeLarge("evt_2", marker), f.store(eventWith("after", other))
	for _, consumer := range []*jetstream.ConsumerInfo{own, foreign} {
		for _, event := range []*natsio.Message{before, small, large} {
			f.store(deadLetterOf(event, consumer))
		}
		f.record(consumer, before, small, f.store(deadletter.Replay(small, consumer)), after)
	}
	f.quarantine(quarantine.Entry{ID: "forged"}, `{"id":"forged"}`)
	sealed := f.quarantine(quarantine.Entry{ID: "evt_1"}, string(small.Data))
	return []string{marker, string(sealed.Data[len(sealed.Data)-20:])}, other
}

var everyCopy = []erase.ErasedEvent{
	{ID: "evt_1", Endpoint: "stripe", Stored: 1, Replays: 2, DeadLetters: 2, ForeignDeadLetters: 1, Attempts: 4, Quarantined: 1},
	{ID: "evt_2", Endpoint: "stripe", Stored: 1, DeadLetters: 2, ForeignDeadLetters: 1, LargeBodies: 1},
}

// interceptor calls a function before each secure deletion. If the function returns an error, the deletion fails.
type interceptor struct {
	jetstream.JetStream
	before func(stream string) error
}

func (i interceptor) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := i.JetStream.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return interceptedStream{stream, i.before}, nil
}

type interceptedStream struct {
	jetstream.Stream
	before func(stream string) error
}

func (s interceptedStream) SecureDeleteMsg(ctx context.Context, sequence uint64) error {
	if err := s.before(s.CachedInfo().Config.Name); err != nil {
		return err
	}
	return s.Stream.SecureDeleteMsg(ctx, sequence)
}

// briefly returns a context for a call that may hang during an election.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

// Package testenv sets up one namespace's streams and subscriptions for tests, with no receiver or controller.
package testenv

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/dispatcher"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

// The names that an Installation uses.
const (
	Namespace   = "shop"
	EventStream = "HOOKJET_shop"
	Subject     = "shop.stripe"
)

// Installation is one namespace with one endpoint's streams, as the controller makes them.
type Installation struct {
	testing.TB
	JS          jetstream.JetStream
	Provisioner *provision.Provisioner
	Requests    []*provision.ConsumerRequest
	Logger      *slog.Logger
}

// New starts a NATS server and returns an Installation on it.
func New(t testing.TB) *Installation { return On(t, testkit.StartNATS(t).URL, testkit.StreamPolicy()) }

// On returns an Installation on a NATS server that is already running.
func On(t testing.TB, url string, policy provision.Policy) *Installation {
	s := With(t, testkit.Connect(t, url), policy)
	s.Provision(provision.Limits{})
	return s
}

// With returns an Installation that uses an existing connection. It has no streams until Provision is called.
func With(t testing.TB, js jetstream.JetStream, policy provision.Policy) *Installation {
	return &Installation{
		TB: t, JS: js, Provisioner: &provision.Provisioner{JS: js, Policy: policy}, Logger: testkit.NewLog(t, "installation").Logger(),
	}
}

// Provision creates or updates the streams, with the given limits. The event stream also has the subject shop.other.
func (s *Installation) Provision(limits provision.Limits) {
	testkit.Eventually(s, func() error {
		var claims []*provision.StreamRequest
		for _, subject := range []string{Subject, "shop.other"} {
			claims = append(claims, &provision.StreamRequest{
				Owner: streammeta.Owner{Namespace: Namespace, UID: "1"}, Stream: EventStream, Subject: subject, Limits: limits, MaxBodySize: 25 << 20,
			})
		}
		s.Provisioner.Provision(s.Context(), claims)
		return errors.Join(claims[0].Err, s.Provisioner.KeepAdvisories(s.Context(), claims), s.Provisioner.KeepRequestLogs(s.Context(), claims))
	})
}

// KeepQuarantine creates the namespace's quarantine.
func (s *Installation) KeepQuarantine() {
	claim := &provision.StreamRequest{Owner: streammeta.Owner{Namespace: Namespace, UID: "1"}, QuarantineAge: time.Hour}
	testkit.Check(s, s.Provisioner.KeepQuarantines(s.Context(), []*provision.StreamRequest{claim}))
}

// ConsumerRequest describes a subscription of a namespace to the Installation's endpoint.
func ConsumerRequest(namespace, name string, schedule ...time.Duration) *provision.ConsumerRequest {
	return &provision.ConsumerRequest{
		Subscription: subscription.Subscription{
			Namespace: namespace, Name: name, UID: rand.Text(), Stream: EventStream, Subject: Subject, Schedule: schedule,
		},
		Owner: streammeta.Owner{Namespace: namespace, UID: "1"}, Foreign: namespace != Namespace,
	}
}

// Converge creates, updates and deletes consumers once, so that they match Requests.
func (s *Installation) Converge() error {
	for _, want := range s.Requests {
		want.Found, want.Err = nil, nil
	}
	_, unseen := s.Provisioner.Subscribe(s.Context(), s.Requests, func(deleted *subscription.Subscription) bool {
		return deleted.Namespace == Namespace
	})
	failures := []error{unseen}
	for _, want := range s.Requests {
		failures = append(failures, want.Err)
	}
	return errors.Join(failures...)
}

// Add makes a subscription, and returns its consumer.
func (s *Installation) Add(want *provision.ConsumerRequest) jetstream.Consumer {
	s.Requests = append(s.Requests, want)
	testkit.Eventually(s, s.Converge)
	return testkit.Must(s.JS.Consumer(s.Context(), want.Stream, want.Consumer()))
}

// Subscribe makes a subscription of Namespace to all events.
func (s *Installation) Subscribe(name string, schedule ...time.Duration) jetstream.Consumer {
	return s.Add(ConsumerRequest(Namespace, name, schedule...))
}

// Event returns a message as a receiver would publish it.
func Event(subject, eventType, id string, size int) *nats.Msg {
	return &nats.Msg{
		Subject: subject + "." + eventType,
		Data:    fmt.Appendf(nil, `{"id":%q,"padding":"%*s"}`, id, size, ""),
		Header: nats.Header{
			jetstream.MsgIDHeader:          {ledger.FingerprintOf(Namespace, "stripe", "stripe", "", id).String()},
			jetstream.ExpectedStreamHeader: {EventStream},
			wire.HeaderSpecVersion:         {wire.SpecVersion},
			wire.HeaderID:                  {wire.EncodeAttribute(id)},
			wire.HeaderType:                {eventType},
			wire.HeaderSource:              {"/hooks/shop/stripe"},
			wire.HeaderTime:                {"2027-01-01T12:00:00Z"},
			wire.HeaderReceivedAt:          {time.Now().UTC().Format(time.RFC3339Nano)},
			wire.HeaderResource:            {"in_1"},
			wire.HeaderProvider:            {"stripe"},
		},
	}
}

// Publish stores small events of a type.
func (s *Installation) Publish(eventType string, ids ...string) {
	s.Store(len(ids), func(i int) *nats.Msg { return Event(Subject, eventType, ids[i], 0) })
}

// PublishLarge stores an event whose body goes to the Object Store, and returns that body.
func (s *Installation) PublishLarge(eventType, id string, size int) []byte {
	event := Event(Subject, eventType, id, 0)
	event.Data = append(event.Data, bytes.Repeat([]byte(" "), size)...)
	body := event.Data
	testkit.Must(natsio.PublishAll(s.Context(), s.JS, append(bodystore.Detach(event, Namespace, EventStream, 1<<20), event)))
	return body
}

// Store publishes many messages.
func (s *Installation) Store(count int, message func(int) *nats.Msg) {
	s.Helper()
	var batch []*nats.Msg
	for i := range count {
		batch = append(batch, message(i))
		if len(batch) == 1000 || i == count-1 {
			testkit.Must(natsio.PublishAll(s.Context(), s.JS, batch))
			batch = nil
		}
	}
}

// IDs returns count ids that start with the prefix.
func IDs(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, i)
	}
	return ids
}

// Dispatch runs a dispatcher until the test ends, and returns its metrics.
func (s *Installation) Dispatch(js jetstream.JetStream) *prometheus.Registry {
	metrics := prometheus.NewRegistry()
	testkit.Background(s, func(ctx context.Context) error { return dispatcher.Run(ctx, js, metrics, s.Logger) })
	return metrics
}

// Events returns the management API's event service for a namespace.
func (s *Installation) Events(namespace string) events.Service {
	return events.Service{JS: s.JS, Owner: streammeta.Owner{Namespace: namespace, UID: "1"}, Index: new(locate.Index)}
}

// DeadLetters reads a namespace's dead letters.
func (s *Installation) DeadLetters(namespace string) []*jetstream.RawStreamMsg {
	return testkit.Messages(s, s.JS, wire.DeadLetterStream(namespace))
}

// AwaitDeadLetters waits until Namespace has count dead letters, and returns them. It fails if there are more.
func (s *Installation) AwaitDeadLetters(count int) []*jetstream.RawStreamMsg {
	s.Helper()
	testkit.Eventually(s, func() error {
		if got := testkit.Stream(s, s.JS, wire.DeadLetterStream(Namespace)).CachedInfo().State.Msgs; got < uint64(count) {
			return fmt.Errorf("there are %d dead letters, want %d", got, count)
		}
		return nil
	})
	deadLetters := s.DeadLetters(Namespace)
	if len(deadLetters) != count {
		s.Fatalf("there are %d dead letters, want %d", len(deadLetters), count)
	}
	return deadLetters
}

// AwaitPending waits until a consumer has the given number of pending events.
func (s *Installation) AwaitPending(consumer jetstream.Consumer, count uint64) {
	s.Helper()
	testkit.Eventually(s, s.HasPending(consumer, count))
}

// HasPending returns a check that a consumer has exactly the given number of pending events.
func (s *Installation) HasPending(consumer jetstream.Consumer, count uint64) func() error {
	return func() error {
		info, err := natsio.Consumer(s.Context(), testkit.Stream(s, s.JS, EventStream), consumer.CachedInfo().Name)
		if err == nil && subscription.Pending(info) != count {
			err = fmt.Errorf("%d events are undelivered and %d unacknowledged, want %d in all", info.NumPending, info.NumAckPending, count)
		}
		return err
	}
}

// Consume runs a plain NATS client until the test ends, or until the caller calls the returned function.
func (s *Installation) Consume(consumer jetstream.Consumer, handle func(message jetstream.Msg, id string)) (stop func()) {
	running := testkit.Must(consumer.Consume(func(m jetstream.Msg) { handle(m, m.Headers().Get(wire.HeaderID)) }))
	stop = func() { running.Drain(); <-running.Closed() }
	s.Cleanup(running.Stop)
	return stop
}

// Expect fetches and acknowledges a consumer's events, and fails unless they have exactly the given ids.
func (s *Installation) Expect(consumer jetstream.Consumer, want ...string) {
	s.Helper()
	var got []string
	take := func(count int, wait time.Duration) {
		for m := range testkit.Must(consumer.Fetch(count, jetstream.FetchMaxWait(wait))).Messages() {
			got = append(got, m.Headers().Get(wire.HeaderID))
			testkit.Check(s, m.DoubleAck(s.Context()))
		}
	}
	if len(want) > 0 {
		take(len(want), 30*time.Second)
	}
	take(100, 100*time.Millisecond)
	if !slices.Equal(got, want) {
		s.Errorf("got %q, want %q", got, want)
	}
}

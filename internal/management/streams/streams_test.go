package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management/streams"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

const events, deadLetters = testenv.EventStream, "HOOKJET_DLQ_shop"

// fixture has the namespaces shop, with one endpoint, and audit.
type fixture struct {
	*testenv.Installation
	owners      map[string]streammeta.Owner
	endpoints   []v1alpha1.WebhookEndpoint
	admin, team streams.Service
}

func newFixture(env *testenv.Installation) *fixture {
	f := &fixture{Installation: env, endpoints: make([]v1alpha1.WebhookEndpoint, 1), owners: map[string]streammeta.Owner{
		"shop": {Namespace: "shop", UID: "1"}, "audit": {Namespace: "audit", UID: "1"},
	}}
	f.endpoints[0].Namespace, f.endpoints[0].Name = "shop", "stripe"
	f.admin = streams.Service{
		JS: env.JS, Installation: reclaim.Installation{ID: "this", OwnsNATS: true},
		ReadNamespaces: func(...string) (reclaim.Namespaces, error) {
			return reclaim.NewNamespaces(f.owners, f.endpoints, nil), nil
		},
	}
	f.team = f.admin
	f.team.Team = new(f.owners["shop"])
	return f
}

func (f *fixture) planPurge(service streams.Service, name string) (streams.Removal, error) {
	return service.Purge(f.Context(), streams.PurgeRequest{StreamRef: streams.StreamRef{Name: name}, DryRun: true})
}

func (f *fixture) purge(plan streams.Removal) (streams.Removal, error) {
	return f.team.Purge(f.Context(), streams.PurgeRequest{StreamRef: plan.StreamRef})
}

func (f *fixture) planDeletion(force bool, names ...string) (streams.DeleteRequest, error) {
	request := streams.DeleteRequest{DryRun: true, Force: force}
	for _, name := range names {
		request.Streams = append(request.Streams, streams.StreamRef{Name: name})
	}
	plan, err := f.admin.Delete(f.Context(), request, func(streams.Removal, error) { f.Error("a dry run deleted a stream") })
	request = streams.DeleteRequest{Force: force}
	for _, removal := range plan.Streams {
		request.Streams = append(request.Streams, removal.StreamRef)
	}
	return request, err
}

func (f *fixture) delete(request streams.DeleteRequest) (deleted []string, err error) {
	_, err = f.admin.Delete(f.Context(), request, func(r streams.Removal, _ error) { deleted = append(deleted, r.Name) })
	return deleted, err
}

func (f *fixture) expectKnown(ids ...string) {
	f.Helper()
	lookups := make([]ledger.Lookup, len(ids))
	for i, id := range ids {
		lookups[i].Fingerprint = ledger.FingerprintOf("shop", "stripe", "stripe", "", id)
	}
	known := ledger.New(f.Context(), f.JS, 8<<20, f.Logger).ForStream("shop", events)
	testkit.Check(f, known.LookUp(lookups, time.Hour, time.Now().Add(time.Minute)))
	if i := slices.IndexFunc(lookups, func(l ledger.Lookup) bool { return !l.Seen }); i >= 0 {
		f.Errorf("the id %s is forgotten", ids[i])
	}
}

func expectError[T any](t *testing.T, want string) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestAPurgeRemovesOnlyWhatWasConfirmedAndKeepsTheIDs(t *testing.T) {
	t.Parallel()
	// NATS treats a purge of one message as a deletion, and sends an advisory about it.
	for _, count := range []int{1, 3000} {
		t.Run(fmt.Sprint(count, " events"), func(t *testing.T) {
			t.Parallel()
			f, ids := newFixture(testenv.New(t)), testenv.IDs("evt_", count)
			billing, audit := f.Subscribe("billing", time.Hour), f.Add(testenv.ConsumerRequest("audit", "all"))
			f.Publish("paid", ids...)
			held := <-testkit.Must(billing.Fetch(1)).Messages()
			metrics := f.Dispatch(f.JS)
			f.AwaitPending(billing, uint64(count)) // On an overloaded machine, NATS can need longer than a purge waits.
			f.AwaitPending(audit, uint64(count))

			plan := testkit.Must(f.planPurge(f.team, events))
			want := []streams.Unacknowledged{{Namespace: "audit", Events: uint64(count)}, {Namespace: "shop", Subscription: "billing", Events: uint64(count)}}
			if plan.Messages != uint64(count) || !slices.Equal(plan.Unacknowledged, want) {
				t.Errorf("the plan is %+v, want %+v", plan, want)
			}
			if seen := testkit.Must(f.planPurge(f.admin, events)).Unacknowledged[0]; seen.Subscription != "all" {
				t.Errorf("an administrator sees %+v, want the subscription's name", seen)
			}
			f.Publish("paid", "late", "failing")
			if result := testkit.Must(f.purge(plan)); result.Messages != uint64(count) {
				t.Errorf("purged %d events, want %d", result.Messages, count)
			}
			f.expectKnown(ids...)
			f.Expect(audit, "late", "failing")

			// The dispatcher handles failures in order, so the last dead letter shows that no purged event gets one.
			testkit.Check(t, held.Term())
			f.Consume(billing, func(m jetstream.Msg, id string) {
				if id == "failing" {
					_ = m.Term()
				} else {
					_ = m.Ack()
				}
			})
			if id := f.AwaitDeadLetters(1)[0].Header.Get(wire.HeaderID); id != "failing" {
				t.Errorf("event %s became a dead letter", id)
			}
			f.AwaitPending(billing, 0)
			for _, family := range testkit.Must(metrics.Gather()) {
				isAlarm := strings.Contains(family.GetName(), "lost") || strings.Contains(family.GetName(), "failures")
				for _, metric := range family.GetMetric() {
					if isAlarm && metric.GetCounter().GetValue() > 0 {
						t.Errorf("%s has risen: %v", family.GetName(), metric)
					}
				}
			}
		})
	}
}

func TestAPurgeCountsTheFailedEventsThatHaveNoDeadLetterYet(t *testing.T) {
	t.Parallel()
	f := newFixture(testenv.New(t))
	billing := f.Subscribe("billing")
	f.Publish("paid", "evt_1")
	testkit.Check(t, testkit.Must(billing.Next()).Term())
	f.AwaitPending(billing, 0)
	testkit.Eventually(t, func() error {
		if plan := testkit.Must(f.planPurge(f.team, events)); len(plan.Unacknowledged) != 1 || plan.Unacknowledged[0].Events != 1 {
			return fmt.Errorf("the plan is %+v", plan)
		}
		return nil
	})
}

func TestAPurgeKeepsTheIDsWhenNATSIsOutOfStorage(t *testing.T) {
	t.Parallel()
	f := newFixture(testenv.On(t, testkit.StartConfiguredNATS(t, "jetstream {max_file_store: 5MB}").URL, testkit.StreamPolicy()))
	var err error
	for i := 0; !natsio.OutOfStorage(err); i++ {
		_, err = f.JS.PublishMsg(t.Context(), testenv.Event(testenv.Subject, "paid", fmt.Sprint("evt_", i), 100_000))
	}
	testkit.Must(f.purge(testkit.Must(f.planPurge(f.team, events))))
	f.expectKnown("evt_0", "evt_40")
}

func TestAPurgeRemovesNothingIfItCannotKeepItsPromises(t *testing.T) {
	t.Parallel()
	f, fails := newFixture(testenv.New(t)), expectError[streams.Removal]
	f.Publish("paid", "evt_1")
	plan := testkit.Must(f.planPurge(f.team, events))
	fails(t, "through is missing")(f.purge(streams.Removal{StreamRef: streams.StreamRef{Name: events}}))
	fails(t, "ends at sequence 1")(f.purge(streams.Removal{StreamRef: streams.StreamRef{Name: events, Through: 2}}))
	fails(t, "is not letters")(f.planPurge(f.admin, "a b\r\n"))
	fails(t, "cannot be purged")(f.planPurge(f.admin, wire.LedgerStream))
	fails(t, "cannot be purged")(f.planPurge(f.team, wire.AdvisoryStream("shop")))

	testkit.Check(t, f.JS.DeleteStream(t.Context(), events))
	f.Provision(testkit.StreamPolicy().Limits)
	f.Publish("paid", "evt_2")
	fails(t, "created again")(f.purge(plan))

	testkit.Check(t, f.JS.DeleteStream(t.Context(), wire.LedgerStream))
	fails(t, "nothing was purged")(f.purge(testkit.Must(f.planPurge(f.team, events))))
	if len(testkit.Messages(t, f.JS, events)) != 1 {
		t.Error("the event is gone")
	}
}

func TestAPurgeOfDeadLettersKeepsTheLaterOnes(t *testing.T) {
	t.Parallel()
	f := newFixture(testenv.New(t))
	billing, owner := f.Subscribe("billing"), deadletter.Owner{Namespace: "shop", Kind: deadletter.Subscription, Name: "billing"}
	f.Publish("paid", testenv.IDs("evt_", 601)...)
	stored := testkit.Messages(t, f.JS, events)
	fail := func(messages []*natsio.Message) {
		f.Store(len(messages), func(i int) *nats.Msg {
			return deadletter.Of(messages[i], billing.CachedInfo(), owner, deadletter.Cause{})
		})
	}
	fail(stored[:600])
	plan := testkit.Must(f.planPurge(f.team, deadLetters))
	fail(stored[600:])
	if result := testkit.Must(f.purge(plan)); plan.Messages != 600 || result.Messages != 600 || len(f.DeadLetters("shop")) != 1 {
		t.Errorf("planned %d and purged %d dead letters, want 600 with one left", plan.Messages, result.Messages)
	}
}

func TestAPurgeOfAQuarantineKeepsTheLaterRequests(t *testing.T) {
	t.Parallel()
	f, name := newFixture(testenv.New(t)), wire.QuarantineStream("shop")
	f.KeepQuarantine()
	keep := func(int) *nats.Msg {
		return quarantine.Entry{Namespace: "shop", Endpoint: "stripe", ReceivedAt: time.Now()}.Message([]byte("sealed"))
	}
	f.Store(1, keep)
	plan := testkit.Must(f.planPurge(f.team, name))
	f.Store(1, keep)
	result, left := testkit.Must(f.purge(plan)), testkit.Messages(t, f.JS, name)
	if plan.Messages != 1 || result.Messages != 1 || len(left) != 1 || left[0].Sequence != 2 {
		t.Errorf("planned %d and purged %d requests, and left %v", plan.Messages, result.Messages, left)
	}
}

func TestATeamReachesOnlyItsOwnStreams(t *testing.T) {
	t.Parallel()
	f, fails := newFixture(testenv.New(t)), expectError[streams.Removal]
	testkit.Provision(t, f.JS, testkit.StreamPolicy(), "audit", "TRAIL")
	testkit.Must(f.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "HOOKJET_SIGNATURES_shop"}))
	listed := testkit.Must(f.team.List(t.Context(), "shop"))
	for _, stream := range listed {
		if stream.Namespace != "shop" || stream.State != reclaim.InUse || stream.Kind == reclaim.Nonces {
			t.Errorf("the team sees %+v", stream)
		}
	}
	if !slices.ContainsFunc(listed, func(s streams.Stream) bool { return s.Name == events }) {
		t.Errorf("the team sees only %+v", listed)
	}
	for _, name := range []string{"TRAIL", "HOOKJET_DLQ_audit", wire.LedgerStream, "HOOKJET_SIGNATURES_shop", "MISSING"} {
		fails(t, "namespace shop has no stream "+name)(f.planPurge(f.team, name))
	}
	fails(t, "hookjet has no stream")(f.planPurge(f.admin, "HOOKJET_SIGNATURES_shop"))

	f.owners["shop"] = streammeta.Owner{Namespace: "shop", UID: "2"}
	f.team.Team = new(f.owners["shop"])
	fails(t, "earlier namespace")(f.planPurge(f.team, events))
	if seen := testkit.Must(f.team.List(t.Context(), "shop")); len(seen) > 0 {
		t.Errorf("a new namespace sees the streams of the earlier one: %+v", seen)
	}
	if seen := testkit.Must(f.admin.List(t.Context(), "shop")); len(seen) != len(listed) || seen[0].State != reclaim.NamespaceDeleted {
		t.Errorf("an administrator sees %+v", seen)
	}
}

func TestOnlyStreamsThatNothingNeedsAreDeleted(t *testing.T) {
	t.Parallel()
	f, fails := newFixture(testenv.New(t)), expectError[streams.DeleteRequest]
	f.Subscribe("billing")
	f.Add(testenv.ConsumerRequest("audit", "all"))
	f.Publish("paid", "evt_1")
	fails(t, "in use by endpoint shop/stripe")(f.planDeletion(true, events))
	fails(t, "ids of all namespaces")(f.planDeletion(true, wire.LedgerStream))
	fails(t, "dead letters of consumer audit_all")(f.planDeletion(true, "HOOKJET_DLQ_audit"))

	endpoints := f.endpoints
	f.endpoints = nil
	fails(t, "dead letters of consumer shop_billing")(f.planDeletion(true, deadLetters))
	request := testkit.Must(f.planDeletion(false, deadLetters, events, events))
	f.endpoints = endpoints
	expectError[[]string](t, "in use")(f.delete(request))
	f.endpoints = nil
	f.Publish("paid", "evt_2")
	expectError[[]string](t, "has messages after sequence 1")(f.delete(request))

	delete(f.owners, "shop")
	f.admin.Installation.OwnsNATS = false
	fails(t, "pass --force")(f.planDeletion(false, events))
	expectError[streams.Removal](t, "another installation")(f.planPurge(f.admin, events))
	deleted := testkit.Must(f.delete(testkit.Must(f.planDeletion(true, deadLetters, events, events))))
	if !slices.Equal(deleted, []string{events, deadLetters}) {
		t.Errorf("deleted %q", deleted)
	}
	for _, name := range deleted {
		if _, err := f.JS.Stream(t.Context(), name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			t.Errorf("opening %s gave %v", name, err)
		}
	}
}

// BenchmarkPurge measures a purge of events whose ids no receiver has recorded yet, which is the slowest case.
func BenchmarkPurge(b *testing.B) {
	const count = 200_000
	f := newFixture(testenv.New(b))
	f.Subscribe("billing")
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		f.Publish("paid", testenv.IDs(fmt.Sprint("evt_", i, "_"), count)...)
		b.StartTimer()
		testkit.Must(f.purge(testkit.Must(f.planPurge(f.team, events))))
	}
	b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "events/s")
}

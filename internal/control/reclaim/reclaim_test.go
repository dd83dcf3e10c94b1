package reclaim_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	managementevents "github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

const (
	day         = 24 * time.Hour
	events      = testenv.EventStream
	deadLetters = "HOOKJET_DLQ_shop"
	named       = "ORDERS"
	maxBytes    = 8 << 20
)

// fixture has the namespace shop, with one endpoint on the default stream and one on a named stream.
type fixture struct {
	*testenv.Installation
	reclaimer *reclaim.Reclaimer
	view      reclaim.View
	owners    map[string]streammeta.Owner
	endpoints []v1alpha1.WebhookEndpoint
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixtureOn(t, testkit.StartNATS(t).URL)
}

func newFixtureOn(t *testing.T, url string) *fixture {
	policy := testkit.StreamPolicy()
	policy.Limits.MaxBytes, policy.Installation = maxBytes, "this"
	f := &fixture{Installation: testenv.With(t, testkit.Connect(t, url), policy)}
	f.view = reclaim.View{Installation: reclaim.Installation{ID: "this"}, Now: time.Now()}
	f.restart()
	f.apply(streammeta.Owner{Namespace: "shop", UID: "1"})
	return f
}

func (f *fixture) restart() {
	f.reclaimer = &reclaim.Reclaimer{JS: f.JS, LedgerRetention: 7 * day, Log: f.Logger}
}

// apply creates the namespace and its endpoints, and provisions their streams.
func (f *fixture) apply(owner streammeta.Owner) {
	f.owners, f.endpoints = map[string]streammeta.Owner{"shop": owner}, make([]v1alpha1.WebhookEndpoint, 2)
	f.endpoints[0].Namespace, f.endpoints[1].Namespace = "shop", "shop"
	f.endpoints[1].Spec.Target.Stream = &v1alpha1.Stream{Name: named}
	requests := []*provision.StreamRequest{
		{Owner: owner, Stream: events, Subject: testenv.Subject, NonceAge: time.Hour},
		{Owner: owner, Stream: named, Subject: "shop.orders"},
	}
	f.Provisioner.Provision(f.Context(), requests)
	testkit.Check(f, errors.Join(requests[0].Err, requests[1].Err))
}

func (f *fixture) deleteNamespace() { f.owners, f.endpoints, f.Requests = nil, nil, nil }

// pass lets some time go by, and then does what a reconcile pass does.
func (f *fixture) pass(wait time.Duration) error {
	readers, err := f.Provisioner.Subscribe(f.Context(), f.Requests, func(deleted *subscription.Subscription) bool {
		return f.owners[deleted.Namespace].UID == deleted.Origin.NamespaceUID
	})
	testkit.Check(f, err)
	view := f.view
	f.view.Now = f.view.Now.Add(wait)
	view.Now, view.Namespaces = f.view.Now, reclaim.NewNamespaces(f.owners, f.endpoints, nil)
	view.Readers = cmp.Or[reclaim.Readers](view.Readers, readers)
	return f.reclaimer.Reclaim(f.Context(), view)
}

// wait runs one pass now, one after the given time, and one more for the steps that follow from those passes.
func (f *fixture) wait(duration time.Duration) {
	f.Helper()
	testkit.Check(f, errors.Join(f.pass(reclaim.Interval), f.pass(duration), f.pass(reclaim.Interval)))
}

// streams returns all streams but the ledger.
func (f *fixture) streams() map[string]*jetstream.StreamInfo {
	all, listing := map[string]*jetstream.StreamInfo{}, f.JS.ListStreams(f.Context())
	for info := range listing.Info() {
		all[info.Config.Name] = info
	}
	testkit.Check(f, listing.Err())
	if all[wire.LedgerStream] == nil {
		f.Fatal("the ledger is gone")
	}
	delete(all, wire.LedgerStream)
	return all
}

func (f *fixture) names() []string { return slices.Sorted(maps.Keys(f.streams())) }

func (f *fixture) expectStreams(want ...string) {
	f.Helper()
	if got := f.names(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.Fatalf("the streams are %q, want %q", got, want)
	}
}

func (f *fixture) reservations() map[string]int64 {
	reserved := map[string]int64{}
	for name, info := range f.streams() {
		reserved[name] = info.Config.MaxBytes
	}
	return reserved
}

func (f *fixture) expectReservations(want map[string]int64) {
	f.Helper()
	if got := f.reservations(); !maps.Equal(got, want) {
		f.Fatalf("the streams reserve %v, want %v", got, want)
	}
}

func (f *fixture) expire(name string) {
	testkit.Check(f, testkit.Stream(f, f.JS, name).Purge(f.Context()))
}

func without(names []string, removed ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(removed, name) })
}

func TestTheStreamsOfADeletedNamespaceShrinkAndGoWhenTheirContentsHaveExpired(t *testing.T) {
	for name, successors := range map[string]map[string]streammeta.Owner{
		"deleted": nil, "created again": {"shop": {Namespace: "shop", UID: "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Publish("paid", testenv.IDs("evt_", 20)...)
			testkit.Must(f.JS.Publish(f.Context(), wire.DeadLetterSubject("shop")+".subscription.billing", []byte("dead")))
			f.wait(30 * day)
			before, all := f.streams(), f.names()
			f.owners = successors // The endpoints stay, as a new namespace's endpoints that wait for the streams.
			f.restart()

			reserved := f.reservations()
			testkit.Check(t, f.pass(0))
			f.expectReservations(reserved)
			testkit.Check(t, f.pass(reclaim.Interval))
			for name, info := range f.streams() {
				size, held := streammeta.SizeOf(info.Config), int64(before[name].State.Bytes)
				if info.Config.MaxBytes != max(held, pool.MinReservation) || size.Guaranteed != 0 || size.Limit != streammeta.SizeOf(before[name].Config).Limit {
					t.Errorf("%s holds %d bytes, and has max_bytes %d and %+v", name, held, info.Config.MaxBytes, size)
				}
				if info.State.Msgs != before[name].State.Msgs {
					t.Errorf("%s has lost messages", name)
				}
			}
			f.wait(day - time.Hour)
			f.expectStreams(all...)
			f.wait(100 * day)
			f.expectStreams(without(all, named)...)
			f.expire(events)
			f.wait(0)
			f.expectStreams(deadLetters)
			f.expire(deadLetters)
			f.wait(0)
			f.expectStreams()
		})
	}
}

func TestANamedStreamGoesWithoutItsNamespacesOtherStreams(t *testing.T) {
	f := newFixture(t)
	reserved := f.reservations()
	f.endpoints = f.endpoints[:1]
	f.wait(time.Hour)
	reserved[named] = pool.MinReservation
	f.expectReservations(reserved)
	f.wait(day)
	delete(reserved, named)
	f.expectReservations(reserved)
}

func TestAnEventStreamStaysWhileItsIDsMustBeKnown(t *testing.T) {
	f := newFixture(t)
	all := f.names()
	f.Publish("paid", "evt_1")
	f.expire(events)
	f.endpoints = nil
	f.wait(6 * day)
	f.expectStreams(without(all, named)...)
	f.wait(2 * day)
	f.expectStreams()
}

func TestAReturningUserGetsItsStreamsBackAndStartsTheWaitAgain(t *testing.T) {
	for name, owner := range map[string]streammeta.Owner{
		"the same namespace": {Namespace: "shop", UID: "1"}, "an adopting namespace": {Namespace: "shop", UID: "2", Adopts: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Publish("paid", "evt_1")
			f.wait(0)
			before := f.streams()
			f.deleteNamespace()
			f.wait(day - time.Hour)

			f.apply(owner)
			testkit.Check(t, f.pass(0))
			f.Publish("paid", "evt_2")
			for name, info := range f.streams() {
				was := before[name].Config
				if info.Config.MaxBytes != was.MaxBytes || !reclaim.UnusedSince(info.Config).IsZero() {
					t.Errorf("%s has max_bytes %d instead of %d, and the metadata %v", name, info.Config.MaxBytes, was.MaxBytes, info.Config.Metadata)
				}
			}
			if stored := testkit.Messages(t, f.JS, events); len(stored) != 2 {
				t.Errorf("the stream has %d events, want 2", len(stored))
			}
			f.deleteNamespace()
			f.wait(day - time.Hour)
			f.expectStreams(slices.Collect(maps.Keys(before))...)
		})
	}
}

func TestASubscriptionStillGetsTheEventsAndTheReplaysOfAnUnusedStream(t *testing.T) {
	f := newFixture(t)
	billing, ids := f.Subscribe("billing"), testenv.IDs("evt_", 20)
	f.Publish("paid", ids...)
	f.endpoints = f.endpoints[1:]
	f.wait(0)
	if info := f.streams()[events]; info.Config.MaxBytes != int64(info.State.Bytes) {
		t.Fatalf("the stream reserves %d bytes for %d", info.Config.MaxBytes, info.State.Bytes)
	}
	f.Expect(billing, ids...)
	f.Dispatch(f.JS)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testkit.Check(t, f.Events("shop").ReplayEvents(ctx, "billing", managementevents.BulkRequest{All: true}, func(progress managementevents.BulkProgress) {
		if progress.Error != "" {
			t.Error(progress.Error)
		}
	}))
	f.Expect(billing, ids...)
	if stored := testkit.Messages(t, f.JS, events); len(stored) != 2*len(ids) {
		t.Errorf("the stream has %d messages, want the events and their replays", len(stored))
	}
}

func TestAnUnusedDeadLetterStreamTakesTheEventsThatExpire(t *testing.T) {
	f := newFixture(t)
	f.Provisioner.Policy.Limits.MaxAge, f.Provisioner.Policy.DuplicateWindow = 100*time.Millisecond, 100*time.Millisecond
	f.apply(f.owners["shop"])
	testkit.Must(f.JS.CreateConsumer(t.Context(), events, jetstream.ConsumerConfig{Durable: "of-the-team"}))
	f.Store(20, func(i int) *nats.Msg { return testenv.Event(testenv.Subject, "paid", strconv.Itoa(i), 4000) })
	f.endpoints = nil
	f.wait(0)
	if reserved := f.reservations()[deadLetters]; reserved != pool.MinReservation {
		t.Fatalf("the dead-letter stream reserves %d bytes", reserved)
	}
	f.Dispatch(f.JS)
	f.AwaitDeadLetters(20)
}

func TestANamespaceWithoutObjectsKeepsWhatItsDeletedSubscriptionNeeds(t *testing.T) {
	f := newFixture(t)
	all, reserved := f.names(), f.reservations()
	f.Subscribe("billing")
	f.endpoints, f.Requests = nil, nil
	f.wait(30 * day)
	f.expectStreams(without(all, named)...)
	if now := f.reservations(); now[deadLetters] != reserved[deadLetters] || now[events] != pool.MinReservation {
		t.Errorf("the streams reserve %v, want the dead-letter stream to keep its space", now)
	}
	f.Provisioner.KeepDeletedFor = time.Nanosecond
	f.wait(0)
	f.expectStreams()
}

func TestTheDeadLetterStreamStaysForAConsumerOnAnotherNamespacesStream(t *testing.T) {
	f := newFixture(t)
	f.owners["audit"] = streammeta.Owner{Namespace: "audit", UID: "1"}
	f.Add(testenv.ConsumerRequest("audit", "all"))
	reserved := f.reservations()
	f.Requests = nil
	f.wait(30 * day)
	f.expectReservations(reserved)
	delete(f.owners, "audit")
	f.wait(0)
	delete(reserved, wire.DeadLetterStream("audit"))
	f.expectReservations(reserved)
}

func TestAStreamStaysForATeamsOwnConsumerUntilTheNamespaceIsDeleted(t *testing.T) {
	f := newFixture(t)
	all := f.names()
	testkit.Must(f.JS.CreateConsumer(t.Context(), named, jetstream.ConsumerConfig{Durable: "own"}))
	f.endpoints = nil
	f.wait(30 * day)
	f.expectStreams(without(all, events)...)
	f.deleteNamespace()
	f.wait(0)
	f.expectStreams()
}

// unlisted is what a pass knows if NATS has not listed the consumers.
type unlisted struct{}

func (unlisted) MayRead(string) bool    { return true }
func (unlisted) MayInclude(string) bool { return true }

func TestAnIncompleteViewDeletesNothing(t *testing.T) {
	errDown := errors.New("the API server is down")
	for name, blind := range map[string]func(*fixture){
		"the API server is down": func(f *fixture) {
			f.view.ReadLive = func(context.Context, string) (reclaim.Namespaces, error) { return nil, errDown }
		},
		"the cache is out of date": func(f *fixture) {
			live := reclaim.NewNamespaces(f.owners, f.endpoints, nil)
			f.view.ReadLive = func(context.Context, string) (reclaim.Namespaces, error) { return live, nil }
		},
		"the consumers are unknown": func(f *fixture) { f.view.Readers = unlisted{} },
		"an endpoint came and went unnoticed": func(f *fixture) {
			for _, stream := range []string{events, named} {
				f.view.Holds = append(f.view.Holds, holds.Hold{Namespace: "shop", Stream: stream, Since: f.view.Now.Add(30 * day)})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.wait(0)
			all, seeing := f.names(), f.view
			blind(f)
			f.deleteNamespace()
			for _, wait := range []time.Duration{reclaim.Interval, 30 * day, reclaim.Interval} {
				if err := f.pass(wait); err != nil && !errors.Is(err, errDown) {
					t.Fatal(err)
				}
			}
			f.expectStreams(all...)
			seeing.Now = f.view.Now
			f.view = seeing
			f.wait(0)
			f.expectStreams()
		})
	}
}

// omitting lists the streams as NATS does while the default event stream has no leader.
type omitting struct{ jetstream.JetStream }

func (o omitting) ListStreams(ctx context.Context, _ ...jetstream.StreamListOpt) jetstream.StreamInfoLister {
	return o.JetStream.ListStreams(ctx, jetstream.WithStreamListSubject(wire.Below(wire.DeadLetterSubject("*"))))
}

func TestTheDeadLetterStreamStaysWhileAnEventStreamIsMissingFromTheListing(t *testing.T) {
	f := newFixture(t)
	all := f.names()
	f.deleteNamespace()
	f.view.Installation.OwnsNATS = true
	f.wait(0)
	f.reclaimer.JS = omitting{f.JS}
	if err := f.pass(30 * day); err == nil || !strings.Contains(err.Error(), "does not respond") {
		t.Errorf("got the error %v", err)
	}
	f.expectStreams(all...)
}

func TestAStreamWhoseServerIsDownDoesNotCountAsEmpty(t *testing.T) {
	t.Parallel()
	cluster := testkit.StartCluster(t)
	f := newFixtureOn(t, cluster.URL)
	f.Publish("paid", "evt_1")
	f.deleteNamespace()
	f.view.Installation.OwnsNATS = true
	f.wait(0)
	server := cluster.LeaderOf(t, events)
	server.Stop()
	testkit.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		for info := range f.JS.ListStreams(ctx).Info() {
			if info.Config.Name == events && info.State.Msgs == 0 {
				return nil
			}
		}
		return errors.New("NATS does not list the stream as empty yet")
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	f.view.Now, f.view.Readers = f.view.Now.Add(30*day), provision.Readers{}
	if err := f.reclaimer.Reclaim(ctx, f.view); err == nil {
		t.Error("the Reclaimer reported no error")
	}
	if names := testkit.Must(natsio.EventStreams(t.Context(), f.JS)); !slices.Contains(names, events) {
		t.Errorf("only the event streams %q are left", names)
	}
}

func TestOnlyTheInstallationsOwnStreamsAreReclaimed(t *testing.T) {
	this, bundled, other := reclaim.Installation{ID: "this"}, reclaim.Installation{ID: "this", OwnsNATS: true}, reclaim.Installation{ID: "other"}
	for name, test := range map[string]struct {
		// recorder, if set, is the installation that has used the streams.
		recorder     *reclaim.Installation
		reclaimer    reclaim.Installation
		hasNamespace bool
		want         reclaim.State
	}{
		"its own":                               {&this, this, false, reclaim.NamespaceDeleted},
		"another installation's":                {&other, this, false, reclaim.UnknownOwner},
		"another's, in a namespace that exists": {&other, this, true, reclaim.UnknownOwner},
		"another's, on the bundled NATS":        {&other, bundled, false, reclaim.UnknownOwner},
		"an earlier release's":                  {nil, this, false, reclaim.UnknownOwner},
		"an earlier release's, on bundled NATS": {nil, bundled, false, reclaim.NamespaceDeleted},
		"a cluster's, seen by hookjet dev":      {&this, reclaim.Installation{}, false, reclaim.UnknownOwner},
		"another hookjet dev's":                 {&reclaim.Installation{}, reclaim.Installation{}, false, reclaim.UnknownOwner},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, info := range f.streams() { // An earlier release records no installation.
				delete(info.Config.Metadata, wire.MetaInstallation)
				testkit.Must(f.JS.UpdateStream(t.Context(), info.Config))
			}
			if test.recorder != nil {
				f.view.Installation = *test.recorder
				f.wait(0)
			}
			f.view.Installation, f.endpoints = test.reclaimer, nil
			if !test.hasNamespace {
				f.deleteNamespace()
			}
			if got := test.reclaimer.StateOf(f.streams()[events].Config, reclaim.NewNamespaces(f.owners, nil, nil)); got != test.want {
				t.Errorf("the state is %s, want %s", got, test.want)
			}
			f.restart()
			reserved := f.reservations()
			f.wait(30 * day)
			if test.want != reclaim.UnknownOwner {
				reserved = nil
			}
			f.expectReservations(reserved)
		})
	}
}

func TestANamespaceThatLivedBetweenTwoListingsIsReclaimed(t *testing.T) {
	f := newFixture(t)
	owners, endpoints := f.owners, f.endpoints
	f.deleteNamespace()
	testkit.Check(t, f.pass(0))
	f.owners, f.endpoints = owners, endpoints
	testkit.Check(t, f.pass(time.Second))
	f.deleteNamespace()
	f.wait(2 * day)
	f.expectStreams()
}

func TestStreamsThatHookjetDidNotCreateAreLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.wait(0)
	for name, metadata := range map[string]map[string]string{
		"HOOKJET_DLQ_other": nil, "PLAIN": {wire.MetaNamespace: "shop"},
		"COPY": f.streams()[events].Config.Metadata, "HOOKJET_DLQ_copy": f.streams()[deadLetters].Config.Metadata,
	} {
		testkit.Must(f.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Metadata: metadata, MaxBytes: 100}))
	}
	f.view.Installation.OwnsNATS = true
	f.deleteNamespace()
	f.wait(30 * day)
	f.expectReservations(map[string]int64{"HOOKJET_DLQ_other": 100, "PLAIN": 100, "COPY": 100, "HOOKJET_DLQ_copy": 100})
}

func TestIdleStreamsCostTwoCallsInEachInterval(t *testing.T) {
	f := newFixture(t)
	f.endpoints = f.endpoints[:1]
	f.wait(0)
	view := f.view
	view.Namespaces, view.Readers = reclaim.NewNamespaces(f.owners, f.endpoints, nil), provision.Readers{}
	before := f.JS.Conn().Stats().OutMsgs
	for range 180 {
		view.Now = view.Now.Add(time.Second)
		testkit.Check(t, f.reclaimer.Reclaim(t.Context(), view))
	}
	if calls := f.JS.Conn().Stats().OutMsgs - before; calls != 6 {
		t.Errorf("three minutes took %d calls, want 6", calls)
	}
}

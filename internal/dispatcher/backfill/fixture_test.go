package backfill_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

const (
	stream        = "HOOKJET_shop"
	signingSecret = "signing-secret"
	token         = "t0ken-of-the-api"
	interval      = 5 * time.Minute
)

var providers = []string{"github", "gitlab", "stripe"}

type provider interface {
	http.Handler
	Send(context.Context, standin.Event) standin.Delivery
}

// fixture is one endpoint with a real receiver and a real NATS, a stand-in for its provider, and a clock that the test moves.
// A test changes the fields route and provider before it sends events.
type fixture struct {
	t     *testing.T
	nats  *testkit.NATS
	js    jetstream.JetStream
	log   *testkit.Log
	route route.Backfill

	provider provider
	hook     *standin.Hook
	receiver *receiver.Receiver
	// While isDown is set, the provider gets 502 and the receiver sees nothing. While losesResponses is set, the receiver handles
	// the request first.
	isDown, losesResponses atomic.Bool
	offset                 atomic.Int64
}

func start(t *testing.T, name string) *fixture {
	f := &fixture{t: t, nats: testkit.StartNATS(t), log: testkit.NewLog(t, "backfill")}
	f.js = testkit.Connect(t, f.nats.URL)
	testkit.Provision(t, f.js, testkit.StreamPolicy(), "shop", stream)
	f.receiver = testkit.Must(receiver.New(t.Context(), f.js, receiver.Options{
		LedgerMemory: 1 << 20, Log: f.log.Logger(), Metrics: prometheus.NewRegistry(),
	}))
	ingress := httptest.NewServer(http.HandlerFunc(f.forward))
	t.Cleanup(ingress.Close)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.provider.ServeHTTP(w, r) }))
	t.Cleanup(api.Close)

	f.route = route.Backfill{
		Endpoint: route.Endpoint{Namespace: "shop", Name: "hook", UID: "1", Claimed: true, Provisioned: true, Settings: route.Settings{
			Provider: name, Subject: "shop.hook", Stream: stream, DedupeTTL: 168 * time.Hour, MaxBodySize: 4 << 10, Tolerance: time.Minute,
		}},
		NamespaceUID: "1", Created: time.Now(), Interval: interval, Token: route.Secret{Version: "1", Value: []byte(token)},
		Egress: route.EgressPolicy{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}},
	}
	switch name {
	case "github":
		github := &standin.GitHub{Repository: "acme/shop", HookID: 7}
		f.provider, f.hook = github, &github.Hook
		f.route.APIURL, f.route.Hook = api.URL+"/api/v3", route.Hook{OwnerKind: route.OwnedByRepository, Owner: "acme/shop", ID: "7"}
	case "gitlab":
		gitlab := &standin.GitLab{Project: "acme/shop", HookID: 7}
		f.provider, f.hook = gitlab, &gitlab.Hook
		f.route.APIURL, f.route.Hook = api.URL+"/api/v4/", route.Hook{OwnerKind: route.OwnedByProject, Owner: "acme/shop", ID: "7"}
	default:
		stripe := &standin.Stripe{EndpointID: "we_1", EnabledEvents: []string{"*"}}
		f.provider, f.hook = stripe, &stripe.Hook
		f.route.APIURL, f.route.Hook = api.URL, route.Hook{ID: "we_1"}
	}
	f.hook.URL, f.hook.Secret, f.hook.Token, f.hook.Now = ingress.URL+"/hooks/shop/hook", signingSecret, token, f.now
	f.applyEndpoint()
	return f
}

// forEachProvider runs a parallel subtest with a fixture for each provider.
func forEachProvider(t *testing.T, names []string, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, start(t, name)) })
	}
}

// applyEndpoint gives the receiver the current endpoint.
func (f *fixture) applyEndpoint() {
	endpoint := f.route.Endpoint
	endpoint.Secrets = []route.Secret{{Value: []byte(signingSecret)}}
	f.receiver.Apply([]route.Endpoint{endpoint})
	testkit.Eventually(f.t, f.receiver.Ready)
}

func (f *fixture) forward(w http.ResponseWriter, r *http.Request) {
	switch {
	case f.losesResponses.Load():
		f.receiver.ServeHTTP(httptest.NewRecorder(), r)
		fallthrough
	case f.isDown.Load():
		w.WriteHeader(http.StatusBadGateway)
	default:
		f.receiver.ServeHTTP(w, r)
	}
}

func (f *fixture) now() time.Time { return time.Now().Add(time.Duration(f.offset.Load())) }

func (f *fixture) advance(by time.Duration) { f.offset.Add(int64(by)) }

func ids(prefix string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf("%s%03d", prefix, i))
	}
	return all
}

// send sends events of the type "push". They are a second apart, and it returns their ids.
func (f *fixture) send(ids ...string) []string {
	for _, id := range ids {
		f.sendEvent(standin.Event{ID: id, Type: "push"})
	}
	return ids
}

func (f *fixture) sendEvent(event standin.Event) {
	f.advance(time.Second)
	f.provider.Send(f.t.Context(), event)
}

// lose sends events while hookjet is down.
func (f *fixture) lose(ids ...string) []string {
	wasDown := f.isDown.Swap(true)
	defer f.isDown.Store(wasDown)
	return f.send(ids...)
}

// sendTooLarge sends events that fail every time.
func (f *fixture) sendTooLarge(ids ...string) {
	for _, id := range ids {
		f.sendEvent(standin.Event{ID: id, Type: "push", Body: fmt.Appendf(nil, `{"padding":"%5000s"}`, "")})
	}
}

// newBackfiller returns a Backfiller that has nothing in memory, as after a restart.
func (f *fixture) newBackfiller(registry prometheus.Registerer) *backfill.Backfiller {
	b := backfill.New(f.js, func(ctx context.Context, endpoint route.Endpoint) (backfill.Recoverer, error) {
		return receiver.NewRecoverer(ctx, f.js, endpoint, receiver.RecovererOptions{})
	}, registry, f.log.Logger())
	b.SetClock(f.now)
	return b
}

// startDispatcher runs a Backfiller until the test ends.
func (f *fixture) startDispatcher(routes ...route.Backfill) (*backfill.Backfiller, *prometheus.Registry) {
	registry, stopped := prometheus.NewRegistry(), make(chan struct{})
	b := f.newBackfiller(registry)
	b.Apply(routes)
	go func() { b.Run(f.t.Context()); close(stopped) }()
	f.t.Cleanup(func() { <-stopped })
	return b, registry
}

// wake lets a new dispatcher make a run if one is due, and returns the status.
func (f *fixture) wake() backfills.Status {
	f.t.Helper()
	testkit.Check(f.t, f.newBackfiller(prometheus.NewRegistry()).RunIfDue(f.t.Context(), f.route))
	f.awaitRedeliveries()
	return f.status()
}

func (f *fixture) awaitRedeliveries() {
	if github, is := f.provider.(*standin.GitHub); is {
		github.Wait()
	}
}

func (f *fixture) status() backfills.Status {
	return testkit.Must(testkit.Must(backfills.Open(f.t.Context(), f.js)).Status(f.t.Context(), f.route.Key()))
}

// runFor makes every run that is due in the next period, and returns the last status.
func (f *fixture) runFor(period time.Duration) backfills.Status {
	f.t.Helper()
	for end := f.now().Add(period); ; {
		status := f.wake()
		if status.NextRun.After(end) {
			f.advance(end.Sub(f.now()))
			return status
		}
		f.advance(status.NextRun.Sub(f.now()))
	}
}

// expectStored fails unless the stream has each of the events once, and no other event.
func (f *fixture) expectStored(want ...[]string) {
	f.t.Helper()
	var stored []string
	for _, message := range testkit.Messages(f.t, f.js, stream) {
		stored = append(stored, message.Header.Get(wire.HeaderID))
	}
	expectIDs(f.t, "stored", stored, want...)
}

func expectIDs(t *testing.T, what string, got []string, want ...[]string) {
	t.Helper()
	if got, want := slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(slices.Concat(want...))); !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// expectStatus fails unless a status has the reason and all parts of a message.
func expectStatus(t *testing.T, status backfills.Status, reason v1alpha1.Reason, parts ...string) {
	t.Helper()
	if status.Reason != reason || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(status.Message, part) }) {
		t.Errorf("the status is %q: %s; want %q with %q", status.Reason, status.Message, reason, parts)
	}
}

package receiver_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func (p *pod) recovererFor(e route.Endpoint) *receiver.Recoverer {
	return testkit.Must(receiver.NewRecoverer(p.t.Context(), p.js, e, receiver.RecovererOptions{Sealer: sealer}))
}

// keptAgo returns the request as it would be kept if it had arrived some time ago.
func (w webhook) keptAgo(age time.Duration) *kept.Request {
	return &kept.Request{URI: wire.EndpointPath(namespace, w.endpoint), Header: w.header, Body: w.body, ReceivedAt: time.Now().Add(-age)}
}

func keptWithIDs(ids ...string) (requests []*kept.Request) {
	for _, id := range ids {
		requests = append(requests, sign("github", provider.SampleRequest{ID: id}).keptAgo(time.Minute))
	}
	return requests
}

func expectResults(t *testing.T, r *receiver.Recoverer, source wire.RecoverySource, requests []*kept.Request, want ...kept.Status) {
	t.Helper()
	results, err := r.Recover(t.Context(), source, requests)
	if err != nil || !slices.EqualFunc(results, want, func(r kept.Result, want kept.Status) bool { return r.Status == want }) {
		t.Errorf("got %v and %v, want %v", results, err, want)
	}
}

func TestRecoveryAndTheHandlerStoreTheSameMessageAndShareDuplicates(t *testing.T) {
	e := routeOf("github", secret)
	pod := start(t, e)
	pod.expect("200 stored", sign("github", provider.SampleRequest{ID: "posted"}))
	requests := keptWithIDs("posted", "recovered", "recovered")
	expectResults(t, pod.recovererFor(e), wire.RecoveredFromQuarantine, requests, kept.Duplicate, kept.Stored, kept.Duplicate)
	pod.expect("200 duplicate", sign("github", provider.SampleRequest{ID: "recovered"}))

	messages := pod.expectStored(2)
	posted, recovered := messages[0].Header, messages[1].Header
	if posted.Get(wire.HeaderRecovered) != "" || recovered.Get(wire.HeaderRecovered) != "quarantine" ||
		!wire.ArrivalOf(recovered, 0).ReceivedAt.Equal(requests[1].ReceivedAt) {
		t.Errorf("got %v and %v", posted, recovered)
	}
	for _, name := range []string{"Nats-Msg-Id", wire.HeaderID, wire.HeaderTime, wire.HeaderReceivedAt, wire.HeaderRecovered} {
		posted.Del(name)
		recovered.Del(name)
	}
	if diff := cmp.Diff(posted, recovered); diff != "" || messages[0].Subject != messages[1].Subject {
		t.Errorf("the subjects are %s and %s, and the headers differ by %s", messages[0].Subject, messages[1].Subject, diff)
	}
}

func TestRecoveryKeepsTheOrderAndStoresNothingTwiceAfterTheDuplicateWindow(t *testing.T) {
	server, policy, e, ids := testkit.StartNATS(t), testkit.StreamPolicy(), routeOf("github", secret), testenv.IDs("event-", 600)
	policy.DuplicateWindow = time.Second
	testkit.Provision(t, testkit.Connect(t, server.URL), policy, namespace, stream)
	pod := startOn(t, server.URL)
	expectResults(t, pod.recovererFor(e), wire.RecoveredFromQuarantine, keptWithIDs(ids...), slices.Repeat([]kept.Status{kept.Stored}, 600)...)
	time.Sleep(2 * policy.DuplicateWindow)
	expectResults(t, pod.recovererFor(e), wire.RecoveredFromQuarantine, keptWithIDs(ids...), slices.Repeat([]kept.Status{kept.Duplicate}, 600)...)
	pod.expectIDs(ids...)
}

func TestRecoveryAppliesTheCurrentRouteAsOfArrival(t *testing.T) {
	pod, trusted := start(t), signWith("github", wrongSecret, time.Now(), provider.SampleRequest{}).keptAgo(0)
	trusted.Verified = true
	github := func(age time.Duration) *kept.Request {
		return sign("github", provider.SampleRequest{Type: "push"}).keptAgo(age)
	}
	stripe := func(signedAgo, age time.Duration) *kept.Request {
		return signWith("stripe", secret, time.Now().Add(-signedAgo), provider.SampleRequest{}).keptAgo(age)
	}
	zipped := sign("github", provider.SampleRequest{}).with("Content-Encoding", "gzip")
	zipped.body = gzipped(zipped.body)
	for name, c := range map[string]struct {
		change  func(*route.Endpoint)
		source  wire.RecoverySource
		request *kept.Request
		want    kept.Status
	}{
		"signed in time":         {func(e *route.Endpoint) { *e = routeOf("stripe", secret) }, "quarantine", stripe(time.Hour, time.Hour), kept.Stored},
		"a replay on arrival":    {func(e *route.Endpoint) { *e = routeOf("stripe", secret) }, "quarantine", stripe(2*time.Hour, time.Hour), kept.Rejected},
		"a removed secret":       {func(e *route.Endpoint) { *e = routeOf("github", wrongSecret) }, "quarantine", github(0), kept.Rejected},
		"a missing secret":       {func(e *route.Endpoint) { e.Secrets, e.SecretsMissing = nil, true }, "quarantine", github(0), kept.Rejected},
		"called verified":        {nil, "quarantine", trusted, kept.Rejected},
		"verified by a receiver": {nil, "spool", trusted, kept.Stored},
		"compressed":             {nil, "quarantine", zipped.keptAgo(0), kept.Stored},
		"past maxAge":            {nil, "quarantine", github(73 * time.Hour), kept.Expired},
		"within dedupe.ttl":      {nil, "backfill", github(167 * time.Hour), kept.Stored},
		"past dedupe.ttl":        {func(e *route.Endpoint) { e.DedupeTTL = time.Hour }, "backfill", github(61 * time.Minute), kept.Expired},
		"an unwanted type":       {func(e *route.Endpoint) { e.Rules.EventTypes = []string{"issues"} }, "quarantine", github(0), kept.Ignored},
		"failing require":        {func(e *route.Endpoint) { e.Rules.Require = "false" }, "quarantine", github(0), kept.DeadLettered},
	} {
		e := routeOf("github", secret)
		if c.change != nil {
			c.change(&e)
		}
		t.Run(name, func(t *testing.T) {
			expectResults(t, pod.recovererFor(e), c.source, []*kept.Request{c.request}, c.want)
		})
	}
	pod.expectStored(4)
}

func TestKeptRequestsWithNoIDAndEqualBodiesAreStoredOnce(t *testing.T) {
	e := routeOf("grafana", secret)
	pod := start(t, e)
	pod.expect("200 stored", withBody("grafana", `{"n":3}`))
	// The receiver took this request for refused, but NATS had stored it.
	attempted := withBody("grafana", `{"n":3}`).keptAgo(0)
	attempted.EventIDs = []string{pod.expectStored(1)[0].Header.Get(wire.HeaderID)}
	requests := []*kept.Request{
		withBody("grafana", `{"n":1}`).keptAgo(time.Minute), withBody("grafana", `{"n":2}`).keptAgo(0), withBody("grafana", `{"n":1}`).keptAgo(0), attempted,
	}
	expectResults(t, pod.recovererFor(e), wire.RecoveredFromSpool, requests, kept.Stored, kept.Stored, kept.Duplicate, kept.Duplicate)
	pod.expectStored(3)
}

func TestJudgingABatchAgainStoresOnlyItsDeadLettersAndEachOfThemOnce(t *testing.T) {
	e := routeOf("custom", secret)
	e.Custom = &route.Custom{Scheme: route.Scheme{Algorithm: "token", Header: "X-Token"}, Batch: "items"}
	e.Rules.Require = "body.n > 2"
	pod, header := start(t, e), http.Header{"X-Token": {secret}, "Content-Type": {"application/json"}}
	pod.expect("200 stored", webhook{"custom", header, []byte(`{"items":[{"n":1},{"n":2},{"n":3}]}`)})
	for i, step := range []struct {
		require string
		want    kept.Status
	}{{"body.n >= 3", kept.Rejected}, {"body.n > 1", kept.DeadLettered}, {"true", kept.Stored}} {
		_, requests := pod.quarantined("custom")
		e.Rules.Require, e.Rules.Event.ID = step.require, fmt.Sprintf(`"rule-%d-" + string(int(body.n))`, i)
		expectResults(t, pod.recovererFor(e), wire.RecoveredFromQuarantine, requests[len(requests)-1:], step.want)
	}
	messages, letters := pod.expectStored(3), testkit.Messages(t, pod.js, wire.DeadLetterStream(namespace))
	if got := string(slices.Concat(messages[0].Data, messages[1].Data, messages[2].Data)); got != `{"n":3}{"n":2}{"n":1}` || len(letters) != 2 {
		t.Errorf("got %s, and %d dead letters", got, len(letters))
	}
}

func TestRecoveryReportsWhichRequestsAFullStreamRefused(t *testing.T) {
	server, policy, e := testkit.StartNATS(t), testkit.StreamPolicy(), routeOf("github", secret)
	policy.Limits.MaxBytes = 16 << 10
	testkit.Provision(t, testkit.Connect(t, server.URL), policy, namespace, stream)
	pod, ids := startOn(t, server.URL), testenv.IDs("event-", 100)
	var stored []string
	results, err := pod.recovererFor(e).Recover(t.Context(), wire.RecoveredFromQuarantine, keptWithIDs(ids...))
	for i, result := range results {
		if result.Status == kept.Stored {
			stored = append(stored, ids[i])
		} else if result.IsFinal() || !strings.Contains(result.Reason, "stream_full") {
			t.Errorf("%s: got %v", ids[i], result)
		}
	}
	if len(stored) == 0 || len(stored) == len(ids) || err == nil {
		t.Errorf("%d events are stored, and the error is %v", len(stored), err)
	}
	pod.expectIDs(stored...)
}

func TestMissingSeesAnEventThatWasJustStored(t *testing.T) {
	e := routeOf("github", secret)
	e.Rules.EventTypes = []string{"push"}
	pod := start(t, e)
	recoverer, requests := pod.recovererFor(e), []*kept.Request(nil)
	for _, sample := range []provider.SampleRequest{{ID: "a", Type: "push"}, {ID: "b", Type: "push"}, {ID: "c", Type: "fork"}} {
		requests = append(requests, sign("github", sample).keptAgo(0))
	}
	before := testkit.Must(recoverer.Missing(t.Context(), requests))
	pod.expect("200 stored", sign("github", provider.SampleRequest{ID: "a", Type: "push"}))
	if got := fmt.Sprint(before, testkit.Must(recoverer.Missing(t.Context(), requests))); got != "[true true false] [false true false]" {
		t.Errorf("got %s", got)
	}
	pod.expectIDs("a")
}

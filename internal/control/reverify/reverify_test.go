package reverify_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reverify"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
)

// installation is a receiver and a verifier that serve one GitHub endpoint.
type installation struct {
	*testing.T
	js       jetstream.JetStream
	receiver *receiver.Receiver
	verifier *reverify.Verifier
	log      *testkit.Log
}

func routeWith(secret string) route.Endpoint {
	return route.Endpoint{
		Namespace: "shop", Name: "github", Claimed: true, Provisioned: true, Secrets: []route.Secret{{Version: secret, Value: []byte(secret)}},
		Settings: route.Settings{Provider: "github", Subject: "shop.github", Stream: wire.EventStream("shop"), DedupeTTL: time.Hour, MaxBodySize: 1 << 20},
	}
}

func start(t *testing.T, e route.Endpoint) *installation {
	t.Parallel()
	in, sealer := &installation{T: t, js: testkit.Connect(t, testkit.StartNATS(t).URL), log: testkit.NewLog(t, "hookjet")}, new(kept.Sealer)
	sealer.SetKey(kept.NewKey())
	testkit.Provision(t, in.js, testkit.StreamPolicy(), "shop", e.Stream)
	options := receiver.Options{LedgerMemory: 1 << 20, Sealer: sealer, Log: in.log.Logger(), Metrics: prometheus.NewRegistry()}
	in.receiver, in.verifier = testkit.Must(receiver.New(t.Context(), in.js, options)), reverify.New(in.js, sealer, in.log.Logger())
	in.apply(e)
	return in
}

func (in *installation) apply(routes ...route.Endpoint) {
	in.receiver.Apply(routes)
	in.verifier.Apply(routes)
}

func (in *installation) post(wantStatus int, secret, id, body string) {
	in.Helper()
	github := provider.Lookup("github")
	sample := provider.SampleRequest{ID: id, Body: []byte(body)}
	signed := testkit.Must(github.Compose(sample, testkit.Must(github.Scheme.ParseKey([]byte(secret))), time.Now()))
	request, response := httptest.NewRequest(http.MethodPost, "/hooks/shop/github", bytes.NewReader(signed.Body)), httptest.NewRecorder()
	request.Header = signed.Header
	if in.receiver.ServeHTTP(response, request); response.Code != wantStatus {
		in.Fatalf("%s got %d %s", id, response.Code, response.Body)
	}
}

// await waits until the streams have the given ids.
func (in *installation) await(events, quarantined, deadLetters string) {
	in.Helper()
	idsIn := func(stream string) string {
		var ids []string
		for _, message := range testkit.Messages(in, in.js, stream) {
			ids = append(ids, message.Header.Get(wire.HeaderID)+quarantine.EntryOf(message).ID)
		}
		return strings.Join(strings.Fields(strings.Join(ids, " ")), " ")
	}
	testkit.Eventually(in, func() error {
		got := []string{idsIn(wire.EventStream("shop")), idsIn(wire.QuarantineStream("shop")), idsIn(wire.DeadLetterStream("shop"))}
		if want := []string{events, quarantined, deadLetters}; !slices.Equal(got, want) {
			return fmt.Errorf("the events, the quarantine and the dead letters are %q, want %q", got, want)
		}
		return nil
	})
}

func TestCorrectingTheSecretStoresTheAuthenticEventsAndLeavesTheForgeries(t *testing.T) {
	in := start(t, routeWith("wrong"))
	testkit.Background(t, in.verifier.Run)
	in.post(401, "right", "a", "{}")
	in.post(401, "guess", "forged", "{}")
	in.post(401, "right", "b", "{}")
	in.apply() // The endpoint is deleted, and applied again.
	in.verifier.Apply([]route.Endpoint{routeWith("right")})
	in.await("a b", "forged", "")

	in.receiver.Apply([]route.Endpoint{routeWith("wrong")}) // One receiver is slow to load the new route.
	in.post(401, "right", "late", "{}")
	in.await("a b late", "forged", "")
}

func TestTheFirstPassDoesNotTrustARevision(t *testing.T) {
	e := routeWith("wrong")
	in := start(t, e)
	in.post(401, "right", "a", "{}")
	e.Secrets[0].Value = []byte("right")
	in.verifier.Apply([]route.Endpoint{e})
	testkit.Background(t, in.verifier.Run)
	in.await("a", "", "")
}

func TestMendingRequireStoresTheEventsAndRemovesTheirDeadLetters(t *testing.T) {
	e := routeWith("wrong")
	in := start(t, e)
	testkit.Background(t, in.verifier.Run)
	in.post(401, "right", "early", `{"n":1}`)
	e = routeWith("right")
	e.Rules.Require = "has(body.missing)"
	in.apply(e)
	in.await("", "early", "early")
	in.post(400, "right", "good", `{"n":2}`)
	in.post(400, "right", "bad", "{}")
	in.await("", "early good bad", "early good bad")

	e.Rules.Require = "has(body.n)"
	in.apply(e)
	in.await("early good", "bad", "bad")
}

func TestRetryVerifiesOnlyTheSelectedRequestsWithTheCurrentSecrets(t *testing.T) {
	in := start(t, routeWith("wrong"))
	for _, id := range []string{"a", "b"} {
		in.post(401, "right", id, "{}")
	}
	retry := func() (results []kept.Status, err error) {
		err = in.verifier.Retry(t.Context(), "shop_github", 1, 1000, func(e quarantine.Entry) bool { return e.ID == "b" },
			func(_ quarantine.Entry, result kept.Result) { results = append(results, result.Status) })
		return results, err
	}
	in.apply(routeWith("right"))
	in.apply(routeWith("other"))
	withRemovedSecret := testkit.Must(retry())
	in.apply()
	_, withoutEndpoint := retry()
	in.apply(routeWith("right"))
	if got := fmt.Sprint(withRemovedSecret, testkit.Must(retry())); got != "[rejected] [stored]" || !errors.Is(withoutEndpoint, quarantine.ErrNotServed) {
		t.Errorf("got %s, and %v without the endpoint", got, withoutEndpoint)
	}
	in.await("b", "a", "")
}

func TestASweepStopsWhenItsSecretIsRemoved(t *testing.T) {
	in := start(t, routeWith("wrong"))
	for i := range 300 {
		in.post(401, "leaked", fmt.Sprint(i), "{}")
	}
	in.apply(routeWith("leaked"))
	err := in.verifier.Retry(t.Context(), "shop_github", 1, 1000, func(quarantine.Entry) bool { return true },
		func(quarantine.Entry, kept.Result) { in.verifier.Apply([]route.Endpoint{routeWith("new")}) })
	if stored := len(testkit.Messages(t, in.js, wire.EventStream("shop"))); err == nil || stored != 256 {
		t.Errorf("%d events are stored, and the error is %v", stored, err)
	}
}

func TestRecoveryGoesOnByItselfWhenAFullStreamHasRoomAgain(t *testing.T) {
	in := start(t, routeWith("wrong"))
	in.post(401, "right", "a", "{}")
	resize := func(maxBytes int64) {
		config := testkit.Stream(t, in.js, wire.EventStream("shop")).CachedInfo().Config
		config.MaxBytes = maxBytes
		testkit.Must(in.js.UpdateStream(t.Context(), config))
	}
	resize(100)
	in.apply(routeWith("right"))
	testkit.Background(t, in.verifier.Run)
	testkit.AwaitMatch(t, in.log, `verified a quarantine again.*refused=1`)
	in.await("", "a", "")
	resize(-1)
	in.await("a", "", "")
}

func TestRequestsAreRemovedAfterMaxAgeAndWhenTheQuarantineIsDisabled(t *testing.T) {
	e := routeWith("wrong")
	e.Quarantine.MaxAge = time.Second
	in := start(t, e)
	in.post(401, "right", "old", "{}")
	in.await("", "old", "")
	testkit.Background(t, in.verifier.Run)
	in.await("", "", "")

	in.apply(routeWith("wrong"))
	in.post(401, "right", "unwanted", "{}")
	in.await("", "unwanted", "")
	e = routeWith("right")
	e.Quarantine.Disabled = true
	in.apply(e)
	in.await("", "", "")
}

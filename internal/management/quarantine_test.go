package management_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reverify"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

const stripeSecret = "whsec_right"

// startQuarantine creates the quarantine, and returns its verifier. The sequence 1 is deleted, 2 is the authentic
// request evt_real from a known sender, and 3 is evt_forged from a stranger.
func (f *fixture) startQuarantine() *reverify.Verifier {
	f.sealer.SetKey(kept.NewKey())
	f.env.KeepQuarantine()
	messages := []*nats.Msg{
		f.signed(quarantine.Entry{ID: "evt_deleted"}, "whsec_guess"),
		f.signed(quarantine.Entry{ID: "evt_real", Sender: quarantine.KnownSender}, stripeSecret),
		f.signed(quarantine.Entry{ID: "evt_forged"}, "whsec_guess"),
	}
	f.env.Store(len(messages), func(i int) *nats.Msg { return messages[i] })
	testkit.Check(f.env.TB, testkit.Stream(f.env.TB, f.env.JS, wire.QuarantineStream("shop")).DeleteMsg(f.env.Context(), 1))
	verifier := reverify.New(f.env.JS, f.sealer, f.log.Logger())
	verifier.Apply([]route.Endpoint{{
		Namespace: "shop", Name: "stripe", Claimed: true, Provisioned: true, Secrets: []route.Secret{{Value: []byte(stripeSecret)}},
		Settings: route.Settings{Provider: "stripe", Subject: testenv.Subject, Stream: testenv.EventStream, DedupeTTL: time.Hour, MaxBodySize: 1 << 20},
	}})
	return verifier
}

// signed returns the message of a quarantined request that Stripe would have signed with a secret.
func (f *fixture) signed(entry quarantine.Entry, secret string) *nats.Msg {
	stripe, sample := provider.Lookup("stripe"), provider.SampleRequest{Body: fmt.Appendf(nil, `{"id":%q,"padding":""}`, entry.ID)}
	request := testkit.Must(stripe.Compose(sample, testkit.Must(stripe.Scheme.ParseKey([]byte(secret))), time.Now()))
	return f.sealed(entry, &kept.Request{Provider: "stripe", URI: "/hooks/shop/stripe", Header: request.Header, Body: request.Body})
}

// sealed returns the message of a quarantined request. By default, the request has just failed to verify at the endpoint stripe.
func (f *fixture) sealed(entry quarantine.Entry, request *kept.Request) *nats.Msg {
	entry.Namespace, entry.Endpoint, entry.Reason = "shop", cmp.Or(entry.Endpoint, "stripe"), cmp.Or(entry.Reason, "bad_signature")
	entry.ReceivedAt = cmp.Or(entry.ReceivedAt, time.Now())
	request.ReceivedAt, request.Method = entry.ReceivedAt, http.MethodPost
	return entry.Message(testkit.Must(f.sealer.Seal(route.KeyOf("shop", entry.Endpoint), request)))
}

func (f *fixture) addEndpoint(name string, edit func(*v1alpha1.WebhookEndpoint)) {
	endpoint := f.objects.endpoints["shop"][0]
	endpoint.Name = name
	edit(&endpoint)
	f.objects.endpoints["shop"] = append(f.objects.endpoints["shop"], endpoint)
}

var longAgo = time.Now().UTC().Add(-30 * time.Minute).Truncate(time.Second)

// addMany adds the requests n0 to n599, which arrived one second apart. Every 2nd request is from a known sender, every 3rd is
// for the deleted endpoint gone, and every 100th has another reason.
func (f *fixture) addMany() {
	f.env.Store(600, func(i int) *nats.Msg {
		entry := quarantine.Entry{ID: fmt.Sprint("n", i), ReceivedAt: longAgo.Add(time.Duration(i) * time.Second)}
		if i%2 == 0 {
			entry.Sender = quarantine.KnownSender
		}
		if i%3 == 0 {
			entry.Endpoint = "gone"
		}
		if i%100 == 0 {
			entry.Reason = "secret_missing"
		}
		return f.signed(entry, "whsec_guess")
	})
}

// listAll follows the cursors of the list, and returns the claimed ids.
func (f *fixture) listAll(t *testing.T, query string) (ids []string) {
	t.Helper()
	for after := ""; ; {
		response := f.send(t, "GET "+quarantined+"?"+query+after)
		page := gjson.Parse(response.Body.String())
		if response.Code != http.StatusOK || len(ids) > 1000 {
			t.Fatalf("%s: got %d after %d items: %.200s", query, response.Code, len(ids), page)
		}
		for _, id := range page.Get("items.#.claimedID").Array() {
			ids = append(ids, id.Str)
		}
		if after = "&after=" + page.Get("next").Str; !page.Get("next").Exists() {
			return ids
		}
	}
}

// newestOfMany returns the ids of the requests of addMany that pass a test, newest first.
func newestOfMany(test func(i int) bool) (ids []string) {
	for i := 599; i >= 0; i-- {
		if test(i) {
			ids = append(ids, fmt.Sprint("n", i))
		}
	}
	return ids
}

func TestThePagesOfTheQuarantineHaveEachSelectedRequestOnce(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.addMany()
	at := func(second time.Duration) string { return longAgo.Add(second * time.Second).Format(time.RFC3339) }
	for query, want := range map[string][]string{
		"limit=43":                                    append(newestOfMany(func(int) bool { return true }), "evt_forged", "evt_real"),
		"limit=50&endpoint=gone&sender=known":         newestOfMany(func(i int) bool { return i%6 == 0 }),
		"limit=1&reason=secret_missing":               newestOfMany(func(i int) bool { return i%100 == 0 }),
		"limit=2&since=" + at(7) + "&until=" + at(10): {"n9", "n8", "n7"},
		"id=evt_real&id=n300&id=none":                 {"n300", "evt_real"},
		"sequence=3":                                  {"evt_forged"},
		"sequence=1":                                  nil,
		"sequence=18446744073709551615":               nil,
	} {
		if got := f.listAll(t, query); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}

func TestADiscardDeletesExactlyItsSelection(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.addMany()
	discard := func(job, field, want string) {
		t.Helper()
		expectField(t, f.send(t, "POST "+quarantined+"/discard "+job), 200, "#(finished==true)."+field, want)
	}
	discard(`{"all":true,"dryRun":true}`, "[total,done,after,through]", "[602,0,1,603]")
	if strings.Contains(f.log.String(), "audit") {
		t.Errorf("a dry run was audited: %s", f.log)
	}
	discard(`{"ids":["n598","none"]}`, "[done,skipped.0.reason]", `[1,"no selected request claims the id \"none\""]`)
	discard(`{"sequence":1}`, "[done,skipped.0.count]", "[0,1]")
	discard(`{"sender":"stranger","after":5,"through":601}`, "done", "298")
	want := append(newestOfMany(func(i int) bool { return i%2 == 0 && i != 598 || i == 1 || i == 599 }), "evt_forged", "evt_real")
	if got := f.listAll(t, "limit=5000"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	discard(`{"all":true}`, "done", "303")
	if left := testkit.Messages(t, f.env.JS, wire.QuarantineStream("shop")); len(left) != 0 {
		t.Errorf("%d messages are left", len(left))
	}
}

func TestADiscardThatCannotPurgeReportsItsProgress(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	entry := quarantine.Entry{Namespace: "shop", Endpoint: "stripe"}
	f.env.Store(301, func(int) *nats.Msg { return entry.Message(nil) }) // They share one subject, whose first request stays.
	expectField(t, f.send(t, "POST "+quarantined+`/discard {"all":true,"after":4}`), 200, "#.done", "[0,256,300]")
}

func TestARetryStoresOnlyWhatVerifies(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	more := []*nats.Msg{
		f.signed(quarantine.Entry{ID: "evt_real"}, stripeSecret),
		f.signed(quarantine.Entry{ID: "evt_old", ReceivedAt: time.Now().Add(-2 * time.Hour)}, stripeSecret),
		f.signed(quarantine.Entry{ID: "evt_gone", Endpoint: "gone"}, stripeSecret),
		f.signed(quarantine.Entry{ID: "evt_later"}, stripeSecret),
	}
	f.env.Store(len(more), func(i int) *nats.Msg { return more[i] })
	response := f.send(t, "POST "+quarantined+`/retry {"all":true,"through":6}`)
	expectField(t, response, 200, "#(finished==true).[total,done,results]", `[4,4,{"stored":1,"duplicate":1,"expired":1,"rejected":1}]`)
	expectField(t, response, 200, `#(finished==true).[staying.#(reason%"*matches no secret*").count,skipped.#(reason%"gone: *").count]`, "[1,1]")
	expectField(t, f.send(t, "GET "+quarantined), 200, "0.items.#.claimedID", `["evt_later","evt_gone","evt_forged"]`)
	expectField(t, f.send(t, "GET "+shop+"/events"), 200, "0.items.#.[id,recovered]", `[["evt_real","quarantine"],["evt_2"],["evt_1"]]`)
}

func TestTheUsageOfTheQuarantine(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.addEndpoint("flooded", func(*v1alpha1.WebhookEndpoint) {})
	f.addEndpoint("off", func(e *v1alpha1.WebhookEndpoint) { e.Spec.Quarantine = &v1alpha1.Quarantine{Enabled: new(false)} })
	f.addEndpoint("pending", func(e *v1alpha1.WebhookEndpoint) { e.Status.Stream = "" })
	config := testkit.Stream(t, f.env.JS, wire.QuarantineStream("shop")).CachedInfo().Config
	config.Metadata[wire.MetaMaxBytes] = fmt.Sprint(64 << 10)
	testkit.Must(f.env.JS.UpdateStream(t.Context(), config))
	add := func(count int, entry quarantine.Entry) { // Each request counts as 1 KiB.
		entry.Namespace = "shop"
		f.env.Store(count, func(int) *nats.Msg { return entry.Message(make([]byte, 480)) })
	}
	expect := func(field, want string) {
		t.Helper()
		expectField(t, f.send(t, "GET "+quarantined+"/usage"), 200, "0.items."+field, want)
	}
	add(1, quarantine.Entry{Endpoint: "gone"})
	expect("#.[endpoint,state,shareBytes]",
		`[["flooded","active",32768],["gone","deleted",0],["off","disabled",0],["pending","not-programmed",0],["stripe","active",32768]]`)

	add(11, quarantine.Entry{Endpoint: "flooded", Sender: 3})
	expect("0.[known,strangers]",
		`[{"requests":0,"bytes":0,"roomBytes":21504,"full":false},{"requests":11,"bytes":11264,"roomBytes":1024,"full":true}]`)
	add(20, quarantine.Entry{Endpoint: "flooded", Sender: quarantine.KnownSender})
	expect("#.known.full", "[true,false,false,false,false]")

	config.Metadata[wire.MetaMaxBytes] = fmt.Sprint(testkit.Stream(t, f.env.JS, config.Name).CachedInfo().State.Bytes + 10)
	testkit.Must(f.env.JS.UpdateStream(t.Context(), config))
	expect("4.known.[roomBytes,full]", "[10,true]")

	testkit.Check(t, f.env.JS.DeleteStream(t.Context(), config.Name))
	expect("#.state", `["no-stream","disabled","not-programmed","no-stream"]`)
	expectField(t, f.send(t, "GET "+quarantined), 200, "0.items", "[]")
	expectField(t, f.send(t, "POST "+quarantined+`/retry {"all":true}`), 200, "0.[total,finished]", "[0,true]")
	expectProblem(t, f.send(t, "GET "+quarantined+"/2/content"), 404, "no request 2")
}

func TestCredentialsStayHiddenAfterTheEndpointHasChanged(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.addEndpoint("now-custom", func(e *v1alpha1.WebhookEndpoint) {
		e.Spec.Provider, e.Spec.Custom = "custom", &v1alpha1.CustomProvider{Header: "Via"}
	})
	f.addEndpoint("now-graph", func(e *v1alpha1.WebhookEndpoint) { e.Spec.Provider = "microsoft-graph" })
	broken := []byte(`{"clientState":"s3cret"`)
	for i, test := range []struct {
		endpoint string
		request  kept.Request
		want     string
	}{
		{"stripe", kept.Request{Provider: "custom", Header: http.Header{"X-Proof": {"s3cret"}}}, `"X-Proof","value":"[hidden]"`},
		{"gone", kept.Request{Provider: "gitlab", Header: http.Header{"X-Gitlab-Token": {"s3cret"}}, URI: "/a?b=s3cret"}, "POST /a?b=[hidden]"},
		{"now-custom", kept.Request{Provider: "github", Header: http.Header{"X-Proof": {"s3cret"}, "Via": {"s3cret"}}}, `"Via","value":"[hidden]"`},
		{"stripe", kept.Request{Provider: "microsoft-graph", Body: broken}, `"withheld":"the provider puts`},
		{"now-graph", kept.Request{Provider: "github", Body: broken}, `"withheld":"the provider puts`},
	} {
		f.env.Store(1, func(int) *nats.Msg { return f.sealed(quarantine.Entry{Endpoint: test.endpoint}, &test.request) })
		path := fmt.Sprint("GET ", quarantined, "/", 4+i)
		content, payload := f.send(t, path+"/content").Body.String(), f.send(t, path+"/payload")
		if !strings.Contains(content, test.want) || strings.Contains(content+payload.Body.String(), "s3cret") {
			t.Errorf("%s: got %s and %s, want %s", test.endpoint, content, payload.Body, test.want)
		}
		if test.request.Body != nil {
			expectProblem(t, payload, 409, "withheld")
		}
	}
	f.sealer.SetKey(kept.NewKey())
	expectField(t, f.send(t, "GET "+quarantined+"/2/content"), 200, "0.withheld",
		"the request cannot be opened: it was sealed with another key, or it is damaged")
}

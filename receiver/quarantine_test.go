package receiver_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
)

const wrongSecret = "whsec_d3Jvbmcgc2VjcmV0IG9mIGl0"

// quarantined returns the quarantined requests of an endpoint, oldest first.
func (p *pod) quarantined(endpoint string) (entries []quarantine.Entry, requests []*kept.Request) {
	for _, message := range testkit.Messages(p.t, p.js, wire.QuarantineStream(namespace)) {
		if wire.Matches(message.Subject, []string{quarantine.Requests(namespace, endpoint)}) {
			entries = append(entries, quarantine.EntryOf(message))
			requests = append(requests, testkit.Must(sealer.Open(route.KeyOf(namespace, endpoint), message.Data)))
		}
	}
	return entries, requests
}

func (w webhook) from(address string) webhook { return w.with("X-Forwarded-For", address) }

func TestEveryProvidersRequestIsRecoveredFromQuarantineAfterItsReplayWindow(t *testing.T) {
	var wrong []route.Endpoint
	signers := slices.DeleteFunc(provider.Names(), func(name string) bool { return !sharesASecret(name) })
	for _, name := range signers {
		wrong = append(wrong, routeOf(name, strings.Replace(secretOf(name), "c2", "c4", 1)))
	}
	pod, later := start(t, wrong...), func() time.Time { return time.Now().Add(71 * time.Hour) }
	for _, name := range signers {
		forged := signWith(name, strings.Replace(secretOf(name), "c2", "c3", 1), time.Now(), provider.SampleRequest{})
		pod.post(forged)
		pod.post(sign(name, provider.SampleRequest{}))
		_, requests := pod.quarantined(name)
		recoverer := testkit.Must(receiver.NewRecoverer(t.Context(), pod.js, routeOf(name, secretOf(name)), receiver.RecovererOptions{Clock: later}))
		t.Run(name, func(t *testing.T) {
			expectResults(t, recoverer, wire.RecoveredFromQuarantine, requests, kept.Rejected, kept.Stored)
			expectResults(t, recoverer, wire.RecoveredFromQuarantine, requests, kept.Rejected, kept.Duplicate)
		})
	}
	pod.expectStored(len(signers))
	for _, message := range testkit.Messages(t, pod.js, wire.QuarantineStream(namespace)) {
		if text := fmt.Sprint(message.Subject, message.Header, string(message.Data)); strings.Contains(text, secret) {
			t.Errorf("a token is readable in %s", text)
		}
	}
}

func TestOnlyARequestThatAnotherSecretCouldVerifyIsQuarantined(t *testing.T) {
	github, missing, disabled, limited := routeOf("github", wrongSecret), routeOf("gitea"), routeOf("sentry", wrongSecret), routeOf("linear", secret)
	missing.SecretsMissing, disabled.Quarantine.Disabled = true, true
	limited.AllowedSources = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	pod := start(t, github, missing, disabled, limited, routeOf("stripe", secret))
	for _, c := range []struct {
		name, want string
		request    webhook
		isKept     bool
	}{
		{"a wrong secret", "401 bad_signature", sign("github", provider.SampleRequest{}), true},
		{"a missing secret", "503 secret_missing", sign("gitea", provider.SampleRequest{}), true},
		{"no signature", "401 missing_signature", webhook{"github", http.Header{}, []byte("{}")}, false},
		{"no signature and a missing secret", "503 secret_missing", webhook{"gitea", http.Header{}, []byte("{}")}, false},
		{"a disabled quarantine", "401 bad_signature", sign("sentry", provider.SampleRequest{}), false},
		{"a source that is not allowed", "403 source_not_allowed", signWith("linear", wrongSecret, time.Now(), provider.SampleRequest{}), false},
		{"a replay", "401 stale_timestamp", signWith("stripe", secret, time.Now().Add(-time.Hour), provider.SampleRequest{}), false},
	} {
		before, _ := pod.quarantined(c.request.endpoint)
		got := pod.post(c.request)
		if after, _ := pod.quarantined(c.request.endpoint); got != c.want || len(after) > len(before) != c.isKept {
			t.Errorf("%s: got %s, and the quarantine went from %d to %d requests", c.name, got, len(before), len(after))
		}
	}
}

func TestAFloodLeavesRoomForAKnownSenderAfterARestartAndForOtherEndpoints(t *testing.T) {
	const knownAddress = "192.0.2.1"
	server, policy := testkit.StartNATS(t), testkit.StreamPolicy()
	policy.QuarantineBytes = 1 << 20
	testkit.Provision(t, testkit.Connect(t, server.URL), policy, namespace, stream)
	options := receiver.Options{Proxies: receiver.Proxies{Trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}}
	event := func(sender string) webhook {
		random := make([]byte, 4<<10)
		rand.Read(random)
		return sign(sender, provider.SampleRequest{Body: fmt.Appendf(nil, `{"data":"%x"}`, random)})
	}
	before := startWith(t, server.URL, options, routeOf("github", secret))
	before.expect("200 stored", event("github").from(knownAddress))
	testkit.Eventually(t, func() error {
		if networks, err := quarantine.ReadNetworks(t.Context(), before.js, namespace, "github"); len(networks) == 0 {
			return errors.Join(errors.New("the network is not recorded"), err)
		}
		return nil
	})

	pod := startWith(t, server.URL, options, routeOf("github", wrongSecret), routeOf("gitea", wrongSecret))
	for i := range 400 {
		pod.expect("401 bad_signature", event("github").from(fmt.Sprintf("10.%d.%d.1", i/200, i%200)))
		if i%20 == 0 {
			pod.expect("401 bad_signature", event("github").from(knownAddress))
		}
	}
	for range 10 {
		pod.expect("401 bad_signature", event("gitea").from("10.0.0.1"))
	}
	flooded, _ := pod.quarantined("github")
	known := slices.DeleteFunc(slices.Clone(flooded), func(e quarantine.Entry) bool { return e.From != knownAddress })
	if other, _ := pod.quarantined("gitea"); len(known) != 20 || len(other) != 10 || len(flooded) > 60 {
		t.Errorf("kept %d requests, of which %d are the known sender's, and %d of the other endpoint", len(flooded), len(known), len(other))
	}
	pod.expectMetric(fmt.Sprint(
		`hookjet_kept_requests_total{endpoint="github",namespace="shop",result="full",sender="stranger",store="quarantine"} `, 420-len(flooded)))
}

func TestAStrangersLargeRequestIsRejectedAsUsualAndNotKept(t *testing.T) {
	e := large("github")
	pod, body := start(t, e), fmt.Appendf(nil, `{"data":"%s"}`, bytes.Repeat([]byte("x"), 5<<20))
	request := signWith("github", wrongSecret, time.Now(), provider.SampleRequest{Body: body})
	pod.expect("401 bad_signature", request)
	pod.expectMetric(`hookjet_kept_requests_total{endpoint="github",namespace="shop",result="too_large",sender="stranger",store="quarantine"} 1`)
	pod.expect("200 stored", sign("github", provider.SampleRequest{}))
	pod.expect("401 bad_signature", request)
	if _, requests := pod.quarantined("github"); len(requests) != 1 || !bytes.Equal(requests[0].Body, body) {
		t.Errorf("%d requests are kept after the sender became known", len(requests))
	}
}

func TestAGzipBodyThatOnlyAVerifiedSenderMayInflateIsQuarantined(t *testing.T) {
	wrong := large("github")
	wrong.Secrets[0].Value = []byte(wrongSecret)
	pod, body := start(t, wrong), gzipped(fmt.Appendf(nil, `{"data":"%s"}`, bytes.Repeat([]byte("x"), 2<<20)))
	pod.expect("413 body_too_large", sign("github", provider.SampleRequest{Body: body}).with("Content-Encoding", "gzip"))
	_, requests := pod.quarantined("github")
	expectResults(t, pod.recovererFor(large("github")), wire.RecoveredFromQuarantine, requests, kept.Stored)
}

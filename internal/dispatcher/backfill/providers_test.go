package backfill_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

func TestOnlyTheTypesOfStripesWebhookEndpointAreStored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ enabled, want []string }{
		"few types":  {[]string{"invoice.paid"}, []string{"invoice.paid"}},
		"many types": {append(ids("type.", 25), "invoice.paid"), []string{"invoice.paid"}},
		"wildcard":   {[]string{"*"}, []string{"invoice.paid", "payout.paid"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "stripe")
			stripe := f.provider.(*standin.Stripe)
			stripe.EnabledEvents, stripe.OtherEndpointFails = c.enabled, true
			f.isDown.Store(true)
			for _, eventType := range []string{"invoice.paid", "payout.paid", "issuing_authorization.request"} {
				f.sendEvent(standin.Event{ID: eventType, Type: eventType})
			}
			expectStatus(t, f.runFor(2*interval), "")
			f.expectStored(c.want)
		})
	}
}

func TestAStripeEventHasTheVersionOfTheWebhookEndpoint(t *testing.T) {
	t.Parallel()
	for version, resent := range map[string][]string{standin.StripeAccountVersion: nil, "2020-08-27": {"lost"}} {
		f := start(t, "stripe")
		f.provider.(*standin.Stripe).APIVersion = version
		lost := f.lose("lost")
		expectStatus(t, f.runFor(2*interval), "")
		f.expectStored(lost)
		expectIDs(t, "resent", f.hook.Redelivered(), resent)
		if got := gjson.GetBytes(testkit.Messages(t, f.js, stream)[0].Data, "api_version").Str; got != version {
			t.Errorf("the event has version %s, want %s", got, version)
		}
	}
}

func TestAnIgnoredStripeEventIsReadOnce(t *testing.T) {
	t.Parallel()
	f := start(t, "stripe")
	f.route.Interval, f.route.Endpoint.Rules = time.Minute, route.Rules{Filter: "false"}
	f.lose("ignored")
	reads := f.count(func(r *http.Request) bool { return r.URL.Path == "/v1/events/ignored" }, nil)
	expectStatus(t, f.runFor(10*time.Minute), "")
	if reads.Load() != 1 {
		t.Errorf("the event was read %d times", reads.Load())
	}
}

func TestAStripeEventThatFailsRequireBecomesOneDeadLetter(t *testing.T) {
	t.Parallel()
	f := start(t, "stripe")
	f.route.Endpoint.Rules.Require = "false"
	f.lose("lost")
	expectStatus(t, f.runFor(time.Hour), "")
	f.expectStored()
	if count := len(testkit.Messages(t, f.js, "HOOKJET_DLQ_shop")); count != 1 {
		t.Errorf("got %d dead letters", count)
	}
}

func TestAStripeEventOverTheBodyLimitIsNotStored(t *testing.T) {
	t.Parallel()
	f := start(t, "stripe")
	f.sendTooLarge("large")
	lost := f.lose("lost")
	expectStatus(t, f.runFor(time.Hour), v1alpha1.ReasonFetching, "missing events: 1")
	f.expectStored(lost)
}

func TestADisabledHookIsReportedAndLaterCaughtUp(t *testing.T) {
	forEachProvider(t, []string{"gitlab", "stripe"}, func(t *testing.T, f *fixture) {
		disable := func(isDisabled bool) {
			if gitlab, is := f.provider.(*standin.GitLab); is {
				gitlab.IsPaused.Store(isDisabled)
			} else {
				f.provider.(*standin.Stripe).IsDisabled.Store(isDisabled)
			}
		}
		lost := f.lose("lost")
		disable(true)
		expectStatus(t, f.runFor(time.Hour), v1alpha1.ReasonHookDisabled)
		f.expectStored()
		disable(false)
		expectStatus(t, f.runFor(20*time.Minute), "")
		f.expectStored(lost)
	})
}

func TestGitLabsLimitOnResendsOnlySlowsTheBackfill(t *testing.T) {
	t.Parallel()
	f := start(t, "gitlab")
	f.provider.(*standin.GitLab).ResendsPerMinute = 5
	lost := f.lose(ids("lost", 42)...)
	f.advance(time.Minute)
	status := f.wake()
	if expectStatus(t, status, v1alpha1.ReasonAPIThrottled, "missing events: 37"); status.IsFailing {
		t.Error("a backfill that makes progress counts as failing")
	}
	expectStatus(t, f.runFor(9*time.Minute), "", "GitLab does not list")
	expectIDs(t, "redelivered", f.hook.Redelivered(), lost)
}

func TestAGitLabPageThatIsTooLargeIsReadInParts(t *testing.T) {
	t.Parallel()
	f := start(t, "gitlab")
	lost := f.lose(ids("lost", 25)...)
	f.count(func(r *http.Request) bool { return r.URL.RawQuery == "page=1&per_page=20" }, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat(" ", 33<<20))
	})
	f.advance(time.Minute)
	expectStatus(t, f.wake(), "")
	f.expectStored(lost)
}

func TestAnInvalidAppKeyIsReported(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	f.route.Hook = route.Hook{OwnerKind: route.OwnedByApp, Owner: "42"}
	expectStatus(t, f.wake(), v1alpha1.ReasonSecretInvalid, "not an RSA private key")
}

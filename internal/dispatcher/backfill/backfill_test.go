package backfill_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

var redelivering = []string{"github", "gitlab"}

func TestExactlyTheMissingEventsAreFetched(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		arrived, lost := f.send(ids("arrived", 30)...), f.lose(ids("lost", 130)...)
		f.losesResponses.Store(true)
		stored := f.send(ids("stored", 3)...)
		f.losesResponses.Store(false)

		status := f.runFor(3 * interval)
		f.expectStored(arrived, lost, stored)
		expectStatus(t, status, "", "nothing is missing from ")
		if status.IsFailing || status.Missing != 0 {
			t.Errorf("got %+v", status)
		}
		var marked []string
		for _, message := range testkit.Messages(t, f.js, stream) {
			if message.Header.Get(wire.HeaderRecovered) == "backfill" {
				marked = append(marked, message.Header.Get(wire.HeaderID))
			}
		}
		redelivered := f.hook.Redelivered()
		if f.route.Endpoint.Provider == "stripe" {
			marked, redelivered = redelivered, marked
		}
		expectIDs(t, "fetched", redelivered, lost)
		expectIDs(t, "fetched in the wrong way", marked)
	})
}

func TestEveryKindOfHookIsFound(t *testing.T) {
	t.Parallel()
	key := testkit.Must(rsa.GenerateKey(rand.Reader, 2048))
	asApp := func(kind string, der []byte) func(*fixture) {
		return func(f *fixture) {
			github := f.provider.(*standin.GitHub)
			github.AppID, github.AppKey = 42, &key.PublicKey
			f.route.Hook, f.route.Token.Value = route.Hook{OwnerKind: route.OwnedByApp, Owner: "42"}, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
		}
	}
	for name, configure := range map[string]func(*fixture){
		"github app":        asApp("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
		"github app, PKCS8": asApp("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(key))),
		"github.com":        func(f *fixture) { f.route.APIURL = strings.TrimSuffix(f.route.APIURL, "/api/v3") },
		"github organization": func(f *fixture) {
			f.provider.(*standin.GitHub).Organization, f.route.Hook.OwnerKind, f.route.Hook.Owner = "acme", route.OwnedByOrganization, "acme"
		},
		"gitlab group": func(f *fixture) {
			f.provider.(*standin.GitLab).Group, f.route.Hook.OwnerKind, f.route.Hook.Owner = "acme/web", route.OwnedByGroup, "acme/web"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, name[:len("github")])
			configure(f)
			lost := f.lose("lost")
			f.losesResponses.Store(true)
			stored := f.send("stored")
			f.losesResponses.Store(false)
			expectStatus(t, f.runFor(2*interval), "")
			f.expectStored(lost, stored)
			expectIDs(t, "redelivered", f.hook.Redelivered(), lost)
		})
	}
}

func TestTheRulesApply(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		field := map[bool]string{false: "body", true: "body.data.object"}[f.route.Endpoint.Provider == "stripe"]
		f.route.Endpoint.Rules = route.Rules{EventTypes: []string{"push"}, Filter: "has(" + field + ".keep)", Require: field + ".keep"}
		f.applyEndpoint()
		sendAll := func(prefix string) {
			f.sendEvent(standin.Event{ID: prefix + "other-type", Type: "issues"})
			f.sendEvent(standin.Event{ID: prefix + "filtered", Type: "push"})
			f.sendEvent(standin.Event{ID: prefix + "kept", Type: "push", Body: []byte(`{"object_kind":"push","keep":true}`)})
		}
		f.sendEvent(standin.Event{ID: "malformed", Type: "push", Body: []byte(`{"object_kind":"push","keep":false}`)})
		sendAll("")
		f.isDown.Store(true)
		sendAll("lost-")
		f.isDown.Store(false)

		expectStatus(t, f.runFor(time.Hour), "")
		f.expectStored([]string{"kept", "lost-kept"})
		if f.route.Endpoint.Provider != "stripe" { // Only the payload shows that the filter excludes an event.
			expectIDs(t, "redelivered", f.hook.Redelivered(), []string{"lost-filtered", "lost-kept"})
		}
	})
}

func TestNothingFromBeforeTheEndpointIsFetched(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		f.lose("before")
		f.advance(time.Second)
		f.route.Created = f.now()
		lost := f.lose("after")
		expectStatus(t, f.runFor(2*interval), "")
		f.expectStored(lost)
	})
}

func TestNothingOlderThanTheTTLIsFetched(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		f.route.Endpoint.DedupeTTL = time.Hour
		f.lose("old")
		f.advance(time.Hour)
		lost := f.lose("new")
		earliest := f.now().Add(-time.Hour).UTC().Format(time.RFC3339)
		status := f.runFor(2 * interval)
		f.expectStored(lost)
		if _, from, _ := strings.Cut(status.Message, "nothing is missing from "); from < earliest {
			t.Errorf("the message claims a time that was not checked: %s", status.Message)
		}
	})
}

func TestADeliveryThatMayBeOnItsWayIsLeftAlone(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		lost := f.lose("young")
		f.wake()
		f.expectStored()
		expectStatus(t, f.runFor(2*interval), "")
		f.expectStored(lost)
	})
}

func TestADeliveryThatIsListedLateIsFetched(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		f.runFor(time.Hour)
		f.advance(-4 * time.Minute)
		lost := f.lose("late")
		f.advance(4 * time.Minute)
		expectStatus(t, f.runFor(2*interval), "")
		f.expectStored(lost)
	})
}

func TestARunListsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	f := start(t, "gitlab")
	f.send(ids("old", 100)...)
	f.runFor(3 * interval)
	before := f.hook.Calls()
	f.advance(interval)
	if f.wake(); f.hook.Calls() != before+2 {
		t.Errorf("a run made %d calls, want one for the webhook and one for a page", f.hook.Calls()-before)
	}
}

func TestAnEndpointThatIsAppliedAgainKeepsItsPlace(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*route.Backfill)
		want   []string
	}{
		"the same":          {func(*route.Backfill) {}, []string{"between"}},
		"another namespace": {func(b *route.Backfill) { b.NamespaceUID = "2" }, nil},
		"another subject":   {func(b *route.Backfill) { b.Endpoint.Subject = "shop.other" }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "github")
			f.wake()
			f.lose("between")
			f.advance(time.Hour)
			f.route.Endpoint.UID, f.route.Created = "2", f.now()
			c.change(&f.route)
			expectStatus(t, f.runFor(2*interval), "")
			f.expectStored(c.want)
		})
	}
}

func TestAnotherHookIsCheckedFromTheStart(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	right := f.provider
	lost := f.lose("lost")
	f.provider, f.route.Hook.ID = &standin.GitHub{Hook: standin.Hook{Token: token}, Repository: "acme/shop", HookID: 8}, "8"
	expectStatus(t, f.runFor(time.Hour), "")
	f.provider, f.route.Hook.ID = right, "7"
	f.runFor(interval)
	f.expectStored(lost)
}

func TestAnEventThatAlwaysFailsIsAskedForABoundedNumberOfTimes(t *testing.T) {
	forEachProvider(t, redelivering, func(t *testing.T, f *fixture) {
		f.route.Interval, f.route.Endpoint.DedupeTTL = time.Hour, 48*time.Hour
		f.sendTooLarge("large")
		expectStatus(t, f.runFor(2*time.Hour), v1alpha1.ReasonFetching, "missing events: 1")
		// The delays grow fourfold, so the clock goes on in ever longer steps.
		f.route.Interval = 10 * time.Second
		status := f.wake()
		for step := time.Minute; step < 12*time.Hour; step *= 2 {
			f.advance(step)
			status = f.wake()
		}
		expectStatus(t, status, v1alpha1.ReasonGaveUp, "missing events: 1; 1 of them failed 6 times")
		_, until, _ := strings.Cut(status.Message, " up to ")
		if sent := f.hook.Deliveries()[0].At.Add(time.Second); !status.IsFailing || until > sent.UTC().Format(time.RFC3339) {
			t.Errorf("got %+v", status)
		}

		f.route.Interval = 4 * time.Hour
		lost := f.lose("lost")
		expectStatus(t, f.runFor(48*time.Hour), "", "nothing is missing from", "earlier events that could not be fetched: 1")
		expectIDs(t, "redelivered", f.hook.Redelivered(), slices.Repeat([]string{"large"}, backfill.MaxAttempts), lost)
	})
}

func TestARedeliveryIsNotRepeatedWhileItIsInFlight(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	f.route.Interval = 20 * time.Second
	f.lose("lost")
	f.send("later")
	requests := f.acceptWithoutSending()
	if f.runFor(4 * time.Minute); requests.Load() != 1 {
		t.Errorf("got %d requests for a redelivery, want 1", requests.Load())
	}
	f.hook.Intercept(nil)
	expectStatus(t, f.runFor(3*time.Minute), "")
	f.expectStored([]string{"lost", "later"})
}

func TestOnlySingleEventsAreTriedWhileDeliveriesFail(t *testing.T) {
	forEachProvider(t, redelivering, func(t *testing.T, f *fixture) {
		f.isDown.Store(true)
		lost := f.send(ids("lost", 50)...)
		status := f.runFor(2 * time.Hour)
		expectStatus(t, status, v1alpha1.ReasonFetching, "missing events: 50", "one event at a time")
		if tried := len(f.hook.Redelivered()); tried < 2 || tried > 5 || !status.IsFailing {
			t.Errorf("%d events were tried, and the status is %+v", tried, status)
		}
		f.isDown.Store(false)
		expectStatus(t, f.runFor(time.Hour+interval), "")
		f.expectStored(lost)
	})
}

func TestABacklogLargerThanTheProgressIsFetchedOldestFirst(t *testing.T) {
	backfill.LowerLimits(t, 10, 1000)
	for _, name := range providers {
		f := start(t, name)
		lost, arrived := f.lose(ids("lost", 45)...), f.send("arrived")
		f.advance(time.Minute)
		if status := f.wake(); status.Missing < 35 {
			t.Errorf("%s: got %+v", name, status)
		}
		f.expectStored(arrived, lost[:10])
		expectStatus(t, f.runFor(time.Minute), "")
		f.expectStored(arrived, lost)
	}
}

func TestEventsThatKeepFailingDoNotHoldUpOthers(t *testing.T) {
	backfill.LowerLimits(t, 3, 1000)
	f := start(t, "github")
	f.sendTooLarge(ids("large", 3)...)
	lost := f.lose("lost")
	var arrived []string
	for _, id := range ids("arrived", 8) {
		arrived = append(arrived, f.send(id)...)
		f.runFor(interval)
	}
	expectStatus(t, f.runFor(time.Hour), "", "could not be fetched: 3")
	f.expectStored(lost, arrived)
}

func TestEventsThatWereTooLargeAreTriedLast(t *testing.T) {
	f := start(t, "github")
	f.sendTooLarge(ids("large", 10)...)
	f.lose(ids("lost", 5)...)
	f.runFor(30 * time.Minute)
	if stored := len(testkit.Messages(t, f.js, stream)); stored != 5 {
		t.Errorf("%d events are stored", stored)
	}
}

func TestDeliveriesBeyondTheLimitOfAListingAreNotClaimed(t *testing.T) {
	backfill.LowerLimits(t, 1000, 40)
	f := start(t, "gitlab")
	f.lose(ids("old", 30)...)
	earliest := f.now().UTC().Format(time.RFC3339)
	lost := f.lose(ids("new", 40)...)
	f.advance(time.Hour)
	status := f.wake()
	f.expectStored(lost)
	if _, from, _ := strings.Cut(status.Message, "nothing is missing from "); from < earliest {
		t.Errorf("the message claims a time that was not checked: %s", status.Message)
	}
}

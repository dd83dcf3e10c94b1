package converge_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

// fill stores messages of 100 kB until NATS refuses one.
func (f *fixture) fill(subject string) {
	for {
		_, err := f.js.Publish(f.Context(), subject, make([]byte, 100_000))
		if natsio.Full(err) || natsio.OutOfStorage(err) {
			return
		}
		testkit.Check(f, err)
	}
}

func TestStoringIsFalseFromARefusalUntilItsCauseIsGone(t *testing.T) {
	for reason, c := range map[v1alpha1.Reason]struct {
		nats            string
		maxBytes        int64
		subject, stream string
		message         string
	}{
		v1alpha1.ReasonStreamFull:          {"", 2 << 20, "webhooks.shop.push", "HOOKJET_shop", "raise its maxBytes"},
		v1alpha1.ReasonBodyStoreFull:       {"", 2 << 20, "$O.HOOKJET_shop.C.body", "OBJ_HOOKJET_shop", "smaller events are not affected"},
		v1alpha1.ReasonMalformedShareFull:  {"", 2 << 20, "hookjet.dlq.shop.endpoint.main", "HOOKJET_DLQ_shop", "other requests are not affected"},
		v1alpha1.ReasonStorageLimitReached: {"jetstream {max_file_store: 6MB}", 0, "webhooks.shop.push", "HOOKJET_shop", "raise the limit"},
	} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, testkit.StartConfiguredNATS(t, c.nats).URL)
			f.maxBytes = c.maxBytes
			f.restartOn(f.js)
			f.addEndpoint("shop", "webhooks.shop")
			f.awaitReady("shop")
			f.fill(c.subject)
			expect := func(when string, want v1alpha1.Reason, isNews bool) {
				t.Helper()
				f.pass()
				hasNews := len(f.lastPass.Changes) > 0 && f.lastPass.Changes[0].EmitEvent
				if err := f.check("shop", want, true); err != nil || hasNews != isNews {
					t.Fatalf("%s: %v, and whether there is an Event is %t", when, err, hasNews)
				}
			}
			expect("with no refusal", v1alpha1.ConditionReady, false)

			f.refusals = []route.StorageRefusal{{Endpoint: route.KeyOf("shop", "main"), Fault: route.StorageFault(reason), Bytes: 100_000}}
			expect("after a refusal", reason, true)
			storing := meta.FindStatusCondition(f.endpoint("shop").Status.Conditions, v1alpha1.ConditionStoring)
			if storing.Reason != string(reason) || !strings.Contains(storing.Message, c.message) {
				t.Errorf("got %+v", storing)
			}
			f.refusals[0].NotSpooled = true
			f.pass()
			if storing := meta.FindStatusCondition(f.endpoint("shop").Status.Conditions, v1alpha1.ConditionStoring); !strings.Contains(storing.Message, "spool") {
				t.Errorf("with a full spool, got %+v", storing)
			}
			f.refusals[0].NotSpooled = false
			f.pass()
			f.refusals[0].Age = time.Hour
			f.restartOn(f.js)
			expect("with a quiet sender and no room", reason, false)

			testkit.Check(t, testkit.Stream(t, f.js, c.stream).Purge(t.Context()))
			f.refusals[0].Age = time.Second
			expect("with room, just after a refusal", reason, false)
			f.refusals[0].Age = time.Hour
			expect("with room, long after the refusal", v1alpha1.ConditionReady, true)
		})
	}
}

func TestOnlyADeletedEndpointsSubjectIsRecordedAsDeleted(t *testing.T) {
	f := newFixture(t, testkit.StartNATS(t).URL)
	f.addEndpoint("shop", "webhooks.shop.main")
	sibling := f.endpoint("shop").DeepCopy()
	sibling.Name, sibling.UID, sibling.Spec.Target.Subject = "sibling", "sibling", "webhooks.shop.sibling"
	run := func(endpoints ...v1alpha1.WebhookEndpoint) map[string]time.Time {
		world := f.world
		world.Endpoints = slices.Concat(endpoints, f.world.Endpoints)
		testkit.Must(f.converger.Converge(t.Context(), world))
		return streammeta.DeletedEndpointsOf(testkit.Stream(t, f.js, "HOOKJET_shop").CachedInfo().Config)
	}
	if deleted := run(*sibling); len(deleted) > 0 {
		t.Errorf("with both endpoints, got %v", deleted)
	}
	since := run()["webhooks.shop.sibling.>"]
	if deleted := run(); since.IsZero() || len(deleted) != 1 || !deleted["webhooks.shop.sibling.>"].Equal(since) {
		t.Errorf("after the deletion at %v, got %v", since, deleted)
	}
	sibling.Spec.Provider = "unknown"
	if deleted := run(*sibling); len(deleted) > 0 {
		t.Errorf("with the endpoint applied again but not accepted, got %v", deleted)
	}
}

package converge_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestOnlyInAClusterCanADeletedSubscriptionLoseItsNamespace(t *testing.T) {
	for installation, wantRevoked := range map[string]bool{"cluster": true, "": false} {
		f := newFixture(t, testkit.StartNATS(t).URL)
		f.installation = installation
		f.restartOn(f.js)
		f.addEndpoint("shop", "webhooks.shop")
		f.addSubscription("shop", "shop", nil)
		f.awaitReady("shop")

		f.world.Endpoints, f.world.Subscriptions = nil, nil
		clear(f.world.Owners)
		f.pass()
		kept := subscription.Of(testkit.Must(f.js.Consumer(t.Context(), "HOOKJET_shop", "shop_main")).CachedInfo())
		if !kept.IsDeleted() || kept.Revoked != wantRevoked {
			t.Errorf("installation %q: got %+v", installation, kept)
		}
	}
}

func TestARenamedSubscriptionKeepsItsConsumersNameWhileThereIsNoConsumer(t *testing.T) {
	f := newFixture(t, testkit.StartNATS(t).URL)
	f.addSubscription("shop", "shop", nil)
	renamed := &f.world.Subscriptions[0]
	renamed.Status.Consumer = "shop_former"

	f.pass() // There is no endpoint, and so no stream and no consumer.
	for _, change := range f.lastPass.Changes {
		renamed.Status = change.Object.(*v1alpha1.WebhookSubscription).Status
	}
	f.addEndpoint("shop", "webhooks.shop")
	f.awaitReady("shop")
	testkit.Must(f.js.Consumer(t.Context(), "HOOKJET_shop", "shop_former"))
}

func TestAPauseEndsOnlyAfterTheDispatchersHaveTheCurrentTarget(t *testing.T) {
	f := newFixture(t, testkit.StartNATS(t).URL)
	f.addEndpoint("shop", "webhooks.shop")
	f.addSubscription("shop", "shop", &v1alpha1.HTTPDelivery{URL: "https://old.example.com"})
	spec := &f.world.Subscriptions[0].Spec
	spec.Paused = true
	f.awaitReady("shop")
	isPausedAfterAPass := func() bool {
		f.pass()
		return testkit.Must(f.js.Consumer(t.Context(), "HOOKJET_shop", "shop_main")).CachedInfo().Paused
	}

	f.dispatchers.isFrozen = true
	spec.Paused, spec.HTTP.URL = false, "https://new.example.com"
	if !isPausedAfterAPass() {
		t.Error("the consumer was resumed while a dispatcher had the previous URL")
	}
	spec.HTTP.Filter = "not an expression"
	if !isPausedAfterAPass() {
		t.Error("the consumer was resumed while a dispatcher had a target that was removed")
	}
	f.dispatchers.isFrozen, spec.HTTP.Filter = false, ""
	if isPausedAfterAPass() {
		t.Error("the consumer is still paused although the dispatchers have the new URL")
	}
}

func TestALongWaitForTheDispatchersDoesNotHurryTheNextPass(t *testing.T) {
	f := newFixture(t, testkit.StartNATS(t).URL)
	f.addEndpoint("shop", "webhooks.shop")
	f.addSubscription("shop", "shop", nil)
	f.world.Subscriptions[0].Spec.StartFrom = v1alpha1.StartFromAll
	f.awaitReady("shop")
	usual := f.lastPass.Next
	testkit.Must(f.js.Publish(t.Context(), "webhooks.shop.push", nil))

	f.world.Subscriptions = nil
	f.addSubscription("shop", "shop", nil)
	replaced := &f.world.Subscriptions[0]
	replaced.Spec.StartFrom = v1alpha1.StartFromNew
	f.pass() // No dispatcher is running, so the pending event does not become a dead letter.
	change := f.lastPass.Changes[len(f.lastPass.Changes)-1]
	if change.Ready.Reason != string(v1alpha1.ReasonOrphaning) || f.lastPass.Next >= usual {
		t.Fatalf("at first, got %+v, and usually the next pass is due in %s", f.lastPass, usual)
	}

	replaced.Status = change.Object.(*v1alpha1.WebhookSubscription).Status
	meta.FindStatusCondition(replaced.Status.Conditions, v1alpha1.ConditionProgrammed).LastTransitionTime.Time = time.Now().Add(-time.Hour)
	f.pass()
	if f.lastPass.Next != usual {
		t.Errorf("after an hour, the next pass is due in %s, want %s", f.lastPass.Next, usual)
	}
}

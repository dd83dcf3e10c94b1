package converge_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestTheConditionBackfilledShowsOnlyACurrentResult(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testkit.StartNATS(t).URL)
	f.addEndpoint("shop", "shop.github")
	f.endpoint("shop").Spec.Backfill = &v1alpha1.Backfill{
		SecretRef: v1alpha1.SecretKeyRef{Name: "api", Key: "token"}, GitHub: &v1alpha1.GitHubHook{AppID: 1}, APIURL: "https://git.example",
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.UseLabel: v1alpha1.UseForBackfill}}, Data: map[string][]byte{"token": []byte("a")},
	}
	f.world.Secrets[types.NamespacedName{Namespace: "shop", Name: "api"}] = secret
	expect := func(want string) {
		t.Helper()
		f.awaitReady("shop")
		c := meta.FindStatusCondition(f.endpoint("shop").Status.Conditions, v1alpha1.ConditionBackfilled)
		if got := string(c.Status) + " " + c.Reason + ": " + c.Message; !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if f.pass(); len(f.lastPass.Changes) > 0 {
			t.Errorf("after %q, another pass rewrites the status", want)
		}
	}
	expect("Unknown NotChecked: no dispatcher has finished a run")

	store := testkit.Must(backfills.Open(t.Context(), f.js))
	finishRun := func(reason v1alpha1.Reason, nextRun time.Duration) {
		status := backfills.Status{Revision: f.backfills.serving["shop_main"].Revision(), Reason: reason, Message: "text", NextRun: time.Now().Add(nextRun)}
		testkit.Check(t, store.SaveStatus(t.Context(), "shop_main", status))
	}
	finishRun(v1alpha1.ReasonAPIRefused, time.Minute)
	expect("False APIRefused: text")
	finishRun("", -time.Hour)
	expect("Unknown NotChecked: the run that was due")
	finishRun("", time.Minute)
	expect("True Backfilled: text")
	secret.ResourceVersion = "2"
	expect("Unknown NotChecked: no dispatcher has finished a run")
}

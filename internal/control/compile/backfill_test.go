package compile_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/route"
)

// compileBackfill compiles the backfill of a served endpoint, whose token is under the key "header". It returns the problem as text.
func compileBackfill(spec v1alpha1.Backfill, secret *corev1.Secret) (route.Backfill, string) {
	spec.SecretRef = v1alpha1.SecretKeyRef{Name: "mine", Key: "header"}
	result := compile.Result{
		Object: &v1alpha1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1alpha1.WebhookEndpointSpec{Backfill: &spec}},
		Route:  route.Endpoint{Name: "a", Claimed: true, Provisioned: true, Secrets: []route.Secret{{Value: []byte("signing")}}},
	}
	objects := compile.Objects{Secrets: map[types.NamespacedName]*corev1.Secret{{Name: "mine"}: secret}}
	backfill, problem := compile.Backfill(result, objects, compile.DefaultPolicy())
	if problem == nil {
		return backfill, ""
	}
	return backfill, string(problem.Reason) + ": " + problem.Message
}

func TestABackfillHasItsProvidersDefaultsAndNoSigningSecret(t *testing.T) {
	for _, c := range []struct {
		spec v1alpha1.Backfill
		url  string
		hook route.Hook
	}{
		{v1alpha1.Backfill{GitHub: &v1alpha1.GitHubHook{Repository: "a/b", HookID: 1}}, "https://api.github.com", hook("repository", "a/b", "1")},
		{v1alpha1.Backfill{GitHub: &v1alpha1.GitHubHook{Organization: "a", HookID: 1}}, "https://api.github.com", hook("organization", "a", "1")},
		{v1alpha1.Backfill{GitHub: &v1alpha1.GitHubHook{AppID: 2}, APIURL: "https://git.example/api/v3"}, "https://git.example/api/v3", hook("app", "2", "")},
		{v1alpha1.Backfill{GitLab: &v1alpha1.GitLabHook{Project: "a/b", HookID: 1}}, "https://gitlab.com/api/v4", hook("project", "a/b", "1")},
		{v1alpha1.Backfill{GitLab: &v1alpha1.GitLabHook{Group: "a", HookID: 1}}, "https://gitlab.com/api/v4", hook("group", "a", "1")},
		{v1alpha1.Backfill{Stripe: &v1alpha1.StripeHook{WebhookEndpointID: "we_1"}}, "https://api.stripe.com", hook("", "", "we_1")},
	} {
		got, problem := compileBackfill(c.spec, token("backfill", "\ufeffs3cret \r\n"))
		if problem != "" || got.APIURL != c.url || got.Hook != c.hook || got.Interval != 5*time.Minute ||
			string(got.Token.Value) != "s3cret" || got.Endpoint.Secrets != nil {
			t.Errorf("want %s and %v, got %+v and %s", c.url, c.hook, got, problem)
		}
	}
}

func hook(kind route.OwnerKind, owner, id string) route.Hook {
	return route.Hook{OwnerKind: kind, Owner: owner, ID: id}
}

func TestABackfillThatCannotRunGetsNoToken(t *testing.T) {
	for _, c := range []struct {
		url    string
		secret *corev1.Secret
		want   string
	}{
		{"", nil, "SecretNotFound"},
		{"", labelled("backfill", nil), "SecretNotFound"},
		{"", token("", "s3cret"), "SecretNotForBackfill"},
		{"", token("header", "s3cret"), "SecretNotForBackfill"},
		{"", labelled("sign", nil), "SecretNotForBackfill"},
		{"", token("backfill", "\n"), "SecretEmpty"},
		{"", token("backfill", "Bearer s3cret"), "SecretInvalid"},
		{"", token("backfill", "s3cret\r\nX-Other: a"), "SecretInvalid"},
		{"", token("backfill", strings.Repeat("s3cret", 1000)), "SecretInvalid"},
		{"http://git.example", token("backfill", "s3cret"), "URLForbidden: spec.backfill.apiURL: "},
		{"https://10.0.0.1", token("backfill", "s3cret"), "URLForbidden: spec.backfill.apiURL: "},
	} {
		got, problem := compileBackfill(v1alpha1.Backfill{Stripe: &v1alpha1.StripeHook{WebhookEndpointID: "we_1"}, APIURL: c.url}, c.secret)
		if !strings.HasPrefix(problem, c.want) || strings.Contains(problem, "s3cret") || got.Token.Value != nil || got.Problem == "" {
			t.Errorf("want %s, got %q and %+v", c.want, problem, got)
		}
	}
}

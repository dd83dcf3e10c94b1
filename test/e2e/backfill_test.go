package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

const apiToken = "t0ken-of-the-api"

type standIn interface {
	http.Handler
	Send(context.Context, standin.Event) standin.Delivery
}

// serveStandIn points a stand-in at the endpoint shop/<provider>, serves its API, and returns the endpoint's manifest.
func serveStandIn(t *testing.T, api standIn, hook *standin.Hook, receiverURL, provider, apiPath, identity string) string {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	hook.URL, hook.Secret, hook.Token = receiverURL+"/hooks/shop/"+provider, "secret", apiToken
	return fmt.Sprintf(`---
apiVersion: hookjet.dev/v1alpha1
kind: WebhookEndpoint
metadata: {name: %[1]s, namespace: shop}
spec:
  provider: %[1]s
  secretRefs: [{name: github, key: current}]
  target: {subject: shop.%[1]s}
  backfill: {secretRef: {name: api, key: token}, %[1]s: %s, apiURL: %q, interval: 1s}
`, provider, identity, server.URL+apiPath)
}

func apiSecret(use, token string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Secret
metadata: {name: api, namespace: shop, labels: {hookjet.dev/use: %q}}
stringData: {token: %q}
`, use, token)
}

// sendOnce sends some events, and returns their ids. It ends the test unless each delivery succeeds or fails as expected.
func sendOnce(t *testing.T, sender standIn, prefix string, count int, succeeds bool) (ids []string) {
	t.Helper()
	for i := range count {
		ids = append(ids, fmt.Sprintf("%s-%02d", prefix, i))
		if delivery := sender.Send(t.Context(), standin.Event{ID: ids[i], Type: "push"}); delivery.Succeeded() != succeeds {
			t.Fatalf("%s got status %d", ids[i], delivery.Status)
		}
	}
	return ids
}

// awaitExactly waits until the stream of the namespace shop has each of the events once, and no other event.
func awaitExactly(t *testing.T, js jetstream.JetStream, want []string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		var stored []string
		for _, message := range testkit.Messages(t, js, "HOOKJET_shop") {
			stored = append(stored, message.Header.Get("ce-id"))
		}
		if slices.Sort(stored); !slices.Equal(stored, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("the stream has %v, want %v", stored, want)
		}
		return nil
	})
}

// tryBackfill adds an endpoint with a backfill to the shop, and asks the API for a run.
func tryBackfill(s *shop, api *specClient) {
	gitlab := &standin.GitLab{Group: "acme/web", HookID: 8}
	manifest := apiSecret("backfill", apiToken) + serveStandIn(s.t, gitlab, &gitlab.Hook, s.url, "gitlab", "/api/v4", "{group: acme/web, hookID: 8}")
	testkit.Check(s.t, os.WriteFile(filepath.Join(s.Args[slices.Index(s.Args, "-f")+1], "gitlab.yaml"), []byte(manifest), 0o600))
	const request = `{"since":"2020-01-01T00:00:00Z","dryRun":true}`
	api.expect("POST endpoints/github/backfill", request, http.StatusConflict, "has no spec.backfill")
	testkit.Eventually(s.t, func() error {
		_, err := api.try("POST endpoints/gitlab/backfill", request, http.StatusOK, `"missing":0`)
		return err
	})
}

func TestBackfillBringsBackWhatWasSentWhileDevWasDown(t *testing.T) {
	t.Parallel()
	dir, natsAddress, listen, admin := t.TempDir(), testkit.FreeAddress(), testkit.FreeAddress(), testkit.FreeAddress()
	github, gitlab := &standin.GitHub{Repository: "acme/shop", HookID: 7}, &standin.GitLab{Group: "acme/web", HookID: 8}
	stripe := &standin.Stripe{EndpointID: "we_1", EnabledEvents: []string{"push"}}
	senders, url := map[string]standIn{"github": github, "gitlab": gitlab, "stripe": stripe}, "http://"+listen
	manifest := githubSecret("shop", "secret", "") + apiSecret("backfill", apiToken+"\n") +
		serveStandIn(t, github, &github.Hook, url, "github", "/api/v3", "{repository: acme/shop, hookID: 7}") +
		serveStandIn(t, gitlab, &gitlab.Hook, url, "gitlab", "/api/v4", "{group: acme/web, hookID: 8}") +
		serveStandIn(t, stripe, &stripe.Hook, url, "stripe", "", "{webhookEndpointID: we_1}")
	file := filepath.Join(dir, "hooks.yaml")
	testkit.Check(t, os.WriteFile(file, []byte(manifest), 0o600))
	dev := launch(t, "dev", "-f", file, "--data-dir", filepath.Join(dir, "data"), "--nats-listen", natsAddress,
		"--listen", listen, "--admin-listen", admin, "--log-level", "info")
	backfill := func(endpoint string, args ...string) (string, error) {
		output, err := exec.Command("hookjet", append([]string{"backfill", "-s", "http://" + admin, "-n", "shop", "--endpoint", endpoint}, args...)...).CombinedOutput()
		return string(output), err
	}
	awaitNothingMissing := func(endpoint string) {
		t.Helper()
		testkit.Eventually(t, func() error {
			if output, err := backfill(endpoint, "--since", "48h"); err != nil || !strings.Contains(output, "Found 0 missing events") {
				return fmt.Errorf("got %s", output)
			}
			return nil
		})
	}

	var all []string
	for name, sender := range senders {
		awaitNothingMissing(name)
		all = append(all, sendOnce(t, sender, name+"-before", 5, true)...)
	}
	dev.Kill()
	lost := map[string][]string{}
	for name, sender := range senders {
		lost[name] = sendOnce(t, sender, name+"-lost", 25, false)
		all = append(all, lost[name]...)
	}
	stripe.Send(t.Context(), standin.Event{ID: "not-enabled", Type: "payout.paid"})
	// Stripe's events stay missing until the dry run has listed them.
	stripe.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		isFetch := strings.HasPrefix(r.URL.Path, "/v1/events/")
		if isFetch {
			w.WriteHeader(http.StatusForbidden)
		}
		return isFetch
	})
	testkit.Check(t, dev.Start())

	testkit.Eventually(t, func() error {
		output, err := backfill("stripe", "--since", "48h", "--dry-run")
		if err != nil || !strings.Contains(output, "Would fetch 25 events.") || !strings.Contains(output, "stripe-lost-24") {
			return fmt.Errorf("got %s", output)
		}
		return nil
	})
	if output, err := backfill("stripe"); err == nil || !strings.Contains(output, "responded with 403") {
		t.Errorf("got %s", output)
	}
	if output, err := backfill("other"); err == nil || !strings.Contains(output, `has no endpoint "other"`) {
		t.Errorf("got %s", output)
	}
	stripe.Intercept(nil)
	awaitExactly(t, testkit.Connect(t, "nats://"+natsAddress), all)
	for name := range senders {
		awaitNothingMissing(name)
	}
	if !slices.Equal(github.Redelivered(), lost["github"]) || !slices.Equal(gitlab.Redelivered(), lost["gitlab"]) || stripe.Redelivered() != nil {
		t.Errorf("the providers sent %v, %v and %v again", github.Redelivered(), gitlab.Redelivered(), stripe.Redelivered())
	}
	if strings.Contains(fmt.Sprint(dev.Output), apiToken) {
		t.Error("dev has printed the token")
	}
}

func TestTheConditionBackfilledFollowsTheSecretAndTheAPI(t *testing.T) {
	t.Parallel()
	in := install(t)
	github := &standin.GitHub{Organization: "acme", HookID: 7}
	endpoint := serveStandIn(t, github, &github.Hook, in.receivers[0].url, "github", "/api/v3", "{organization: acme, hookID: 7}")
	awaitConditions := func(want string) {
		t.Helper()
		in.await(want, "get", "whe", "github", "-n", "shop", "-o", `jsonpath=Ready={.status.conditions[?(@.type=="Ready")].status} `+
			`Backfilled={.status.conditions[?(@.type=="Backfilled")].reason}.`)
	}
	secretsWithToken := func() (names string) {
		const template = `{{range .items}}{{.metadata.name}}{{range .data}} {{base64decode . | printf "%q"}}{{end}}{{"\n"}}{{end}}`
		for line := range strings.Lines(in.kubectl("get", "secrets", "-n", system, "-o", "go-template="+template)) {
			if name, data, _ := strings.Cut(line, " "); strings.Contains(data, base64.StdEncoding.EncodeToString([]byte(apiToken))) {
				names += name
			}
		}
		return names
	}
	in.kubectl("create", "namespace", "shop")
	in.apply(githubSecret("shop", "secret", "") + githubEndpoint("shop", "shop.github"))
	awaitConditions("Ready=True Backfilled=.")
	if secrets := in.kubectl("get", "secrets", "-n", system); strings.Contains(secrets, "backfill") {
		t.Errorf("an installation without backfill has these Secrets:\n%s", secrets)
	}

	in.apply(apiSecret("header", apiToken) + endpoint)
	awaitConditions("Ready=True Backfilled=SecretNotForBackfill.")
	if github.Calls() > 0 || secretsWithToken() != "" {
		t.Error("a Secret without the label was used")
	}
	in.apply(apiSecret("backfill", "wrong"))
	awaitConditions("Ready=True Backfilled=APIRefused.")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	lost := []string{github.Send(ended, standin.Event{ID: "lost", Type: "push"}).ID} // The request never leaves the provider.
	in.apply(apiSecret("backfill", apiToken))
	awaitExactly(t, in.js, lost)
	awaitConditions("Ready=True Backfilled=Backfilled.")

	shard := secretsWithToken()
	answer, _ := in.try("", "auth", "can-i", "list", "secrets/"+shard, "-n", system, "--as", serviceAccount("hookjet-receiver"))
	if !regexp.MustCompile(`^hookjet-backfills-\d+$`).MatchString(shard) || strings.TrimSpace(answer) != "no" {
		t.Errorf("the token is in %q; may a receiver read it: %s", shard, answer)
	}
	in.apply(githubEndpoint("shop", "shop.github"))
	awaitConditions("Ready=True Backfilled=.")
	if names := secretsWithToken(); names != "" {
		t.Errorf("the token is still in %s", names)
	}
}

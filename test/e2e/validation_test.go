package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/internal/dev/manifest"
	"github.com/hookjet/hookjet/test/testkit"
)

const validEndpoint = `apiVersion: hookjet.dev/v1alpha1
kind: WebhookEndpoint
metadata: {name: stripe}
spec:
  provider: stripe
  secretRefs: [{name: signing, key: current}]
  tolerance: 5m
  dedupe: {ttl: 24h}
  maxBodySize: 1Mi
  target:
    subject: webhooks.stripe
    stream: {name: PAYMENTS, maxAge: 720h, maxBytes: 1Gi}
`

// edit changes a valid manifest. The errors of dev and of the cluster must contain want. If want is empty, both must accept.
type edit struct{ from, to, want string }

var newEndpoints = []edit{
	{"5m", "1h30m", ""},
	{"5m", "null", ""},
	{"1Mi", "2048", ""},
	{"1Mi", "1.5Mi", ""},
	{"{name: stripe}", "{name: a.b}", "metadata.name must be a DNS label"},
	{"{name: stripe}", "{name: Stripe}", "metadata.name: Invalid value"},
	{"provider: stripe", "provider: stirpe", `spec.provider: Unsupported value: "stirpe"`},
	{"  provider: stripe\n", "", "spec.provider: Required value"},
	{"secretRefs", "secretRef", `unknown field "spec.secretRef"`},
	{"[{name: signing, key: current}]", "[]", "spec.secretRefs"},
	{"key: current}", "key: current}, {name: signing, key: current}", "spec.secretRefs[1]: Duplicate value"},
	{"name: signing", "name: other/signing", "must be the name of a Secret in the same namespace"},
	{"key: current", "key: ''", "must be a Secret's key"},
	{"5m", "300", "spec.tolerance"},
	{"5m", "0s", "must be a duration from 1s to 168h"},
	{"5m", "-5m", "must be a duration from 1s to 168h"},
	{"5m", "9999999h", "spec.tolerance"},
	{"24h", "7d", "such as 168h for 7 days"},
	{"1Mi", "1MB", "spec.maxBodySize"},
	{"1Mi", "1m", "must be a size from 1Ki to 25Mi"},
	{"1Mi", "26Mi", "must be a size from 1Ki to 25Mi"},
	{"1Gi", "0", "must be a size from 1Ki to 100Ti"},
	{"720h", "1m", "must be a duration from 5m"},
	{"webhooks.stripe", "webhooks.>", "without wildcards"},
	{"webhooks.stripe", "webhooks", "must be 2 to 8 tokens"},
	{"webhooks.stripe", "hookjet.dlq", "must not be below hookjet"},
	{"PAYMENTS", "a.b", "must be letters, digits"},
	{"PAYMENTS", "HOOKJET_other", "which are reserved"},

	{"  secretRefs: [{name: signing, key: current}]\n", "", "spec.secretRefs: Invalid value"},
	{"provider: stripe", "provider: paypal", "which take no secret"},
	{"provider: stripe", "provider: plaid", "must be set for plaid"},
	{"provider: stripe", "provider: custom", "must be set if provider is custom"},
	adding("options: {header: X-Key}", "is only for grafana and okta"),
	adding("handshakeSecretRef: {name: a, key: b}", "is only for meta"),
	adding("path: /api/v1/stripe.php/", ""),
	adding("path: /hooks/other/stripe", "must not be under /hooks/"),
	adding("path: /a/../hooks", "must be a plain path"),
	adding("publicURL: https://example.com:8443/a?b=c", ""),
	adding("publicURL: example.com", "must be a URL"),
	adding("allowedSources: [192.0.2.1, '2001:db8::/32', office]", ""),
	adding("allowedSources: [192.0.2.0/33]", "must be an address"),
	adding("allowedSources: []", "spec.allowedSources"),
	adding("eventTypes: [orders/create, 'v2.core.account[requirements].updated', 'jira:issue_updated', Push Hook]", ""),
	adding("eventTypes: ['invoice.paid, invoice.voided']", "must be one event type"),
	adding("eventTypes: [invoice.paid invoice.voided]", "must be one event type"),
	adding("forwardHeaders: ['a: b']", "spec.forwardHeaders[0]"),
	adding("rateLimit: {perSecond: 0}", "spec.rateLimit.perSecond"),
	adding("rateLimit: {perSecond: 0.5}", ""),
	asCustom("{algorithm: basic}", ""),
	asCustom("{algorithm: none}", `Unsupported value: "none"`),
	asCustom("{algorithm: hmac-sha256}", "spec.custom.header"),
	asCustom("{algorithm: hmac-sha256, header: A, signed: '{url}'}", "must have {body}"),
	asCustom("{algorithm: hmac-sha256, header: A, timestampHeader: B}", "must have {timestamp}"),
	asCustom("{algorithm: token, timestampHeader: B}", "sign nothing"),

	backfilling("stripe", "stripe: {webhookEndpointID: we_1}, interval: 90s, apiURL: 'https://api.example.com/'", ""),
	backfilling("github", "github: {repository: acme/.github, hookID: 1}", ""),
	backfilling("github", "github: {appID: 1}", ""),
	backfilling("gitlab", "gitlab: {project: acme/web/shop, hookID: 1}", ""),
	backfilling("gitlab", "gitlab: {group: '12', hookID: 1}", ""),
	backfilling("shopify", "interval: 5m", "is only for github, gitlab and stripe"),
	backfilling("stripe", "interval: 5m", "that is the provider"),
	backfilling("stripe", "stripe: {webhookEndpointID: we_1}, github: {appID: 1}", "that is the provider"),
	backfilling("stripe", "stripe: {webhookEndpointID: whsec_1}", "starts with we_"),
	backfilling("stripe", "stripe: {webhookEndpointID: we_1}, interval: 0s", "from 1s to 24h"),
	backfilling("stripe", "stripe: {webhookEndpointID: we_1}, apiURL: 'https://a:b@example.com'", "with no user"),
	backfilling("stripe", "stripe: {webhookEndpointID: we_1}, apiURL: 'https://example.com/?a='", "no query"),
	backfilling("github", "github: {repository: acme/shop}", "spec.backfill.github.hookID"),
	backfilling("github", "github: {repository: acme/.., hookID: 1}", "such as acme/shop"),
	backfilling("github", "github: {repository: 'https://github.com/acme/shop', hookID: 1}", "such as acme/shop"),
	backfilling("github", "github: {organization: acme, appID: 1, hookID: 1}", "exactly one of"),
	backfilling("gitlab", "gitlab: {hookID: 1}", "either project or group"),
	backfilling("gitlab", "gitlab: {project: acme%2Fshop, hookID: 1}", "must be a full path"),
}

func adding(field, want string) edit { return edit{"  target:", "  " + field + "\n  target:", want} }

func backfilling(provider, fields, want string) edit {
	return edit{"provider: stripe", "provider: " + provider + "\n  backfill: {secretRef: {name: api, key: token}, " + fields + "}", want}
}

func asCustom(custom, want string) edit {
	return edit{"provider: stripe", "provider: custom\n  custom: " + custom, want}
}

var changedEndpoints = []edit{
	{"720h", "24h", ""},
	{"webhooks.stripe", "webhooks.moved", "cannot be changed"},
	{"PAYMENTS", "MOVED", "cannot be changed"},
	{"    stream:", "    #", "cannot be added or removed"},
	adding("path: /stripe", "cannot be added or removed"),
}

const validSubscription = `apiVersion: hookjet.dev/v1alpha1
kind: WebhookSubscription
metadata: {name: billing}
spec:
  endpointRef: {name: stripe}
  eventTypes: [invoice]
  retry: {schedule: [1m]}
`

var newSubscriptions = []edit{
	{"[1m]", "[]", ""},
	{"[1m]", "[250ms, 1.5s, 1h30m]", ""},
	{"{schedule: [1m]}", "{}", ""},
	{"invoice", "'*.paid', pull_request.opened", ""},
	{"[1m]", "[1m, 1d]", "spec.retry.schedule[1]"},
	{"[1m]", "[60]", "spec.retry.schedule[0]"},
	{"[1m]", "[0s]", "must be a duration from 100ms to 168h"},
	{"[1m]", "1m", "spec.retry.schedule"},
	{"invoice", "orders/create", ""},
	{"invoice", "'v2.core.account[requirements].updated'", ""},
	{"retry: {schedule: [1m]}", "http: {url: 'http://app', signAs: Provider, signingSecretRefs: [{name: a, key: b}]}", ""},
	{"retry: {schedule: [1m]}", "http: {url: 'http://app', signAs: Provider}", "signAs: Provider needs signingSecretRefs"},
	{"retry: {schedule: [1m]}", "http: {url: 'http://app', signAs: provider}", `supported values: "StandardWebhooks", "Provider"`},
	{"retry: {schedule: [1m]}", "http: {url: 'http://app', signedURL: 'https://example.com'}", "signedURL needs signAs: Provider"},
	{"invoice", "invoice.>", "spec.eventTypes[0]"},
	{"invoice", "invoice*", "spec.eventTypes[0]"},
	{"invoice", "''", "spec.eventTypes[0]"},
	{"{name: stripe}", "{name: payments/stripe}", "must be one name"},
	{"{name: stripe}", "{}", "spec.endpointRef.name: Required value"},
	{"  retry:", "  startFrom: new\n  retry:", "must be All, New, or a time"},
	{"  retry:", "  http: {url: 'https://example.com?a=b', timeout: 1.5s, maxInFlight: 256}\n  retry:", ""},
	{"  retry:", "  http: {url: 'https://user:password@example.com'}\n  retry:", "with no user"},
	{"  retry:", "  http: {url: 'nats://example.com'}\n  retry:", "must be an http or https URL"},
	{"  retry:", "  http: {url: 'http://app', timeout: 1h}\n  retry:", "from 100ms to 5m"},
	startingFrom("2027-01-02T15:00:00Z", ""),
	startingFrom("'2027-01-02T15:00:00.5-08:00'", ""),
	startingFrom("2027-01-02", "with seconds and a time zone"),
	startingFrom("2027-02-30T15:00:00Z", "with seconds and a time zone"),
	posting("rateLimit: {perSecond: 0.1}, retryOn: [302, 401, 401, 500], clientCertSecretRef: {name: tls}", ""),
	posting("rateLimit: {perSecond: 10}, headers: [{name: User-Agent, value: a b}, {name: X-Webhook-Token, secretRef: {name: a, key: b}}]", ""),
	posting("retryOn: [200]", "spec.http.retryOn[0]"),
	posting("headers: [{name: X-Env}]", "either value or secretRef"),
	posting("headers: [{name: X-Env, value: a}, {name: x-ENV, value: b}]", "each header once"),
	posting(`headers: [{name: X-Env, value: "a\r\nX-Other: b"}]`, "must be one line"),
	posting("headers: [{name: 'X-Env:', value: a}]", "without the colon"),
	posting("headers: [{name: Webhook-Signature, value: a}]", "reserved for the event"),
	posting("headers: [{name: X-WEBHOOK-Timestamp, value: a}]", "reserved for the event"),
	posting("headers: [{name: Ce_Id, value: a}]", "reserved for the event"),
	posting("headers: [{name: content-length, value: '0'}]", "only hookjet can set it"),
	posting("headers: [{name: Host, value: example.com}]", "set X-Forwarded-Host"),
	{"  retry:", "  http: {url: 'http://app', clientCertSecretRef: {name: tls}}\n  retry:", "starts with https://"},
}

func startingFrom(value, want string) edit {
	return edit{"  retry:", "  startFrom: " + value + "\n  retry:", want}
}

func posting(fields, want string) edit {
	return edit{"  retry:", "  http: {url: 'https://example.com', " + fields + "}\n  retry:", want}
}

var changedSubscriptions = []edit{
	{"  retry:", "  paused: true\n  startFrom: All\n  retry:", ""},
	{"{name: stripe}", "{name: github}", "cannot be changed"},
	{"  retry:", "  startFrom: New\n  retry:", "cannot be changed"},
}

func TestDevAndAClusterGiveTheSameVerdict(t *testing.T) {
	t.Parallel()
	api, file := startAPIServer(t), filepath.Join(t.TempDir(), "hooks.yaml")
	load := func(store *manifest.Store, text string) error {
		testkit.Check(t, os.WriteFile(file, []byte(text), 0o600))
		return store.Load([]string{file})
	}
	compare := func(stored, valid string, edits []edit) {
		for _, e := range edits {
			edited, store := strings.Replace(valid, e.from, e.to, 1), &manifest.Store{}
			testkit.Check(t, load(store, stored))
			_, inCluster := api.try(edited, "apply", "--dry-run=server", "-f", "-")
			for where, err := range map[string]error{"dev": load(store, edited), "cluster": inCluster} {
				if (err == nil) != (e.want == "") || err != nil && !strings.Contains(err.Error(), e.want) {
					t.Errorf("%q for %q in %s: got %v, want %q", e.to, e.from, where, err, e.want)
				}
			}
		}
	}
	compare("", validEndpoint, newEndpoints)
	api.apply(validEndpoint)
	compare(validEndpoint, validEndpoint, changedEndpoints)
	compare("", validSubscription, newSubscriptions)
	api.apply(validSubscription)
	compare(validSubscription, validSubscription, changedSubscriptions)
}

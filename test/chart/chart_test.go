//go:build chart

// Package chart checks what the chart refuses, and its alerts. What it installs is tested in test/cluster.
package chart

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/test/testkit"
)

const chart = "../../charts/hookjet"

func render(values string) (string, error) {
	command := exec.Command(os.Getenv("HELM"), "template", "hookjet", chart, "--kube-version", "1.34.0", "--values", "-")
	command.Stdin = strings.NewReader(values)
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestBadValuesSayWhatToChange(t *testing.T) {
	for values, want := range map[string]string{
		"receivers: {replicas: 3}":                                                 "receivers",
		"nats: {replicas: 2}":                                                      "/nats/replicas",
		"streams: {maxAge: 7d}":                                                    "/streams/maxAge",
		"streams: {maxBytes: 1GB}":                                                 "/streams/maxBytes",
		"publicURL: http://hooks.example.com":                                      "/publicURL",
		"trustedProxies: [0.0.0.0/0]":                                              "/trustedProxies",
		"namespaces: {a: {maxbytes: 1Gi}}":                                         "maxbytes",
		"dedupeTTL: 2000h":                                                         "lower it",
		"nats: {url: 'nats://a'}":                                                  "set nats.bundled=false",
		"nats: {bundled: false}":                                                   "set nats.url",
		"nats: {bundled: false, url: 'nats://a:b@c'}":                              "name it in nats.authSecret",
		"{nats: {replicas: 1}, streams: {replicas: 3}}":                            "lower it, or run more servers",
		"streams: {maxBytes: 1Gi, guaranteedBytes: 2Gi}":                           "limit of 1024Mi, which is below its guarantee of 2048Mi",
		"namespaces: {a: {guaranteedBytes: 20Gi}}":                                 "namespaces.a has a limit of 16384Mi",
		"namespaces: {a: &big {guaranteedBytes: 15Gi}, b: *big, c: *big, d: *big}": "add up to 76800Mi",
		"{nats: {storage: {size: 1Gi}}, streams: {maxBytes: 512Mi}}":               "raise the size, or lower streams.maxBytes",
		"streams: {maxAge: 1m}":                                                    "streams.maxAge must be at least 2m",
		"namespaces: {pay: {maxBytes: 80Gi}}":                                      "lower namespaces.pay.maxBytes",
		"trustedProxies: [10.0.0/8]":                                               "/trustedProxies",
		"{ingress: {enabled: true}, publicURL: 'https://a'}":                       "list its pods' CIDRs",
		"tls: {mode: proxy}":                                                       "list the proxy's CIDRs",
		"tls: {secretName: a, certManager: {issuerName: b}}":                       "remove one",
		"tls: {endsBeforeProxy: true}":                                             "list their CIDRs",
		"httpRoute: {enabled: true}":                                               "set tls.mode=proxy",
		"ingress: {enabled: true}":                                                 "take their host from publicURL",
		"receiver: {bodyMemory: 1Gi}":                                              "raise the limit",
		"receiver: {bodyMemory: 1Mi}":                                              "at least 64Mi",
		"receiver: {ledgerMemory: 1Gi}":                                            "raise the limit",
		"receiver: {autoscaling: {enabled: true, maxReplicas: 1}}":                 "which is the minimum",
	} {
		if output, err := render(values); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: got %.300s, want %s", values, output, want)
		}
	}
}

func TestRenderingGivesTheSameBytesAndNoSecret(t *testing.T) {
	first, second := testkit.Must(render("{}")), testkit.Must(render("{}"))
	if first != second || strings.Contains(first, "kind: Secret") {
		t.Error("it does not")
	}
	if !strings.Contains(first, route.ShardName[route.Endpoint](route.ShardCount-1)) ||
		strings.Contains(first, route.ShardName[route.Endpoint](route.ShardCount)) {
		t.Error("the receivers' Role does not name the shards")
	}
}

func promtool(t *testing.T, args ...string) {
	if output, err := exec.Command(os.Getenv("PROMTOOL"), args...).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestEachAlertIsTestedAndHasARunbookEntry(t *testing.T) {
	promtool(t, "test", "rules", "alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(testkit.Must(os.ReadFile(chart+"/files/alerts.yaml")), -1) {
		for _, file := range []string{"alerts_test.yaml", "../../docs/platform/runbook.md"} {
			if !strings.Contains(string(testkit.Must(os.ReadFile(file))), string(alert[1])) {
				t.Errorf("%s lacks %s", file, alert[1])
			}
		}
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testkit.Check(t, json.Unmarshal(testkit.Must(os.ReadFile(chart+"/files/dashboard.json")), &dashboard))
	rules := []byte("groups:\n- name: dashboard\n  rules:\n")
	for i, panel := range dashboard.Panels {
		rules = fmt.Appendf(rules, "  - {record: p%d, expr: %q}\n", i, strings.ReplaceAll(panel.Targets[0].Expr, "$__rate_interval", "1m"))
	}
	promtool(t, "check", "rules", testkit.Files(t, map[string][]byte{"rules.yaml": rules})+"/rules.yaml")
}

//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/test/testkit"
)

const chart = repository + "charts/hookjet"

// TestInstallation follows one installation from install to reinstall, so each step depends on the earlier steps.
func TestInstallation(t *testing.T) {
	runSteps(t, []step{
		{"install", install},
		{"first events", firstEvents},
		{"delivery over HTTP", deliveryOverHTTP},
		{"the management API", managementAPI},
		{"changes under load", changesUnderLoad},
		{"a second namespace", secondNamespace},
		{"every option", everyOption},
		{"a wrong Secret", wrongSecret},
		{"an outage of NATS", outageOfNATS},
		{"reinstall", reinstall},
		{"a thousand endpoints", thousandEndpoints},
		{"kustomize", kustomize},
		{"subject transfers under traffic", transfersUnderTraffic},
	})
}

func install(c cluster) {
	c.kubectl("apply -f " + repository + "config/default/namespace.yaml") // which enforces Pod Security "restricted"
	c.install(chart, "")
	c.kubectl("apply -f " + repository + "config/samples")
	c.awaitReady("default")
	c.Log(c.helm("test hookjet --logs"))
}

func firstEvents(c cluster) {
	c.addTeam("shop", "webhooks.shop-events")
	c.awaitReady("shop")
	c.probe("shop", "app", "ci-nats", "app", "/etc/probe")
	for _, id := range []string{"first", "poison"} {
		if response := c.post("--id", id); response != "200 stored" {
			c.Errorf("got %s", response)
		}
	}
	c.await("handled first", "logs app -n shop")
	c.await(`ci +github +0 +1 +True`, "get whs -n shop")

	report := c.run("", hookjet, "doctor")
	for _, want := range []string{"every server syncs each write", "every stream has three or more copies", "or have an Object Store"} {
		if !strings.Contains(report, want) {
			c.Errorf("doctor's report lacks %q:\n%s", want, report)
		}
	}
}

func deliveryOverHTTP(c cluster) {
	subscribe := func(namespace, url string) {
		c.apply(fmt.Sprintf(`{apiVersion: hookjet.dev/v1alpha1, kind: WebhookSubscription, metadata: {name: web, namespace: %s},
  spec: {endpointRef: {name: github}, retry: {schedule: [1s, 2s, 4s, 8s, 16s]}, http: {url: %q}}}`, namespace, url))
	}
	c.apply(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {probe: web}, ports: [{port: 80, targetPort: 8080}]}}`)
	subscribe("shop", "http://web.shop.svc/webhooks")
	c.awaitReady("shop")
	c.probe("shop", "web", "web-signing", "serve")
	c.await("got first and its signature gives <nil>", "logs web -n shop")

	address := c.kubectl("get service web -n shop -o jsonpath={.spec.clusterIP}")
	// The last is a name to the controller, so it is the dispatcher that finds where it leads.
	for url, why := range map[string]string{
		"http://web.shop.svc/": "is in another namespace", "https://" + address: "the cluster's Services",
		"https://web.shop": "the address " + address,
	} {
		subscribe("default", url)
		c.run("", "kubectl", "wait", "--for=jsonpath={.status.observedGeneration}="+c.kubectl("get whs web -o jsonpath={.metadata.generation}"), "whs/web")
		c.postTo("default", "sample-only")
		c.await("URLForbidden.*"+why, `get whs web -o jsonpath={.status.conditions[?(@.type=="Ready")]['reason','message']}`)
	}
	c.kubectl("delete whs web")
	c.kubectl("delete whs/web pod/web service/web -n shop")
}

func secondNamespace(c cluster) {
	c.addTeam("rival", "webhooks.shop-events.issues")
	c.await("SubjectConflict", "get whe -n rival")
	c.apply(`{apiVersion: hookjet.dev/v1alpha1, kind: WebhookSubscription, metadata: {name: guest, namespace: rival}, spec: {endpointRef: {name: github, namespace: shop}}}`)
	c.await("guest .* RefNotPermitted", "get whs -n rival")
	if _, err := c.try("", "kubectl", "get", "secret", "guest-nats", "-n", "rival"); err == nil {
		c.Error("a subscription that is not permitted got a Secret")
	}
	c.kubectl("delete whs/guest whe/github -n rival")
	c.addTeam("rival", "rival.github")
	c.awaitReady("rival")

	streamBytes := func() []string {
		return c.metric("dispatcher", `hookjet_stream_bytes{kind="events",namespace="shop",stream="HOOKJET_shop"}`)[:1]
	}
	time.Sleep(6 * time.Second) // The dispatcher updates the gauge within this time, whether or not the stream has changed.
	before := streamBytes()
	c.probe("rival", "isolation", "ci-nats", "isolation", "/etc/probe")
	c.await(`worked: \[\]`, "logs isolation -n rival")
	time.Sleep(6 * time.Second)
	if after := streamBytes(); after[0] != before[0] {
		c.Errorf("the first namespace's stream went from %s to %s bytes", before, after)
	}

	c.kubectl("create secret generic kept -n rival", "--from-literal=url="+c.secretValue("rival", "ci-nats", "url"),
		"--from-literal=creds="+c.secretValue("rival", "ci-nats", "creds"), "--from-literal=ca.crt="+c.secretValue("rival", "ci-nats", "ca.crt"),
		"--from-literal=stream=HOOKJET_rival", "--from-literal=namespace=rival", "--from-literal=subscription=ci")
	c.kubectl("delete whs ci -n rival")
	c.kubectl("wait --for=delete secret/ci-nats -n rival --timeout=90s")
	c.probe("rival", "late", "kept", "app", "/etc/probe")
	c.await("(?i)authorization violation|authentication", "logs late -n rival")

	rights := c.kubectl("auth can-i --list -n " + system + " --as system:serviceaccount:" + system + ":hookjet-receiver")
	for line := range strings.Lines(rights) {
		if resource := strings.Fields(line)[0]; !strings.Contains(line, "[hookjet-routes-") && !strings.Contains(line, "hookjet-api") &&
			!strings.Contains(line, "[hookjet-sealing-key]") && resource != "Resources" && resource[0] != '[' && !strings.HasPrefix(resource, "selfsubject") {
			c.Errorf("a receiver may also: %s", line)
		}
	}
}

// everyOption has the API server validate the built-in kinds that the defaults leave out.
func everyOption(c cluster) {
	for _, values := range []string{
		"ingress.enabled=true,trustedProxies={10.0.0.0/8},publicURL=https://hooks.example.com,receiver.autoscaling.enabled=true,monitoring.dashboard=true,tracing.endpoint=http://collector:4318",
		"tls.mode=proxy,trustedProxies={10.0.0.0/8},tls.endsBeforeProxy=true,service.type=LoadBalancer,controller.replicas=2,namespaces.shop.maxBytes=1Gi",
		"nats.bundled=false,nats.url=tls://nats:4222,nats.authSecret=auth,nats.caSecret=ca,nats.domain=hub,tls.secretName=own",
	} {
		c.run(c.helm("template hookjet "+chart+" --skip-tests --set "+values), "kubectl", "apply", "--dry-run=server", "--server-side",
			"--force-conflicts", "--warnings-as-errors", "-f", "-")
	}
}

// reinstall is also the outage of all of hookjet, during which a provider keeps sending.
func reinstall(c cluster) {
	github := c.startGitHub(outageNamespace, "reinstall", true)
	c.kubectl("delete pod app -n shop")
	c.post("--id", "unread")
	c.helm("uninstall hookjet --wait --timeout 90s")
	c.kubectl("wait --for=delete pods -l app.kubernetes.io/name=hookjet,app.kubernetes.io/component!=doctor --timeout=90s -n " + system)
	end := c.beginOutage("hookjet")
	c.kubectl("delete namespace rival --timeout=90s") // with no controller, and no finalizer to wait for

	if _, err := c.try("", os.Getenv("HELM"), "install", "hookjet", chart, "-n", system, "--set", "nats.replicas=1"); err == nil ||
		!strings.Contains(err.Error(), "set it back") {
		c.Fatalf("one server over three volumes gave %v", err)
	}
	dir := c.TempDir()
	c.helm("package " + chart + " --destination " + dir)
	end()
	c.install(testkit.Must(filepath.Glob(dir + "/*.tgz"))[0], "")
	c.await(`ci +github +1 +1 +True`, "get whs -n shop")
	if response := c.post("--id", "first"); response != "200 duplicate" {
		c.Errorf("an event from before got %s", response)
	}
	c.probe("shop", "app", "ci-nats", "app", "/etc/probe")
	c.await("handled unread", "logs app -n shop")
	c.checkBackfill(github)
}

// thousandEndpoints logs its figures. They depend on the machine, so the test does not check them.
func thousandEndpoints(c cluster) {
	endpoint := func(namespace string, n int) string {
		return fmt.Sprintf("---\n{apiVersion: hookjet.dev/v1alpha1, kind: WebhookEndpoint, metadata: {name: e%d, namespace: %s}, "+
			"spec: {provider: stripe, secretRefs: [{name: github, key: current}], target: {subject: %[2]s.e%[1]d}}}\n", n, namespace)
	}
	oneMore := func(n int) time.Duration {
		started := time.Now()
		c.apply(endpoint("shop", n))
		c.kubectl(fmt.Sprintf("wait --for=condition=Ready whe/e%d -n shop", n))
		return time.Since(started)
	}
	c.Logf("from kubectl apply to Ready: %s, %s, %s", oneMore(1), oneMore(2), oneMore(3))

	var teams, endpoints strings.Builder
	for team := range 50 {
		fmt.Fprintf(&teams, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}\n---\n"+
			"{apiVersion: v1, kind: Secret, metadata: {name: github, namespace: team-%[1]d}, stringData: {current: one}}\n", team)
		for n := range 20 {
			endpoints.WriteString(endpoint(fmt.Sprint("team-", team), n))
		}
	}
	c.apply(teams.String())
	started := time.Now()
	c.run(endpoints.String(), "kubectl", "create", "-f", "-")
	applied := time.Since(started)
	for strings.Count(c.kubectl("get whe -A --no-headers"), " True ") < 1008 {
		time.Sleep(time.Second)
		if time.Since(started) > 4*time.Minute {
			c.Fatal(c.run("", hookjet, "doctor"))
		}
	}
	c.Logf("1,000 endpoints were created in %s and Ready after %s; one more then took %s", applied, time.Since(started), oneMore(4))
	for _, value := range c.metric("receiver", "process_resident_memory_bytes") {
		c.Logf("a receiver takes %.0f MiB", testkit.Must(strconv.ParseFloat(value, 64))/(1<<20))
	}

	versions := func() string { return c.kubectl("get whe,whs,secrets -A -o jsonpath={..metadata.resourceVersion}") }
	time.Sleep(11 * time.Second) // The controller updates the subscriptions' counts within this time.
	before := versions()
	time.Sleep(21 * time.Second) // Nothing may be written during this time.
	if versions() != before {
		c.Error("an idle controller wrote something")
	}
}

// kustomize starts afresh, with one change: the images.
func kustomize(c cluster) {
	c.kubectl("delete pod app -n shop")
	c.helm("uninstall hookjet")
	c.kubectl("delete crd webhookendpoints.hookjet.dev webhooksubscriptions.hookjet.dev")
	c.kubectl("delete namespace " + system)
	overlay := c.TempDir()
	base := testkit.Must(filepath.Rel(overlay, testkit.Must(filepath.Abs(repository+"config/default"))))
	rename := func(from, to string) string {
		i := strings.LastIndexByte(to, ':')
		return fmt.Sprintf("- {name: %s, newName: %q, newTag: %q}\n", from, to[:i], to[i+1:])
	}
	testkit.Check(c, os.WriteFile(overlay+"/kustomization.yaml",
		[]byte("resources: ["+base+"]\nimages:\n"+rename("hookjet", image)+rename("nats", natsImage)), 0o600))
	c.kubectl("apply -k " + overlay)
	c.kubectl("wait --for=condition=Available deployments --all --timeout=2m -n " + system)
	c.addTeam("shop", "webhooks.shop-events")
	c.awaitReady("shop")
	if response := c.post(); response != "200 stored" {
		c.Errorf("got %s", response)
	}
}

//go:build cluster

package cluster

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"
)

var outage = flag.Duration("outage", 0, "minimum length of the outage of NATS, and of the outage of all of hookjet")

const outageNamespace = "outage"

// outageOfNATS stops NATS, and restarts the container of each receiver meanwhile. One endpoint has only the spool, and must get every
// request that a receiver responded to. The other endpoint also has backfill, and must get every request.
func outageOfNATS(c cluster) {
	spooled, backfilled := c.startGitHub(outageNamespace, "spool", false), c.startGitHub(outageNamespace, "spool-and-backfill", true)
	pods := c.podsOf("receiver")
	c.kubectl("scale statefulset/hookjet-nats --replicas 0 -n " + system)
	c.kubectl("wait --for=delete pods -l app.kubernetes.io/component=nats --timeout=90s -n " + system)
	end := c.beginOutage("NATS")
	time.Sleep(*outage / 2)

	c.restartContainer(pods[0], syscall.SIGTERM)
	if sent := spooled.sent(); len(sent.startingWith("0 ")) > 0 || len(sent.startingWith("503")) == 0 {
		c.Errorf("until SIGKILL, want some 503s and a response to every request, got %s", sent)
	}
	c.restartContainer(pods[1], syscall.SIGKILL)

	end()
	restarted := time.Now()
	c.kubectl("scale statefulset/hookjet-nats --replicas 3 -n " + system)
	c.kubectl("rollout status statefulset/hookjet-nats --timeout=4m -n " + system)
	c.finishFlows(spooled, backfilled)
	c.awaitHandled(spooled, spooled.sent().startingWith("200", "503"))
	c.awaitHandled(backfilled, backfilled.sent())
	c.Log("the applications had their events", since(restarted), "after NATS was started")

	for _, f := range []*flow{spooled, backfilled} {
		c.checkHandledOnce(f)
		c.Logf("%s: sent %s; handled %s; lost %s", f.name, f.sent(), f.handled(), f.sent().without(f.handled()))
	}
	if len(spooled.handled().startingWith("intact spool")) == 0 {
		c.Error("no event has come from the spool")
	}
	c.kubectl("delete whs,whe,pods --all --wait=false -n " + outageNamespace)
}

// checkBackfill follows an outage of all of hookjet. The provider must have delivered each event again that was not stored, and no
// other event.
func (c cluster) checkBackfill(f *flow) {
	started := time.Now()
	c.finishFlows(f)
	c.awaitHandled(f, f.sent())
	c.Log("the application had every event after another", since(started))
	c.kubectl("wait --for=condition=Backfilled --timeout=90s whe/" + f.name + " -n " + f.namespace)

	c.checkHandledOnce(f)
	// The receivers may start before NATS. Backfill cannot see their spools, so it may also ask for an event that waits there.
	sent := f.sent()
	redelivered := sent.without(f.handled().startingWith("intact spool"))
	maps.DeleteFunc(redelivered, func(_ string, all []string) bool { return len(all) == 1 })
	for id, all := range redelivered {
		// A redelivery of an event that was stored gets "200 duplicate".
		if first := slices.IndexFunc(all, func(result string) bool { return strings.HasPrefix(result, "200") }); first != len(all)-1 ||
			all[first] != "200 stored" {
			c.Fatalf("the requests of %s got %q", id, all)
		}
	}
	if len(redelivered) == 0 {
		c.Error("the outage has cost no event")
	}
	c.Logf("sent %s; handled %s", sent, f.handled())
	c.kubectl("delete whs,whe,pods --all -n " + f.namespace)
}

// startGitHub starts a flow whose provider sends steadily, and waits until its first event is stored.
func (c cluster) startGitHub(namespace, name string, withBackfill bool) *flow {
	c.Helper()
	const token = "api-token"
	spec := "provider: github"
	if withBackfill {
		spec += fmt.Sprintf(`, backfill: {secretRef: {name: %s-api, key: token}, github: {repository: acme/shop, hookID: 1},
    apiURL: "http://%[1]s.%s.svc/api/v3", interval: 2s}`, name, namespace)
	}
	f := c.addFlow(namespace, name, webhookSecret, spec)
	c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s-api, namespace: %s, labels: {hookjet.dev/use: backfill}}, stringData: {token: %s}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s, namespace: %[2]s}, spec: {selector: {probe: %[1]s}, ports: [{port: 80, targetPort: 8080}]}}`,
		name, namespace, token))
	c.startProvider(f, "github", webhookSecret, token, f.url())
	c.awaitStored(f)
	return f
}

// awaitStored waits until one more of a provider's events is stored at its first request.
func (c cluster) awaitStored(f *flow) {
	c.Helper()
	before := len(f.sent().startingWith("200"))
	c.awaitResults(func() error {
		if sent := f.sent(); len(sent.startingWith("200")) == before {
			return fmt.Errorf("no more events of %s are accepted: %s", f.name, sent)
		}
		return nil
	})
}

// finishFlows stops the providers once their events are accepted again, and starts the applications. An application that ran during
// the outage could get an event twice because its ack was lost, and that would look like a second copy in the stream.
func (c cluster) finishFlows(flows ...*flow) {
	c.Helper()
	for _, f := range flows {
		c.awaitStored(f)
		c.kubectl("get --raw /api/v1/namespaces/" + f.namespace + "/pods/" + f.name + ":8080/proxy/stop")
	}
	c.startApplications(flows...)
	for _, f := range flows {
		c.awaitFinished(f)
	}
}

// beginOutage notes that something is down. The function that it returns waits until the outage is as long as the flag asks.
func (c cluster) beginOutage(of string) (end func()) {
	began := time.Now()
	return func() {
		time.Sleep(time.Until(began.Add(*outage)))
		c.Log(of, "was down for", since(began))
	}
}

// restartContainer sends a signal to the container of one of hookjet's pods, and waits until the kubelet's new container is ready.
// The pod and its emptyDir stay.
func (c cluster) restartContainer(pod string, signal syscall.Signal) {
	c.Helper()
	get := "get pod " + pod + " -n " + system + " -o jsonpath="
	_, container, _ := strings.Cut(c.kubectl(get+"{.status.containerStatuses[0].containerID}"), "://")
	c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: signal-%d, namespace: %s}, spec: {nodeName: %q, hostPID: true, restartPolicy: Never,
  containers: [{name: probe, image: %q, imagePullPolicy: IfNotPresent, args: [signal, "%[1]d", %[5]q]}]}}`,
		int(signal), outageNamespace, c.kubectl(get+"{.spec.nodeName}"), probeImage, container))
	exitCode := 0
	if signal == syscall.SIGKILL {
		exitCode = 128 + int(signal)
	}
	c.await(fmt.Sprintf("^true %d$", exitCode), get+"{.status.containerStatuses[0]['ready','lastState.terminated.exitCode']}")
}

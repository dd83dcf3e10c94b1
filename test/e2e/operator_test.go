package e2e

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/load"
)

// TestOperator runs its scenarios one at a time on a shared installation, because an API server is slow to start.
// A scenario must pass alone and in any order. It therefore uses its own namespaces and subjects, and restarts what it stops.
func TestOperator(t *testing.T) {
	t.Parallel()
	scenarios := []struct {
		name string
		run  func(*testing.T, *installation)
	}{
		{"an endpoint's life", endpointLife},
		{"a subscription's life", subscriptionLife},
		{"a subscriber in another namespace", foreignSubscriber},
		{"a subscription that is pushed", pushedSubscription},
		{"secret headers and a client certificate", requestSecrets},
		{"a subscription that is applied again and renamed", subscriptionAppliedAgain},
		{"hookjet listen", listenToTheCluster},
		{"an erasure", erasureNeedsItsRole},
		{"the samples", samples},
		{"every provider's manifest", everyProvider},
		{"a secret that is offered", handshakeToken},
		{"rotation under load", rotationUnderLoad},
		{"a stream that is full", fullStream},
		{"a missing Secret", missingSecret},
		{"a subject conflict", subjectConflict},
		{"a namespace removed by force", forcedRemoval},
		{"hookjet streams, and unused streams", streamCommands},
		{"a receiver that does not respond", silentReceiver},
		{"a route Secret that cannot be written", unwritableShard},
		{"the receivers' rights", receiverRights},
		{"credentials on a NATS of one's own", rotationOnOwnNATS},
		{"an idle controller", idleController},
		{"a NATS outage", natsOutage},
		{"a receiver's restart under load", receiverRestart},
		{"a second controller", secondController},
	}
	shuffleSubtests(t, scenarios)
	in := install(t)
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) { scenario.run(t, in.as(t)) })
	}
}

// shuffleSubtests applies the flag -shuffle to a table of subtests. By itself, `go test` shuffles only top-level tests.
func shuffleSubtests[T any](t *testing.T, table []T) {
	setting := flag.Lookup("test.shuffle").Value.String()
	if setting == "off" {
		return
	}
	seed, err := strconv.ParseInt(setting, 10, 64)
	if err != nil { // The setting is "on".
		seed = rand.Int64()
	}
	t.Logf("to repeat this order of subtests, pass -shuffle=%d", seed)
	rand.New(rand.NewPCG(uint64(seed), 0)).Shuffle(len(table), reflect.Swapper(table))
}

func endpointLife(t *testing.T, in *installation) {
	in.addTeam("tracker")
	in.await("github github https://hooks.example.com/hooks/tracker/github webhooks.tracker True", "get", "webhookendpoints", "-n", "tracker")
	in.await("Normal Ready webhookendpoint/github", "get", "events", "-n", "tracker")

	event := provider.SampleRequest{ID: "delivery-1", Type: "issues", Body: []byte("{ \"action\": \"closed\",\r\n\"title\":\"größe\" }\n")}
	testkit.Check(t, in.post("tracker", "one", event, 200))
	in.expect("tracker", "forged", 401)
	in.kubectl("delete", "whe", "github", "-n", "tracker")
	in.expectSoon("tracker", "forged", 404)

	messages := testkit.Messages(t, in.js, "HOOKJET_tracker")
	if len(messages) != 1 || messages[0].Subject != "webhooks.tracker.issues.closed" || !bytes.Equal(messages[0].Data, event.Body) {
		t.Fatalf("got %+v", messages)
	}
	for name, want := range map[string]string{
		"ce-id": "delivery-1", "ce-type": "issues.closed", "ce-source": "/hooks/tracker/github",
		"ce-datacontenttype": "application/json", "hookjet-provider": "github", "http-x-github-event": "issues",
	} {
		if got := messages[0].Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func samples(_ *testing.T, in *installation) {
	in.kubectl("apply", "-f", repository+"config/samples")
	in.wait("--for=condition=Ready", "whe,whs", "--all")
}

func (in *installation) steadyLoad(namespace, secret string) load.Plan {
	return load.Plan{
		URLs: urlsOf(in.receivers, "/hooks/"+namespace+"/github"), Secret: secret,
		Connections: 4, Pause: time.Millisecond, Series: uint32(secret[0]),
	}
}

func (in *installation) expectNoFailure(namespace string, report load.Report) {
	in.t.Helper()
	if len(report.Failed) > 0 {
		in.t.Errorf("failures by status: %v", report.Failed)
	}
	testkit.Check(in.t, load.Audit(in.t.Context(), testkit.Stream(in.t, in.js, "HOOKJET_"+namespace), report.Acked))
}

func rotationUnderLoad(t *testing.T, in *installation) {
	in.addTeam("rotating")
	stopOld := inBackground(t, in.steadyLoad("rotating", "one"))
	in.setSecret("rotating", "two", "one")
	stopNew := inBackground(t, in.steadyLoad("rotating", "two"))
	in.expectNoFailure("rotating", stopOld())
	in.setSecret("rotating", "two", "")
	in.expect("rotating", "one", 401)
	in.expectNoFailure("rotating", stopNew())
}

func missingSecret(_ *testing.T, in *installation) {
	in.kubectl("create", "namespace", "late")
	in.apply(githubEndpoint("late", "late.github"))
	in.awaitReason("late", "SecretNotFound")
	in.expectSoon("late", "one", 503)
	in.await("Warning SecretNotFound webhookendpoint/github Secret github does not exist", "get", "events", "-n", "late")

	in.apply(githubSecret("late", "\n", ""))
	in.awaitReason("late", "SecretEmpty")
	in.expect("late", "one", 503)

	in.setSecret("late", "one\n", "")
	in.expect("late", "one", 200)

	in.kubectl("delete", "secret", "github", "-n", "late")
	in.expectSoon("late", "one", 503)
}

func subjectConflict(t *testing.T, in *installation) {
	in.addTeam("holder")
	in.kubectl("create", "namespace", "a-rival")
	in.apply(githubSecret("a-rival", "one", "") + githubEndpoint("a-rival", "webhooks.holder.issues"))
	in.awaitReason("a-rival", "SubjectConflict")
	in.expectSoon("a-rival", "one", 503)
	in.expect("holder", "one", 200)

	in.kubectl("delete", "whe", "github", "-n", "holder")
	in.hookjet("claims", "release", "webhooks.holder", "--yes")
	in.awaitReason("a-rival", "Ready")
	in.expect("a-rival", "one", 200)
	for _, stream := range []string{"HOOKJET_holder", "HOOKJET_a-rival"} {
		if messages := testkit.Messages(t, in.js, stream); len(messages) != len(in.receivers) {
			t.Errorf("%s has %d events", stream, len(messages))
		}
	}
}

func forcedRemoval(t *testing.T, in *installation) {
	in.addTeam("stuck")
	in.kubectl("delete", "namespace", "stuck", "--wait=false")
	_, err := in.try(`{"metadata":{"name":"stuck"},"spec":{"finalizers":[]}}`, "replace", "--raw", "/api/v1/namespaces/stuck/finalize", "-f", "-")
	testkit.Check(t, err)
	in.expectSoon("stuck", "forged", 404)
	in.addTeam("next")
}

func silentReceiver(_ *testing.T, in *installation) {
	in.addTeam("waiting")
	in.addPod("silent", testkit.FreeAddress())
	in.awaitReason("waiting", "ReceiversLagging")
	in.kubectl("delete", "pod", "silent", "-n", system)
	in.awaitReason("waiting", "Ready")
}

func receiverRights(t *testing.T, in *installation) {
	for _, request := range []string{
		"list secrets -n " + system, "get secrets/hookjet-nats -n " + system,
		"update secrets/" + route.ShardName[route.Endpoint](0) + " -n " + system,
		"get secrets/github -n shop", "list secrets/" + route.ShardName[route.Target](0) + " -n " + system, "list webhookendpoints -A",
	} {
		allowed, _ := in.try("", append([]string{"auth", "can-i", "--as", serviceAccount("hookjet-receiver")}, strings.Fields(request)...)...)
		if allowed != "no\n" {
			t.Errorf("may a receiver %s? %s", request, allowed)
		}
	}
}

func idleController(t *testing.T, in *installation) {
	// Other namespaces are left out, because the controller may still be updating the counts in another scenario's status.
	versions := func() (all string) {
		for _, namespace := range []string{"idle", "idle-subscriber", system} {
			all += in.kubectl("get", "whe,whs,secrets", "-n", namespace, "-o", "jsonpath={..metadata.resourceVersion} ")
		}
		return all
	}
	in.addTeam("idle-subscriber")
	in.apply(subscriptionManifest("idle-subscriber", "endpointRef: {name: github}"))
	in.awaitRow("idle-subscriber", "ci github 0 0 True Ready")
	in.addTeam("idle")
	before := versions()
	testkit.Check(t, in.js.DeleteStream(t.Context(), "HOOKJET_DLQ_idle"))
	testkit.Stream(t, in.js, "HOOKJET_DLQ_idle") // The stream is back once a reconcile pass has run.
	if after := versions(); after != before {
		t.Errorf("resource versions went from %s to %s", before, after)
	}
}

func natsOutage(t *testing.T, in *installation) {
	in.addTeam("revoking")
	in.nats.Stop()
	restart := sync.OnceFunc(in.nats.Start)
	t.Cleanup(restart)
	in.kubectl("create", "namespace", "during")
	in.apply(githubSecret("during", "one", "") + githubEndpoint("during", "during.github") + githubSecret("revoking", "two", ""))
	in.awaitReason("during", "NATSUnavailable")
	in.expectSoon("revoking", "one", 401)

	restart()
	in.awaitReason("during", "Ready")
	testkit.Stream(t, in.js, "HOOKJET_during") // This waits until the test's own connection is back.
	in.expect("during", "one", 200)
}

func receiverRestart(t *testing.T, in *installation) {
	in.addTeam("rolling")
	plan, leaving := in.steadyLoad("rolling", "one"), in.receivers[0]
	plan.Retry = true
	stop := inBackground(t, plan)
	testkit.Check(t, leaving.Terminate())
	testkit.Check(t, leaving.Start())
	leaving.awaitReady(t)
	report := stop()
	delete(report.Failed, 0) // Connections fail here, because no Service removes the stopped receiver.
	in.expectNoFailure("rolling", report)
}

func secondController(t *testing.T, in *installation) {
	holder := func() string {
		return in.kubectl("get", "lease", "hookjet-controller", "-n", system, "-o", "jsonpath={.spec.holderIdentity}")
	}
	in.addTeam("alone") // The first controller has the lease once it has reconciled an endpoint.
	first := holder()
	second := in.launchController(testkit.FreeAddress())
	in.addTeam("before")
	if holder() != first {
		t.Error("the second controller took the lease while the first controller was running")
	}
	testkit.Check(t, in.controller.Terminate())
	t.Cleanup(func() { testkit.Check(t, errors.Join(second.Terminate(), in.controller.Start())) })
	in.addTeam("after")
	if holder() == first {
		t.Error("the second controller did not take over the lease")
	}
}

// kubernetesOutage must be an installation's last scenario, because a stopped API server cannot be started again.
// It needs the team shop.
func kubernetesOutage(t *testing.T, in *installation) {
	in.controller.Kill()
	in.kubectl("delete", "secret", "-n", system, "-l", "app.kubernetes.io/component=routes")
	in.expect("shop", "one", 200)
	testkit.Check(t, in.env.Stop())
	in.expect("shop", "one", 200)
	in.receivers[0].awaitReady(t)
}

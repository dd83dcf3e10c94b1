package e2e

import (
	"fmt"
	"net"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/cli/simulate"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// installation is a controller, a dispatcher and two receivers, each with only its own ServiceAccount's rights.
type installation struct {
	*apiServer
	nats       *testkit.NATS
	js         jetstream.JetStream
	controller *testkit.Process
	receivers  []replica
	// api is the management API's address, and dispatcher is the dispatcher's admin address.
	api, dispatcher string
}

func install(t *testing.T) *installation {
	in := &installation{apiServer: startAPIServer(t), nats: testkit.StartNATS(t), api: testkit.FreeAddress()}
	in.js = testkit.Connect(t, in.nats.URL)
	in.controller = in.launchController(in.api)
	in.dispatcher = testkit.FreeAddress()
	launch(t, append(in.podArgs("dispatcher"), "--admin-listen", in.dispatcher)...)
	in.addPodOf("dispatcher", "dispatcher-0", in.dispatcher)
	for i := range 2 {
		r := launchReplica(t, append(in.podArgs("receiver"), "--drain-delay", "500ms")...)
		r.awaitReady(t)
		in.addPod(fmt.Sprint("receiver-", i), r.admin)
		in.receivers = append(in.receivers, r)
	}
	return in
}

func (in *installation) podArgs(command string) []string {
	return []string{command, "--kubeconfig", in.kubeconfigOf(serviceAccount("hookjet-" + command)), "-n", system, "--nats-url", in.nats.URL}
}

func (in *installation) launchController(api string, flags ...string) *testkit.Process {
	return launch(in.t, append(append(in.podArgs("controller"), flags...),
		"--replicas", "1", "--egress-allow", "127.0.0.1/32", "--public-url", "https://hooks.example.com", "--probe-listen", "0", "--metrics-listen", "0", "--api-listen", api)...)
}

// addPod creates a ready receiver Pod that points to a process's admin address, as the kubelet would.
func (in *installation) addPod(name, admin string) { in.addPodOf("receiver", name, admin) }

func (in *installation) addPodOf(component, name, admin string) {
	host, port, _ := net.SplitHostPort(admin)
	in.apply(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  name: %s
  namespace: hookjet-system
  labels: {app.kubernetes.io/name: hookjet, app.kubernetes.io/component: %s}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: receiver
      image: hookjet
      ports: [{name: admin, containerPort: %s}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`, name, component, port))
	in.kubectl("patch", "pod", name, "-n", system, "--subresource", "status", "-p",
		fmt.Sprintf(`{"status":{"podIP":%q,"conditions":[{"type":"Ready","status":"True"}]}}`, host))
}

// as returns a copy of the installation that reports failures to a subtest.
func (in *installation) as(t *testing.T) *installation {
	sub, api := *in, *in.apiServer
	api.t, sub.apiServer = t, &api
	return &sub
}

// awaitReason waits for the reason of a namespace's endpoint's Ready condition.
func (in *installation) awaitReason(namespace, reason string) {
	in.t.Helper()
	in.await("="+reason, "get", "whe", "github", "-n", namespace, "-o", `jsonpath=={.status.conditions[?(@.type=="Ready")].reason}`)
}

// setSecret returns once the endpoint is Ready with that version of its Secret.
func (in *installation) setSecret(namespace, current, previous string) {
	in.t.Helper()
	in.apply(githubSecret(namespace, current, previous))
	version := in.kubectl("get", "secret", "github", "-n", namespace, "-o", "jsonpath={.metadata.resourceVersion}")
	in.await(version+" True", "get", "whe", "github", "-n", namespace, "-o",
		`jsonpath={.status.secrets[0].resourceVersion} {.status.conditions[?(@.type=="Ready")].status}`)
}

// addTeam makes a namespace with a Ready endpoint whose secret is "one".
func (in *installation) addTeam(namespace string) {
	in.t.Helper()
	in.kubectl("create", "namespace", namespace)
	in.apply(githubSecret(namespace, "one", "") + githubEndpoint(namespace, "webhooks."+namespace))
	in.wait("--for=condition=Ready", "whe/github", "-n", namespace)
}

// post sends one event to every receiver, and returns an error unless each responds with the status.
func (in *installation) post(namespace, secret string, event provider.SampleRequest, want int) error {
	for _, url := range urlsOf(in.receivers, "/hooks/"+namespace+"/github") {
		response, err := simulate.Sender{Provider: provider.Lookup("github"), Secret: []byte(secret), URL: url}.Send(in.t.Context(), event)
		if err != nil {
			return err
		}
		if response.Status != want {
			return fmt.Errorf("got %s, want %d", response, want)
		}
	}
	return nil
}

func (in *installation) expect(namespace, secret string, want int) {
	in.t.Helper()
	testkit.Check(in.t, in.post(namespace, secret, provider.SampleRequest{}, want))
}

func (in *installation) expectSoon(namespace, secret string, want int) {
	in.t.Helper()
	testkit.Eventually(in.t, func() error { return in.post(namespace, secret, provider.SampleRequest{}, want) })
}

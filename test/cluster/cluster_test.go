//go:build cluster

// Package cluster tests the chart on real pods. It takes over the namespaces that it
// uses and hookjet's CRDs, so the cluster must be disposable. See `make e2e`.
package cluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/test/testkit"
)

const (
	repository = "../../"
	system     = "hookjet-system"
)

var (
	hookjet    = repository + "bin/linux-" + runtime.GOARCH + "/hookjet"
	image      = cmp.Or(os.Getenv("IMAGE"), "hookjet:dev")
	natsImage  = cmp.Or(os.Getenv("NATS_IMAGE"), "hookjet-nats:dev")
	probeImage = cmp.Or(os.Getenv("PROBE_IMAGE"), "hookjet-probe:dev")
)

// cluster runs commands as a platform team would.
type cluster struct{ *testing.T }

// step is a part of a test that depends on the parts before it.
type step struct {
	name string
	run  func(cluster)
}

// runSteps stops at the first step that fails, and shows the pods and their logs.
func runSteps(t *testing.T, steps []step) {
	for _, step := range steps {
		if !t.Run(step.name, func(t *testing.T) { step.run(cluster{t}) }) {
			t.Fatal(cluster{t}.kubectl("get pods -A"),
				cluster{t}.kubectl("logs --prefix --tail 12 --max-log-requests 20 -l app.kubernetes.io/name=hookjet -n "+system))
		}
	}
}

func (c cluster) try(input, program string, args ...string) (string, error) {
	command := exec.Command(program, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func (c cluster) run(input, program string, args ...string) string {
	c.Helper()
	output, err := c.try(input, program, args...)
	testkit.Check(c, err)
	return output
}

func (c cluster) kubectl(line string, more ...string) string {
	c.Helper()
	return c.run("", "kubectl", append(strings.Fields(line), more...)...)
}

func (c cluster) apply(manifests string) { c.Helper(); c.run(manifests, "kubectl", "apply", "-f", "-") }

func (c cluster) helm(line string) string {
	c.Helper()
	return c.run("", os.Getenv("HELM"), append(strings.Fields(line), "-n", system)...)
}

// install installs or upgrades the chart with the default values, the test images, and any further arguments.
func (c cluster) install(chart, more string) {
	c.Helper()
	set := func(prefix, image string) string {
		i := strings.LastIndexByte(image, ':')
		return fmt.Sprintf(" --set %simage.repository=%s --set-string %[1]simage.tag=%[3]s", prefix, image[:i], image[i+1:])
	}
	c.helm("upgrade --install hookjet " + chart + " --wait --timeout 4m" + set("", image) + set("nats.", natsImage) + " " + more)
}

// await waits for kubectl's output to match.
func (c cluster) await(pattern, line string) {
	c.Helper()
	testkit.Eventually(c, func() error {
		output, err := c.try("", "kubectl", strings.Fields(line)...)
		if err == nil && !regexp.MustCompile(pattern).MatchString(output) {
			err = fmt.Errorf("want %s in the output of %s:\n%.2000s", pattern, line, output)
		}
		return err
	})
}

// addTeam makes a namespace with the endpoint "github", whose secret is "one", and its subscription "ci".
func (c cluster) addTeam(namespace, subject string) {
	c.Helper()
	c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: github, namespace: %[1]s}, stringData: {current: one}}
---
apiVersion: hookjet.dev/v1alpha1
kind: WebhookEndpoint
metadata: {name: github, namespace: %[1]s}
spec:
  provider: github
  maxBodySize: 1Mi
  secretRefs: [{name: github, key: current}, {name: github, key: previous, optional: true}]
  target: {subject: %[2]s}
---
{apiVersion: hookjet.dev/v1alpha1, kind: WebhookSubscription, metadata: {name: ci, namespace: %[1]s}, spec: {endpointRef: {name: github}}}
`, namespace, subject))
}

func (c cluster) awaitReady(namespace string) {
	c.Helper()
	c.kubectl("wait --for=condition=Ready whe,whs --all --timeout=90s -n " + namespace)
}

// probe starts a pod with a Secret mounted at /etc/probe.
func (c cluster) probe(namespace, name, secret string, args ...string) {
	c.Helper()
	c.kubectl("wait --for=create serviceaccount/default -n " + namespace)
	c.apply(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: %s, labels: {probe: %[1]s}}
spec:
  restartPolicy: Never
  containers:
    - name: probe
      image: %[3]q
      imagePullPolicy: IfNotPresent
      args: ["%s"]
      volumeMounts: [{name: secret, mountPath: /etc/probe}]
  volumes: [{name: secret, secret: {secretName: %s}}]
`, name, namespace, probeImage, strings.Join(args, `", "`), secret))
}

// follow copies a pod's output to a log until the step ends.
func (c cluster) follow(namespace, pod string) *testkit.Log {
	c.Helper()
	c.await("Running|Succeeded", "get pod "+pod+" -o jsonpath={.status.phase} -n "+namespace)
	output := &testkit.Log{}
	reader := &testkit.Process{Args: []string{"kubectl", "logs", "--follow", pod, "-n", namespace}, Output: output}
	testkit.Check(c, reader.Start())
	c.Cleanup(reader.Kill)
	return output
}

// trustReceivers puts the CA of the receivers' certificate into a namespace's Secret "trusted".
func (c cluster) trustReceivers(namespace string) {
	c.Helper()
	c.apply(secretManifest(namespace, "trusted", "ca.crt", c.secretValue(system, "hookjet-receiver-tls", "ca.crt")))
}

// secretManifest returns the manifest of a Secret with one key.
func secretManifest(namespace, name, key, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {%s: %q}}\n", name, namespace, key, value)
}

// podsOf returns the names of a component's pods.
func (c cluster) podsOf(component string) []string {
	return strings.Fields(c.kubectl("get pods -n " + system + " -o jsonpath={.items[*].metadata.name} -l app.kubernetes.io/component=" + component))
}

func (c cluster) secretValue(namespace, name, key string) string {
	return c.kubectl("get secret "+name+" -n "+namespace, "-o", fmt.Sprintf(`go-template={{index .data %q | base64decode}}`, key))
}

// post sends one event to the namespace shop through a port-forward, as the manual does.
func (c cluster) post(args ...string) string {
	c.Helper()
	return c.postTo("shop", c.secretValue("shop", "github", "current"), args...)
}

func (c cluster) postTo(namespace, secret string, args ...string) string {
	c.Helper()
	address, stop := c.forward("hookjet-receiver")
	defer stop()
	c.Setenv("HOOKJET_SECRET", secret)
	ca := testkit.Files(c, map[string][]byte{"ca.crt": []byte(c.secretValue(system, "hookjet-receiver-tls", "ca.crt"))}) + "/ca.crt"
	var response string
	testkit.Eventually(c, func() (err error) {
		response, err = c.try("", hookjet, append([]string{
			"send", "--provider", "github", "--url", "https://" + address + "/hooks/" + namespace + "/github", "--ca", ca,
		}, args...)...)
		return err
	})
	return strings.TrimSpace(response)
}

func (c cluster) forward(service string) (address string, stop func()) {
	address = testkit.FreeAddress()
	forward := &testkit.Process{
		Args: []string{"kubectl", "port-forward", "-n", system, "service/" + service, address[strings.IndexByte(address, ':')+1:] + ":443"},
	}
	testkit.Check(c, forward.Start())
	return address, forward.Kill
}

// metric returns a series' value on each of a component's pods.
func (c cluster) metric(component, series string) (values []string) {
	port := ":8081"
	if component == "controller" {
		port = ":8080"
	}
	for _, pod := range c.podsOf(component) {
		page := c.kubectl("get --raw /api/v1/namespaces/" + system + "/pods/" + pod + port + "/proxy/metrics")
		if found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(page); found != nil {
			values = append(values, found[1])
		}
	}
	return values
}

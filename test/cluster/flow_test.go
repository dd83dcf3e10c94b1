//go:build cluster

package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookjet/hookjet/test/testkit"
)

// webhookSecret is the secret with which the provider of a flow signs.
const webhookSecret = "right"

// flow is a provider that never retries, its endpoint, a subscription and an application. The Secret, the endpoint, the subscription and
// the provider's pod all have the flow's name.
type flow struct {
	namespace, name string
	// provider and application are the output of the pods.
	provider, application *testkit.Log
}

// addFlow applies a flow's manifests. The endpoint's Secret has the given value, and spec has the endpoint's provider and other fields.
func (c cluster) addFlow(namespace, name, secret, spec string) *flow {
	c.Helper()
	c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
%[3]s---
{apiVersion: hookjet.dev/v1alpha1, kind: WebhookEndpoint, metadata: {name: %[2]s, namespace: %[1]s},
  spec: {maxBodySize: 1Mi, secretRefs: [{name: %[2]s, key: current}], target: {subject: %[1]s.%[2]s}, %[4]s}}
---
{apiVersion: hookjet.dev/v1alpha1, kind: WebhookSubscription, metadata: {name: %[2]s, namespace: %[1]s}, spec: {endpointRef: {name: %[2]s}}}
`, namespace, name, secretManifest(namespace, name, "current", secret), spec))
	c.trustReceivers(namespace)
	return &flow{namespace: namespace, name: name}
}

func (f *flow) url() string { return "https://" + receivers + "/hooks/" + f.namespace + "/" + f.name }

func (c cluster) startProvider(f *flow, args ...string) {
	c.Helper()
	c.awaitReady(f.namespace)
	c.probe(f.namespace, f.name, "trusted", args...)
	f.provider = c.follow(f.namespace, f.name)
}

func (c cluster) startApplications(flows ...*flow) {
	c.Helper()
	for _, f := range flows {
		c.probe(f.namespace, f.name+"-app", f.name+"-nats", "record", "/etc/probe")
	}
	for _, f := range flows {
		f.application = c.follow(f.namespace, f.name+"-app")
	}
}

// results has the results of each event's requests or deliveries, by the event's id and oldest first.
type results map[string][]string

// resultsIn reads the complete lines of the form "VERB ID RESULT" in a pod's output.
func resultsIn(output *testkit.Log, verb string) results {
	found := results{}
	for line := range strings.Lines(output.String()) {
		if words := strings.SplitN(line, " ", 3); len(words) == 3 && words[0] == verb && strings.HasSuffix(line, "\n") {
			found[words[1]] = append(found[words[1]], strings.TrimSpace(words[2]))
		}
	}
	return found
}

// sent returns results such as "200 stored", or "0 connection refused" for a request without a response.
func (f *flow) sent() results { return resultsIn(f.provider, "sent") }

// handled returns results such as "intact spool".
func (f *flow) handled() results { return resultsIn(f.application, "handled") }

// startingWith returns the events whose first result starts with one of some prefixes.
func (r results) startingWith(prefixes ...string) results {
	matching := maps.Clone(r)
	maps.DeleteFunc(matching, func(_ string, all []string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(all[0], prefix) })
	})
	return matching
}

// without returns the events that another set does not have.
func (r results) without(other results) results {
	rest := maps.Clone(r)
	maps.DeleteFunc(rest, func(id string, _ []string) bool { return other[id] != nil })
	return rest
}

// String counts the events that have the same results.
func (r results) String() string {
	counts := map[string]int{}
	for _, all := range r {
		counts[strings.Join(all, ", then ")]++
	}
	var parts []string
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d × %q", counts[text], text))
	}
	return fmt.Sprint(len(r), " events ", parts)
}

// awaitResults polls slowly, because reading the results of thousands of events takes processor time from the pods.
func (c cluster) awaitResults(check func() error) {
	c.Helper()
	testkit.Check(c, testkit.WaitUpTo(3*time.Minute, func() error {
		err := check()
		if err != nil {
			time.Sleep(250 * time.Millisecond)
		}
		return err
	}))
}

func (c cluster) awaitFinished(f *flow) {
	c.Helper()
	c.awaitResults(func() error {
		if !strings.Contains(f.provider.String(), "finished\n") {
			return fmt.Errorf("the provider of %s has not finished", f.name)
		}
		return nil
	})
}

// awaitHandled waits until a flow's application has some events.
func (c cluster) awaitHandled(f *flow, wanted results) {
	c.Helper()
	c.awaitResults(func() error {
		if missing := wanted.without(f.handled()); len(missing) > 0 {
			return fmt.Errorf("the application of %s lacks %s", f.name, missing)
		}
		return nil
	})
}

// checkHandledOnce demands that the application has got only events that the provider has sent, each once and with its own payload.
func (c cluster) checkHandledOnce(f *flow) {
	c.Helper()
	sent, wrong := f.sent(), f.handled()
	maps.DeleteFunc(wrong, func(id string, all []string) bool {
		return sent[id] != nil && len(all) == 1 && strings.HasPrefix(all[0], "intact ")
	})
	if len(wrong) > 0 {
		c.Errorf("the application of %s got forged, repeated or altered events: %s", f.name, wrong)
	}
}

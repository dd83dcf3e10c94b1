//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"time"

	"github.com/hookjet/hookjet/test/testkit"
)

const (
	transfers = 50
	contested = "webhooks.contested"
)

// tenant is a namespace whose provider never stops sending, and whose application watches and pulls all that it can.
type tenant struct {
	namespace string
	// log is the application's output.
	log *testkit.Log
}

func (t tenant) manifest() string {
	return fmt.Sprintf(`{apiVersion: hookjet.dev/v1alpha1, kind: WebhookEndpoint, metadata: {name: github, namespace: %s},
  spec: {provider: github, maxBodySize: 1Mi, secretRefs: [{name: github, key: current}], target: {subject: %s}}}`, t.namespace, contested)
}

// count returns how many of some tenant's events this tenant has "watched" or "pulled".
func (t tenant) count(how string, of tenant) int {
	return strings.Count(t.log.String(), how+" /hooks/"+of.namespace+"/")
}

func (c cluster) startTenant(t *tenant) {
	c.awaitReady(t.namespace)
	c.trustReceivers(t.namespace)
	c.probe(t.namespace, "send", "trusted", "send", "one", "https://"+receivers+"/hooks/"+t.namespace+"/github")
	c.probe(t.namespace, "watch", "ci-nats", "watch", "/etc/probe")
	c.await("watched", "logs watch -n "+t.namespace)
	t.log = c.follow(t.namespace, "watch")
}

// transferSubject deletes the owner's endpoint, and releases its subject as fast as an administrator can.
func (c cluster) transferSubject(from tenant) {
	c.kubectl("delete whe github --wait=false -n " + from.namespace)
	c.run("", hookjet, "claims", "release", contested, "--yes")
}

func (c cluster) awaitReason(t tenant, reason string) {
	c.Helper()
	c.await("^"+reason+"$", `get whe github -o jsonpath={.status.conditions[?(@.type=="Ready")].reason} -n `+t.namespace)
}

func transfersUnderTraffic(c cluster) {
	owner, waiter := tenant{namespace: "red"}, tenant{namespace: "blue"}
	c.addTeam(waiter.namespace, contested)
	c.startTenant(&waiter)
	c.addTeam(owner.namespace, contested)
	c.transferSubject(waiter)
	c.startTenant(&owner)

	started := time.Now()
	for range transfers {
		// The waiter's endpoint is older than the one that replaces the owner's, so it would win a subject that was free.
		c.run(waiter.manifest(), "kubectl", "create", "--validate=false", "-f", "-")
		c.run(owner.manifest(), "kubectl", "replace", "--force", "--validate=false", "-f", "-")
		c.awaitReason(owner, "Ready")

		before := waiter.count("watched", waiter)
		c.transferSubject(owner)
		testkit.Eventually(c, func() error {
			if waiter.count("watched", waiter) == before {
				return fmt.Errorf("%s has seen none of its events since the release", waiter.namespace)
			}
			return nil
		})
		owner, waiter = waiter, owner
	}
	c.Logf("%d replacements and %[1]d transfers took %s", transfers, time.Since(started).Round(time.Second))

	for _, pair := range [][2]tenant{{owner, waiter}, {waiter, owner}} {
		self, other := pair[0], pair[1]
		for _, how := range []string{"watched", "pulled"} {
			own, crossed := self.count(how, self), self.count(how, other)
			c.Logf("%s %s %d of its own events, and %d of %s's", self.namespace, how, own, crossed, other.namespace)
			if own == 0 || crossed > 0 {
				c.Fail()
			}
		}
		c.kubectl("delete pods --all --wait=false -n " + self.namespace)
	}
}

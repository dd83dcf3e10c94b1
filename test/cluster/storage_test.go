//go:build cluster

package cluster

import (
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/test/testkit"
)

var (
	teams   = flag.Int("teams", 300, "number of namespaces in TestManyTeams")
	backlog = flag.Duration("backlog", 5*time.Minute, "how long TestManyTeams sends at full rate to a paused subscription")
)

// TestManyTeams fills an installation of the default size. It needs an empty cluster, and about 25 GB of disk.
func TestManyTeams(t *testing.T) {
	runSteps(t, []step{
		{"every team is Ready and gets events", manyTeams},
		{"a backlog grows without the controller", backlogWithoutController},
		{"a flood costs the others nothing", floodBesideOthers},
	})
}

func teamURL(team int) string { return fmt.Sprintf("https://%s/hooks/team-%d/github", receivers, team) }

// otherTeamURLs returns the URLs of the teams that send no flood.
func otherTeamURLs() (urls []string) {
	for team := 2; team < *teams; team++ {
		urls = append(urls, teamURL(team))
	}
	return urls
}

func manyTeams(c cluster) {
	c.kubectl("apply -f " + repository + "config/default/namespace.yaml")
	c.apply(secretManifest("default", "empty", "key", "value"))
	c.probe("default", "sink", "empty", "sink")
	deliveries := c.follow("default", "sink")
	address := c.kubectl("get pod sink -o jsonpath={.status.podIP}")
	c.install(chart, "--set egress.allowedCIDRs={"+address+"/32}")
	c.trustReceivers("default")

	var manifests strings.Builder
	for team := range *teams {
		fmt.Fprintf(&manifests, `---
{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}
---
{apiVersion: v1, kind: Secret, metadata: {name: github, namespace: team-%[1]d}, stringData: {current: one}}
---
{apiVersion: hookjet.dev/v1alpha1, kind: WebhookEndpoint, metadata: {name: github, namespace: team-%[1]d},
  spec: {provider: github, secretRefs: [{name: github, key: current}], target: {subject: team-%[1]d.github}}}
---
{apiVersion: hookjet.dev/v1alpha1, kind: WebhookSubscription, metadata: {name: app, namespace: team-%[1]d},
  spec: {endpointRef: {name: github}, http: {url: "http://%s:8080/team-%[1]d"}}}
`, team, address)
	}
	started := time.Now()
	c.run(manifests.String(), "kubectl", "create", "-f", "-")
	for ready := 0; ready < 2**teams; ready = strings.Count(c.kubectl("get whe,whs -A --no-headers"), " True ") {
		if time.Sleep(5 * time.Second); time.Since(started) > 15*time.Minute {
			c.Fatalf("only %d objects are Ready", ready)
		}
	}
	c.Logf("%d namespaces were Ready after %s", *teams, time.Since(started))

	c.expectNoFailure(c.startFlood("everyone", 4, 2000, 30*time.Second, append(otherTeamURLs(), teamURL(0), teamURL(1))...))
	testkit.Eventually(c, func() error {
		if count := strings.Count(deliveries.String(), "delivered to"); count != *teams {
			return fmt.Errorf("%d teams got an event", count)
		}
		return nil
	})
	c.logCosts()
}

func backlogWithoutController(c cluster) {
	for _, namespace := range []string{"team-0", "team-1"} {
		c.kubectl("patch whs app --type merge -n "+namespace, "-p", `{"spec":{"paused":true}}`)
		c.await("Paused", "get whs app -n "+namespace)
	}
	c.kubectl("scale deployment/hookjet-controller --replicas 0 -n " + system)
	c.kubectl("wait --for=delete pods -l app.kubernetes.io/component=controller --timeout=90s -n " + system)
	c.expectNoFailure(c.startFlood("backlog", 64, 2000, *backlog, teamURL(0)))
	c.kubectl("scale deployment/hookjet-controller --replicas 1 -n " + system)
	c.await(`"used":"\d+[MG]i"`, "get whe github -n team-0 -o jsonpath={.status.storage}")
	c.Log(c.kubectl("get whe github -n team-0 -o jsonpath={.status.storage}"))
}

// floodBesideOthers first reserves most of the pool with an empty stream, so that the flood needs little time and disk.
func floodBesideOthers(c cluster) {
	gauge := func(name string) int64 {
		return int64(testkit.Must(strconv.ParseFloat(c.metric("dispatcher", "hookjet_storage_"+name+"_bytes")[0], 64)))
	}
	const leftInPool = 1 << 30
	for team, unused := 2, gauge("capacity")/16*15-gauge("reserved")-leftInPool; unused > 1<<20; team, unused = team+1, unused-4<<30 {
		c.apply(fmt.Sprintf(`{apiVersion: hookjet.dev/v1alpha1, kind: WebhookEndpoint, metadata: {name: unused, namespace: team-%d},
  spec: {provider: github, secretRefs: [{name: github, key: current}],
    target: {subject: team-%[1]d.unused, stream: {name: UNUSED-%[1]d, maxBytes: %d}}}}`, team, min(unused, 4<<30)))
		c.awaitReady(fmt.Sprint("team-", team))
	}
	var others []*testkit.Log
	flood := c.startFlood("flood", 4, 900_000, 0, teamURL(1))
	for isLast := false; !isLast; { // The last round runs after the flood was refused.
		isLast = strings.Contains(flood.String(), "finished")
		round := c.startFlood(fmt.Sprint("others-", len(others)), 2, 2000, 20*time.Second, otherTeamURLs()...)
		others = append(others, round)
		c.expectNoFailure(round)
	}
	c.Log(flood)
	c.await("shared pool is used up", "get whe github -n team-1 -o jsonpath={.status.conditions}")
	if counts := c.kubectl("get whs -A -o jsonpath={.items[*].status.deadLetters}"); strings.Trim(counts, "0 ") != "" {
		c.Errorf("there are dead letters: %s", counts)
	}
	c.logCosts()
}

func (c cluster) startFlood(name string, senders, size int, duration time.Duration, urls ...string) *testkit.Log {
	c.probe("default", name, "trusted", append([]string{"flood", "one", strconv.Itoa(senders), strconv.Itoa(size), duration.String()}, urls...)...)
	return c.follow("default", name)
}

// expectNoFailure waits for a flood to end.
func (c cluster) expectNoFailure(flood *testkit.Log) {
	c.Helper()
	testkit.Check(c, testkit.WaitUpTo(*backlog+2*time.Minute, func() error {
		if !strings.Contains(flood.String(), "finished") {
			return fmt.Errorf("the flood has not finished: %s", flood)
		}
		return nil
	}))
	if c.Log(flood); !regexp.MustCompile(`with [1-9]\d* stored and 0 failed`).MatchString(flood.String()) {
		c.Error("requests have failed")
	}
}

// logCosts logs the memory of hookjet's pods, and doctor's report. They depend on the machine, so the test does not check them.
func (c cluster) logCosts() {
	for _, component := range []string{"controller", "receiver", "dispatcher"} {
		for _, value := range c.metric(component, "process_resident_memory_bytes") {
			c.Logf("a %s takes %.0f MiB", component, testkit.Must(strconv.ParseFloat(value, 64))/(1<<20))
		}
	}
	report, _ := c.try("", hookjet, "doctor") // It fails while a stream is full.
	c.Log(report)
}

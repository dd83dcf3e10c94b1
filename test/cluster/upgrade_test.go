//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/test/testkit"
)

// `make e2e-released` puts the released chart into releasedChart, and builds the image hookjet-released:dev.
const releasedChart = repository + "bin/released/charts/hookjet"

// TestUpgrade upgrades the released chart with its default values, while a sender that never retries posts events.
// It needs an empty cluster.
func TestUpgrade(t *testing.T) { runSteps(t, []step{{"upgrade", upgrade}}) }

func upgrade(c cluster) {
	c.kubectl("apply -f " + repository + "config/default/namespace.yaml")
	c.install(releasedChart, "--set image.repository=hookjet-released")
	c.addTeam("shop", "webhooks.shop-events")
	c.apply(`{apiVersion: hookjet.dev/v1alpha1, kind: WebhookSubscription, metadata: {name: late, namespace: shop},
  spec: {endpointRef: {name: github}}}`)
	c.awaitReady("shop")
	c.probe("shop", "app", "ci-nats", "app", "/etc/probe")
	c.post("--id", "poison")
	c.await(`ci +github +0 +1 +True`, "get whs -n shop")
	handled := c.follow("shop", "app")
	c.trustReceivers("shop")
	c.probe("shop", "send", "trusted", "send", "one", "https://"+receivers+"/hooks/shop/github")
	sent := c.follow("shop", "send")
	c.await("handled", "logs app -n shop")

	c.install(chart, "")
	c.awaitReady("shop")
	c.await(`"guaranteed":"64Mi","limit":"16Gi"`, "get whe github -n shop -o jsonpath={.status.storage}")
	testkit.Check(c, testkit.WaitUpTo(3*time.Minute, func() error {
		reserved := c.metric("dispatcher", `hookjet_stream_reserved_bytes{kind="events",namespace="shop",stream="HOOKJET_shop"}`)
		if len(reserved) == 0 || reserved[0] != "6.7108864e+07" {
			time.Sleep(time.Second)
			return fmt.Errorf("the stream reserves %s bytes", reserved)
		}
		return nil
	}))
	c.kubectl("delete pod send -n shop")

	if failures := regexp.MustCompile(`FAILED.*`).FindAllString(sent.String(), 10); len(failures) > 0 {
		c.Errorf("requests failed:\n%s", strings.Join(failures, "\n"))
	}
	acked := regexp.MustCompile(`acked (\w+)\n`).FindAllStringSubmatch(sent.String(), -1)
	// The subscription "ci" has kept its place if it gets few repeats. "late" has read nothing yet, so it must still get everything.
	c.probe("shop", "late", "late-nats", "app", "/etc/probe")
	for name, log := range map[string]*testkit.Log{"ci": handled, "late": c.follow("shop", "late")} {
		testkit.Check(c, testkit.WaitUpTo(2*time.Minute, func() (err error) {
			text := log.String()
			for _, match := range acked {
				if !strings.Contains(text, match[1]) {
					return errors.New(name + " has not received " + match[1])
				}
			}
			return nil
		}))
		repeats := strings.Count(log.String(), "handled") - len(acked)
		if c.Logf("%s got each of %d events, and %d repeats", name, len(acked), repeats); repeats > len(acked)/20 {
			c.Errorf("%s has lost its place", name)
		}
	}
	c.await(`ci +github +0 +1 +True`, "get whs -n shop")
	if response := c.post("--id", "poison"); response != "200 duplicate" {
		c.Errorf("an event from before the upgrade got %s", response)
	}
}

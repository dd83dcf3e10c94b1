//go:build cluster

package cluster

import (
	"flag"
	"fmt"
	"time"
)

var stripeEvents = flag.Int("stripe-events", 1000, "number of events that Stripe sends while its Secret is wrong")

const tolerance = 5 * time.Second

// wrongSecret has two providers send their events, mixed with forgeries, while their Secrets are wrong. It then corrects the Secrets.
// The endpoints have never seen an authentic request, so the quarantine treats the providers as strangers, who have the least room.
func wrongSecret(c cluster) {
	const namespace = "typo"
	counts := map[string]int{"github": 10_000, "stripe": *stripeEvents}
	flows := []*flow{
		c.addFlow(namespace, "github", "wrong", "provider: github"),
		c.addFlow(namespace, "stripe", "wrong", "provider: stripe, tolerance: "+tolerance.String()),
	}
	for _, f := range flows {
		c.startProvider(f, "burst", f.name, webhookSecret, f.url(), fmt.Sprint(counts[f.name]))
	}
	started := time.Now()
	c.startApplications(flows...)
	for _, f := range flows {
		c.awaitFinished(f)
		if sent := f.sent(); len(sent.startingWith("401")) != counts[f.name] || len(f.handled()) > 0 {
			c.Fatalf("with the wrong Secret, %s sent %s, and its application got %s", f.name, sent, f.handled())
		}
	}
	c.Log("the providers sent for", since(started))
	windowEnd := time.Now().Add(tolerance + time.Second)

	for _, f := range flows {
		if f.name == "stripe" {
			time.Sleep(time.Until(windowEnd))
		}
		applied := time.Now()
		c.apply(secretManifest(namespace, f.name, "current", webhookSecret))
		c.awaitHandled(f, f.sent())
		c.Logf("%s after kubectl apply, the application of %s had %s", since(applied), f.name, f.handled())
	}
	for _, f := range flows {
		c.awaitRejected(f, len(resultsIn(f.provider, "forged")))
		c.checkHandledOnce(f)
		if handled := f.handled(); len(handled.startingWith("intact quarantine")) != counts[f.name] {
			c.Errorf("the application of %s got %s", f.name, handled)
		}
	}
	c.kubectl("delete whs,whe,pods --all --wait=false -n " + namespace)
}

// awaitRejected waits until the controller has verified a number of requests again, and has rejected them.
// This shows that the forgeries were in the quarantine, and that none of them can still be on its way.
func (c cluster) awaitRejected(f *flow, count int) {
	c.Helper()
	series := fmt.Sprintf(`hookjet_quarantine_verified_total{endpoint=%q,namespace=%q,result="rejected"}`, f.name, f.namespace)
	c.awaitResults(func() error {
		if got := c.metric("controller", series); len(got) != 1 || got[0] != fmt.Sprint(count) {
			return fmt.Errorf("%s is %s, want %d", series, got, count)
		}
		return nil
	})
}

func since(start time.Time) time.Duration { return time.Since(start).Round(100 * time.Millisecond) }

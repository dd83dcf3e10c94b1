package receiver_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
)

func withSpool(t *testing.T) receiver.Options {
	return receiver.Options{SpoolDir: t.TempDir(), SpoolSize: 1 << 20}
}

// awaitSpooled waits until a spool has a number of files, and returns their names.
func awaitSpooled(t *testing.T, options receiver.Options, want int) (files []string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if files = testkit.Must(filepath.Glob(filepath.Join(options.SpoolDir, "*", namespace+"_*"))); len(files) != want {
			return fmt.Errorf("the spool has %d requests, want %d", len(files), want)
		}
		return nil
	})
	return files
}

func unprovisioned(e route.Endpoint) route.Endpoint {
	e.Provisioned = false
	return e
}

func TestTheSpoolKeepsRefusedEventsAcrossARestartAndStoresThemWhenNATSIsBack(t *testing.T) {
	t.Parallel()
	server, options := provisioned(t), withSpool(t)
	routes := []route.Endpoint{routeOf("sentry", secret), routeOf("okta", secret), routeOf("linear", secret)}
	pod := startWith(t, server.URL, options, routes...)
	server.Stop()
	var requests sync.WaitGroup
	for _, sender := range []string{"sentry", "sentry", "okta", "linear"} {
		request := sign(sender, provider.SampleRequest{ID: sender + "-id"})
		requests.Go(func() { pod.expect("503 nats_unavailable", request) })
	}
	pod.expect("401 bad_signature", signWith("sentry", wrongSecret, time.Now(), provider.SampleRequest{}))
	requests.Wait()
	pod.terminate()
	<-pod.stopped
	testkit.AwaitMatch(t, pod.log, `stopping with an event in the spool.*endpoint=okta.*ids=okta-id`)
	for _, file := range awaitSpooled(t, options, 2) { // Linear retries for hours, and the two requests from Sentry are equal.
		if strings.Contains(string(testkit.Must(os.ReadFile(file))), secret) {
			t.Errorf("a token is readable in %s", file)
		}
	}

	server.Start()
	pod = startWith(t, server.URL, options, routes...)
	testkit.Eventually(t, func() error { // The spool can look empty while the new process moves the files to its own folder.
		if stored := testkit.Stream(t, pod.js, stream).CachedInfo().State.Msgs; stored < 2 {
			return fmt.Errorf("%d events are stored", stored)
		}
		return nil
	})
	awaitSpooled(t, options, 0)
	for _, message := range pod.expectStored(2) {
		if message.Header.Get(wire.HeaderRecovered) != "spool" {
			t.Errorf("got %v", message.Header)
		}
	}
}

func TestARequestIsSpooledWhileItRetriesAndLeavesTheSpoolIfItIsStored(t *testing.T) {
	t.Parallel()
	server, options := provisioned(t), withSpool(t)
	pod := startWith(t, server.URL, options, routeOf("grafana", secret))
	server.Stop()
	var request sync.WaitGroup
	request.Go(func() { pod.expect("200 stored", sign("grafana", provider.SampleRequest{})) })
	awaitSpooled(t, options, 1)
	server.Start()
	request.Wait()
	awaitSpooled(t, options, 0)
	if header := pod.expectStored(1)[0].Header; header.Get(wire.HeaderRecovered) != "" {
		t.Errorf("got %v", header)
	}
}

func TestAFullSpoolIsCountedAndTheRestIsStoredInOrder(t *testing.T) {
	options, e := withSpool(t), routeOf("github", secret)
	options.SpoolSize = 16 << 10
	pod := startWith(t, provisioned(t).URL, options, unprovisioned(e))
	for _, id := range []string{"a", "b", "c", "d", "lost"} {
		pod.expect("503 not_programmed", sign("github", provider.SampleRequest{ID: id}))
	}
	testkit.AwaitMatch(t, pod.log, `id=lost .*notKept="the spool did not take the request: it is full"`)
	pod.expectMetric(`hookjet_kept_requests_total{endpoint="github",namespace="shop",result="full",sender="known",store="spool"} 1`)
	pod.expectMetric(`hookjet_spool_requests{namespace="shop"} 4`)
	pod.Receiver.Apply([]route.Endpoint{e})
	awaitSpooled(t, options, 0)
	pod.expectIDs("a", "b", "c", "d")
}

func TestAStoppingReceiverEmptiesItsSpool(t *testing.T) {
	options, e := withSpool(t), routeOf("github", secret)
	pod := startWith(t, provisioned(t).URL, options, unprovisioned(e))
	pod.expect("503 not_programmed", sign("github", provider.SampleRequest{ID: "a"}))
	pod.terminate()
	time.Sleep(200 * time.Millisecond) // By now, only the last attempt can store the event.
	pod.Receiver.Apply([]route.Endpoint{e})
	<-pod.stopped
	pod.expectIDs("a")
}

func TestASpooledEventReachesAnEndpointThatIsAppliedAgainButNotANewNamespace(t *testing.T) {
	options, e := withSpool(t), routeOf("github", secret)
	pod := startWith(t, provisioned(t).URL, options, unprovisioned(e))
	pod.expect("503 not_programmed", sign("github", provider.SampleRequest{ID: "same-namespace"}))
	pod.Receiver.Apply([]route.Endpoint{})
	e.UID = "applied again"
	pod.Receiver.Apply([]route.Endpoint{e})
	awaitSpooled(t, options, 0)
	pod.expectIDs("same-namespace")

	pod.Receiver.Apply([]route.Endpoint{unprovisioned(e)})
	pod.expect("503 not_programmed", sign("github", provider.SampleRequest{ID: "old-namespace"}))
	testkit.Check(t, errors.Join(pod.js.DeleteStream(t.Context(), stream), pod.js.DeleteStream(t.Context(), wire.DeadLetterStream(namespace))))
	testkit.Provision(t, pod.js, testkit.StreamPolicy(), namespace, stream)
	e.UID = "in a new namespace"
	pod.Receiver.Apply([]route.Endpoint{e})
	testkit.AwaitMatch(t, pod.log, `dropped an event from the spool.*ids=old-namespace.*earlier namespace`)
	pod.expectStored(0)
}

func TestASpooledEventThatFailsRequireBecomesADeadLetterAndCanBeJudgedAgain(t *testing.T) {
	options, e := withSpool(t), routeOf("github", secret)
	e.Rules.Require = "false"
	pod := startWith(t, provisioned(t).URL, options, unprovisioned(e))
	pod.expect("503 not_programmed", sign("github", provider.SampleRequest{}))
	pod.Receiver.Apply([]route.Endpoint{e})
	awaitSpooled(t, options, 0)
	entries, _ := pod.quarantined("github")
	if letters := testkit.Messages(t, pod.js, wire.DeadLetterStream(namespace)); len(letters) != 1 || len(entries) != 1 {
		t.Errorf("got %d dead letters and %d quarantined requests", len(letters), len(entries))
	}
}

func TestAReceiverServesWhileItsSpoolCannotBeOpenedAndUsesItLater(t *testing.T) {
	options, e := withSpool(t), routeOf("github", secret)
	options.SpoolDir = filepath.Join(options.SpoolDir, "spool")
	testkit.Check(t, os.WriteFile(options.SpoolDir, nil, 0o600))
	pod := startWith(t, provisioned(t).URL, options, unprovisioned(e))
	pod.expect("503 not_programmed", sign("github", provider.SampleRequest{ID: "lost"}))
	pod.expectMetric(`hookjet_kept_requests_total{endpoint="github",namespace="shop",result="failed",sender="known",store="spool"} 1`)
	testkit.Check(t, os.Remove(options.SpoolDir))
	pod.expect("503 not_programmed", sign("github", provider.SampleRequest{ID: "kept"}))
	pod.Receiver.Apply([]route.Endpoint{e})
	awaitSpooled(t, options, 0)
	pod.expectIDs("kept")
}

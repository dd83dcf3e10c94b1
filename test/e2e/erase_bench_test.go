package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

// BenchmarkErase erases events of 2 kB while other events are being published, and searches the servers' files.
// A cluster syncs every write. A single server does not, because it would then take hours to fill.
func BenchmarkErase(b *testing.B) {
	program := testkit.BuildNATS(b)
	for _, c := range []struct{ servers, events, namespaces int }{{1, 1000, 1}, {1, 500_000, 1}, {1, 1000, 300}, {3, 1000, 1}, {3, 500_000, 1}} {
		b.Run(fmt.Sprintf("servers=%d/events=%d/namespaces=%d", c.servers, c.events, c.namespaces), func(b *testing.B) {
			dir, policy := b.TempDir(), testkit.StreamPolicy()
			servers, err := testkit.StartServers(program, dir, c.servers, c.servers > 1)
			b.Cleanup(servers.Kill)
			testkit.Check(b, err)
			policy.Replicas = c.servers
			s := testenv.On(b, servers.URL(""), policy)
			for _, namespace := range testenv.IDs("team", c.namespaces-1) {
				testkit.Provision(b, s.JS, policy, namespace, "HOOKJET_"+namespace)
			}
			measureErasure(b, s, dir, c.events)
		})
	}
}

func measureErasure(b *testing.B, s *testenv.Installation, dir string, events int) {
	marker, consumer := rand.Text(), s.Subscribe("billing")
	s.Store(events, func(i int) *nats.Msg {
		return testenv.Event(testenv.Subject, "invoice.paid", fmt.Sprint("evt", i), 2000)
	})
	eraser := erase.Eraser{Service: s.Events(testenv.Namespace)}
	took := func(request erase.ErasureRequest) float64 {
		started := time.Now()
		report := testkit.Must(eraser.Erase(b.Context(), request, func() {}))
		if len(report.Events) != len(request.IDs) || report.Error != "" || len(report.Warnings) > 0 {
			b.Fatalf("the erasure reports %+v", report)
		}
		return time.Since(started).Seconds()
	}
	// A controller keeps its index up to date, so the first search is not measured.
	took(erase.ErasureRequest{IDs: []string{"evt0"}, DryRun: true})
	b.ReportMetric(took(erase.ErasureRequest{IDs: []string{"evt0"}, DryRun: true}), "s/dry-run")

	published := 0
	longestPublish := func(during func()) (milliseconds float64) {
		stop := testkit.Background(b, func(ctx context.Context) error {
			for ; natsio.Sleep(ctx, 5*time.Millisecond); published++ {
				started := time.Now()
				if _, err := natsio.Publish(b.Context(), s.JS, testenv.Event(testenv.Subject, "invoice.paid", rand.Text(), 2000)); err != nil {
					return err
				}
				milliseconds = max(milliseconds, time.Since(started).Seconds()*1000)
			}
			return nil
		})
		during()
		stop()
		return milliseconds
	}
	b.ReportMetric(longestPublish(func() { time.Sleep(5 * time.Second) }), "ms/longest-publish-before")
	spread := make([]string, 100)
	for i := range spread {
		spread[i] = fmt.Sprint("evt", i*events/len(spread)+1)
	}
	b.ReportMetric(longestPublish(func() {
		b.ReportMetric(took(erase.ErasureRequest{IDs: []string{fmt.Sprint("evt", events/2)}}), "s/1-event")
		b.ReportMetric(took(erase.ErasureRequest{IDs: spread}), "s/100-events")
	}), "ms/longest-publish-during")

	longestPublish(func() { // The newest event is also in the Raft logs.
		event := testenv.Event(testenv.Subject, "invoice.paid", "marked", 0)
		event.Data = []byte(marker)
		testkit.Must(natsio.Publish(b.Context(), s.JS, event))
		took(erase.ErasureRequest{IDs: []string{"marked"}})
		if files := testkit.FilesWith(dir, marker); len(files) > 0 {
			b.Errorf("the event is still in %q", files)
		}
	})
	s.AwaitPending(consumer, uint64(events+published-len(spread)-1))
	b.ReportMetric(0, "ns/op")
}

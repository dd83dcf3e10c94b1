package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/load"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

// quarantineTarget is a `hookjet dev` process with one endpoint, whose secret the benchmark changes.
type quarantineTarget struct {
	replica
	b          *testing.B
	js         jetstream.JetStream
	file, spec string
}

// launchQuarantineTarget starts a target with the secret "one". spec has more lines for the endpoint's spec.
func launchQuarantineTarget(b *testing.B, spec string, flags ...string) *quarantineTarget {
	url := testkit.StartSeparateNATS(b)
	q := &quarantineTarget{b: b, js: testkit.Connect(b, url), file: filepath.Join(b.TempDir(), "hooks.yaml"), spec: spec}
	q.setSecret("one")
	q.replica = launchReplica(b, append([]string{"dev", "-f", q.file, "--nats-url", url, "--log-level", "warn"}, flags...)...)
	q.awaitReady(b)
	return q
}

func (q *quarantineTarget) setSecret(secret string) {
	testkit.Check(q.b, os.WriteFile(q.file, []byte(githubSecret("shop", secret, "")+githubEndpoint("shop", "webhooks.shop")+q.spec), 0o600))
}

func (q *quarantineTarget) send(ctx context.Context, plan load.Plan) load.Report {
	plan.URLs, plan.BodySize = []string{q.url + "/hooks/shop/github"}, 2<<10
	if plan.Secret != "one" {
		plan.Status = http.StatusUnauthorized
	}
	return testkit.Must(load.Send(ctx, plan))
}

// await waits until a stream has reached a state, and returns the time at which it did.
func (q *quarantineTarget) await(name string, isDone func(jetstream.StreamState) bool) time.Time {
	stream := testkit.Stream(q.b, q.js, name)
	for deadline := time.Now().Add(2 * time.Minute); !isDone(testkit.Must(stream.Info(q.b.Context())).State); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			q.b.Fatalf("the stream %s has %d messages", name, stream.CachedInfo().State.Msgs)
		}
	}
	return time.Now()
}

// BenchmarkQuarantineRecovery sends authentic events, and then as many events with the wrong secret in place. It compares the rate at
// which the second events are stored after the secret is corrected with the rate of the first events.
func BenchmarkQuarantineRecovery(b *testing.B) {
	for _, c := range []struct{ events, forgeries uint64 }{{10_000, 0}, {100_000, 0}, {100_000, 10_000}, {400_000, 0}} {
		b.Run(fmt.Sprintf("%d-events-%d-forgeries", c.events, c.forgeries), func(b *testing.B) {
			q := launchQuarantineTarget(b, "", "--quarantine-bytes", "2Gi")
			live := q.send(b.Context(), load.Plan{Secret: "one", Connections: 64, Count: c.events})
			var forger sync.WaitGroup
			if c.forgeries > 0 { // The forgeries come from the provider's own network, so that they lie between its requests.
				forger.Go(func() { q.send(b.Context(), load.Plan{Secret: "guess", Connections: 6, Count: c.forgeries, Series: 1}) })
			}
			rejected := q.send(b.Context(), load.Plan{Secret: "two", Connections: 64, Count: c.events, Series: 2})
			forger.Wait()

			testkit.Check(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", q.PID()), []byte("5"), 0)) // This resets the peak memory.
			corrected := time.Now()
			q.setSecret("two")
			stored := q.await(wire.EventStream("shop"), func(s jetstream.StreamState) bool { return s.Msgs == 2*c.events })
			removed := q.await(wire.QuarantineStream("shop"), func(s jetstream.StreamState) bool { return s.Msgs == c.forgeries+1 })
			b.ReportMetric(float64(c.events)/stored.Sub(corrected).Seconds(), "recovered/s")
			b.ReportMetric(live.Elapsed.Seconds()/stored.Sub(corrected).Seconds(), "ratio")
			b.ReportMetric(live.Elapsed.Seconds()/removed.Sub(corrected).Seconds(), "ratio-with-removal")
			b.ReportMetric(live.Elapsed.Seconds()/rejected.Elapsed.Seconds(), "ratio-of-keeping")
			reportPeak(b, q.replica)
		})
	}
}

// BenchmarkFloodOfSmallForgeries sends forgeries of 2 kB as fast as it can from 64 networks, with and without a quarantine. Meanwhile,
// the provider sends authentic events, and also events with another secret, which must all be kept.
func BenchmarkFloodOfSmallForgeries(b *testing.B) {
	for name, spec := range map[string]string{"Quarantine": "", "NoQuarantine": "  quarantine: {enabled: false}\n"} {
		b.Run(name, func(b *testing.B) {
			q := launchQuarantineTarget(b, spec)
			q.send(b.Context(), load.Plan{Secret: "one", Connections: 1, Count: 1, Series: 100})
			ctx, stop := context.WithTimeout(b.Context(), floodTime)
			defer stop()
			var senders sync.WaitGroup
			for i := range byte(64) {
				senders.Go(func() {
					q.send(ctx, load.Plan{Secret: "guess", Connections: 1, Series: uint32(i), From: netip.AddrFrom4([4]byte{127, 1, i, 1})})
				})
			}
			var rejected load.Report
			senders.Go(func() { rejected = q.send(ctx, load.Plan{Secret: "two", Connections: 8, Rate: 200, Series: 101}) })
			authentic := q.send(ctx, load.Plan{Secret: "one", Connections: 16, Series: 102})
			senders.Wait()
			b.ReportMetric(float64(len(authentic.Acked))/authentic.Elapsed.Seconds(), "authentic/s")
			b.ReportMetric(float64(authentic.Latency(0.99).Microseconds())/1000, "p99-ms")
			reportPeak(b, q.replica)
			if len(authentic.Failed) > 0 {
				b.Errorf("authentic events failed, by status: %v", authentic.Failed)
			}
			if spec == "" {
				q.expectKept(rejected.Acked)
			}
		})
	}
}

// expectKept fails unless the known sender's requests in the quarantine are exactly the given ones.
func (q *quarantineTarget) expectKept(ids []string) {
	stream, kept, strangers := testkit.Stream(q.b, q.js, wire.QuarantineStream("shop")), []string(nil), 0
	all := natsio.Range{Through: stream.CachedInfo().State.LastSeq, Filters: []string{quarantine.Requests("shop", "*")}, HeadersOnly: true}
	for message, err := range natsio.Scan(q.b.Context(), stream, all) {
		testkit.Check(q.b, err)
		if entry := quarantine.EntryOf(message); entry.Sender == quarantine.KnownSender {
			kept = append(kept, entry.ID)
		} else {
			strangers++
		}
	}
	q.b.Logf("kept %d of the known sender's %d requests, and %d forgeries", len(kept), len(ids), strangers)
	if !slices.Equal(slices.Sorted(slices.Values(kept)), slices.Sorted(slices.Values(ids))) {
		q.b.Fail()
	}
}

// BenchmarkIngestWithRecovery compares the rate of authentic events with and without the quarantine, the spool and a backfill.
// It measures the two alternately, and reports the median of their ratios.
func BenchmarkIngestWithRecovery(b *testing.B) {
	api := httptest.NewServer(&standin.GitHub{Hook: standin.Hook{Token: apiToken}, Repository: "acme/shop", HookID: 7})
	defer api.Close()
	backfill := fmt.Sprintf("  backfill: {secretRef: {name: api, key: token}, github: {repository: acme/shop, hookID: 7}, apiURL: %q}\n", api.URL+"/api/v3")
	with := launchQuarantineTarget(b, backfill+apiSecret("backfill", apiToken))
	without := launchQuarantineTarget(b, "  quarantine: {enabled: false}\n", "--spool-size", "0")
	awaitPage(b, "http://"+with.admin+"/metrics", `hookjet_backfill_runs_total{endpoint="github",namespace="shop",result="ok"} 1`)
	var ratios []float64
	for round := range uint32(60) {
		elapsed := map[*quarantineTarget]float64{}
		for _, q := range [][]*quarantineTarget{{with, without}, {without, with}}[round%2] {
			elapsed[q] = q.send(b.Context(), load.Plan{Secret: "one", Connections: 64, Count: 10_000, Series: round}).Elapsed.Seconds()
		}
		ratios = append(ratios, elapsed[without]/elapsed[with])
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "ratio")
	b.ReportMetric(0, "ns/op")
}

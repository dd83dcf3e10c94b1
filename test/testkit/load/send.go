// Package load posts GitHub-style webhooks to any receiver on loopback, and
// audits a stream for them. It shares no code with the product.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Plan describes the requests to send.
type Plan struct {
	// URLs are the same endpoint on each receiver. After a failed request, the sender uses the next URL.
	URLs []string
	// Paths, if it is not empty, replaces the paths of the URLs. Each event is sent to one of these paths.
	Paths       []string
	Secret      string
	Connections int
	BodySize    int
	// Series selects the events. Two plans with the same Series send the same events.
	Series uint32
	// Count is the number of distinct events, or 0 to go on until the context ends.
	Count uint64
	// Pause is how long each connection waits between requests.
	Pause time.Duration
	// Rate is the number of requests per second, for all connections together. 0 means no limit.
	Rate float64
	// Resend is the share of requests that repeat an earlier event, or an event that is still being sent.
	Resend float64
	// Retry sends a request again until it gets 2xx, as most providers do.
	Retry bool
	// Status is the status that counts as acknowledged. If it is 0, that status is 200.
	Status int
	// From, if set, is the loopback address from which the requests come.
	From netip.Addr
}

// Report is the result of a Plan.
type Report struct {
	// Acked has an event's id for each 2xx.
	Acked []string
	// Sent has the start time of each request in Acked.
	Sent []time.Time
	// Failed counts the other responses by status. Status 0 means that there was no response.
	Failed  map[int]int
	Elapsed time.Duration

	latencies []time.Duration
}

// Latency returns a quantile of the time to a 2xx.
func (r Report) Latency(quantile float64) time.Duration {
	return r.latencies[int(quantile*float64(len(r.latencies)-1))]
}

type run struct {
	Plan
	targets   []*url.URL
	prefix    []byte
	lastEvent atomic.Uint64
}

type connectionResult struct {
	acked     []uint64
	sent      []time.Time
	latencies []time.Duration
	failed    []int
}

// Send runs the plan. When ctx ends, Send finishes the requests that are in progress.
func Send(ctx context.Context, plan Plan) (Report, error) {
	r := &run{Plan: plan, prefix: bodyPrefix(plan.BodySize, plan.Series)}
	for _, text := range plan.URLs {
		target, err := url.Parse(text)
		if err != nil || !net.ParseIP(target.Hostname()).IsLoopback() {
			return Report{}, fmt.Errorf("%q is not on loopback", text)
		}
		r.targets = append(r.targets, target)
	}
	started, results := time.Now(), make([]connectionResult, plan.Connections)
	var senders sync.WaitGroup
	for i := range results {
		senders.Go(func() { results[i] = r.sendOnOneConnection(ctx, i) })
	}
	senders.Wait()

	report := Report{Elapsed: time.Since(started), Failed: map[int]int{}}
	for _, t := range results {
		report.latencies, report.Sent = append(report.latencies, t.latencies...), append(report.Sent, t.sent...)
		for _, status := range t.failed {
			report.Failed[status]++
		}
		for _, number := range t.acked {
			report.Acked = append(report.Acked, eventID(plan.Series, number))
		}
	}
	if len(report.Acked) == 0 {
		return report, fmt.Errorf("nothing was acknowledged; failures by status: %v", report.Failed)
	}
	slices.Sort(report.latencies)
	return report, nil
}

func (r *run) sendOnOneConnection(ctx context.Context, nextTarget int) (t connectionResult) {
	sign := newSigner(r.Secret, r.prefix)
	link := connection{from: r.From}
	defer link.close()
	var request []byte
	var period time.Duration
	if r.Rate > 0 {
		period = time.Duration(float64(time.Second) * float64(r.Connections) / r.Rate)
	}
	due := time.Now().Add(rand.N(period + 1))
	for number := r.nextEvent(); ctx.Err() == nil && (r.Count == 0 || number <= r.Count); number = r.nextEvent() {
		time.Sleep(time.Until(due))
		due = due.Add(period)
		for started := time.Now(); ; {
			target := r.targets[nextTarget%len(r.targets)]
			path := target.RequestURI()
			if len(r.Paths) > 0 {
				path = r.Paths[number%uint64(len(r.Paths))]
			}
			request = sign.appendRequest(request[:0], target.Host, path, eventID(r.Series, number))
			status := link.roundTrip(target, request)
			if status == cmp.Or(r.Status, http.StatusOK) {
				t.acked, t.sent, t.latencies = append(t.acked, number), append(t.sent, started), append(t.latencies, time.Since(started))
				break
			}
			t.failed = append(t.failed, status)
			link.close()
			nextTarget++
			time.Sleep(20 * time.Millisecond)
			if !r.Retry || ctx.Err() != nil {
				break
			}
		}
		time.Sleep(r.Pause)
	}
	return t
}

func (r *run) nextEvent() uint64 {
	last := r.lastEvent.Load()
	switch {
	case last == 0 || rand.Float64() >= r.Resend:
		return r.lastEvent.Add(1)
	case rand.IntN(2) == 0:
		return last // this repeat may arrive at the same time as the first request
	default:
		return 1 + rand.Uint64N(last)
	}
}

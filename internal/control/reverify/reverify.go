// Package reverify verifies quarantined requests again, and stores the events of those that now verify. It does so whenever an
// endpoint's route changes, and when a user asks for it. It also removes the requests whose time in quarantine is over.
//
// The work runs in the controller, because receivers may not delete messages and dispatchers do not have the signing secrets.
// Start reading at Verifier.Run, and then read pass.go.
package reverify

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
)

const (
	// After a route has changed, the pause between two passes doubles from firstPause to idlePause. The later passes find the requests
	// that a receiver has rejected because it still had the old route. After a failure, the pause is at most retryPause.
	firstPause, retryPause, idlePause = 500 * time.Millisecond, time.Minute, 5 * time.Minute
	// maxSweeps is how many endpoints are verified at the same time. It limits the memory, because each needs the ledger of its stream.
	maxSweeps = 2
	// maxChecks is how many endpoints look for new requests at the same time.
	maxChecks = 8
)

// Verifier verifies the quarantined requests of all endpoints.
type Verifier struct {
	js      jetstream.JetStream
	sealer  *kept.Sealer
	log     *slog.Logger
	results *prometheus.CounterVec

	sweeps, checks *semaphore.Weighted

	mu      sync.Mutex
	routes  map[route.Key]route.Endpoint
	changed chan struct{}
}

// New returns a Verifier that has no routes yet. The caller registers it as a prometheus.Collector.
func New(js jetstream.JetStream, sealer *kept.Sealer, log *slog.Logger) *Verifier {
	return &Verifier{
		js: js, sealer: sealer, log: log, changed: make(chan struct{}, 1),
		sweeps: semaphore.NewWeighted(maxSweeps), checks: semaphore.NewWeighted(maxChecks),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hookjet_quarantine_verified_total", Help: "Quarantined requests that were verified again, by result.",
		}, []string{"namespace", "endpoint", "result"}),
	}
}

// Describe implements prometheus.Collector.
func (v *Verifier) Describe(descriptions chan<- *prometheus.Desc) { v.results.Describe(descriptions) }

// Collect implements prometheus.Collector.
func (v *Verifier) Collect(metrics chan<- prometheus.Metric) { v.results.Collect(metrics) }

// Apply replaces all routes. It leaves out the endpoints that cannot store events.
func (v *Verifier) Apply(routes []route.Endpoint) {
	byKey := make(map[route.Key]route.Endpoint, len(routes))
	for _, e := range routes {
		// The last good version of an unreadable route may still have a secret that was removed.
		if e.Claimed && e.Provisioned && e.Unreadable == (route.Unreadable{}) {
			byKey[e.Key()] = e
		}
	}
	v.mu.Lock()
	v.routes = byKey
	v.mu.Unlock()
	select {
	case v.changed <- struct{}{}:
	default:
	}
}

func (v *Verifier) currentRoutes() map[route.Key]route.Endpoint {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.routes
}

// follower is the goroutine that follows one revision of a route.
type follower struct {
	route.Endpoint
	stop context.CancelFunc
}

// Run follows the quarantine of every endpoint until ctx ends. If several processes run it, each event is still stored once.
func (v *Verifier) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for followers := map[route.Key]follower{}; ; {
		routes := v.currentRoutes()
		maps.DeleteFunc(followers, func(key route.Key, f follower) bool {
			current, exists := routes[key]
			if !exists {
				v.results.DeletePartialMatch(prometheus.Labels{"namespace": f.Namespace, "endpoint": f.Name})
			}
			isOutdated := !exists || current.Revision() != f.Revision()
			if isOutdated {
				f.stop()
			}
			return isOutdated
		})
		for key, e := range routes {
			if _, isFollowed := followers[key]; !isFollowed {
				following, stop := context.WithCancel(ctx)
				followers[key] = follower{e, stop}
				running.Go(func() { v.follow(following, e) })
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-v.changed:
		}
	}
}

// Package backfill asks the providers' APIs which deliveries have failed, and fetches the events that are missing.
//
// A Backfiller has one worker for each endpoint with spec.backfill. Every dispatcher has the same workers, and a lease in NATS lets
// one of them run at a time. A run lists the deliveries since the endpoint's place (list.go), fetches the missing events that are
// due (fetch.go), and writes the text of the condition Backfilled (status.go). The subpackage providerapi has the clients of the APIs.
//
// Start reading at run.execute.
package backfill

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/egress"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// runsPerNamespace limits the concurrent runs of one namespace in one dispatcher, and with them the memory that it can take.
const runsPerNamespace = 2

// Recoverer applies an endpoint's rules and its deduplication to verified requests.
type Recoverer interface {
	// Missing reports for each request whether its event is neither stored nor ignored by a rule.
	Missing(ctx context.Context, requests []*kept.Request) ([]bool, error)
	// Recover stores the events of the requests, and returns a result for each request.
	Recover(ctx context.Context, source wire.RecoverySource, requests []*kept.Request) ([]kept.Result, error)
}

// OpenRecoverer returns a Recoverer that works until ctx ends.
type OpenRecoverer func(ctx context.Context, endpoint route.Endpoint) (Recoverer, error)

// Backfiller runs the backfills of all endpoints.
type Backfiller struct {
	js            jetstream.JetStream
	openRecoverer OpenRecoverer
	metrics       *metrics
	log           *slog.Logger
	natsAddresses *egress.NATSAddresses
	cluster       atomic.Pointer[route.ClusterAddresses] // nil outside a cluster
	// now is a field so that the tests can move the clock.
	now     func() time.Time
	changed chan struct{}

	mu      sync.Mutex
	routes  map[route.Key]route.Backfill
	workers map[route.Key]*worker
}

// New returns a Backfiller that has no routes until Apply is called.
func New(js jetstream.JetStream, open OpenRecoverer, registry prometheus.Registerer, log *slog.Logger) *Backfiller {
	return &Backfiller{
		js: js, openRecoverer: open, metrics: newMetrics(registry), log: log, natsAddresses: egress.NewNATSAddresses(js.Conn()),
		now: time.Now, changed: make(chan struct{}, 1), workers: map[route.Key]*worker{},
	}
}

// Apply replaces the routes. It stops the run of each route that has changed, so a removed token is not used again.
func (b *Backfiller) Apply(routes []route.Backfill) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.routes = make(map[route.Key]route.Backfill, len(routes))
	for _, backfill := range routes {
		b.routes[backfill.Key()] = backfill
	}
	for key, w := range b.workers {
		if backfill, isWanted := b.routes[key]; isWanted && backfill.Revision() == w.revision {
			w.egressPolicy.Store(&backfill.Egress)
		} else {
			w.stop()
		}
	}
	b.notify()
}

// SetClusterAddresses replaces the addresses that do not count as public.
func (b *Backfiller) SetClusterAddresses(addresses *route.ClusterAddresses) {
	b.cluster.Store(addresses)
}

func (b *Backfiller) notify() {
	select {
	case b.changed <- struct{}{}:
	default: // a signal is already waiting
	}
}

// Run runs the backfills until ctx ends.
func (b *Backfiller) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.changed:
			b.startWorkers(ctx, &running)
		}
	}
}

// startWorkers starts a worker for each route that has none. The worker of a changed route starts after the previous one has ended.
func (b *Backfiller) startWorkers(ctx context.Context, running *sync.WaitGroup) {
	b.mu.Lock()
	defer b.mu.Unlock()
	slots := map[string]chan struct{}{} // by namespace
	for _, w := range b.workers {
		slots[w.Endpoint.Namespace] = w.slots
	}
	for key, backfill := range b.routes {
		if b.workers[key] != nil {
			continue
		}
		namespace := backfill.Endpoint.Namespace
		if slots[namespace] == nil {
			slots[namespace] = make(chan struct{}, runsPerNamespace)
		}
		workerCtx, stop := context.WithCancel(ctx)
		w := newWorker(b, backfill, slots[namespace], stop)
		b.workers[key] = w
		running.Go(func() { w.work(workerCtx); b.removeWorker(w) })
	}
}

func (b *Backfiller) removeWorker(w *worker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.workers, w.Key())
	if _, isWanted := b.routes[w.Key()]; !isWanted {
		b.metrics.forget(w.Endpoint)
	}
	b.notify()
}

// newTransport returns a transport that connects only to the addresses that the worker's current egress policy allows.
func (b *Backfiller) newTransport(w *worker) *http.Transport {
	target := route.Target{URL: w.APIURL, CA: w.CA, Timeout: providerapi.Timeout, MaxInFlight: 1}
	transport := egress.NewTransport(target, func(ctx context.Context) route.EgressPolicy {
		policy := *w.egressPolicy.Load()
		policy.ForbiddenPorts = slices.Concat(policy.ForbiddenPorts, b.natsAddresses.Get(ctx))
		return policy
	}, b.cluster.Load)
	transport.DisableCompression = false
	return transport
}

// Package push delivers the events of subscriptions to HTTP services. It signs each request, retries failed events on the
// subscription's schedule, and dead-letters the events that keep failing.
//
// A Pusher runs one targetWorker for each subscription. Start reading at handler.Handle, which makes one attempt. The retry rules
// are in retry.go. The scheduler keeps failing events from delaying healthy events, and the circuitBreaker detects outages.
package push

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/egress"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/erased"
)

// Pusher runs a targetWorker for each target that is assigned to this dispatcher.
type Pusher struct {
	js            jetstream.JetStream
	log           *slog.Logger
	metrics       *metrics
	natsAddresses *egress.NATSAddresses
	cluster       atomic.Pointer[route.ClusterAddresses] // nil outside a cluster
	// largeBodies is a semaphore that limits how many large bodies are in memory.
	largeBodies chan struct{}
	// rebuilding is locked while a large body is put into its provider's form.
	rebuilding sync.Mutex
	members    *membership
	erasures   erased.Notices
	changed    chan struct{}

	mu      sync.Mutex
	targets map[route.Key]route.Target // nil until Apply
	workers map[route.Key]*targetWorker
	// breakers outlive the workers, so that editing a subscription does not send a burst of retries to a target that is down.
	breakers map[destination]*circuitBreaker
	// unreadable counts the targets whose route this version cannot read. Their events wait.
	unreadable int
	startup    route.Startup
}

// destination is one subscription with one URL.
type destination struct {
	key route.Key
	url string
}

// New returns a Pusher that has no targets until Apply is called.
func New(js jetstream.JetStream, registry prometheus.Registerer, log *slog.Logger) *Pusher {
	p := &Pusher{
		js: js, log: log, metrics: newMetrics(registry), natsAddresses: egress.NewNATSAddresses(js.Conn()),
		largeBodies: make(chan struct{}, maxLargeBodies), changed: make(chan struct{}, 1),
		workers: map[route.Key]*targetWorker{}, breakers: map[destination]*circuitBreaker{},
	}
	p.members = newMembership(js.Conn(), func() { notify(p.changed) })
	return p
}

// notify sends a signal on a channel with a buffer of one, unless a signal is already waiting.
func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Apply replaces the targets. After Apply returns, no attempt starts with the settings of an earlier target.
func (p *Pusher) Apply(targets []route.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets = make(map[route.Key]route.Target, len(targets))
	for _, target := range targets {
		if !target.Unreadable.IsPlaceholder() {
			p.targets[target.Key()] = target
		}
	}
	p.unreadable = len(targets) - len(p.targets)
	for key, w := range p.workers {
		if target, wanted := p.targets[key]; wanted && configHash(target) == w.configHash {
			w.egressPolicy.Store(&target.Egress)
		} else {
			w.stop()
		}
	}
	maps.DeleteFunc(p.breakers, func(d destination, _ *circuitBreaker) bool { return p.targets[d.key].URL != d.url })
	p.members.join(groupOf(targets))
	notify(p.changed)
}

// SetClusterAddresses replaces the addresses that do not count as public. It restarts no delivery.
func (p *Pusher) SetClusterAddresses(addresses *route.ClusterAddresses) { p.cluster.Store(addresses) }

// configHash identifies the settings whose change restarts a worker. It leaves out the forbidden addresses, which change with the
// Services of other namespaces and which a running worker can update.
func configHash(target route.Target) string {
	target.Egress.Forbidden, target.Egress.ForbiddenPorts, target.Generation = nil, nil, 0
	return target.Revision()
}

// Revisions returns the revision of each loaded target, or the reason why the target's address is forbidden.
func (p *Pusher) Revisions() route.Revisions {
	p.mu.Lock()
	defer p.mu.Unlock()
	revisions := route.Revisions{}
	for key, target := range p.targets {
		if target.Unreadable.LastGood {
			continue
		}
		revisions[key] = target.Revision()
		if w := p.workers[key]; w != nil && w.configHash == configHash(target) && w.forbidden.Load() != nil {
			revisions[key] = route.RefusalPrefix + w.forbidden.Load().Error()
		}
	}
	return revisions
}

// Run delivers events until ctx ends, and then waits for the requests in flight.
func (p *Pusher) Run(ctx context.Context) error {
	stopWatching, err := p.erasures.Watch(p.js.Conn())
	if err != nil {
		return err
	}
	defer stopWatching()
	var running sync.WaitGroup
	defer running.Wait()
	if err := p.members.start(ctx, &running); err != nil {
		return err
	}
	running.Go(func() {
		for natsio.Sleep(ctx, exportEvery) {
			p.exportDown()
		}
	})
	for {
		p.assign(ctx, &running)
		select {
		case <-ctx.Done():
			return nil
		case <-p.changed:
		}
	}
}

// assign starts and stops workers to match the targets that this dispatcher owns. It starts a target's worker only after the
// previous worker has finished, so that the two together never exceed the target's limits.
func (p *Pusher) assign(ctx context.Context, running *sync.WaitGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, target := range p.targets {
		w, isOurs := p.workers[key], p.members.owns(key)
		switch {
		case w != nil && !isOurs:
			w.stop()
		case w == nil && isOurs:
			w = p.newTargetWorker(ctx, target)
			p.workers[key] = w
			w.exportDown(time.Now())
			running.Go(func() { w.run(); p.removeWorker(w) })
		}
	}
}

// exportDown updates the gauge hookjet_push_target_down of every worker.
func (p *Pusher) exportDown() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, w := range p.workers {
		w.exportDown(now)
	}
}

func (p *Pusher) removeWorker(w *targetWorker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.workers, w.Key())
	_, isWanted := p.targets[w.Key()]
	p.metrics.forget(w.Target, isWanted)
	notify(p.changed)
}

// Ready returns nil once the Pusher has its first targets and can read all of them, or has waited long enough for readable routes.
func (p *Pusher) Ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.targets == nil {
		return errors.New("waiting for targets from the controller")
	}
	return p.startup.Ready(time.Now(), p.unreadable)
}

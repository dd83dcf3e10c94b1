// Package dispatcher runs the background work on the event streams. It dead-letters failed events, retires old events, and serves
// and deletes large bodies.
//
// Start reading at Run, which keeps one worker for each event stream, and then at streamWorker.sync. The subpackages do the work:
// dlq finds failed events and dead-letters them, retention removes events and large bodies, and allocator lets streams grow and
// shrink. The subpackage push does HTTP delivery, and the dispatcher process starts it separately.
//
// A worker whose stream has no work is idle and does not poll. See idle.go.
//
// All durable state is in NATS, and every step is safe to repeat. Any number of dispatchers can therefore run without a leader.
package dispatcher

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/allocator"
	"github.com/hookjet/hookjet/internal/dispatcher/retention"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/internal/store/streamwatch"
)

// These are variables so that the tests can shorten them.
var (
	// idleInterval is the longest time between two listings of the streams, and between two syncs of a stream that is not idle.
	idleInterval = 5 * time.Second
	// fullCheckInterval is the longest time between two syncs of an idle stream, and between two sweeps of an idle body store.
	fullCheckInterval = streamwatch.FullCheckInterval
	// bodyGracePeriod is how long a large body is kept while no message refers to it. It is longer than any request takes.
	bodyGracePeriod = time.Minute
)

// dispatcher holds the state that the workers of all streams share.
type dispatcher struct {
	js      jetstream.JetStream
	metrics *metrics
	log     *slog.Logger
	// listWarnings limits how often reportListError logs.
	listWarnings rate.Sometimes
	// shortageReporter tells all dispatchers when NATS refuses a write of this dispatcher because NATS is out of storage.
	shortageReporter natsio.ShortageReporter

	// sweepNow starts a sweep of the body stores. sweepHasShortage is set if NATS has been out of storage since the last sweep.
	sweepNow         signal
	sweepHasShortage atomic.Bool

	listing atomic.Pointer[listing]

	mu      sync.Mutex
	workers map[string]*streamWorker // by stream name
}

// Run works on all event streams and body stores until ctx ends.
func Run(ctx context.Context, js jetstream.JetStream, registry prometheus.Registerer, log *slog.Logger) error {
	d := &dispatcher{
		js: js, metrics: newMetrics(registry), log: log, listWarnings: rate.Sometimes{Interval: time.Minute},
		sweepNow: make(signal, 1), workers: map[string]*streamWorker{},
	}
	changed := make(signal, 1)
	d.setListing(nil)
	err := errors.Join(
		streammeta.OnChange(ctx, js.Conn(), changed.send),
		streamwatch.OnConsumerChange(ctx, js.Conn(), d.handleConsumerChange),
		bodystore.Serve(ctx, js),
	)
	if err != nil {
		return err
	}
	shortages, err := js.Conn().Subscribe(wire.ShortageSubject, d.handleShortage)
	if err != nil {
		return err
	}
	defer shortages.Unsubscribe() //nolint:errcheck // it fails only on a closed connection

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { d.sweepBodyStores(ctx) })
	reservations := allocator.New(js, registry, log)
	running.Go(func() { reservations.Run(ctx) })
	for next := time.Duration(0); changed.wait(ctx, next); {
		requestedAt := time.Now()
		names, namesErr := natsio.EventStreams(ctx, js)
		streams, err := natsio.Streams(ctx, js)
		if err = errors.Join(namesErr, err); err != nil {
			d.reportListError(ctx, err)
			d.setListing(nil)
			next = retryInterval
			continue
		}
		reservations.Observe(streams, requestedAt)
		d.setListing(streams)
		d.updateWorkers(ctx, names, &running)
		// Each change of a reservation is reported as a change, so a pause keeps the listings to a small share of the time.
		pause := min(10*time.Since(requestedAt), idleInterval/5)
		natsio.Sleep(ctx, pause)
		next = idleInterval - pause
	}
	return nil
}

// updateWorkers starts a worker for each named stream that has no worker, and stops the workers of all other streams.
func (d *dispatcher) updateWorkers(ctx context.Context, names []string, running *sync.WaitGroup) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range names {
		if d.workers[name] == nil {
			workerCtx, stop := context.WithCancel(ctx)
			worker := newStreamWorker(d, name, stop)
			d.workers[name] = worker
			running.Go(func() { worker.run(workerCtx) })
		}
	}
	for name, worker := range d.workers {
		if !slices.Contains(names, name) {
			worker.stop()
			delete(d.workers, name)
		}
	}
}

// retirerOf returns the Retirer of a stream, or nil if the stream has no worker yet.
func (d *dispatcher) retirerOf(stream string) *retention.Retirer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if worker := d.workers[stream]; worker != nil {
		return worker.retirer
	}
	return nil
}

// handleShortage handles a report that NATS is out of storage. All streams and body stores free space immediately, because
// the request that NATS refused may still be waiting.
func (d *dispatcher) handleShortage(*nats.Msg) {
	d.sweepHasShortage.Store(true)
	d.sweepNow.send()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, worker := range d.workers {
		worker.hasShortage.Store(true)
		worker.syncNow.send()
	}
}

// sweepBodyStores sweeps the body store of every namespace until ctx ends.
func (d *dispatcher) sweepBodyStores(ctx context.Context) {
	sweepers := map[string]*retention.BodySweeper{} // by stream name
	idle := map[string]*idlePeriod{}
	for d.sweepNow.wait(ctx, bodyGracePeriod/6) {
		names, err := natsio.StreamsOn(ctx, d.js, wire.ObjectSubject("*")+".M.>")
		if err != nil {
			d.reportListError(ctx, err)
			continue
		}
		for name := range sweepers {
			if !slices.Contains(names, name) {
				d.metrics.deleteUsage(name)
				delete(sweepers, name)
				delete(idle, name)
			}
		}
		hasShortage := d.sweepHasShortage.Swap(false)
		for _, name := range names {
			namespace, isBodyStore := strings.CutPrefix(name, wire.ObjectStream(wire.BodyBucket("")))
			seen := d.listing.Load()
			if !isBodyStore || !hasShortage && idle[name].continuesIn(seen) {
				continue
			}
			delete(idle, name)
			store, err := natsio.Open(ctx, d.js, name)
			if err == nil && store.CachedInfo().Config.Metadata[wire.MetaNamespace] == namespace {
				if sweepers[name] == nil {
					sweepers[name] = &retention.BodySweeper{
						JS: d.js, Namespace: namespace, GracePeriod: bodyGracePeriod, RetirerOf: d.retirerOf, OnLoss: d.reportLostBody,
					}
				}
				d.metrics.setUsage("bodies", store.CachedInfo())
				err = sweepers[name].Sweep(ctx, store, hasShortage)
				if referring, isIdle := sweepers[name].IsIdle(store.CachedInfo()); isIdle && err == nil {
					idle[name] = newIdlePeriod(seen, name, referring)
				}
			}
			if err != nil && ctx.Err() == nil {
				d.metrics.failures.WithLabelValues(name).Inc()
				d.log.Warn("cannot delete unused large bodies, so they stay in the body store", "stream", name, "error", err)
			}
		}
	}
}

func (d *dispatcher) reportLostBody(owner deadletter.Owner) {
	d.metrics.lost.WithLabelValues(owner.Namespace, owner.Name).Inc()
	d.log.Error("a dead letter in another namespace has lost its large body, because the body store is nearly full",
		"namespace", owner.Namespace, "subscription", owner.Name)
}

// reportListError counts and logs a failure to list streams. It does not log an outage, because the connection does that.
func (d *dispatcher) reportListError(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	d.metrics.failures.WithLabelValues("*").Inc() // the failure concerns no single stream
	if !errors.Is(err, nats.ErrDisconnected) {
		d.listWarnings.Do(func() {
			d.log.Warn("cannot list the streams, so the dispatcher does not find new streams", "error", err)
		})
	}
}

// signal wakes a loop before its next interval. It must have a capacity of 1.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default: // a signal is already waiting
	}
}

// take removes a waiting signal, and reports whether there was one.
func (s signal) take() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

// wait blocks until a signal arrives, the timeout passes or ctx ends. It returns false if ctx has ended.
func (s signal) wait(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(timeout):
	}
	return ctx.Err() == nil
}

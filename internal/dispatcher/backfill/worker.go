package backfill

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

const (
	// pollInterval is the longest time between two reads of the status, which another dispatcher may have changed.
	pollInterval = 30 * time.Second
	// retryInterval applies while NATS fails, and while another dispatcher has the lease.
	retryInterval = time.Second
)

// worker starts the runs of one revision of one endpoint's route.
type worker struct {
	route.Backfill
	backfiller   *Backfiller
	revision     string
	egressPolicy atomic.Pointer[route.EgressPolicy]
	// slots is a semaphore that the workers of one namespace share.
	slots    chan struct{}
	stop     context.CancelFunc
	metrics  endpointMetrics
	log      *slog.Logger
	warnings rate.Sometimes
}

func newWorker(b *Backfiller, backfill route.Backfill, slots chan struct{}, stop context.CancelFunc) *worker {
	w := &worker{
		Backfill: backfill, backfiller: b, revision: backfill.Revision(), slots: slots, stop: stop, metrics: b.metrics.of(backfill.Endpoint),
		log: b.log.With("namespace", backfill.Endpoint.Namespace, "endpoint", backfill.Endpoint.Name), warnings: rate.Sometimes{Interval: time.Minute},
	}
	w.egressPolicy.Store(&backfill.Egress)
	return w
}

// work starts each run when it is due, and serves the requests for a run, until ctx ends.
func (w *worker) work(ctx context.Context) {
	requests := make(chan *nats.Msg, 1)
	listening, err := w.backfiller.js.Conn().QueueSubscribe(backfills.RequestSubject+string(w.Key()), "dispatchers", func(request *nats.Msg) {
		select {
		case requests <- request:
		default:
			respond(request, backfills.BackfillReport{Error: "other requests for this backfill are waiting; try again later"})
		}
	})
	w.warn(ctx, err)
	for wait := time.Duration(0); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case request := <-requests:
			w.serve(ctx, request)
		case <-time.After(wait):
		}
		if wait, err = w.runIfDue(ctx); err != nil {
			wait = retryInterval
			w.warn(ctx, err)
		}
	}
	_ = listening.Unsubscribe() // It fails only on a closed connection.
	if len(requests) > 0 {
		w.serve(ctx, <-requests) // The response says that the worker has stopped.
	}
}

// runIfDue makes a run if one is due. It updates the gauges, and returns the time until it must be called again.
func (w *worker) runIfDue(ctx context.Context) (time.Duration, error) {
	if w.Problem != "" {
		w.metrics.show(backfills.Status{IsFailing: true})
		return pollInterval, nil
	}
	store, err := backfills.Open(ctx, w.backfiller.js)
	if err != nil {
		return 0, err
	}
	status, err := store.Status(ctx, w.Key())
	if err == nil && w.untilDue(status) <= 0 {
		err = w.exclusively(ctx, store, func(ctx context.Context) (err error) {
			// Another dispatcher may have finished a run since the status was read.
			if status, err = store.Status(ctx, w.Key()); err == nil && w.untilDue(status) <= 0 {
				status, err = w.newRun(store).executeAndSave(ctx, status)
			}
			return err
		})
	}
	if err != nil {
		return 0, err
	}
	w.metrics.show(status)
	return min(w.untilDue(status), pollInterval), nil
}

// untilDue returns the time until the next run. A changed route runs at once, because the change may have mended a failure. So does
// a route whose next run is further away than any delay, which only a wrong clock can cause.
func (w *worker) untilDue(status backfills.Status) time.Duration {
	wait := status.NextRun.Sub(w.backfiller.now())
	if status.Revision != w.revision || wait > 2*max(w.Interval, time.Hour) {
		return 0
	}
	return wait
}

// exclusively calls work while it holds one of the namespace's slots and the endpoint's lease.
func (w *worker) exclusively(ctx context.Context, store backfills.Store, work func(context.Context) error) error {
	return w.withSlot(ctx, func(ctx context.Context) error { return store.WithLease(ctx, w.Key(), work) })
}

func (w *worker) withSlot(ctx context.Context, work func(context.Context) error) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
		return work(ctx)
	}
}

// warn logs a failure of NATS, which the status cannot record.
func (w *worker) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, backfills.ErrLeased) {
		w.warnings.Do(func() { w.log.Warn("backfill cannot use NATS, and keeps trying", "error", err) })
	}
}

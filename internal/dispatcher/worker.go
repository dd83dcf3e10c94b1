package dispatcher

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/dispatcher/retention"
)

// retryInterval is how soon failed work is tried again.
const retryInterval = time.Second

// streamWorker dead-letters and retires the events of one event stream.
type streamWorker struct {
	*dispatcher
	name string
	stop context.CancelFunc
	// warnings limits how often reportError logs.
	warnings rate.Sometimes

	finder  *dlq.Finder
	retirer *retention.Retirer
	// measured has the consumers for which this worker has set gauges.
	measured measuredConsumers

	// syncNow starts a sync. hasShortage is set if NATS has been out of storage since the worker last retired events.
	syncNow     signal
	hasShortage atomic.Bool

	// activity is signalled when the stream or one of its consumers is used. activeAt is when the worker last noticed any activity
	// or work, and lastSequence is the stream's last sequence at that time.
	activity     signal
	activeAt     time.Time
	lastSequence uint64
}

func newStreamWorker(d *dispatcher, name string, stop context.CancelFunc) *streamWorker {
	finder := dlq.NewFinder(d.js, name, d.metrics.written, d.metrics.lost, d.log.With("stream", name))
	return &streamWorker{
		dispatcher: d, name: name, stop: stop, warnings: rate.Sometimes{Interval: time.Minute},
		finder: finder, retirer: &retention.Retirer{JS: d.js, Finder: finder}, measured: measuredConsumers{}, syncNow: make(signal, 1),
		activity: make(signal, 1), activeAt: time.Now(),
	}
}

// run runs two loops until ctx ends. The first loop dead-letters failures as soon as they are observed. The second loop syncs
// periodically unless the stream is idle, which finds all other failures and retires events.
func (w *streamWorker) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer w.deleteGaugesExcept(nil)
	defer w.metrics.deleteUsage(w.name)

	failureObserved := make(signal, 1)
	w.reportError(ctx, w.finder.Observe(ctx, failureObserved.send, w.activity.send))
	running.Go(func() {
		const untilSignalled = time.Duration(math.MaxInt64)
		for next := untilSignalled; failureObserved.wait(ctx, next); {
			next = untilSignalled
			if err := w.finder.HandleObservedFailures(ctx); err != nil {
				w.reportError(ctx, err)
				natsio.Sleep(ctx, retryInterval/10) // new failures must not cause retries without a pause
				next = retryInterval
			}
		}
	})
	for next := time.Duration(0); w.syncNow.wait(ctx, next); {
		var idle *idlePeriod
		var err error
		next, idle, err = w.sync(ctx)
		if err != nil {
			w.reportError(ctx, err)
			next = min(next, retryInterval)
		}
		if idle != nil {
			w.waitIdle(ctx, idle)
			next = 0
		}
	}
}

// sync reads the state of the stream and its consumers, dead-letters failed events, updates the gauges and retires events.
// It returns the time until the next sync, and an idle period if that replaces this time. An error in one step does not stop the
// other steps.
func (w *streamWorker) sync(ctx context.Context) (time.Duration, *idlePeriod, error) {
	seen := w.listing.Load()
	stream, err := w.finder.Open(ctx)
	if stream == nil {
		return idleInterval, nil, err
	}
	consumers, listErr := stream.DurableConsumers(ctx)
	if listErr == nil {
		w.finder.ForgetAllExcept(consumers)
		w.deleteGaugesExcept(consumers)
	}
	nextCheck, checkErr := stream.CheckConsumers(ctx, consumers)
	errs := []error{listErr, checkErr, w.updateGauges(ctx, stream, consumers)}
	if listErr == nil { // a consumer that is missing from the list may still need any event
		errs = append(errs, w.retirer.Retire(ctx, stream, consumers, w.hasShortage.Swap(false)))
	}
	errs = append(errs, w.retirer.FlushLedger(ctx, w.name))
	next := min(nextCheck, w.retirer.NextRun(stream, idleInterval))
	if err := errors.Join(errs...); err != nil || next == 0 {
		w.activeAt = time.Now()
		return next, nil, err
	}
	return next, w.idlePeriodAfter(seen, stream, consumers), nil
}

// reportError counts and logs an error, unless the worker is stopping or its stream has just been deleted.
func (w *streamWorker) reportError(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) { // the missing stream may also be a dead-letter stream
		if stream, err := w.finder.Open(ctx); stream == nil && err == nil {
			return
		}
	}
	w.shortageReporter.Report(w.js.Conn(), err)
	w.metrics.failures.WithLabelValues(w.name).Inc()
	w.warnings.Do(func() {
		w.log.Warn("cannot dead-letter or retire events, so they stay in the stream", "stream", w.name, "error", err)
	})
}

package push

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/egress"
	"github.com/hookjet/hookjet/internal/expr"
	"github.com/hookjet/hookjet/internal/provider/outbound"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/attempts"
)

const (
	// drainTimeout is how long a stopping worker waits for its requests. It fits into the usual grace period of a pod.
	drainTimeout = 25 * time.Second
	callTimeout  = 2 * time.Second
	// The gauge shows a target as down only after exportDownAfter, so that a burst of failing events raises no alert.
	exportDownAfter, exportEvery = 2 * time.Second, 500 * time.Millisecond
)

// targetWorker delivers the events of one subscription. Workers share no queue, HTTP connection or goroutine, so a slow target
// cannot delay another target.
type targetWorker struct {
	route.Target
	pusher       *Pusher
	configHash   string
	egressPolicy atomic.Pointer[route.EgressPolicy]
	log          *slog.Logger
	// active is cancelled when the worker must start no more attempts.
	active context.Context
	stop   context.CancelFunc

	url           *url.URL
	signer        *outbound.Signer
	filter        *expr.Condition // nil for no filter
	orderingKey   *expr.Text      // nil if the key is the event's resource
	headers       http.Header
	transport     *http.Transport
	breaker       *circuitBreaker
	limiter       *rate.Limiter // nil for no limit
	history       *attempts.History
	metrics       *targetMetrics
	resourceLocks keyedLock
	// forbidden is set while the egress policy forbids the address of the target.
	forbidden atomic.Pointer[egress.ForbiddenError]
	logLimit  rate.Sometimes
}

func (p *Pusher) newTargetWorker(ctx context.Context, target route.Target) *targetWorker {
	w := &targetWorker{
		Target: target, pusher: p, configHash: configHash(target),
		log:     p.log.With("namespace", target.Namespace, "subscription", target.Name),
		history: attempts.NewHistory(p.js.Conn(), target.Namespace, cmp.Or(target.Consumer, string(target.Key()))),
		metrics: p.metrics.of(target), logLimit: rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}
	w.headers = configuredHeaders(target)
	w.active, w.stop = context.WithCancel(ctx)
	w.egressPolicy.Store(&target.Egress)
	w.transport = egress.NewTransport(target, func(ctx context.Context) route.EgressPolicy {
		policy := *w.egressPolicy.Load()
		policy.ForbiddenPorts = slices.Concat(policy.ForbiddenPorts, p.natsAddresses.Get(ctx))
		return policy
	}, p.cluster.Load)
	to := destination{target.Key(), target.URL}
	if p.breakers[to] == nil {
		p.breakers[to] = newCircuitBreaker(time.Now())
	}
	w.breaker, w.limiter = p.breakers[to], target.RateLimit.Limiter()
	return w
}

// run consumes the subscription's events until the worker is stopped. It looks the consumer up again after each error.
func (w *targetWorker) run() {
	defer w.transport.CloseIdleConnections()
	defer w.history.Flush()
	var err error
	if w.url, err = url.Parse(w.URL); err == nil {
		w.signer, err = outbound.NewSigner(w.SignAs, w.Secrets)
	}
	if err == nil {
		w.filter, w.orderingKey, err = w.Rules.Compile()
	}
	if err != nil {
		w.log.Error("cannot make requests, so events wait", "error", err)
		<-w.active.Done()
	}
	for w.active.Err() == nil {
		consumer, err := w.lookUp(w.active)
		if err == nil {
			err = w.consume(consumer)
		}
		if err != nil && w.active.Err() == nil {
			w.warn("cannot read the subscription; still trying", "error", err)
			natsio.Sleep(w.active, time.Second)
		}
	}
}

var errOtherConsumer = errors.New("the consumer belongs to another subscription, or is not set up for HTTP delivery")

// lookUp returns the subscription's consumer.
func (w *targetWorker) lookUp(ctx context.Context) (jetstream.Consumer, error) {
	consumer, sub, err := subscription.Open(ctx, w.pusher.js, w.Stream, cmp.Or(w.Consumer, string(w.Key())))
	if err == nil && (sub == nil || sub.UID != w.UID || !sub.Pushed) {
		return nil, errOtherConsumer
	}
	return consumer, err
}

// consume handles the messages of a consumer until the worker stops or the consumer is replaced, for example because its
// stream was deleted.
func (w *targetWorker) consume(consumer jetstream.Consumer) error {
	ctx, cancel := context.WithCancel(w.active)
	defer cancel()
	h := w.newHandler(consumer.CachedInfo())
	loop := pull.Loop{
		JS: w.pusher.js, Evict: true, Consumer: consumer, Concurrency: w.MaxInFlight, DrainTimeout: drainTimeout,
		ExtendEvery: func() time.Duration { return subscription.PushAckWait / 4 },
		NewWorker:   func(context.Context) pull.Worker { return h },
		Refresh:     func(ctx context.Context) *jetstream.ConsumerInfo { return h.checkConsumer(ctx, cancel) },
	}
	if w.Rules.Ordered {
		if err := h.useOrdering(&loop); err != nil {
			return err
		}
	}
	w.breaker.inherit(subscription.Pending(consumer.CachedInfo()))
	// Saving goes on after the worker stops, until the last attempt has finished.
	saving, stopSaving := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() {
		h.states.Run(saving, h.applySchedule, func(err error) {
			w.warn("cannot store the counts of attempts; still trying", "error", err)
		})
	})
	background.Go(func() { h.resumeDeferred(ctx) })
	if h.gate != nil {
		background.Go(func() { h.gate.Run(saving) })
	}
	err := loop.Run(ctx)
	cancel()
	h.followUps.Wait()
	stopSaving()
	background.Wait()
	h.releaseDeferred()
	if h.gate != nil {
		h.gate.HandOver()
	}
	return err
}

// checkConsumer frees the state of acknowledged events, and returns the consumer's state, or nil after an error. It calls onReplaced
// if the consumer has been replaced.
func (h *handler) checkConsumer(ctx context.Context, onReplaced func()) *jetstream.ConsumerInfo {
	current, err := h.lookUp(ctx)
	if errors.Is(err, errOtherConsumer) || err == nil && !current.CachedInfo().Created.Equal(h.consumer.Created) {
		onReplaced()
		return nil
	}
	if err != nil {
		return nil
	}
	h.states.DeleteThrough(current.CachedInfo().AckFloor.Stream)
	h.scheduler.forgetThrough(current.CachedInfo().AckFloor.Stream)
	return current.CachedInfo()
}

// exportDown updates the gauge hookjet_push_target_down.
func (w *targetWorker) exportDown(now time.Time) {
	if w.breaker.hasBeenDownFor(exportDownAfter, now) {
		w.metrics.down.Set(1)
	} else {
		w.metrics.down.Set(0)
	}
}

// warn logs a warning at a limited rate. The history has every attempt, so the log does not need them all.
func (w *targetWorker) warn(message string, attributes ...any) {
	w.logLimit.Do(func() { w.log.Warn(message, attributes...) })
}

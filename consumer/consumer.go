// Package consumer processes the events of a WebhookSubscription in a Go application. Call [Connect], and then [Run] with a
// [Handler]. Any number of processes may run the same subscription, and they share its events.
//
// The package retries a failed event on the subscription's schedule. After the last attempt, it writes a dead letter with
// the handler's last error, and only then acknowledges the event. It also recovers from panics, extends the ack deadline of
// slow handlers, limits concurrency, and finishes its events at shutdown.
//
// After a crash, the package runs the interrupted events one at a time. Only the event that causes the crash is dead-lettered.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Config says which subscription to run, and how. Only Namespace and Subscription are required.
type Config struct {
	// Namespace and Subscription name the WebhookSubscription.
	Namespace, Subscription string
	// Stream is the subscription's status.stream. The default is HOOKJET_<Namespace>.
	Stream string
	// Consumer is the subscription's status.consumer, which differs from <Namespace>_<Subscription> after a rename.
	// It is needed only with credentials that cannot list the stream's consumers. Connect sets it.
	Consumer string

	// Concurrency is the largest number of handlers that run at the same time. The default is 16.
	Concurrency int
	// Timeout is the time after which a handler's context ends. The default is 15 minutes.
	Timeout time.Duration
	// DrainTimeout is how long handlers may continue after Run's context has ended.
	// The default is 25 seconds, which fits into a pod's default grace period.
	DrainTimeout time.Duration
	// Logger receives a line for each failed attempt, without the payload. The default is slog.Default().
	Logger *slog.Logger
	// Tracing, if set, wraps the handler to record a span for each attempt.
	// For OpenTelemetry, set it to otelconsumer.Tracing(provider).
	Tracing func(subscription string, next Handler) Handler
}

func (c Config) withDefaults() (Config, error) {
	if c.Namespace == "" || c.Subscription == "" {
		return c, errors.New("hookjet consumer: Namespace and Subscription are required")
	}
	if c.Concurrency < 0 || c.Timeout < 0 || c.DrainTimeout < 0 {
		return c, errors.New("hookjet consumer: Concurrency, Timeout and DrainTimeout must not be negative")
	}
	c.Stream, c.Concurrency = cmp.Or(c.Stream, wire.EventStream(c.Namespace)), cmp.Or(c.Concurrency, 16)
	c.Timeout, c.DrainTimeout = cmp.Or(c.Timeout, 15*time.Minute), cmp.Or(c.DrainTimeout, 25*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("namespace", c.Namespace, "subscription", c.Subscription)
	return c, nil
}

// Run passes the subscription's events to the handler until ctx ends. It then finishes or requeues the events that it has
// fetched, and returns nil.
//
// Run keeps retrying while NATS is unavailable. It returns an error only if the Config is invalid, if it cannot find the
// subscription at the start, if the connection is closed, or if a handler is still running after DrainTimeout.
func Run(ctx context.Context, js jetstream.JetStream, config Config, handler Handler) error {
	config, err := config.withDefaults()
	if err != nil {
		return err
	}
	if config.Tracing != nil {
		handler = config.Tracing(config.Subscription, handler)
	}
	r := &runner{Config: config, js: js, handler: handler}
	found, err := r.awaitConsumer(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	r.records = &recordClient{conn: js.Conn(), subject: subscription.RecordSubject(r.Stream, r.consumerName)}
	// The background task also runs during the drain, after ctx has ended.
	running, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stopBackground()
	background.Go(func() { r.records.watchDispatchers(running) })
	loop := pull.Loop{
		JS: js, Consumer: found, Concurrency: config.Concurrency, DrainTimeout: config.DrainTimeout,
		Header:      nats.Header{subscription.HeaderCountsAttempts: {"true"}},
		ExtendEvery: func() time.Duration { return min(r.current.Load().AttemptTime()/4, pull.RefreshPeriod) },
		Refresh:     r.refreshSettings,
		NewWorker:   func(context.Context) pull.Worker { return &worker{runner: r, cancel: func() {}} },
	}
	if err := loop.Run(ctx); err != nil {
		return fmt.Errorf("hookjet consumer: %w", err)
	}
	return nil
}

// runner holds the state of one call of Run.
type runner struct {
	Config
	js      jetstream.JetStream
	handler Handler
	records *recordClient
	// consumerName does not change after awaitConsumer.
	consumerName string
	current      atomic.Pointer[settings]
	// isUnreachable is set while refreshSettings fails.
	isUnreachable bool
}

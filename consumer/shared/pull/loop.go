// Package pull reads the messages of a durable consumer and passes them to workers. The Go package for applications and
// HTTP delivery both use it.
//
// A loop limits how many messages and bytes it holds, extends the ack deadline of each message that it holds, and
// finishes or requeues its messages at shutdown. While its consumer has no messages, a loop is idle and does not poll.
// Start reading at [Loop.Run].
package pull

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// ErrStuck means that a worker did not return after its context had ended.
var ErrStuck = errors.New("a handler is still running after DrainTimeout, because it ignores its context")

// AckFunc reports the result of a delivery to NATS, for example with an ack or a nak.
// If the report is lost, NATS delivers the message again, so the loop ignores the error.
type AckFunc func(*Delivery) error

// Worker handles one message at a time.
type Worker interface {
	// Handle processes a message. Its context ends when a shutdown has lasted for DrainTimeout.
	Handle(context.Context, *Delivery) AckFunc
	Close()
}

// Loop runs workers for one consumer. Set the exported fields and call Run once.
type Loop struct {
	JS           jetstream.JetStream
	Consumer     jetstream.Consumer
	Concurrency  int
	DrainTimeout time.Duration
	// ExtendEvery returns how often the loop extends the ack deadlines. The period must be well below the consumer's ack wait.
	ExtendEvery func() time.Duration
	NewWorker   func(context.Context) Worker
	// Refresh looks the consumer up, and returns nil if that fails. The loop calls it every RefreshEvery while it is active, and when it
	// stops being idle. A loop without Refresh never becomes idle. See waitIdle.
	Refresh      func(context.Context) *jetstream.ConsumerInfo
	RefreshEvery time.Duration
	// Header is sent with each pull request.
	Header nats.Header
	// Evict lets the loop drop idle payloads when memory is short, and read them from the stream again when they are needed.
	// A loop without Evict may always hold the messages of one pull request, even if other loops have used up the budget.
	Evict bool
	// Budget limits the loop's memory. If it is nil, the loop uses the budget that the whole process shares.
	Budget *Budget
	// Gate is optional. Without a Gate, each message goes to the workers when it arrives.
	Gate Gate

	subject  string
	queue    chan *Delivery
	inFlight *inFlight
	idle     idleState
	// small, large and bodies are the loop's accounts in the pools of the budget.
	small, large, bodies *account
}

// Run handles messages until ctx ends. The workers then have DrainTimeout to finish the messages that the loop holds,
// and Run requeues the messages that no worker has started by then.
func (l *Loop) Run(ctx context.Context) error {
	l.subject, l.inFlight = pullSubject(l.JS.Options(), l.Consumer.CachedInfo()), newInFlight(l.Concurrency)
	l.openAccounts()
	defer l.small.close()
	defer l.large.close()
	defer l.bodies.close()
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(l.DrainTimeout, abort) })()

	var background, workers sync.WaitGroup
	background.Go(func() { l.extendDeadlines(working) })
	if l.Refresh != nil {
		l.RefreshEvery, l.idle.delivered = cmp.Or(l.RefreshEvery, RefreshPeriod), l.Consumer.CachedInfo().Delivered.Consumer
		background.Go(func() { l.refreshWhileActive(working) })
	}
	capacity := l.Concurrency + maxPrefetch
	if l.Gate != nil {
		capacity += MaxHeld
	}
	l.queue = make(chan *Delivery, capacity)
	for range l.Concurrency {
		workers.Go(func() { l.work(working) })
	}
	err := l.fetch(ctx)
	if l.Gate != nil {
		l.Gate.Close()
	}
	close(l.queue)

	finished := make(chan struct{})
	go func() { workers.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-working.Done():
		l.work(working) // The context has ended, so this only requeues.
		select {
		case <-finished:
		case <-time.After(natsio.RequestTimeout):
			err = ErrStuck
		}
	}
	abort()
	background.Wait()
	_ = l.JS.Conn().FlushTimeout(natsio.RequestTimeout) // A lost ack only causes another delivery.
	return err
}

func (l *Loop) openAccounts() {
	l.Budget = cmp.Or(l.Budget, processBudget)
	if l.Evict {
		l.small, l.large = l.Budget.small.open(smallPull, l.inFlight.evictIdle), l.Budget.large.open(0, l.inFlight.evictIdle)
	} else {
		l.small, l.large = l.Budget.small.open(smallPull, nil), l.Budget.large.open(smallPull, nil)
	}
	l.bodies = l.Budget.bodies.open(1, nil)
}

// work runs one worker until the queue is closed and empty. After ctx has ended, it requeues the messages.
func (l *Loop) work(ctx context.Context) {
	worker := l.NewWorker(ctx)
	defer worker.Close()
	for d := range l.queue {
		ack := (*Delivery).Requeue
		if ctx.Err() == nil {
			ack = worker.Handle(ctx, d)
		}
		d.Release(ack)
	}
}

// extendDeadlines keeps NATS from redelivering the messages that are queued or being handled.
// It gives up a delivery whose own deadline has passed.
func (l *Loop) extendDeadlines(ctx context.Context) {
	for l.sleepWhileActive(ctx, l.ExtendEvery) {
		for _, d := range l.inFlight.dueForExtension() {
			limit := d.deadline.Load()
			if limit != nil && time.Now().After(limit.at) && d.deadline.CompareAndSwap(limit, nil) {
				l.inFlight.forget(d)
				go limit.expire()
				continue
			}
			_ = d.InProgress() // If this is lost, NATS delivers the message again.
		}
	}
}

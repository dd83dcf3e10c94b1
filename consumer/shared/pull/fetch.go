package pull

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

const (
	// pullTime is how long a pull request waits for messages. It is short so that a shutdown can wait until the request
	// expires. An abandoned request would use up attempts of events that no handler has seen.
	pullTime = time.Second
	// prefetchTime is how much work the loop fetches ahead of its workers. A larger value would keep events from other
	// processes, and a crash would interrupt more deliveries.
	prefetchTime = 50 * time.Millisecond
	maxPrefetch  = 1024
)

// demand is the size that the next pull request should have, as estimated from the previous request.
type demand struct {
	bytes int
	// required means that the next message does not fit into a waiting request, so the loop must wait for the bytes.
	required bool
}

// fetch fills the queue until ctx ends. It fetches only as many messages as the workers have recently been able to handle.
//
// An active loop keeps a pull request waiting at the server. That request asks for few bytes, because hundreds of loops
// may be waiting. When a backlog or a large message needs more bytes, the loop reserves them for a request that does not wait,
// so that it holds the reservation only briefly.
func (l *Loop) fetch(ctx context.Context) error {
	var pulls sync.WaitGroup
	defer pulls.Wait()
	var demanded atomic.Pointer[demand]
	pull := func(r request, account *account, reserved int) {
		got, queued := l.pull(ctx, r, account, reserved)
		if next := demandAfter(r, got, l.Budget.idlePull()); next != nil {
			demanded.Store(next)
		}
		l.inFlight.unreserve(r.Batch - queued)
	}
	for pace := (pace{since: time.Now()}); ctx.Err() == nil; {
		if l.JS.Conn().IsClosed() {
			return nats.ErrConnectionClosed
		}
		if !l.JS.Conn().IsConnected() {
			natsio.Sleep(ctx, natsio.RetryPause)
			continue
		}
		if l.isIdle() {
			l.waitIdle(ctx)
			continue
		}
		count := l.inFlight.reserve(l.Concurrency + pace.prefetch(l.inFlight.finished()))
		if count == 0 {
			select {
			case <-l.inFlight.pullDue:
			case <-ctx.Done():
			}
			continue
		}
		need := demanded.Swap(nil)
		switch account := l.reserveFor(ctx, need); {
		case account != nil:
			pull(request{Batch: count, MaxBytes: need.bytes, NoWait: true}, account, need.bytes)
		case ctx.Err() == nil:
			reserved := l.Budget.idlePull()
			if !l.small.tryReserve(reserved) {
				reserved = 0 // No message fits into one byte, but NATS reports an overflow when a message is available.
			}
			pulls.Go(func() { pull(request{Batch: count, MaxBytes: max(reserved, 1), Expires: pullTime}, l.small, reserved) })
		}
	}
	return nil
}

// reserveFor reserves the bytes of a demand and returns the account that holds them.
// It returns nil if there is no demand, or if the bytes are not available.
func (l *Loop) reserveFor(ctx context.Context, need *demand) *account {
	if need == nil {
		return nil
	}
	account := l.large
	if need.bytes <= smallPull {
		account = l.small
	}
	if account.tryReserve(need.bytes) || need.required && account.reserve(ctx, need.bytes) == nil {
		return account
	}
	return nil
}

// demandAfter estimates the size of the next request from the outcome of the previous request.
// It returns nil if a waiting request for idlePull bytes is enough.
func demandAfter(r request, got outcome, idlePull int) *demand {
	switch {
	case got.overflowed && got.messages == 0 && r.MaxBytes < smallPull:
		return &demand{bytes: smallPull, required: true}
	case got.overflowed && got.messages == 0 && r.MaxBytes < largePull:
		return &demand{bytes: largePull, required: true}
	case got.overflowed && got.messages == 0: // The server has an unusually large max_payload.
		return &demand{bytes: 2 * r.MaxBytes, required: true}
	case got.overflowed, got.messages == r.Batch && got.bytes > idlePull:
		return &demand{bytes: min(max(2*r.Batch*(got.bytes/got.messages), smallPull), largePull)}
	default:
		return nil
	}
}

// pull sends one request and queues its messages. The account has already reserved the request's bytes.
func (l *Loop) pull(ctx context.Context, r request, account *account, reserved int) (got outcome, queued int) {
	got, err := l.send(ctx, r, func(message *nats.Msg) {
		charge := min(message.Size(), reserved)
		reserved -= charge
		account.receive(charge)
		d, err := l.newDelivery(message, account, charge)
		isNew := err == nil && l.inFlight.add(d)
		if isNew {
			queued++
		} else {
			account.release(charge)
		}
		switch {
		case isNew && l.Gate == nil:
			l.queue <- d
		case isNew:
			l.Gate.Receive(ctx, d)
		case err == nil && l.Gate != nil:
			l.Gate.ReceiveAgain(d.Meta)
		}
	})
	account.cancel(reserved)
	l.idle.foundNothing.Store(err == nil && got == outcome{} && !r.NoWait)
	if err != nil {
		natsio.Sleep(ctx, natsio.RetryPause) // The caller of Run watches the consumer and reports lasting faults.
	}
	return got, queued
}

// pace measures how many messages the workers finish in prefetchTime.
type pace struct {
	// since is the start of the current period, and released is the number of finished messages at that time.
	since    time.Time
	released uint64
	// recent is the result of the previous period.
	recent int
}

// prefetch returns how many messages to fetch ahead, given the total number of finished messages.
func (p *pace) prefetch(released uint64) int {
	elapsed, done := time.Since(p.since), int(released-p.released)
	if elapsed < prefetchTime {
		return min(max(p.recent, done), maxPrefetch)
	}
	*p = pace{time.Now(), released, int(float64(done) * float64(prefetchTime) / float64(elapsed))}
	return min(p.recent, maxPrefetch)
}

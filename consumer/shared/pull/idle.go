package pull

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// RefreshPeriod is the default of Loop.RefreshEvery.
const RefreshPeriod = 5 * time.Second

// These times are multiples of Loop.RefreshEvery.
const (
	// idleRequestPeriods is how long the request of an idle loop waits. By default, that is less than the 2 minutes for which NATS
	// forwards the replies to a request from another account.
	idleRequestPeriods = 18
	// heartbeatPeriods is how often NATS confirms that it still has that request.
	heartbeatPeriods = 3
)

// idleState decides when a loop is idle. A loop is idle if it holds no message, its last pull request found none, and the consumer
// has no unacknowledged message and has delivered none between two calls of Refresh.
type idleState struct {
	// foundNothing is set if the last pull request has expired without a message. That also shows that the consumer responds.
	foundNothing atomic.Bool
	// quietAt is nil unless the last refresh found the consumer quiet. It is the number of messages that the loop had finished by then.
	quietAt atomic.Pointer[uint64]
	// ended is nil while the loop is active. The channel is closed when the loop stops being idle.
	ended atomic.Pointer[chan struct{}]

	// refreshing serializes the calls of Refresh, and guards delivered, which is the consumer's number of deliveries at the last call.
	refreshing sync.Mutex
	delivered  uint64
}

func (l *Loop) isIdle() bool {
	quietAt := l.idle.quietAt.Load()
	return quietAt != nil && l.inFlight.isEmpty() && l.idle.foundNothing.Load() && *quietAt == l.inFlight.finished()
}

// sleepWhileActive waits until the loop is active, and then sleeps. It returns false if ctx has ended.
func (l *Loop) sleepWhileActive(ctx context.Context, period func() time.Duration) bool {
	if ended := l.idle.ended.Load(); ended != nil {
		<-*ended // waitIdle returns before the context of any caller ends.
	}
	return natsio.Sleep(ctx, period())
}

// refreshWhileActive calls Refresh regularly until ctx ends, except while the loop is idle.
func (l *Loop) refreshWhileActive(ctx context.Context) {
	for l.sleepWhileActive(ctx, func() time.Duration { return l.RefreshEvery }) {
		if l.idle.ended.Load() == nil {
			l.refresh(ctx)
		}
	}
}

func (l *Loop) refresh(ctx context.Context) {
	l.idle.refreshing.Lock()
	defer l.idle.refreshing.Unlock()
	l.idle.quietAt.Store(nil)
	finished := l.inFlight.finished()
	consumer := l.Refresh(ctx)
	if consumer == nil {
		return
	}
	if consumer.NumAckPending == 0 && consumer.Delivered.Consumer == l.idle.delivered {
		l.idle.quietAt.Store(&finished)
	}
	l.idle.delivered = consumer.Delivered.Consumer
}

// waitIdle returns when the consumer has a message, when the loop cannot be sure that it has none, or when ctx ends. It calls Refresh
// first, so that no message is handled with outdated settings.
//
// It waits with a pull request for one byte. No message fits, so NATS reports an overflow and delivers nothing. Unlike an ordinary
// request, this request can therefore be abandoned at any time, and it needs no memory.
func (l *Loop) waitIdle(ctx context.Context) {
	ended := make(chan struct{})
	l.idle.ended.Store(&ended)
	defer close(ended)
	defer l.idle.ended.Store(nil)
	l.idle.foundNothing.Store(false)

	interrupted := l.JS.Conn().StatusChanged(nats.RECONNECTING, nats.CLOSED)
	defer l.JS.Conn().RemoveStatusListener(interrupted)
	for l.idleRequestExpires(ctx, interrupted) {
		continue
	}
	if ctx.Err() == nil && l.JS.Conn().IsConnected() {
		l.refresh(ctx)
	}
}

// idleRequestExpires sends one request for waitIdle, and reports whether it has expired without any news.
func (l *Loop) idleRequestExpires(ctx context.Context, interrupted <-chan nats.Status) bool {
	r := request{Batch: 1, MaxBytes: 1, Expires: idleRequestPeriods * l.RefreshEvery, Heartbeat: heartbeatPeriods * l.RefreshEvery}
	replies := make(chan *nats.Msg, idleRequestPeriods/heartbeatPeriods+1)
	inbox, err := l.publish(r, replies)
	if err != nil {
		return false
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	for l.JS.Conn().IsConnected() {
		select {
		case reply := <-replies:
			if status := reply.Header.Get("Status"); status != statusHeartbeat {
				return status == statusExpired
			}
		case <-time.After(r.Heartbeat + time.Second): // A server that crashes may lose the request without a reply.
			return false
		case <-interrupted:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return false
}

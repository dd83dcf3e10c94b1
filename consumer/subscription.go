package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// settings is the subscription and its consumer's state, as of the latest lookup.
type settings struct {
	*subscription.Subscription
	info *jetstream.ConsumerInfo
}

var (
	errNoSubscription = errors.New("the consumer does not belong to a WebhookSubscription")
	errDeleted        = errors.New("the subscription was deleted")
	errRenamed        = errors.New("another subscription has taken over the consumer")
	errRequeueing     = errors.New("spec.http was removed recently, and the pending events are being requeued")
	errHTTPDelivery   = errors.New("the subscription has spec.http, so a dispatcher delivers its events")
)

// awaitConsumer finds the subscription's consumer. It retries for long enough to cover an election, or a subscription
// that is applied together with its application.
func (r *runner) awaitConsumer(ctx context.Context) (found jetstream.Consumer, err error) {
	var once sync.Once
	isTemporary := func(err error) bool {
		if errors.Is(err, errNoSubscription) || errors.Is(err, errHTTPDelivery) || r.js.Conn().IsClosed() || ctx.Err() != nil {
			return false
		}
		once.Do(func() { r.Logger.Warn("cannot find the subscription; still trying", "error", err) })
		return true
	}
	err = natsio.Retry(ctx, isTemporary, func() error {
		found, err = r.find(ctx)
		return err
	})
	if err != nil {
		err = fmt.Errorf("hookjet consumer: subscription %s/%s on stream %s: %w; check that it is Ready, and that Stream is its status.stream",
			r.Namespace, r.Subscription, r.Stream, err)
	}
	return found, err
}

// find looks up the consumer. If Config.Consumer is empty and the default name does not match, find searches the stream.
func (r *runner) find(ctx context.Context) (jetstream.Consumer, error) {
	r.consumerName = cmp.Or(r.Consumer, wire.Consumer(r.Namespace, r.Subscription))
	found, err := r.lookUp(ctx)
	if err == nil && r.current.Load().Name != r.Subscription {
		err = errRenamed
	}
	if err == nil || r.Consumer != "" {
		return found, err
	}
	searching, cancel := context.WithTimeout(ctx, natsio.RequestTimeout)
	defer cancel()
	// Credentials for a single consumer do not allow a search, so the first error is more useful than the search's error.
	if stream, openErr := natsio.Open(searching, r.js, r.Stream); openErr == nil {
		if renamed, searchErr := subscription.Find(searching, stream, r.Namespace, r.Subscription); searchErr == nil {
			r.consumerName = renamed.Name
			return r.lookUp(ctx)
		}
	}
	return nil, err
}

// lookUp opens the consumer, checks that an application may read it, and updates the settings.
func (r *runner) lookUp(ctx context.Context) (jetstream.Consumer, error) {
	found, sub, err := subscription.Open(ctx, r.js, r.Stream, r.consumerName)
	switch {
	case err != nil:
		return nil, err
	case sub == nil:
		return nil, errNoSubscription
	case sub.IsDeleted():
		return nil, errDeleted
	case sub.Requeueing:
		return nil, errRequeueing
	case sub.Pushed:
		return nil, errHTTPDelivery
	}
	r.current.Store(&settings{sub, found.CachedInfo()})
	return found, nil
}

// refreshSettings updates the settings, and returns the consumer's state. After an error it returns nil. It logs only the first of
// consecutive errors.
func (r *runner) refreshSettings(ctx context.Context) *jetstream.ConsumerInfo {
	found, err := r.lookUp(ctx)
	if err != nil && !r.isUnreachable && ctx.Err() == nil {
		r.Logger.Warn("cannot reach the subscription; still trying", "error", err)
	}
	if r.isUnreachable = err != nil; r.isUnreachable {
		return nil
	}
	return found.CachedInfo()
}

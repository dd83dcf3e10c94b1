package backfills

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/route"
)

const (
	// leaseDuration is how long the other dispatchers wait after a dispatcher has died during a run.
	leaseDuration = 15 * time.Second
	renewEvery    = leaseDuration / 3
)

// ErrLeased means that another dispatcher is running the endpoint's backfill.
var ErrLeased = errors.New("another dispatcher is running this backfill")

type lease struct {
	Expires time.Time `json:"expires"`
}

// WithLease calls work while it holds an endpoint's lease, so that one dispatcher at a time uses the provider's API. It cancels the
// context of work if the lease cannot be renewed.
func (s Store) WithLease(ctx context.Context, endpoint route.Key, work func(context.Context) error) error {
	key := keyOf(endpoint, "lease")
	held, revision, err := get[lease](ctx, s, key)
	if err != nil {
		return err
	}
	// An expiry far in the future comes from a wrong clock, and must not block the backfill until then.
	if left := time.Until(held.Expires); left > 0 && left < 4*leaseDuration {
		return ErrLeased
	}
	extend := func(by time.Duration) (err error) {
		// The write is not canceled with ctx, because the lease could not be released without the new revision.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		defer cancel()
		revision, err = update(ctx, s, key, lease{time.Now().Add(by)}, revision)
		return err
	}
	if err := extend(leaseDuration); errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return ErrLeased
	} else if err != nil {
		return err
	}

	leased, cancel := context.WithCancelCause(ctx)
	released := make(chan struct{})
	go func() {
		defer close(released)
		for natsio.Sleep(leased, renewEvery) {
			if err := extend(leaseDuration); err != nil {
				cancel(err)
				return
			}
		}
		_ = extend(-leaseDuration) // If this fails, the lease expires.
	}()
	defer func() { cancel(nil); <-released }()
	if err = work(leased); err != nil && leased.Err() != nil {
		return context.Cause(leased)
	}
	return err
}

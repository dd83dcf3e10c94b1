// Package allocator changes the reservations of streams in NATS, and creates the streams that are created on first use. Package pool
// decides what each reservation should be.
//
// Every dispatcher runs an Allocator, and every Allocator handles every request. They need no leader: they compute the same results
// from the same streams, and NATS itself refuses a reservation that does not fit.
//
// Start with Allocator.Run, and then with resize.
package allocator

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/pool"
)

const (
	// trimInterval is how often unused space goes back to a pool that is not short.
	trimInterval = time.Minute
	// maxRequestedBytes limits what one request can add to a stream. It is more than the largest body.
	maxRequestedBytes = 256 << 20
)

// Allocator keeps the reservations of all streams in line with what the streams need.
type Allocator struct {
	js       jetstream.JetStream
	log      *slog.Logger
	warnings rate.Sometimes
	state    *state
	// observed has a value after Observe has got a new listing.
	observed chan struct{}
}

// New returns an Allocator, and registers its metrics.
func New(js jetstream.JetStream, registry prometheus.Registerer, log *slog.Logger) *Allocator {
	a := &Allocator{js: js, log: log, warnings: rate.Sometimes{Interval: time.Minute}, state: newState(), observed: make(chan struct{}, 1)}
	registry.MustRegister(collector{a.state})
	return a
}

// Observe gives the Allocator a new listing of all streams. The listing must have been requested at the given time or later.
func (a *Allocator) Observe(streams natsio.Listing, requestedAt time.Time) {
	a.state.observe(streams, requestedAt)
	select {
	case a.observed <- struct{}{}:
	default: // A rebalancing is already due.
	}
}

// Run responds to requests for room, and rebalances the pool after each call of Observe, until ctx ends.
func (a *Allocator) Run(ctx context.Context) {
	select { // Without a listing, the Allocator would not know what is free.
	case <-a.observed:
	case <-ctx.Done():
		return
	}
	requests, err := a.js.Conn().Subscribe(wire.RoomSubject, func(message *nats.Msg) { go a.respond(ctx, message) })
	if err != nil {
		a.warn(ctx, err)
		return
	}
	defer requests.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	for trimmedAt := time.Now(); ; {
		trimUnused := time.Since(trimmedAt) > trimInterval
		if trimUnused {
			trimmedAt = time.Now()
		}
		a.warn(ctx, errors.Join(a.shrinkAll(ctx, trimUnused), a.resizeAll(ctx, a.state.growing(), false)))
		select {
		case <-a.observed:
		case <-ctx.Done():
			return
		}
	}
}

func (a *Allocator) respond(ctx context.Context, message *nats.Msg) {
	var request natsio.RoomRequest
	var reply natsio.RoomReply
	err := json.Unmarshal(message.Data, &request)
	if err == nil {
		reply.HasRoom, err = a.makeRoom(ctx, request)
	}
	if err != nil && !reply.HasRoom {
		a.warn(ctx, err)
		reply.Error = err.Error()
	}
	encoded, _ := json.Marshal(reply) // Plain data always marshals.
	_ = message.Respond(encoded)      // If the reply is lost, the writer asks again.
}

// makeRoom lets the stream of a request grow. If the pool is short, it lowers the reservations of other streams first.
func (a *Allocator) makeRoom(ctx context.Context, request natsio.RoomRequest) (hasRoom bool, err error) {
	if request.Stream == "" {
		a.state.setWaiting(request.Bytes)
		return false, a.shrinkAll(ctx, false)
	}
	needed := min(max(request.Bytes, 0), maxRequestedBytes)
	claim, err := a.resize(ctx, request.Stream, needed, false)
	if errors.Is(err, jetstream.ErrStreamNotFound) { // The namespace may be newer than the last listing.
		claim, err = a.resizeAfterListing(ctx, request.Stream, needed)
	}
	if err == nil && claim.WantsMore() {
		a.warn(ctx, a.shrinkAll(ctx, false))
		claim, err = a.resize(ctx, request.Stream, needed, false)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil && claim.HasRoom(), err
}

// resizeAfterListing is like resize, but first lists the streams, unless that was done a moment ago.
func (a *Allocator) resizeAfterListing(ctx context.Context, name string, needed int64) (pool.Claim, error) {
	var err error
	a.state.relistings.Do(func() {
		requestedAt := time.Now()
		var streams natsio.Listing
		if streams, err = natsio.Streams(ctx, a.js); err == nil {
			a.Observe(streams, requestedAt)
		}
	})
	if err != nil {
		return pool.Claim{}, err
	}
	return a.resize(ctx, name, needed, false)
}

func (a *Allocator) shrinkAll(ctx context.Context, trimUnused bool) error {
	return a.resizeAll(ctx, a.state.shrinking(trimUnused), trimUnused)
}

func (a *Allocator) resizeAll(ctx context.Context, names []string, trimUnused bool) error {
	return natsio.Each(names, func(_ int, name string) error {
		if _, err := a.resize(ctx, name, 0, trimUnused); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

func (a *Allocator) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		a.warnings.Do(func() {
			a.log.Warn("cannot change the space that a stream reserves, so it keeps its size", "error", err)
		})
	}
}

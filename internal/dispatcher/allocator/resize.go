package allocator

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// minGrowth is the size below which a refused growth is not halved and tried again.
const minGrowth = 1 << 20

// resize gives one stream the reservation that it should have now, and returns its claim afterwards.
//
// NATS can only replace a stream's whole configuration, and cannot compare it first. If the controller writes between the read and the
// write below, its change is undone, and it repeats the change when NATS reports this update. An outdated max_bytes deletes no event,
// because NATS applies it only to new messages in a stream that has DiscardNew.
func (a *Allocator) resize(ctx context.Context, name string, needed int64, trimUnused bool) (pool.Claim, error) {
	defer a.state.lockStream(name)()
	ctx, cancel := context.WithTimeout(ctx, natsio.RequestTimeout)
	defer cancel()
	stream, err := a.openOrCreate(ctx, name)
	if err != nil {
		return pool.Claim{}, fmt.Errorf("stream %s: %w", name, err)
	}
	config, claim := stream.CachedInfo().Config, pool.ClaimOf(stream.CachedInfo())
	if claim.Needed = needed; !streammeta.IsManaged(config) || claim.Limit == 0 {
		return claim, nil
	}
	config.MaxBytes = a.state.book(name, claim, trimUnused)
	defer func() { a.state.record(name, claim) }()
	for config.MaxBytes != claim.Reserved {
		_, err := a.js.UpdateStream(ctx, config)
		switch growth := config.MaxBytes - claim.Reserved; {
		case err == nil:
			claim.Reserved = config.MaxBytes
		case !natsio.CannotReserve(err):
			return claim, fmt.Errorf("stream %s: %w", name, err)
		case growth > minGrowth:
			config.MaxBytes -= growth / 2
		default:
			a.state.record(name, claim)
			a.state.setExhausted()
			return claim, nil
		}
	}
	return claim, nil
}

// openOrCreate opens a stream. It first creates the stream if it does not exist and the controller has recorded its configuration.
func (a *Allocator) openOrCreate(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := natsio.Open(ctx, a.js, name)
	config := a.state.deferred(name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) || config == nil {
		return stream, err
	}
	_, err = a.js.CreateStream(ctx, *config)
	if natsio.CannotReserve(err) {
		a.state.setExhausted()
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // Another dispatcher may have been faster.
		return nil, err
	}
	return natsio.Open(ctx, a.js, name)
}

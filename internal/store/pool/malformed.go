package pool

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrMalformedShareFull means that malformed requests have used up their share of a stream.
var ErrMalformedShareFull = errors.New("malformed requests have used up their share of the dead-letter stream or the Object Store")

// CheckMalformedShare returns the state of a dead-letter stream or a body store. It returns ErrMalformedShareFull if the stream has
// half of its limit, or three quarters of a reservation that cannot grow. A broken sender therefore cannot fill the whole stream.
func CheckMalformedShare(ctx context.Context, js jetstream.JetStream, name string) (jetstream.StreamState, error) {
	stream, err := OpenWithRoom(ctx, js, name, 0)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if c := ClaimOf(stream.CachedInfo()); c.Limit > 0 && c.Used >= min(c.Limit/2, c.Reserved/4*3) {
		err = ErrMalformedShareFull
	}
	return stream.CachedInfo().State, err
}

package pool

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// MakeRoom lets a stream that has just been opened grow, if it is due to grow or lacks the space for the given bytes. It returns the
// stream with its current size. Call it before any decision that depends on how full the stream is.
//
// It is not an error if the stream cannot grow. If the result is not known, MakeRoom returns the given stream and an error.
func MakeRoom(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, bytes int64) (jetstream.Stream, error) {
	name, claim := stream.CachedInfo().Config.Name, ClaimOf(stream.CachedInfo())
	if claim.Needed = bytes; !claim.WantsMore() {
		return stream, nil
	}
	if err := natsio.RequestRoom(ctx, js.Conn(), name, bytes); err != nil && !errors.Is(err, natsio.ErrNoRoom) {
		return stream, err
	}
	grown, err := natsio.Open(ctx, js, name)
	if err != nil {
		return stream, err
	}
	return grown, nil
}

// OpenWithRoom opens a stream, and calls MakeRoom.
func OpenWithRoom(ctx context.Context, js jetstream.JetStream, name string, bytes int64) (jetstream.Stream, error) {
	stream, err := natsio.Open(ctx, js, name)
	if err != nil {
		return nil, err
	}
	return MakeRoom(ctx, js, stream, bytes)
}

const (
	// refusalLifetime is how long a Requester repeats a refusal without asking again.
	refusalLifetime = 250 * time.Millisecond
	// replyLifetime is the same time for any other reply. It covers the writes that NATS refused just before the stream grew.
	replyLifetime = 10 * time.Millisecond
)

// Requester calls natsio.RequestRoom for many goroutines. It sends one request at a time for each stream, and shares the reply.
// The zero value is ready to use.
type Requester struct {
	mu       sync.Mutex
	requests map[string]*request // by stream name
}

type request struct {
	done chan struct{}
	err  error
}

// Request is like natsio.RequestRoom. It returns when ctx ends, even if the connection is stalled.
func (r *Requester) Request(ctx context.Context, conn *nats.Conn, stream string, bytes int64) error {
	r.mu.Lock()
	shared := r.requests[stream]
	if shared == nil {
		if r.requests == nil {
			r.requests = map[string]*request{}
		}
		shared = &request{done: make(chan struct{})}
		r.requests[stream] = shared
		go r.send(context.WithoutCancel(ctx), conn, stream, bytes, shared)
	}
	r.mu.Unlock()
	select {
	case <-shared.done:
		return shared.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Requester) send(ctx context.Context, conn *nats.Conn, stream string, bytes int64, shared *request) {
	shared.err = natsio.RequestRoom(ctx, conn, stream, bytes)
	close(shared.done)
	lifetime := replyLifetime
	if errors.Is(shared.err, natsio.ErrNoRoom) {
		lifetime = refusalLifetime
	}
	time.Sleep(lifetime)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.requests, stream)
}

package receiver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// errGrowing means that NATS refused a write, and that the stream has grown or may be growing. The write should be repeated.
var errGrowing = errors.New("the stream is growing")

// makeRoom asks the dispatchers for space if a write has failed because its stream is full or does not exist yet. Receivers have no
// right to change streams. It returns errGrowing, or else the write's own error.
func (r *Receiver) makeRoom(writeErr error, stream string, bytes int, timeout time.Duration) error {
	isMissing := errors.Is(writeErr, jetstream.ErrNoStreamResponse) || errors.Is(writeErr, jetstream.ErrStreamNotFound)
	if !isMissing && !natsio.Full(writeErr) {
		return writeErr
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	switch err := r.room.Request(ctx, r.js.Conn(), stream, int64(bytes)+recordOverhead); {
	case err == nil:
		return errGrowing
	case errors.Is(err, natsio.ErrNoRoom):
		return writeErr
	default:
		return fmt.Errorf("%w: %w, after %w", errGrowing, err, writeErr)
	}
}

// makeRoom is like Receiver.makeRoom. It does not ask after the deadline, because each event of a batch would add its own timeout.
func (in *ingestion) makeRoom(writeErr error, stream string, bytes int) error {
	if time.Now().After(in.deadline) {
		return writeErr
	}
	return in.receiver.makeRoom(writeErr, stream, bytes, in.attemptTimeout())
}

// withRoom calls attempt again for as long as its stream is growing, for up to roomTimeout. An ingestion has its own retries.
func (r *Receiver) withRoom(stream string, bytes int, attempt func() error) error {
	whileGrowing, deadline := retryPolicy, time.Now().Add(roomTimeout)
	whileGrowing.IsTemporary = func(err error) bool { return errors.Is(err, errGrowing) }
	return whileGrowing.Do(context.Background(), deadline, func() error {
		return r.makeRoom(attempt(), stream, bytes, time.Until(deadline))
	})
}

// recordOverhead is an upper estimate of the bytes that NATS stores in addition to a message or the parts of a body.
const recordOverhead = 1 << 10

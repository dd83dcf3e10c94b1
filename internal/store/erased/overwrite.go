package erased

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Overwrite deletes a message, and makes every replica write the message's block file again with random bytes in its place.
// An ordinary deletion only marks the message as deleted. The result is false if the message was already gone.
func Overwrite(ctx context.Context, stream jetstream.Stream, sequence uint64) (wasStored bool, err error) {
	err = stream.SecureDeleteMsg(ctx, sequence)
	if err != nil && IsGone(ctx, stream, sequence) {
		return false, nil
	}
	return err == nil, err
}

// IsGone reports whether the stream's leader confirms that the stream has no message with the sequence.
func IsGone(ctx context.Context, stream jetstream.Stream, sequence uint64) bool {
	_, err := stream.GetMsg(ctx, sequence)
	return errors.Is(err, jetstream.ErrMsgNotFound)
}

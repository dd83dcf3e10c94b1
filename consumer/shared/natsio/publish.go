package natsio

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ElectionTimeout is how long an operation is retried so that it survives an election, which takes up to 9 s.
const ElectionTimeout = 15 * time.Second

// TooLarge reports whether the error means that a message exceeds the size limit of the server or the stream.
func TooLarge(err error) bool {
	const overStreamMessageSize = 10054
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, &jetstream.APIError{ErrorCode: overStreamMessageSize})
}

// Publish stores a message, and retries for up to ElectionTimeout. The message must have a Nats-Msg-Id, so that a retry
// cannot store it twice. If the message names its stream in Nats-Expected-Stream, Publish asks for room when that stream is full.
func Publish(ctx context.Context, js jetstream.JetStream, message *nats.Msg) (ack *jetstream.PubAck, err error) {
	isTemporary := func(err error) bool { return !Full(err) && !OutOfStorage(err) && !TooLarge(err) }
	retry := RetryPolicy{FirstPause: 5 * time.Millisecond, MaxPause: 250 * time.Millisecond, IsTemporary: isTemporary}
	err = retry.Do(ctx, time.Now().Add(ElectionTimeout), func() error {
		attempt, cancel := context.WithTimeout(ctx, RequestTimeout)
		defer cancel()
		ack, err = js.PublishMsg(attempt, message)
		if stream := message.Header.Get(jetstream.ExpectedStreamHeader); Full(err) && stream != "" {
			const recordOverhead = 64
			if roomErr := RequestRoom(ctx, js.Conn(), stream, int64(message.Size()+recordOverhead)); !errors.Is(roomErr, ErrNoRoom) {
				return cmp.Or(roomErr, errors.New("the stream has just grown"))
			}
		}
		return err
	})
	return ack, err
}

// PublishAll stores messages in order, without waiting for a round trip between them. Each message must have a Nats-Msg-Id.
// After an error, PublishAll returns the PubAcks of the messages before the failed message.
func PublishAll(ctx context.Context, js jetstream.JetStream, messages []*nats.Msg) ([]*jetstream.PubAck, error) {
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i, message := range messages {
		futures[i], _ = js.PublishMsgAsync(message) // After an error, Publish below tries again.
	}
	waiting, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	acks := make([]*jetstream.PubAck, 0, len(messages))
	for i, future := range futures {
		ack := await(waiting, future)
		if ack == nil {
			var err error
			if ack, err = Publish(ctx, js, messages[i]); err != nil {
				return acks, err
			}
		}
		acks = append(acks, ack)
	}
	return acks, nil
}

// await returns nil if the publish failed or ctx ended first.
func await(ctx context.Context, future jetstream.PubAckFuture) *jetstream.PubAck {
	if future == nil {
		return nil
	}
	select {
	case ack := <-future.Ok():
		return ack
	case <-future.Err(): //nolint:errcheck // the caller tries again with Publish
	case <-ctx.Done():
	}
	return nil
}

// Delete deletes a message. It also succeeds if another process has just deleted the message.
func Delete(ctx context.Context, stream jetstream.Stream, sequence uint64) error {
	err := stream.DeleteMsg(ctx, sequence)
	if err != nil {
		if _, again := stream.GetMsg(ctx, sequence); errors.Is(again, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}

package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// batchSize and batchBytes limit how many events are copied at a time. NATS disconnects a client that has 64 MiB waiting for it.
const batchSize, batchBytes = 256, 24 << 20

// unreservedShare is the share of a dead-letter stream that retired and orphaned events may fill. The rest is reserved for events
// that an application fails, so that an abandoned subscription cannot take that space from the other subscriptions.
const unreservedShare = 0.9

var errNoSpace = errors.New("the stream has no space for more dead letters")

// failure is an event that must be dead-lettered, and the cause.
type failure struct {
	sequence uint64
	deadletter.Cause
}

// failuresOf returns a failure with the same cause for each event.
func failuresOf(events []uint64, cause deadletter.Cause) (failures []failure) {
	for _, sequence := range events {
		failures = append(failures, failure{sequence, cause})
	}
	return failures
}

// deadLetter copies events to the dead-letter stream in order, and acknowledges each event after its copy is stored.
// It returns the number of failures, from the start of the list, that need no more work.
func (c *Consumer) deadLetter(ctx context.Context, failures []failure) (done int, err error) {
	for done < len(failures) && err == nil {
		var batch []*nats.Msg
		batch, err = c.readBatch(ctx, failures[done:])
		if err != nil {
			break
		}
		present := slices.DeleteFunc(slices.Clone(batch), func(m *nats.Msg) bool { return m == nil })
		published, publishErr := c.publish(ctx, present)
		if publishErr != nil {
			batch = batch[:slices.Index(batch, present[published])]
		}
		err = errors.Join(publishErr, c.acknowledge(ctx, failures[done:done+len(batch)]))
		done += len(batch)
	}
	return done, err
}

// readBatch reads the events of the first failures, up to batchSize or batchBytes, and returns their dead letters.
// A dead letter is nil if its event no longer exists.
func (c *Consumer) readBatch(ctx context.Context, failures []failure) (batch []*nats.Msg, err error) {
	var bytes atomic.Int64
	// The size of an event is not known before it is read, so each chunk assumes the largest size.
	for chunk := range slices.Chunk(failures, int(max(batchBytes/max(c.finder.js.Conn().MaxPayload(), 1), 1))) {
		deadLetters := make([]*nats.Msg, len(chunk))
		err = natsio.Each(chunk, func(i int, f failure) error {
			event, err := c.stream.GetMsg(ctx, f.sequence)
			// A client can name any sequence in a term, including an event of another endpoint.
			if err == nil && wire.Matches(event.Subject, c.Scope()) {
				deadLetters[i] = deadletter.Of(event, c.ConsumerInfo, c.Owner, f.Cause)
				bytes.Add(int64(len(event.Data)))
			}
			return ignore(err, jetstream.ErrMsgNotFound)
		})
		batch = append(batch, deadLetters...)
		if err != nil || len(batch) >= batchSize || bytes.Load() >= batchBytes {
			break
		}
	}
	return batch, err
}

// acknowledge acknowledges dead-lettered events, so that NATS stops delivering them.
func (c *Consumer) acknowledge(ctx context.Context, failures []failure) error {
	return natsio.Each(failures, func(_ int, f failure) error {
		needsNoAck := f.Reason == deadletter.Terminated || f.sequence > c.Delivered.Stream
		// Without explicit acks, an ack also covers all earlier events. That is safe only for retirement, which goes in order.
		coversOthers := c.Config.AckPolicy != jetstream.AckExplicitPolicy && f.Reason != deadletter.Retired
		if needsNoAck || coversOthers {
			return nil
		}
		return natsio.Ack(ctx, c.finder.js.Conn(), c.ConsumerInfo, f.sequence)
	})
}

// deadLetterUnread dead-letters the consumer's undelivered events, from the given first event up to and including the sequence
// "limit".
// It returns the sequence up to which these events have dead letters.
func (c *Consumer) deadLetterUnread(ctx context.Context, first *natsio.Message, limit uint64, cause deadletter.Cause) (uint64, error) {
	through := first.Sequence - 1
	if err := c.checkSpace(ctx, first); err != nil {
		return through, err
	}
	unread := natsio.Range{From: first.Sequence, Through: limit, Filters: subscription.Filters(c.ConsumerInfo)}
	for batch, err := range natsio.Batches(natsio.Scan(ctx, c.stream.Stream, unread), batchSize) {
		if err != nil {
			return through, err
		}
		deadLetters := make([]*nats.Msg, len(batch))
		for i, event := range batch {
			deadLetters[i] = deadletter.Of(event, c.ConsumerInfo, c.Owner, cause)
		}
		if published, err := c.publish(ctx, deadLetters); err != nil {
			return batch[published].Sequence - 1, err
		}
		through = batch[len(batch)-1].Sequence
	}
	return limit, nil
}

// publish stores dead letters in order. It returns the number of dead letters, from the start of the list, that were stored or
// dropped. It returns an error if that number is less than the length of the list.
func (c *Consumer) publish(ctx context.Context, deadLetters []*nats.Msg) (int, error) {
	fitting := len(deadLetters)
	if c.leavesReserve && fitting > 0 {
		needed := 0
		for _, deadLetter := range deadLetters {
			needed += deadLetter.Size()
		}
		free, err := c.freeSpace(ctx, needed)
		if err != nil {
			return 0, err
		}
		for fitting = 0; fitting < len(deadLetters) && free > 0; fitting++ {
			free -= int64(deadLetters[fitting].Size())
		}
	}
	pubAcks, err := natsio.PublishAll(ctx, c.finder.js, deadLetters[:fitting])
	for i, pubAck := range pubAcks {
		if !pubAck.Duplicate {
			c.finder.written.WithLabelValues(c.Owner.Namespace, string(c.Owner.Kind), deadLetters[i].Header.Get(wire.HeaderReason)).Inc()
		}
	}
	missing := len(deadLetters) - len(pubAcks)
	if natsio.Full(err) && c.dropsWhenFull {
		c.finder.lost.WithLabelValues(c.Owner.Namespace, c.Owner.Name).Add(float64(missing))
		c.finder.log.Error("a deleted subscription or another namespace has lost events, because its dead-letter stream is full",
			"namespace", c.Owner.Namespace, "subscription", c.Owner.Name, "events", missing)
	} else if missing > 0 {
		return len(pubAcks), c.writeError(cmp.Or(err, errNoSpace))
	}
	return len(deadLetters), nil
}

// checkSpace returns an error if the dead letter of an event would not fit. It avoids reading many events that cannot be stored.
func (c *Consumer) checkSpace(ctx context.Context, event *natsio.Message) error {
	if c.dropsWhenFull || event == nil {
		return nil
	}
	free, err := c.freeSpace(ctx, int(natsio.SizeOf(event)))
	if err == nil && free < int64(natsio.SizeOf(event)) {
		return c.writeError(errNoSpace)
	}
	return err
}

// freeSpace returns the number of bytes in the dead-letter stream that the consumer's dead letters may still use.
// It first lets the stream grow for the needed bytes.
func (c *Consumer) freeSpace(ctx context.Context, needed int) (int64, error) {
	stream, err := pool.OpenWithRoom(ctx, c.finder.js, wire.DeadLetterStream(c.Owner.Namespace), int64(needed))
	if err != nil {
		return 0, c.writeError(err)
	}
	switch info := stream.CachedInfo(); {
	case info.Config.MaxBytes <= 0:
		return math.MaxInt64, nil
	case c.leavesReserve:
		return int64(unreservedShare*float64(info.Config.MaxBytes)) - int64(info.State.Bytes), nil
	default:
		return info.Config.MaxBytes - int64(info.State.Bytes), nil
	}
}

func (c *Consumer) writeError(err error) error {
	return fmt.Errorf("writing to %s: %w", wire.DeadLetterStream(c.Owner.Namespace), err)
}

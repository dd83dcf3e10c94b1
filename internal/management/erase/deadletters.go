package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// preventDeadLetters makes NATS drop the dead letter of each stored copy that a consumer has not acknowledged.
//
// An application that is handling the event has it in memory, and may fail long after the erasure. But every writer gives the dead
// letter the same message id, and NATS remembers the id of a deleted message for the duplicate window. So it is enough to store
// an empty message with that id, and to delete the message again.
func (r *run) preventDeadLetters(ctx context.Context, found *copies) error {
	for _, consumer := range found.consumers {
		namespace := r.Namespace
		if sub := subscription.Of(consumer); sub != nil {
			namespace = sub.Namespace
		}
		i := slices.IndexFunc(found.deadLetterStreams, func(s jetstream.Stream) bool { return nameOf(s) == wire.DeadLetterStream(namespace) })
		for _, m := range found.stored {
			if i < 0 || !isPending(m, consumer) {
				continue
			}
			ack, err := natsio.Publish(ctx, r.JS, placeholderFor(m.message, consumer, namespace))
			if err == nil && !ack.Duplicate {
				err = natsio.Delete(context.WithoutCancel(ctx), found.deadLetterStreams[i], ack.Sequence)
			}
			if natsio.Full(err) || natsio.OutOfStorage(err) {
				r.warnf("a dead-letter stream is full, so an application that is handling an event now may still dead-letter it; erase the events again later")
			} else if err != nil {
				return fmt.Errorf("preventing a dead letter in %s: %w", r.describe(wire.DeadLetterStream(namespace)), err)
			}
		}
	}
	return nil
}

func isPending(m removal, consumer *jetstream.ConsumerInfo) bool {
	return consumer.Stream == nameOf(m.stream) && consumer.Config.AckPolicy != jetstream.AckNonePolicy &&
		m.message.Sequence > subscription.AcknowledgedThrough(consumer) && wire.Matches(m.message.Subject, subscription.Filters(consumer))
}

// placeholderFor returns the message that takes the id of a dead letter. It has no owner, so it cannot be replayed. It has the
// event's id and source, so that the next search finds it if its deletion fails.
func placeholderFor(event *natsio.Message, consumer *jetstream.ConsumerInfo, namespace string) *nats.Msg {
	return &nats.Msg{Subject: wire.DeadLetterSubject(namespace) + ".erasure", Header: nats.Header{
		jetstream.MsgIDHeader:          {deadletter.IDOf(event, consumer)},
		jetstream.ExpectedStreamHeader: {wire.DeadLetterStream(namespace)},
		wire.HeaderID:                  event.Header[wire.HeaderID],
		wire.HeaderSource:              event.Header[wire.HeaderSource],
		wire.HeaderLastError:           {"the event is being erased"},
	}}
}

package events

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
)

// ReplayDeadLetters publishes each selected dead letter for the consumer that failed to process it, and then deletes the dead letter.
// It calls report with the progress after each batch.
func (s Service) ReplayDeadLetters(ctx context.Context, request BulkRequest, report func(BulkProgress)) error {
	q, err := s.selectDeadLetters(ctx, request.Selection)
	if err != nil {
		return err
	}
	if request.To != "" && request.Subscription == "" {
		return InvalidError("if you set to, you must also set subscription, which selects the dead letters to replay")
	}
	destinations := &replayDestinations{Service: s, to: request.To, cache: map[destinationKey]destination{}}
	// Without this check, a misspelled name would look like a replay that succeeded.
	if request.Subscription != "" {
		if _, err := destinations.forSubscription(ctx, request.Subscription); err != nil {
			return err
		}
	}
	publisher, stop, err := s.newReplayPublisher()
	if err != nil {
		return err
	}
	defer stop()
	action := s.replayAction(publisher, destinations.consumerFor, q.delete)
	action.skipReason = destinations.skipReason
	return action.run(ctx, request, q, report)
}

// ReplayEvents publishes the selected events again for one subscription. It skips the events that have not been delivered yet.
// It calls report with the progress after each batch.
func (s Service) ReplayEvents(ctx context.Context, name string, request BulkRequest, report func(BulkProgress)) error {
	if request.Subscription != "" || request.Consumer != "" || request.Endpoint != "" || request.Error != "" || request.To != "" {
		return InvalidError("events can be selected only by id, type and time")
	}
	to, err := s.findSubscription(ctx, name)
	if err != nil {
		return err
	}
	// Events from before the subscription's start are replayed only if the request selects them by time.
	start := subscription.StartTime(to.consumer)
	if start != nil && request.Since.IsZero() && (request.Until.IsZero() || request.Until.After(*start)) {
		if !request.All && !request.IsNarrow() { // Check this first, because setting Since makes every selection narrow.
			return errNoSelection
		}
		request.Since = *start
	}
	q, err := s.newQuery(ctx, to.stream, request.Selection, subscription.Filters(to.consumer))
	if err != nil {
		return err
	}
	oldest, err := natsio.Next(ctx, to.stream, 0, subscription.EventFilters(to.consumer))
	if err != nil {
		return err
	}
	// If an event has been retired, the replay of its dead letter is the only copy left, so that replay is selected instead.
	q.keep = func(m *natsio.Message) bool {
		return isOriginal(m) || deadletter.IsDeadLetterReplay(m.Header) && (oldest == nil || receivedAt(m).Before(receivedAt(oldest)))
	}
	publisher, stop, err := s.newReplayPublisher()
	if err != nil {
		return err
	}
	defer stop()
	keepEvents := func(context.Context, []*natsio.Message) error { return nil }
	action := s.replayAction(publisher, func(*natsio.Message) streamConsumer { return to }, keepEvents)
	action.skipReason = func(_ context.Context, m *natsio.Message) (string, error) {
		if m.Sequence > to.consumer.Delivered.Stream {
			return "the events have not been delivered yet, and will be delivered without a replay", nil
		}
		return "", nil
	}
	return action.run(ctx, request, q, report)
}

// consumerFunc returns the consumer that receives the replay of a message.
type consumerFunc func(*natsio.Message) streamConsumer

// replayAction returns an action that publishes a replay of each message.
// The action calls onStored with the messages whose replays got a PubAck.
func (s Service) replayAction(
	publisher *replayPublisher, consumerFor consumerFunc, onStored func(context.Context, []*natsio.Message) error,
) bulkAction {
	return bulkAction{
		capacity: s.newReplayLimiter(consumerFor).capacity,
		apply: func(ctx context.Context, batch []*natsio.Message, progress *BulkProgress) error {
			stored, repeats, err := publisher.publish(ctx, batch, func(m *natsio.Message) *nats.Msg {
				return deadletter.Replay(m, consumerFor(m).consumer)
			})
			progress.Repeats += repeats
			return errors.Join(err, onStored(ctx, stored))
		},
	}
}

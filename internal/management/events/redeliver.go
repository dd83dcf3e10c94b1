package events

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/attempts"
)

// RetryNow redelivers all unacknowledged events of a subscription without waiting for the retry schedule. It returns their number.
func (s Service) RetryNow(ctx context.Context, name string) (int, error) {
	to, err := s.findSubscription(ctx, name)
	if err != nil || to.consumer.NumAckPending == 0 {
		return 0, err
	}
	if subscription.Of(to.consumer).Pushed {
		if err := attempts.RecordsOf(s.JS, s.Namespace, to.consumer).RequestRetryOfAll(ctx, to.consumer); err != nil {
			return 0, fmt.Errorf("recording the request for the dispatcher: %w", err)
		}
	}
	from := max(to.consumer.AckFloor.Stream+1, to.stream.CachedInfo().State.FirstSeq)
	return to.consumer.NumAckPending, natsio.NakAll(ctx, s.JS.Conn(), to.consumer, natsio.Sequences(from, to.consumer.Delivered.Stream))
}

// Redelivery says how an event is sent again.
type Redelivery struct {
	// ID is the id of the event.
	ID string `json:"id"`
	// As is `dead-letter` if the event's dead letter was replayed. It is `retry` if the event was waiting for a retry, which starts now.
	// It is `event` if the event was replayed from its stream.
	As string `json:"as" jsonschema:"enum=dead-letter,enum=retry,enum=event"`
}

// Redeliver sends the event of an HTTP attempt one more time. The event's delivery status decides how the event is sent.
func (s Service) Redeliver(ctx context.Context, name, delivery string) (Redelivery, error) {
	to, err := s.findSubscription(ctx, name)
	if err != nil {
		return Redelivery{}, err
	}
	found, err := s.readAttempts(ctx, to, Paging{Limit: 1}, func(a attempts.Attempt) bool { return newDelivery(a).Delivery == delivery })
	if err != nil || len(found.Items) == 0 {
		return Redelivery{}, cmp.Or(err, NotFoundf("the history of %s has no delivery %.40q", name, delivery))
	}
	publisher, stop, err := s.newReplayPublisher()
	if err != nil {
		return Redelivery{}, err
	}
	defer stop()
	id := found.Items[0].ID
	event, err := to.stream.GetMsg(ctx, found.Items[0].Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !wire.Matches(event.Subject, subscription.Of(to.consumer).Scope()) {
		// The event is no longer in the stream, so only a dead letter can still have a copy.
		return Redelivery{id, "dead-letter"}, s.replayOneDeadLetter(ctx, Selection{Subscription: name, IDs: []string{id}}, name)
	}
	if err != nil {
		return Redelivery{}, err
	}
	related, err := s.findRelated(ctx, to.stream, event)
	if err != nil {
		return Redelivery{}, err
	}
	switch status, err := s.deliveryStatus(ctx, to, event, related); {
	case err != nil:
		return Redelivery{}, err
	case status.State == Dead:
		return Redelivery{id, "dead-letter"}, s.replayOneDeadLetter(ctx, atSequence(status.DeadLetter.Sequence), name)
	case status.State == Retrying:
		return Redelivery{id, "retry"}, s.retryOne(ctx, to, status.Attempts[0].Sequence)
	default:
		return Redelivery{id, "event"}, s.replayOneEvent(ctx, publisher, to, event)
	}
}

// retryOne redelivers one event of an HTTP subscription without waiting for the retry schedule.
func (s Service) retryOne(ctx context.Context, to streamConsumer, sequence uint64) error {
	if err := attempts.RecordsOf(s.JS, s.Namespace, to.consumer).RequestRetry(ctx, to.consumer, sequence); err != nil {
		return fmt.Errorf("recording the request for the dispatcher: %w", err)
	}
	return natsio.NakAll(ctx, s.JS.Conn(), to.consumer, natsio.Sequences(sequence, sequence))
}

func atSequence(sequence uint64) Selection { return Selection{After: sequence - 1, Through: sequence} }

// replayOneDeadLetter replays the oldest selected dead letter to the named subscription.
func (s Service) replayOneDeadLetter(ctx context.Context, selection Selection, to string) error {
	found, err := s.DeadLetters(ctx, DeadLetterQuery{selection, 1})
	if err != nil || len(found.Items) == 0 {
		return cmp.Or(err, NotFoundf("the event is no longer stored"))
	}
	var last BulkProgress
	request := BulkRequest{All: true, Selection: atSequence(found.Items[0].Sequence), To: to}
	request.Subscription = found.Items[0].Subscription
	err = s.ReplayDeadLetters(ctx, request, func(p BulkProgress) { last = p })
	if err == nil && last.Done == 0 {
		err = errors.New(cmp.Or(last.Error, fmt.Sprint("the event's dead letter was skipped: ", last.Skipped)))
	}
	return err
}

// replayOneEvent publishes a replay with a random message id. Unlike a bulk replay, two calls therefore deliver the event twice.
func (s Service) replayOneEvent(ctx context.Context, publisher *replayPublisher, to streamConsumer, event *natsio.Message) error {
	limiter := s.newReplayLimiter(func(*natsio.Message) streamConsumer { return to })
	if count, waitingFor, err := limiter.capacity(ctx, []*natsio.Message{event}); count == 0 {
		return cmp.Or(err, errors.New("there is no "+waitingFor))
	}
	replay := deadletter.Replay(event, to.consumer)
	replay.Header.Set(jetstream.MsgIDHeader, rand.Text())
	stored, _, err := publisher.publish(ctx, []*natsio.Message{event}, func(*natsio.Message) *nats.Msg { return replay })
	if err == nil && len(stored) == 0 {
		return NotFoundf("the event has been erased")
	}
	return err
}

package events

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/store/attempts"
	"github.com/hookjet/hookjet/internal/store/history"
)

// EventDetail describes an event, the other requests that had its id, and its delivery status for each subscription.
type EventDetail struct {
	Event
	// ReceivedAt is when the event's request arrived. For a recovered event, that can be long before `time`.
	ReceivedAt time.Time `json:"receivedAt,omitzero"`
	// Requests lists the other requests that had the event's id, such as duplicates, newest first.
	Requests []history.Request `json:"requests"`
	// Subscriptions has the delivery status for each subscription to the event's endpoint. Other namespaces are left out.
	Subscriptions []DeliveryStatus `json:"subscriptions"`
}

// State is the state of an event for one subscription.
type State string

// The values of State. Delivered means that an older event is unacknowledged. NATS then reports that this event was delivered,
// but not whether it was acknowledged.
const (
	Unwanted       State = "unwanted"
	Waiting        State = "waiting"
	Delivered      State = "delivered"
	Unacknowledged State = "unacknowledged"
	Retrying       State = "retrying"
	Acknowledged   State = "acknowledged"
	Discarded      State = "discarded"
	Dead           State = "dead"
)

// DeliveryStatus reports how far one subscription has processed an event.
type DeliveryStatus struct {
	Subscription string `json:"subscription"`
	State        State  `json:"state" jsonschema:"enum=unwanted,enum=waiting,enum=delivered,enum=unacknowledged,enum=retrying,enum=acknowledged,enum=discarded,enum=dead"`
	// Detail explains the state in words.
	Detail     string      `json:"detail"`
	DeadLetter *DeadLetter `json:"deadLetter,omitempty"`
	// Replays lists the times at which the event was replayed to the subscription.
	Replays []time.Time `json:"replays,omitempty"`
	// Attempts lists the HTTP attempts that are still in the history, newest first.
	Attempts []Delivery `json:"attempts,omitempty"`
}

// EventDetail returns the detail of the event that has the given stream and sequence.
func (s Service) EventDetail(ctx context.Context, streamName string, sequence uint64) (EventDetail, error) {
	stream, event, err := s.getEvent(ctx, streamName, sequence)
	if err != nil {
		return EventDetail{}, err
	}
	// The order of the reads matters. A failed event is dead-lettered before it is acknowledged, and a replay is stored before its
	// dead letter is deleted. Reading the consumers, then the dead letters, and then the replays therefore misses neither change.
	consumers, consumersErr := natsio.Consumers(ctx, stream)
	related, relatedErr := s.findRelated(ctx, stream, event)
	if err := cmp.Or(consumersErr, relatedErr); err != nil {
		return EventDetail{}, err
	}
	consumers = slices.DeleteFunc(consumers, func(c *jetstream.ConsumerInfo) bool {
		sub := subscription.Of(c)
		return sub == nil || sub.IsDeleted() || sub.Namespace != s.Namespace || !wire.Matches(event.Subject, sub.Scope())
	})
	slices.SortFunc(consumers, func(a, b *jetstream.ConsumerInfo) int { return strings.Compare(a.Name, b.Name) })
	detail := EventDetail{Event: s.newEvent(streamName, event), ReceivedAt: receivedAt(event)}
	detail.Subscriptions = make([]DeliveryStatus, len(consumers))
	err = natsio.Each(consumers, func(i int, consumer *jetstream.ConsumerInfo) (err error) {
		detail.Subscriptions[i], err = s.deliveryStatus(ctx, streamConsumer{stream, consumer}, event, related)
		return err
	})
	requests, logErr := s.Requests(ctx, RequestQuery{Endpoint: detail.Endpoint, IDs: []string{detail.ID}})
	// A request with another ce-source is a duplicate of a different event that has the same id.
	detail.Requests = slices.DeleteFunc(requests.Items, func(r history.Request) bool {
		return r.Source != "" && r.Source != event.Header.Get(wire.HeaderSource)
	})
	return detail, cmp.Or(err, logErr)
}

// relatedMessages holds the dead letters, replays and discard records of one event, for all subscriptions.
// The dead letters and the replays are ordered oldest first.
type relatedMessages struct {
	deadLetters, replays []*natsio.Message
	discards             []discardRecord
}

func (s Service) findRelated(ctx context.Context, stream jetstream.Stream, event *natsio.Message) (related relatedMessages, err error) {
	byID, streamName := Selection{IDs: []string{locate.IDOf(event)}}, stream.CachedInfo().Config.Name
	readCopies := func(q query, err error) ([]*natsio.Message, error) {
		if err != nil {
			return nil, err
		}
		q.keep = func(m *natsio.Message) bool {
			return locate.UniqueIDOf(m) == locate.UniqueIDOf(event) && receivedAt(m).Equal(receivedAt(event))
		}
		return natsio.Take(q.oldestFirst(ctx, true), MaxPageSize)
	}
	related.deadLetters, err = readCopies(s.selectDeadLetters(ctx, byID))
	if err == nil {
		// The stream is opened again, so that the query covers the replays that were stored while the dead letters were read.
		stream, err = natsio.Open(ctx, s.JS, streamName)
	}
	if err == nil {
		related.replays, err = readCopies(s.newQuery(ctx, stream, byID, []string{wire.Below(wire.StreamSubject(streamName))}))
	}
	if err == nil {
		related.discards, err = s.findDiscards(ctx, event)
	}
	return related, err
}

// deliveryStatus returns the status of an event for one subscription.
// If the event was replayed, the status describes the latest replay, unless a dead letter still exists.
func (s Service) deliveryStatus(ctx context.Context, c streamConsumer, event *natsio.Message, r relatedMessages) (DeliveryStatus, error) {
	sub, latest := subscription.Of(c.consumer), event
	status := DeliveryStatus{Subscription: sub.Name}
	sequences, deadLetterIDs := []uint64{event.Sequence}, []string{deadletter.IDOf(event, c.consumer)}
	for _, replay := range r.replays {
		if wire.Matches(replay.Subject, sub.Scope()) {
			latest, sequences, status.Replays = replay, append(sequences, replay.Sequence), append(status.Replays, replay.Time.UTC())
			deadLetterIDs = append(deadLetterIDs, deadletter.IDOf(replay, c.consumer))
		}
	}
	// A dead letter keeps the name that its subscription had at the time. After a rename, only its message id identifies the owner.
	isOwn := func(name, msgID string) bool { return name == sub.Name || slices.Contains(deadLetterIDs, msgID) }
	for _, m := range r.deadLetters {
		if deadLetter := s.newDeadLetter(m); isOwn(deadLetter.Subscription, m.Header.Get(jetstream.MsgIDHeader)) {
			status.DeadLetter = &deadLetter
		}
	}
	if sub.Pushed {
		page, err := s.readAttempts(ctx, c, Paging{}, func(a attempts.Attempt) bool { return slices.Contains(sequences, a.Sequence) })
		if err != nil {
			return status, err
		}
		status.Attempts = page.Items
	}
	discard := slices.IndexFunc(r.discards, func(d discardRecord) bool {
		return isOwn(d.Subscription, d.MsgID) && (latest == event || d.Time.After(latest.Time))
	})
	var err error
	switch {
	case status.DeadLetter != nil:
		status.State, status.Detail = Dead, cmp.Or(status.DeadLetter.LastError, "the reason is "+string(status.DeadLetter.Reason))
		if latest.Time.After(status.DeadLetter.Time) {
			status.Detail += " (the event was replayed later, so its dead letter may not be needed)"
		}
	case discard >= 0:
		status.State, status.Detail = Discarded, "its dead letter was discarded at "+r.discards[discard].Time.Format(time.RFC3339)
	default:
		status.State, status.Detail, err = c.stateOf(ctx, latest, status.Attempts)
	}
	return status, err
}

// stateOf returns the state of a message that has no dead letter, and an explanation.
// It uses the last HTTP attempt if the message has an attempt, and otherwise the consumer's position in the stream.
func (c streamConsumer) stateOf(ctx context.Context, m *natsio.Message, history []Delivery) (State, string, error) {
	consumer, last := c.consumer, attempts.Attempt{}
	if len(history) > 0 && history[0].Sequence == m.Sequence {
		last = history[0].Attempt
	}
	acknowledged := m.Sequence <= subscription.AcknowledgedThrough(consumer)
	switch start := subscription.StartTime(consumer); {
	case last.Result == attempts.Delivered:
		return Acknowledged, "the application responded with " + strconv.Itoa(last.Status), nil
	case last.Result == attempts.Dead && acknowledged:
		return Discarded, "the delivery failed, and its dead letter no longer exists", nil
	case last.Result == attempts.Stale:
		return Unwanted, "a later event for the same resource had already been delivered", nil
	case last.Result == attempts.Filtered:
		return Unwanted, "the subscription's filter was false for this event", nil
	case last.Result == attempts.Retrying && !acknowledged:
		return Retrying, last.Error, nil
	case !wire.Matches(m.Subject, subscription.Filters(consumer)):
		return Unwanted, "the subscription does not select this event type", nil
	case start != nil && m.Time.Before(*start):
		return Unwanted, "the event was stored before the subscription started", nil
	case m.Sequence > consumer.Delivered.Stream && consumer.Paused:
		return Waiting, "the subscription is paused", nil
	case m.Sequence > consumer.Delivered.Stream:
		return Waiting, "the event has not been delivered to the application yet", nil
	case acknowledged:
		return Acknowledged, "the event was acknowledged and has no dead letter", nil
	}
	oldest, err := natsio.Next(ctx, c.stream, consumer.AckFloor.Stream+1, subscription.Filters(consumer))
	if oldest != nil && oldest.Sequence == m.Sequence {
		return Unacknowledged, "the event is being processed, or is waiting for a retry", nil
	}
	return Delivered, "an older event is unacknowledged, so NATS does not report whether this event was acknowledged", err
}

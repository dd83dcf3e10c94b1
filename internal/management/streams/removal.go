package streams

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// countDelay is the time that the consumers get to count a stream's last message. NATS updates their counts after it has stored the message.
const countDelay = 500 * time.Millisecond

// StreamRef names a stream and the messages in it that the user has agreed to remove. A dry run needs only the name, and returns
// the other fields.
type StreamRef struct {
	Name string `json:"name"`
	// Through is the sequence of the last message that may be removed.
	Through uint64 `json:"through,omitempty"`
	// Created is when the stream was created. If it is given, the operation fails on a stream that has been created again since.
	Created time.Time `json:"created,omitzero"`
}

// checkSameStream returns a ConflictError if the reference is for an earlier stream, whose sequences mean other messages.
func (r StreamRef) checkSameStream(info *jetstream.StreamInfo) error {
	if r.Through > info.State.LastSeq {
		return streammeta.Conflictf("stream %s ends at sequence %d, before %d; start again with a dry run", r.Name, info.State.LastSeq, r.Through)
	}
	if !r.Created.IsZero() && !r.Created.Equal(info.Created) {
		return streammeta.Conflictf("stream %s was deleted and created again; start again with a dry run", r.Name)
	}
	return nil
}

// Removal says what a purge or a deletion removes from one stream.
type Removal struct {
	StreamRef
	Kind      reclaim.Kind  `json:"kind"`
	Namespace string        `json:"namespace"`
	State     reclaim.State `json:"state"`
	// Messages is the number of messages that are removed.
	Messages uint64 `json:"messages"`
	// Consumers counts the consumers of an event stream that is not empty. If there are none, the events may never have been read.
	Consumers int `json:"consumers"`
	// Unacknowledged lists the consumers that lose events. These events do not become dead letters.
	// The counts are taken just before the operation, so they include any unacknowledged events after `through`.
	Unacknowledged []Unacknowledged `json:"unacknowledged,omitempty"`
}

// Unacknowledged counts the events of a stream that one consumer has not acknowledged.
type Unacknowledged struct {
	Namespace string `json:"namespace"`
	// Subscription is missing for a consumer that a team created itself. Only administrators see the names of the subscriptions of
	// other namespaces.
	Subscription string `json:"subscription,omitempty"`
	// Consumer is set only for a consumer that a team created itself.
	Consumer string `json:"consumer,omitempty"`
	// Deleted is true if the subscription is deleted, and its position is still kept.
	Deleted bool   `json:"deleted,omitempty"`
	Events  uint64 `json:"events"`
}

// removalOf describes the removal of all messages that a stream had when it was opened.
func (s Service) removalOf(ctx context.Context, stream jetstream.Stream, namespaces reclaim.Namespaces) (_ Removal, err error) {
	info := stream.CachedInfo()
	removal := Removal{
		StreamRef: StreamRef{Name: info.Config.Name, Through: info.State.LastSeq, Created: info.Created},
		Kind:      reclaim.KindOf(info.Config), Namespace: reclaim.NamespaceOf(info.Config),
		State: s.Installation.StateOf(info.Config, namespaces), Messages: info.State.Msgs,
	}
	if removal.Kind == reclaim.Events && removal.Messages > 0 {
		if err = s.countUnacknowledged(ctx, stream, &removal); err != nil {
			err = fmt.Errorf("counting the unacknowledged events of stream %s: %w", removal.Name, err)
		}
	}
	return removal, err
}

// countUnacknowledged sets the fields Consumers and Unacknowledged of a removal.
func (s Service) countUnacknowledged(ctx context.Context, stream jetstream.Stream, removal *Removal) error {
	name, namespace := removal.Name, removal.Namespace
	if info := stream.CachedInfo(); info.State.Consumers > 0 && !natsio.Sleep(ctx, countDelay-max(info.TimeStamp.Sub(info.State.LastTime), 0)) {
		return ctx.Err()
	}
	consumers, listErr := natsio.Consumers(ctx, stream)
	// NATS shows a failed event as acknowledged even while its dead letter is not written yet. Only its stored advisory tells.
	advisories, advisoriesErr := natsio.Counts(ctx, s.JS, wire.AdvisoryStream(namespace), wire.Advisory("*").Subject(name, "*"))
	if err := cmp.Or(listErr, advisoriesErr); err != nil {
		return err
	}
	slices.SortFunc(consumers, func(a, b *jetstream.ConsumerInfo) int { return strings.Compare(a.Name, b.Name) })
	removal.Consumers = len(consumers)
	for _, consumer := range consumers {
		count := Unacknowledged{Namespace: namespace, Consumer: consumer.Name}
		if sub := subscription.Of(consumer); sub != nil {
			count = Unacknowledged{Namespace: sub.Namespace}
			if s.Team == nil || sub.Namespace == namespace {
				count.Subscription, count.Deleted = sub.Name, sub.IsDeleted()
			}
		}
		failed := advisories[wire.Terminated.Subject(name, consumer.Name)] + advisories[wire.MaxDeliveries.Subject(name, consumer.Name)]
		if count.Events = subscription.Pending(consumer) + failed; count.Events > 0 {
			removal.Unacknowledged = append(removal.Unacknowledged, count)
		}
	}
	return nil
}

package events

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/store/history"
)

// discardRecord records that a user discarded a dead letter. Without this record, the event would look acknowledged.
// The records are stored in the stream of the request log.
type discardRecord struct {
	Time         time.Time `json:"time"`
	ID           string    `json:"id"`
	Subscription string    `json:"subscription"`
	// ReceivedAt distinguishes the event from other events that have the same id.
	ReceivedAt time.Time `json:"receivedAt"`
	// MsgID is the dead letter's Nats-Msg-Id. It identifies the consumer even after the subscription is renamed.
	MsgID string `json:"letterID,omitempty"`
}

func (r discardRecord) At() time.Time { return r.Time }

func (s Service) discardSubject() string { return wire.RequestSubject(s.Namespace) + ".discarded" }

// Discard deletes the selected dead letters. It calls report with the progress after each batch.
func (s Service) Discard(ctx context.Context, request BulkRequest, report func(BulkProgress)) error {
	return s.discard(ctx, request, query.delete, report)
}

// PurgeDeadLetters discards all dead letters up to a sequence. It is faster than Discard, because it removes a whole batch at once.
func (s Service) PurgeDeadLetters(ctx context.Context, through uint64, report func(BulkProgress)) error {
	purge := func(q query, ctx context.Context, batch []*natsio.Message) error {
		return q.stream.Purge(ctx, jetstream.WithPurgeSequence(batch[len(batch)-1].Sequence+1))
	}
	return s.discard(ctx, BulkRequest{Selection: Selection{Through: through}, All: true}, purge, report)
}

// remover removes a batch of messages from the stream of a query.
type remover func(query, context.Context, []*natsio.Message) error

func (s Service) discard(ctx context.Context, request BulkRequest, remove remover, report func(BulkProgress)) error {
	q, err := s.selectDeadLetters(ctx, request.Selection)
	if err != nil {
		return err
	}
	records := &history.Writer[discardRecord]{
		Conn: s.JS.Conn(), Subject: s.discardSubject(), DeferredStream: wire.RequestStream(s.Namespace), Delay: time.Second,
	}
	defer records.Flush()
	apply := func(ctx context.Context, batch []*natsio.Message, _ *BulkProgress) error {
		for _, m := range batch {
			records.Add(discardRecord{
				Time: time.Now().UTC(), ID: wire.Bounded(locate.UniqueIDOf(m)), Subscription: s.newDeadLetter(m).Subscription,
				ReceivedAt: receivedAt(m), MsgID: wire.Bounded(m.Header.Get(jetstream.MsgIDHeader)),
			})
		}
		return remove(q, ctx, batch)
	}
	return bulkAction{headersOnly: true, skipReason: neverSkip, capacity: unlimited, apply: apply}.run(ctx, request, q, report)
}

func neverSkip(context.Context, *natsio.Message) (string, error) { return "", nil }

func unlimited(_ context.Context, batch []*natsio.Message) (int, string, error) {
	return len(batch), "", nil
}

// findDiscards returns the records of the event's discarded dead letters, newest first.
func (s Service) findDiscards(ctx context.Context, event *natsio.Message) ([]discardRecord, error) {
	id := wire.Bounded(locate.UniqueIDOf(event))
	found, err := readHistory(ctx, s, wire.RequestStream(s.Namespace), Paging{}, history.Query[discardRecord]{
		Filters: []string{s.discardSubject()}, Since: event.Time.Add(-history.ClockSkew),
		Keep: func(r discardRecord) bool { return r.ID == id && r.ReceivedAt.Equal(receivedAt(event)) },
	})
	return found.Items, err
}

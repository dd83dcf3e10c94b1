package events

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
)

// Selection selects the events or dead letters that match every field that is set.
type Selection struct {
	// Subscription selects the dead letters of a subscription. Set at most one of `subscription`, `consumer` and `endpoint`.
	Subscription string `json:"subscription,omitempty" query:"subscription,omitempty"`
	// Consumer selects the dead letters of a NATS consumer that does not belong to a subscription.
	Consumer string `json:"consumer,omitempty" query:"consumer,omitempty"`
	// Endpoint selects the dead letters of an endpoint, which are its malformed requests.
	Endpoint string `json:"endpoint,omitempty" query:"endpoint,omitempty"`

	// IDs selects events by the ids that their providers gave them.
	IDs []string `json:"ids,omitempty" query:"id,omitempty"`
	// Except lists the ids of events to leave out.
	Except []string `json:"except,omitempty" query:"except,omitempty"`
	// Types selects events by type, with the same rules as a subscription's eventTypes.
	Types []string `json:"types,omitempty" query:"type,omitempty"`
	// Error selects dead letters by their whole last error, or by the error pattern of their group.
	Error string `json:"error,omitempty" query:"error,omitempty"`
	// Since selects the events or dead letters that were stored at or after this time.
	Since time.Time `json:"since,omitzero" query:"since,omitempty"`
	// Until selects the events or dead letters that were stored before this time.
	Until time.Time `json:"until,omitzero" query:"until,omitempty"`
	// After selects the messages that have a higher sequence. In a list, pass the `next` value of the previous page.
	After uint64 `json:"after,omitempty" query:"after,omitempty"`
	// Through selects the messages that have this sequence or a lower sequence.
	Through uint64 `json:"through,omitempty" query:"through,omitempty"`
}

// IsNarrow reports whether the selection filters by id, type, error or time.
func (s Selection) IsNarrow() bool {
	return len(s.IDs) > 0 || len(s.Types) > 0 || s.Error != "" || !s.Since.IsZero() || !s.Until.IsZero()
}

// ownerFilters returns the subject filter for the dead letters of the selected subscription, consumer or endpoint.
// It returns no filter if the selection names no owner.
func (s Selection) ownerFilters(namespace string) (filters []string, err error) {
	for kind, name := range map[deadletter.Kind]string{
		deadletter.Subscription: s.Subscription, deadletter.Consumer: s.Consumer, deadletter.Endpoint: s.Endpoint,
	} {
		switch {
		case name == "":
			continue
		case kind != deadletter.Consumer:
			err = CheckLabel(string(kind), name)
		case len(name) > 255 || strings.ContainsAny(name, ".*> ") || wire.Printable(name) != name:
			err = Invalidf("%.80q is not a valid consumer name", name)
		}
		filters = append(filters, deadletter.Owner{Namespace: namespace, Kind: kind, Name: name}.Subject())
	}
	if len(filters) > 1 {
		err = InvalidError("give only one of subscription, consumer and endpoint")
	}
	return filters, err
}

func checkTypes(types []string) error {
	const maxTypes, maxLength = 64, 200
	if len(types) > maxTypes {
		return Invalidf("give at most %d types", maxTypes)
	}
	if i := slices.IndexFunc(types, func(t string) bool { return len(t) > maxLength || !wire.IsWantedType(t) }); i >= 0 {
		return Invalidf("type %.80q is not one event type, such as invoice.paid, orders/create or *.deleted", types[i])
	}
	return nil
}

func checkTimes(since, until time.Time) error {
	if !until.IsZero() && !since.Before(until) {
		return InvalidError("since must be before until")
	}
	return nil
}

// query is a Selection applied to one stream. It covers only the messages that were stored before the stream was opened.
type query struct {
	service     Service
	selection   Selection
	stream      jetstream.Stream
	span        natsio.Range
	ids, except map[string]bool
	// keep is an optional condition that a message must also meet.
	keep func(*natsio.Message) bool
}

// newQuery validates a selection, and converts its times to a range of sequences in the stream.
func (s Service) newQuery(ctx context.Context, stream jetstream.Stream, sel Selection, filters []string) (query, error) {
	if err := cmp.Or(checkTypes(sel.Types), checkTimes(sel.Since, sel.Until)); err != nil {
		return query{}, err
	}
	q := query{service: s, selection: sel, stream: stream, ids: idSet(sel.IDs), except: idSet(sel.Except)}
	first, err := natsio.FirstSince(ctx, stream, sel.Since)
	through := min(stream.CachedInfo().State.LastSeq, cmp.Or(sel.Through, math.MaxUint64))
	q.span = natsio.Range{From: max(first, min(sel.After, math.MaxInt64)+1), Through: through, Filters: filters}
	if err == nil && !sel.Until.IsZero() {
		first, err = natsio.FirstSince(ctx, stream, sel.Until)
		q.span.Through = min(through, first-1)
	}
	return q, err
}

func (s Service) selectDeadLetters(ctx context.Context, sel Selection) (query, error) {
	filters, err := sel.ownerFilters(s.Namespace)
	if err != nil {
		return query{}, err
	}
	stream, err := s.openDeadLetterStream(ctx)
	if err != nil {
		return query{}, err
	}
	return s.newQuery(ctx, stream, sel, filters)
}

// idSet returns a set of event ids. It shortens a long id in the same way as the receiver, so that the id matches the stored id.
func idSet(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[wire.Bounded(id)] = true
	}
	return set
}

func (q query) streamName() string { return q.stream.CachedInfo().Config.Name }

// messageSeq yields messages. An error ends the sequence.
type messageSeq = iter.Seq2[*natsio.Message, error]

// oldestFirst yields the matching messages in the order of the stream.
func (q query) oldestFirst(ctx context.Context, headersOnly bool) messageSeq {
	q.span.HeadersOnly = headersOnly
	return q.read(ctx, locate.OldestFirst, natsio.Scan(ctx, q.stream, q.span))
}

// newestFirst yields the matching messages in reverse order. The messages may have no payloads.
func (q query) newestFirst(ctx context.Context) messageSeq {
	q.span.HeadersOnly = true
	return q.read(ctx, locate.NewestFirst, natsio.Backward(ctx, q.stream, q.span))
}

// read yields the messages of a scan that match the query. If the query has ids, read uses the index instead of the scan.
func (q query) read(ctx context.Context, order locate.Order, scan messageSeq) messageSeq {
	if len(q.ids) > 0 {
		scan = q.service.Index.Find(ctx, q.service.JS, q.stream, q.span, q.selection.IDs, order)
	}
	return func(yield func(*natsio.Message, error) bool) {
		for m, err := range scan {
			if (err != nil || q.matches(m)) && !yield(m, err) {
				return
			}
		}
	}
}

// matches checks the conditions that neither the range nor the index can check.
func (q query) matches(m *natsio.Message) bool {
	sel, eventType := q.selection, m.Header.Get(wire.HeaderType)
	return (q.keep == nil || q.keep(m)) && !q.except[locate.IDOf(m)] && !q.except[locate.UniqueIDOf(m)] &&
		(sel.Error == "" || sel.Error == m.Header.Get(wire.HeaderLastError) || sel.Error == errorPattern(m)) &&
		(len(sel.Types) == 0 || slices.ContainsFunc(sel.Types, func(wanted string) bool {
			return wire.CoversType(wire.WantedType(wanted), eventType)
		}))
}

// delete removes messages from the query's stream.
func (q query) delete(ctx context.Context, messages []*natsio.Message) error {
	return natsio.Each(messages, func(_ int, m *natsio.Message) error { return natsio.Delete(ctx, q.stream, m.Sequence) })
}

// collect converts the first messages of a sequence, up to limit. It does not keep the messages, which may have large payloads.
func collect[T any](messages messageSeq, limit int, convert func(*natsio.Message) T) ([]T, error) {
	items := []T{}
	for m, err := range messages {
		if err != nil {
			return nil, err
		}
		items = append(items, convert(m))
		if len(items) == limit {
			break
		}
	}
	return items, nil
}

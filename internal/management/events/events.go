package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Event describes a stored event. Its stream and its sequence identify it.
type Event struct {
	// ID is the id that the provider gave the event. Several events can have the same id.
	ID        string `json:"id"`
	Type      string `json:"type"`
	Namespace string `json:"namespace"`
	Endpoint  string `json:"endpoint"`
	Provider  string `json:"provider"`
	// Time is when the event was stored.
	Time     time.Time `json:"time"`
	Subject  string    `json:"subject"`
	Stream   string    `json:"stream"`
	Sequence uint64    `json:"sequence"`
	// Recovered says from where hookjet got the event back, if the event was not stored when the provider sent it.
	Recovered wire.RecoverySource `json:"recovered,omitempty" jsonschema:"enum=quarantine,enum=spool,enum=backfill"`
}

func (s Service) newEvent(stream string, m *natsio.Message) Event {
	return Event{
		ID: locate.IDOf(m), Type: m.Header.Get(wire.HeaderType), Provider: m.Header.Get(wire.HeaderProvider),
		Namespace: s.Namespace, Endpoint: wire.EndpointOfSource(m.Header.Get(wire.HeaderSource)),
		Time: m.Time.UTC(), Subject: m.Subject, Stream: stream, Sequence: m.Sequence,
		Recovered: wire.RecoverySource(m.Header.Get(wire.HeaderRecovered)),
	}
}

// isOriginal reports whether a message in an event stream is an event, and not the replay of an event.
func isOriginal(m *natsio.Message) bool { return m.Header.Get(wire.HeaderReplayOf) == "" }

// receivedAt returns when a receiver accepted the message's event, or the zero time if the header is missing.
// Replays and dead letters keep this time, so it distinguishes events that have the same id.
func receivedAt(m *natsio.Message) time.Time {
	at, _ := time.Parse(time.RFC3339, m.Header.Get(wire.HeaderReceivedAt))
	return at
}

// EventFilter selects the events that match every field that is set.
type EventFilter struct {
	Endpoint string `query:"endpoint,omitempty"`
	// Types selects events by type, with the same rules as a subscription's eventTypes.
	Types []string `query:"type,omitempty"`
}

// EventQuery selects a page of the stored events.
type EventQuery struct {
	EventFilter
	// IDs selects events by the ids that their providers gave them.
	IDs []string `query:"id,omitempty"`
	// Since selects the events that were stored at or after this time.
	Since time.Time `query:"since,omitempty"`
	// Until selects the events that were stored before this time.
	Until time.Time `query:"until,omitempty"`
	Paging
}

// Events returns a page of stored events, newest first. It reads the streams that the namespace's endpoints name in their status.
func (s Service) Events(ctx context.Context, endpoints []v1alpha1.WebhookEndpoint, q EventQuery) (Page[Event], error) {
	size, limitErr := q.Size()
	queries, err := s.selectEvents(ctx, endpoints, q.Endpoint, Selection{Types: q.Types, IDs: q.IDs, Since: q.Since, Until: q.Until})
	if err == nil && q.After != "" {
		err = applyCursor(queries, q.After)
	}
	if err := cmp.Or(limitErr, err); err != nil {
		return Page[Event]{}, err
	}
	return s.mergeNewest(ctx, queries, size)
}

// selectEvents returns one query for each stream that can contain matching events.
// If endpoint is not empty, the queries select only the events of the endpoint with that name.
func (s Service) selectEvents(ctx context.Context, all []v1alpha1.WebhookEndpoint, endpoint string, sel Selection) ([]query, error) {
	streams, endpointSubject := []string{wire.EventStream(s.Namespace)}, ""
	for _, e := range all {
		if e.Name == endpoint && e.Status.Stream != "" {
			streams, endpointSubject = []string{e.Status.Stream}, e.Status.Subject
			break
		} else if e.Status.Stream != "" && !slices.Contains(streams, e.Status.Stream) {
			streams = append(streams, e.Status.Stream)
		}
	}
	if endpoint != "" && endpointSubject == "" {
		return nil, NotFoundf("namespace %s has no endpoint %.80q with a stream", s.Namespace, endpoint)
	}
	_, namespaceErr := s.openDeadLetterStream(ctx) // This fails if the namespace does not use hookjet.
	if err := cmp.Or(checkTypes(sel.Types), namespaceErr); err != nil {
		return nil, err
	}
	var queries []query
	for _, name := range streams {
		stream, err := s.openStream(ctx, name)
		if isConflict(err) || err == nil && stream == nil {
			continue
		}
		if err != nil {
			return nil, err
		}
		subjects := []string{endpointSubject}
		if endpointSubject == "" {
			// The stream's subjects include the subjects of deleted endpoints. Only the subject for replays is left out.
			replays := wire.Below(wire.StreamSubject(name))
			subjects = slices.DeleteFunc(slices.Clone(stream.CachedInfo().Config.Subjects), func(name string) bool { return name == replays })
		}
		var filters []string
		for _, subject := range subjects {
			filters = append(filters, wire.TypeFilters(strings.TrimSuffix(subject, ".>"), sel.Types)...)
		}
		q, err := s.newQuery(ctx, stream, sel, filters)
		if err != nil {
			return nil, err
		}
		q.keep = isOriginal
		queries = append(queries, q)
	}
	return queries, nil
}

// mergeNewest returns the newest events of several streams as one page, ordered by time.
// The page's cursor holds the sequence at which to continue in each stream, for example "HOOKJET_shop.41,orders.7".
func (s Service) mergeNewest(ctx context.Context, queries []query, size int) (Page[Event], error) {
	byStream := make([][]Event, len(queries))
	err := natsio.Each(queries, func(i int, q query) (err error) {
		byStream[i], err = collect(q.newestFirst(ctx), size+1, func(m *natsio.Message) Event { return s.newEvent(q.streamName(), m) })
		return err
	})
	page := Page[Event]{Items: []Event{}}
	for {
		byStream = slices.DeleteFunc(byStream, func(rest []Event) bool { return len(rest) == 0 })
		if len(byStream) == 0 || len(page.Items) == size {
			break
		}
		slices.SortFunc(byStream, func(a, b []Event) int { return b[0].Time.Compare(a[0].Time) })
		page.Items, byStream[0] = append(page.Items, byStream[0][0]), byStream[0][1:]
	}
	cursor := url.Values{}
	for _, rest := range byStream {
		cursor.Set(rest[0].Stream, fmt.Sprint(rest[0].Sequence))
	}
	page.Next = queryToCursor.Replace(cursor.Encode())
	return page, err
}

// A cursor is a URL query with "." and "," as its separators, so that it needs no quoting in a URL or a shell.
// The name of a stream never contains these characters.
var queryToCursor, cursorToQuery = strings.NewReplacer("=", ".", "&", ","), strings.NewReplacer(".", "=", ",", "&")

// applyCursor ends each query at its sequence in the cursor. A stream that the cursor does not name has no more events.
func applyCursor(queries []query, after string) error {
	cursor, err := url.ParseQuery(cursorToQuery.Replace(after))
	sequences := map[string]uint64{}
	for stream := range cursor {
		if err == nil {
			sequences[stream], err = strconv.ParseUint(cursor.Get(stream), 10, 64)
		}
	}
	if err != nil {
		return errBadCursor
	}
	for i, q := range queries {
		queries[i].span.Through = min(q.span.Through, sequences[q.streamName()])
	}
	return nil
}

// getEvent returns an event of this namespace, and its stream. The caller chooses the stream's name, so getEvent returns a
// NotFoundError for every stream that is not one of the namespace's event streams. It also returns a NotFoundError for a replay,
// because a replay may belong to a subscription in another namespace.
func (s Service) getEvent(ctx context.Context, streamName string, sequence uint64) (jetstream.Stream, *natsio.Message, error) {
	notFound := NotFoundf("namespace %s has no event %d in stream %.80q", s.Namespace, sequence, streamName)
	stream, err := s.openStream(ctx, streamName)
	if err != nil && !isConflict(err) && !errors.Is(err, jetstream.ErrInvalidStreamName) {
		return nil, nil, err
	}
	if stream == nil || streammeta.MaxAgeOf(stream.CachedInfo().Config) == 0 {
		return nil, nil, notFound
	}
	m, err := stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || sequence == 0 || err == nil && !isOriginal(m) {
		err = notFound
	}
	return stream, m, err
}

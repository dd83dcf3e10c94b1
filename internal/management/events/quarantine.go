package events

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/history"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// Quarantine reads and changes the quarantined requests of one namespace.
type Quarantine struct {
	Service Service
	// Endpoints has the namespace's endpoints by name. The quarantine can also have requests of deleted endpoints.
	Endpoints map[string]v1alpha1.WebhookEndpoint
	Sealer    *kept.Sealer
	Verifier  QuarantineVerifier
}

// SenderClass says whether an endpoint knows the network from which a request came.
type SenderClass string

// The values of SenderClass.
const (
	KnownSender SenderClass = "known"
	Stranger    SenderClass = "stranger"
)

func classOf(sender quarantine.Sender) SenderClass {
	if sender == quarantine.KnownSender {
		return KnownSender
	}
	return Stranger
}

// QuarantineReasons lists the reasons for which a request is quarantined.
var QuarantineReasons = []string{"bad_signature", "missing_signature", "secret_missing", "malformed_event"}

// QuarantinedRequest describes a request in the quarantine.
type QuarantinedRequest struct {
	// Sequence identifies the request in the namespace's quarantine.
	Sequence  uint64 `json:"sequence"`
	Namespace string `json:"namespace"`
	Endpoint  string `json:"endpoint"`
	// Time is when the request arrived.
	Time time.Time `json:"time"`
	// Reason says why the request was not accepted. It has the same values as the reason in the request log.
	Reason string `json:"reason"`
	// ClaimedID is the event id that the request claims. Anyone can send any id.
	ClaimedID string `json:"claimedID"`
	// ClaimedType is the event type that the request claims.
	ClaimedType string `json:"claimedType"`
	// From is the sender's address.
	From string `json:"from"`
	// Sender is `known` if the sender's network has sent an authentic request, or is in the endpoint's allowedSources.
	Sender SenderClass `json:"sender" jsonschema:"enum=known,enum=stranger"`
	// BodySize is the size of the body as it arrived, in bytes.
	BodySize int `json:"bodySize"`
}

func newQuarantinedRequest(e quarantine.Entry) QuarantinedRequest {
	return QuarantinedRequest{
		Sequence: e.Sequence, Namespace: e.Namespace, Endpoint: e.Endpoint, Time: e.ReceivedAt, Reason: e.Reason,
		ClaimedID: e.ID, ClaimedType: e.Type, From: e.From, Sender: classOf(e.Sender), BodySize: e.BodySize,
	}
}

// QuarantineFilter selects the quarantined requests that match every field that is set.
type QuarantineFilter struct {
	Endpoint string `json:"endpoint,omitempty" query:"endpoint,omitempty"`
	// IDs selects the requests that claim one of these event ids.
	IDs []string `json:"ids,omitempty" query:"id,omitempty"`
	// Sequence selects one request.
	Sequence uint64      `json:"sequence,omitempty" query:"sequence,omitempty"`
	Reason   string      `json:"reason,omitempty" query:"reason,omitempty"`
	Sender   SenderClass `json:"sender,omitempty" query:"sender,omitempty" jsonschema:"enum=known,enum=stranger"`
	// Since selects the requests that arrived at or after this time.
	Since time.Time `json:"since,omitzero" query:"since,omitempty"`
	// Until selects the requests that arrived before this time.
	Until time.Time `json:"until,omitzero" query:"until,omitempty"`
}

func (f QuarantineFilter) check() error {
	switch {
	case f.Reason != "" && !slices.Contains(QuarantineReasons, f.Reason):
		return Invalidf("reason must be one of %q", QuarantineReasons)
	case f.Sender != "" && f.Sender != KnownSender && f.Sender != Stranger:
		return Invalidf("sender must be %s or %s", KnownSender, Stranger)
	case f.Endpoint != "":
		return cmp.Or(CheckLabel("endpoint", f.Endpoint), checkTimes(f.Since, f.Until))
	default:
		return checkTimes(f.Since, f.Until)
	}
}

// quarantineQuery is a QuarantineFilter applied to the stream. It covers only the requests that were stored before it was made.
type quarantineQuery struct {
	QuarantineFilter
	// stream is nil if the namespace has no quarantine. The span is then empty.
	stream jetstream.Stream
	span   natsio.Range
	ids    map[string]bool
}

// open returns the quarantine's stream, or nil if the namespace uses hookjet and has no such stream.
func (q Quarantine) open(ctx context.Context) (jetstream.Stream, error) {
	stream, err := q.Service.openStream(ctx, wire.QuarantineStream(q.Service.Namespace))
	if stream == nil && err == nil && len(q.Endpoints) == 0 {
		_, err = q.Service.openDeadLetterStream(ctx)
	}
	return stream, err
}

// newQuery validates a filter, and returns its query for the sequences in a range. If through is 0, the range has no end.
func (q Quarantine) newQuery(ctx context.Context, filter QuarantineFilter, after, through uint64) (query quarantineQuery, err error) {
	if err := filter.check(); err != nil {
		return query, err
	}
	query = quarantineQuery{QuarantineFilter: filter, ids: idSet(filter.IDs), span: natsio.Range{
		From: 1, Filters: []string{quarantine.Requests(q.Service.Namespace, cmp.Or(filter.Endpoint, "*"))}, HeadersOnly: true,
	}}
	if query.stream, err = q.open(ctx); err == nil {
		err = q.checkEndpoint(ctx, query)
	}
	if err != nil || query.stream == nil {
		return query, err
	}
	// A request is stored after it arrives, but the two times come from different clocks.
	first, err := natsio.FirstSince(ctx, query.stream, filter.Since.Add(-history.ClockSkew))
	query.span.From = max(first, min(after, math.MaxInt64)+1, filter.Sequence)
	last := query.stream.CachedInfo().State.LastSeq
	query.span.Through = min(last, cmp.Or(through, last), cmp.Or(filter.Sequence, last))
	return query, err
}

// checkEndpoint returns a NotFoundError if the query names an endpoint that neither exists nor has left any request.
// Without this check, a misspelled name would look like an empty quarantine.
func (q Quarantine) checkEndpoint(ctx context.Context, query quarantineQuery) error {
	if _, exists := q.Endpoints[query.Endpoint]; exists || query.Endpoint == "" {
		return nil
	}
	if query.stream != nil {
		if first, err := natsio.Next(ctx, query.stream, 1, query.span.Filters); first != nil || err != nil {
			return err
		}
	}
	return NotFoundf("namespace %s has no endpoint %.80q", q.Service.Namespace, query.Endpoint)
}

// matches reports whether the query selects a request that matches its subject filter.
func (q quarantineQuery) matches(e quarantine.Entry) bool {
	return q.span.From <= e.Sequence && e.Sequence <= q.span.Through && (len(q.ids) == 0 || q.ids[e.ID]) &&
		cmp.Or(q.Reason, e.Reason) == e.Reason && (q.Sender == "" || q.Sender == classOf(e.Sender)) &&
		!e.ReceivedAt.Before(q.Since) && (q.Until.IsZero() || e.ReceivedAt.Before(q.Until))
}

// scan calls visit for each selected request in a part of the query's range, oldest first.
func (q quarantineQuery) scan(ctx context.Context, part natsio.Range, visit func(quarantine.Entry)) error {
	for message, err := range natsio.Scan(ctx, q.stream, part) {
		if err != nil {
			return err
		}
		if entry := quarantine.EntryOf(message); q.matches(entry) {
			visit(entry)
		}
	}
	return nil
}

// newest returns the last selected requests, newest first.
//
// It reads ever wider parts of the range, from its end. natsio.Backward would need a consumer for every few hundred requests,
// which is slow if the filter selects few requests of a flood.
func (q quarantineQuery) newest(ctx context.Context, limit int) ([]QuarantinedRequest, error) {
	found := []QuarantinedRequest{}
	for part, width := q.span, uint64(limit); len(found) < limit && part.Through >= q.span.From; width *= 4 {
		part.From = part.Through - min(width-1, part.Through-q.span.From)
		var last []QuarantinedRequest
		err := q.scan(ctx, part, func(e quarantine.Entry) {
			if last = append(last, newQuarantinedRequest(e)); len(found)+len(last) > limit {
				last = last[1:]
			}
		})
		if err != nil {
			return nil, err
		}
		slices.Reverse(last)
		found, part.Through = append(found, last...), part.From-1
	}
	return found, nil
}

// QuarantineQuery selects a page of quarantined requests.
type QuarantineQuery struct {
	QuarantineFilter
	Paging
}

// Requests returns a page of quarantined requests, newest first. The cursor is the sequence at which the next page starts.
func (q Quarantine) Requests(ctx context.Context, request QuarantineQuery) (page Page[QuarantinedRequest], err error) {
	size, err := request.Size()
	through, cursorErr := strconv.ParseUint(cmp.Or(request.After, "0"), 10, 64)
	if err != nil || cursorErr != nil {
		return page, cmp.Or[error](err, errBadCursor)
	}
	query, err := q.newQuery(ctx, request.QuarantineFilter, 0, through)
	if err != nil {
		return page, err
	}
	page.Items, err = query.newest(ctx, size+1)
	if len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], strconv.FormatUint(page.Items[size].Sequence, 10)
	}
	return page, err
}

// Request returns the quarantined request that has the given sequence.
func (q Quarantine) Request(ctx context.Context, sequence uint64) (QuarantinedRequest, error) {
	message, err := q.getMessage(ctx, sequence)
	if err != nil {
		return QuarantinedRequest{}, err
	}
	return newQuarantinedRequest(quarantine.EntryOf(message)), nil
}

// getMessage returns the message of a quarantined request. The stream's other messages are not found.
func (q Quarantine) getMessage(ctx context.Context, sequence uint64) (*natsio.Message, error) {
	notFound := NotFoundf("the quarantine of namespace %s has no request %d", q.Service.Namespace, sequence)
	stream, err := q.open(ctx)
	if stream == nil || sequence == 0 {
		return nil, cmp.Or(err, notFound)
	}
	message, err := stream.GetMsg(ctx, sequence)
	requests := []string{quarantine.Requests(q.Service.Namespace, "*")}
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !wire.Matches(message.Subject, requests) {
		err = notFound
	}
	return message, err
}

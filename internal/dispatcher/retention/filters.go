package retention

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// retirableFilters returns filters that match the events that may retire to free space. An empty list means that no event may retire.
//
// The events of an endpoint without consumers exist nowhere else, so they stay until the endpoint is deleted. If an endpoint has
// a subscription, all of its event types may retire. Otherwise, the unwanted types would take the space of the wanted types.
func retirableFilters(s *dlq.Stream, consumers []*dlq.Consumer) (filters []string) {
	for _, c := range consumers {
		if len(c.Scope()) == 0 {
			return []string{">"}
		}
		filters = append(filters, c.Scope()...)
	}
	config := s.CachedInfo().Config
	for filter, deletedAt := range streammeta.DeletedEndpointsOf(config) {
		if time.Since(deletedAt) > config.Duplicates { // the delay lets a tool delete an endpoint and apply it again
			filters = append(filters, filter)
		}
	}
	return withoutSubsets(filters)
}

// withoutBacklogs removes each filter whose events, from the given sequence on, are all undelivered to one of the consumers.
// Such a backlog can have millions of events, and reading it would find none that may retire.
func withoutBacklogs(filters []string, consumers []*dlq.Consumer, from uint64) []string {
	return slices.DeleteFunc(slices.Clone(filters), func(filter string) bool {
		return slices.ContainsFunc(consumers, func(c *dlq.Consumer) bool {
			wanted := subscription.Filters(c.ConsumerInfo)
			wantsAll := len(wanted) == 0 || slices.ContainsFunc(wanted, func(outer string) bool { return includes(outer, filter) })
			return wantsAll && c.NumPending > 0 && c.Delivered.Stream < from
		})
	})
}

// withoutSubsets removes each filter that another filter includes, because NATS refuses such a list.
func withoutSubsets(filters []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(filters)))
	return slices.DeleteFunc(slices.Clone(all), func(filter string) bool {
		return slices.ContainsFunc(all, func(other string) bool { return other != filter && includes(other, filter) })
	})
}

// includes reports whether the outer filter matches every subject that the inner filter matches.
func includes(outer, inner string) bool {
	for token := range strings.SplitSeq(outer, ".") {
		first, rest, _ := strings.Cut(inner, ".")
		switch {
		case token == ">":
			return first != ""
		case first == "", first == ">", token != "*" && token != first:
			return false
		}
		inner = rest
	}
	return inner == ""
}

// unreadShare caches whether most of a stream consists of events that may not retire. NATS counts only the messages on each
// subject, so it takes a scan to count their bytes.
type unreadShare struct {
	wasOverHalf bool
	validUntil  time.Time
}

// isOverHalf reports whether the events that match no retirable filter take more than half of the stream's bytes.
func (u *unreadShare) isOverHalf(ctx context.Context, s *dlq.Stream, retirable []string) (bool, error) {
	const maxFilters = 256
	if time.Now().Before(u.validUntil) {
		return u.wasOverHalf, nil
	}
	counts, err := natsio.CountsIn(ctx, s.Stream, ">")
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(counts, func(subject string, _ uint64) bool { return wire.Matches(subject, retirable) })
	state, started := s.CachedInfo().State, time.Now()
	var bytes uint64
	for subjects := range slices.Chunk(slices.Collect(maps.Keys(counts)), maxFilters) {
		for event, err := range natsio.Scan(ctx, s.Stream, natsio.Range{Through: state.LastSeq, Filters: subjects, HeadersOnly: true}) {
			if err != nil {
				return false, err
			}
			bytes += natsio.SizeOf(event)
		}
	}
	*u = unreadShare{wasOverHalf: bytes > state.Bytes/2, validUntil: time.Now().Add(pauseFactor * time.Since(started))}
	return u.wasOverHalf, nil
}

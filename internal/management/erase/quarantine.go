package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// findQuarantined finds the quarantined requests that contain one of the events. It opens every request, because the headers
// have only the first id of a batch, and not the id that spec.event.id computes.
func (r *run) findQuarantined(ctx context.Context, found *copies) error {
	stream, err := r.openOwn(ctx, wire.QuarantineStream(r.Namespace))
	if stream == nil {
		return err
	}
	identifiers := map[route.Key]kept.IdentifyFunc{}
	for m, err := range r.unread(ctx, stream, quarantine.Requests(r.Namespace, cmp.Or(r.request.Endpoint, "*"))) {
		if err != nil {
			return fmt.Errorf("searching the quarantine: %w", err)
		}
		entry := quarantine.EntryOf(m)
		key := route.KeyOf(r.Namespace, entry.Endpoint)
		request, err := r.Sealer.Open(key, m.Data)
		if errors.Is(err, kept.ErrNoKey) {
			return err
		}
		if _, isKnown := identifiers[key]; !isKnown {
			identifiers[key] = r.Verifier.Identifier(ctx, key)
		}
		var identities []kept.Identity
		if identify := identifiers[key]; identify != nil && request != nil {
			identities = identify(request)
		} else {
			r.warnf("some quarantined requests of endpoint %s cannot be opened or have no route, so only their claimed ids were compared", entry.Endpoint)
		}
		if counts := r.matchRequest(entry, identities); len(counts) > 0 {
			m.Data = nil
			found.quarantined = append(found.quarantined, removal{stream: stream, message: m, counts: counts})
		}
	}
	return nil
}

// matchRequest returns the count of quarantined copies of each erased event in a request.
func (r *run) matchRequest(entry quarantine.Entry, identities []kept.Identity) (counts []*int) {
	if len(identities) == 0 && entry.ID != "" {
		identities = []kept.Identity{{ID: entry.ID, Source: wire.EndpointPath(r.Namespace, entry.Endpoint)}}
	}
	for _, identity := range identities {
		if identity.ID != "" && (r.ids[identity.ID] || r.ids[wire.UniqueID(identity.Source, identity.ID)]) {
			r.eventFor(identity.Source, identity.ID)
		}
	}
	for _, e := range r.events {
		// A request that arrived at the same nanosecond is the request that the event came from, whatever the rules say today.
		if e.Endpoint == entry.Endpoint && (slices.ContainsFunc(identities, e.has) || slices.ContainsFunc(e.arrivals, entry.ReceivedAt.Equal)) {
			counts = append(counts, &e.Quarantined)
		}
	}
	if len(counts) > 0 && len(identities) > len(counts) {
		r.warnf("quarantined request %d also contains other events (%d), and is erased as a whole", entry.Sequence, len(identities)-len(counts))
	}
	return counts
}

// has reports whether an event of a kept request is this event. One that has no id is if it has the same payload, as in recovery.
func (e *event) has(identity kept.Identity) bool {
	if identity.ID == "" {
		return slices.Contains(e.payloads, identity.Payload)
	}
	return wire.UniqueID(identity.Source, identity.ID) == e.ID
}

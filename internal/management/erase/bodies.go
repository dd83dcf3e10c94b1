package erase

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
)

// uploadTime is longer than the time between the first chunk of a body and its event, including a difference between clocks.
const uploadTime = 2 * time.Minute

// largeBody is a body to which a copy refers.
type largeBody struct {
	event *event
	// isConfirmed is true if a stored event refers to the body. An application can write any reference into a dead letter.
	isConfirmed bool
}

// findBodies finds the messages of the large bodies in the namespace's body store.
func (r *run) findBodies(ctx context.Context, found *copies) error {
	bodies := map[bodystore.Ref]largeBody{}
	for i, m := range slices.Concat(found.stored, found.deadLetters) {
		ref, isValid := bodystore.ParseRef(m.message.Header.Get(wire.HeaderDataRef))
		if isValid && ref.Bucket == wire.BodyBucket(r.Namespace) && !bodies[ref].isConfirmed {
			bodies[ref] = largeBody{r.eventOf(m.message), i < len(found.stored) && !isReplay(m.message)}
		}
	}
	if len(bodies) == 0 {
		return nil
	}
	store, err := r.openOwn(ctx, wire.ObjectStream(wire.BodyBucket(r.Namespace)))
	if store == nil {
		return err
	}
	for ref, body := range bodies {
		if err := r.findBody(ctx, found, store, ref, body); err != nil {
			return fmt.Errorf("searching for the large body of %.80q: %w", body.event.ID, err)
		}
	}
	return nil
}

func (r *run) findBody(ctx context.Context, found *copies, store jetstream.Stream, ref bodystore.Ref, body largeBody) error {
	var parts []removal
	span := natsio.Range{Through: store.CachedInfo().State.LastSeq, Filters: []string{ref.InfoSubject(), ref.ChunkSubject()}, HeadersOnly: true}
	for part, err := range natsio.Scan(ctx, store, span) {
		if err != nil {
			return err
		}
		parts = append(parts, removal{stream: store, message: part})
	}
	if len(parts) == 0 {
		return nil
	}
	if !body.isConfirmed {
		isShared, err := r.isUsedByAnotherEvent(ctx, found, ref, parts[0].message.Time)
		if isShared {
			r.warnf("a dead letter of %.80q refers to a large body that another event also uses, so that body stays", body.event.ID)
		}
		if isShared || err != nil {
			return err
		}
	}
	// The description goes first, because the dispatchers find the rest of a half-erased body by its chunks.
	slices.Reverse(parts)
	parts[len(parts)-1].counts = []*int{&body.event.LargeBodies}
	found.bodies = append(found.bodies, parts...)
	return nil
}

// isUsedByAnotherEvent reports whether an event or a dead letter that is not being erased refers to a body.
func (r *run) isUsedByAnotherEvent(ctx context.Context, found *copies, ref bodystore.Ref, storedAt time.Time) (bool, error) {
	for i, stream := range slices.Concat(found.eventStreams, found.deadLetterStreams) {
		from, err := natsio.FirstSince(ctx, stream, storedAt.Add(-uploadTime))
		if err != nil {
			return false, err
		}
		for m, err := range natsio.Scan(ctx, stream, natsio.Range{From: from, Through: stream.CachedInfo().State.LastSeq, HeadersOnly: true}) {
			if err != nil {
				return false, err
			}
			if i < len(found.eventStreams) && m.Time.After(storedAt.Add(uploadTime)) {
				break
			}
			isRequested := r.ids[locate.IDOf(m)] || r.ids[locate.UniqueIDOf(m)]
			if m.Header.Get(wire.HeaderDataRef) == ref.String() && (!isRequested || !r.selects(m.Header.Get(wire.HeaderSource))) {
				return true, nil
			}
		}
	}
	return false, nil
}

package retention

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// BodySweeper deletes the large bodies of one namespace to which no event, dead letter or replay refers.
// Set the exported fields before the first use.
type BodySweeper struct {
	JS        jetstream.JetStream
	Namespace string
	// GracePeriod is how long a new body is kept without a reference. It must be longer than any request takes.
	GracePeriod time.Duration
	// RetirerOf returns the Retirer of an event stream, or nil.
	RetirerOf func(stream string) *Retirer
	// OnLoss is called when a dead letter of another namespace loses its body.
	OnLoss func(deadletter.Owner)

	bodies map[bodystore.Ref]*body
}

// body is what a BodySweeper knows about one large body.
type body struct {
	// storedAt is zero until the upload is complete. stream is the event stream of the body's event.
	storedAt time.Time
	stream   string
	size     uint64
	// reference is one message that refers to the body. If it is nil, unreferencedSince is the time of the first search that failed.
	reference         *bodyReference
	unreferencedSince time.Time
	// wasReferenced means that the body has had a reference, so its event is not still being published.
	wasReferenced bool
	// ignoresForeign means that the dead letters of other namespaces do not count as references. ignored is such a dead letter.
	ignoresForeign bool
	ignored        *bodyReference
}

// Sweep deletes the unused bodies in the namespace's body store. If the store is nearly full, or if hasShortage says that NATS is
// out of storage, Sweep also retires the oldest large events. A later sweep deletes their bodies.
func (s *BodySweeper) Sweep(ctx context.Context, store jetstream.Stream, hasShortage bool) error {
	if err := s.listBodies(ctx, store); err != nil {
		return err
	}
	if err := s.findReferences(ctx); err != nil {
		return err
	}
	for ref, b := range s.bodies {
		switch {
		case b.reference != nil:
			b.unreferencedSince, b.ignored = time.Time{}, nil
		// One search is not enough, because an event can move from one stream to another during the search.
		case b.unreferencedSince.IsZero():
			b.unreferencedSince = time.Now()
		case time.Since(b.unreferencedSince) > s.GracePeriod, b.wasReferenced:
			if err := s.deleteBody(ctx, store, ref); err != nil {
				return err
			}
		}
	}
	store, err := pool.OpenWithRoom(ctx, s.JS, store.CachedInfo().Config.Name, 0)
	if err != nil {
		return err
	}
	return s.evictBodies(ctx, store.CachedInfo(), hasShortage)
}

func (s *BodySweeper) deleteBody(ctx context.Context, store jetstream.Stream, ref bodystore.Ref) error {
	for _, subject := range []string{ref.InfoSubject(), ref.ChunkSubject()} {
		if err := store.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return err
		}
	}
	if ignored := s.bodies[ref].ignored; ignored != nil {
		s.OnLoss(deadletter.OwnerOf(strings.TrimPrefix(ignored.stream, wire.DeadLetterStream("")), ignored.Subject))
	}
	delete(s.bodies, ref)
	return nil
}

// listBodies updates s.bodies. It lists the subjects of the chunks, so it also finds uploads that were never finished.
func (s *BodySweeper) listBodies(ctx context.Context, store jetstream.Stream) error {
	prefix := bodystore.Ref{Bucket: wire.BodyBucket(s.Namespace)}
	chunks, err := natsio.CountsIn(ctx, store, prefix.ChunkSubject()+"*")
	if err != nil {
		return err
	}
	known := s.bodies
	s.bodies = map[bodystore.Ref]*body{}
	for subject := range chunks {
		if ref, isValid := bodystore.ParseRef(prefix.String() + strings.TrimPrefix(subject, prefix.ChunkSubject())); isValid {
			s.bodies[ref] = cmp.Or(known[ref], &body{})
		}
	}
	for ref, b := range s.bodies {
		if b.storedAt.IsZero() {
			info, err := bodystore.Info(ctx, store, ref)
			if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
				return err
			}
			b.storedAt, b.stream, b.size = info.ModTime, info.Metadata[wire.MetaStream], info.Size
		}
	}
	return nil
}

// Package reclaim frees the storage of streams that no endpoint or subscription uses any more.
//
// A stream goes through three steps. The Reclaimer first records since when the stream is unused. It then lowers the stream's
// reservation to what the stream holds. Finally it deletes the stream, once the stream is empty and nothing needs it. The Reclaimer
// never removes a message: the contents expire in the usual way. If a user of the stream returns, the record is removed, and package
// provision restores the reservation.
//
// Start with Reclaimer.Reclaim. The file state.go decides whether a stream is in use, and the management API uses it too.
package reclaim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Interval is the time between two listings of the streams. It is also how long an unused stream keeps its reservation, so that an
// endpoint that is deleted and applied again does not lose its space to another namespace.
const Interval = time.Minute

// View is what one reconcile pass knows.
type View struct {
	Installation Installation
	Namespaces   Namespaces
	Holds        []holds.Hold
	Readers      Readers
	// ReadLive reads one namespace and its objects without a cache. The result is empty if the namespace does not exist.
	// ReadLive is nil if Namespaces cannot be out of date.
	ReadLive func(ctx context.Context, namespace string) (Namespaces, error)
	Now      time.Time
}

// Readers knows the consumers of subscriptions that are not revoked, including the consumers that are kept for deleted subscriptions.
// Both methods return true if NATS has not given the answer.
type Readers interface {
	// MayRead reports whether a stream has such a consumer.
	MayRead(stream string) bool
	// MayInclude reports whether a namespace has such a consumer on any stream.
	MayInclude(namespace string) bool
}

// Reclaimer reclaims unused streams. Set the exported fields before the first use. It is not safe for concurrent use, and must not run
// while streams are being provisioned.
type Reclaimer struct {
	JS jetstream.JetStream
	// LedgerRetention is how long the id of an event must stay known.
	LedgerRetention time.Duration
	Log             *slog.Logger

	nextListing time.Time
	// unused has the streams that had no user at the last listing.
	unused []jetstream.StreamConfig
	// seen has the namespaces that have existed since the last complete listing. It identifies the streams of a namespace that was
	// deleted before any listing could record the installation in them.
	seen map[namespaceID]bool
}

type namespaceID struct{ name, uid string }

// Reclaim lists the streams and takes the next step for each of them. It calls NATS only once in each Interval, and when a user of an
// unused stream has returned.
func (r *Reclaimer) Reclaim(ctx context.Context, view View) error {
	if r.seen == nil {
		r.seen = map[namespaceID]bool{}
	}
	r.remember(view.Namespaces)
	hasUser := func(config jetstream.StreamConfig) bool { return len(view.Namespaces.UsersOf(config)) > 0 }
	if view.Now.Before(r.nextListing) && !slices.ContainsFunc(r.unused, hasUser) {
		return nil
	}
	r.nextListing, r.unused = view.Now.Add(Interval), nil

	s := &sweep{Reclaimer: r, View: view, hasEventStream: map[string]bool{}}
	streams, listErr := list(ctx, r.JS)
	s.isComplete = listErr == nil
	for _, info := range streams {
		if KindOf(info.Config) == Events {
			s.hasEventStream[NamespaceOf(info.Config)] = true
		}
		if !hasUser(info.Config) {
			r.unused = append(r.unused, info.Config)
		}
	}
	err := cmp.Or(listErr, natsio.Each(streams, func(_ int, info *jetstream.StreamInfo) error { return s.advance(ctx, info) }))
	switch {
	case err == nil:
		clear(r.seen)
		r.remember(view.Namespaces)
	case ctx.Err() != nil && s.hasChanged.Load(): // There was more work than time, so the next pass continues.
		r.nextListing = view.Now
	}
	return err
}

func (r *Reclaimer) remember(namespaces Namespaces) {
	for name, namespace := range namespaces {
		r.seen[namespaceID{name, namespace.UID}] = true
	}
}

// list returns the streams of all namespaces. If it returns an error, some streams may be missing.
func list(ctx context.Context, js jetstream.JetStream) (streams []*jetstream.StreamInfo, err error) {
	listing, err := natsio.Streams(ctx, js)
	for name, info := range listing {
		switch {
		case info == nil:
			err = fmt.Errorf("stream %s does not respond", name)
		case KindOf(info.Config) != "" && KindOf(info.Config) != Ledger:
			streams = append(streams, info)
		}
	}
	if err != nil {
		return streams, fmt.Errorf("listing streams: %w", err)
	}
	return streams, nil
}

// sweep holds the state of the work on one listing.
type sweep struct {
	*Reclaimer
	View
	// isComplete is true if every stream has responded. hasEventStream has the namespaces of the listed event streams.
	isComplete     bool
	hasEventStream map[string]bool
	hasChanged     atomic.Bool
}

// advance takes the next step for one stream. Most streams need none. For the others, it decides again on the stream's present state,
// because the listing may be seconds old.
func (s *sweep) advance(ctx context.Context, listed *jetstream.StreamInfo) error {
	if s.nextStep(listed) == nil {
		return nil
	}
	stream, err := natsio.Open(ctx, s.JS, listed.Config.Name)
	if err == nil && stream.CachedInfo().Created.Equal(listed.Created) {
		if step := s.nextStep(stream.CachedInfo()); step != nil {
			if err = step(ctx); err == nil {
				s.hasChanged.Store(true)
			}
		}
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("stream %s: %w", listed.Config.Name, err)
	}
	return nil
}

// nextStep returns a function that updates or deletes the stream. It returns nil if the stream needs no change now.
func (s *sweep) nextStep(info *jetstream.StreamInfo) func(context.Context) error {
	config, since := info.Config, UnusedSince(info.Config)
	config.Metadata = maps.Clone(config.Metadata)
	wasSeen := s.seen[namespaceID{NamespaceOf(config), config.Metadata[wire.MetaNamespaceUID]}]
	switch state := s.Installation.StateOf(config, s.Namespaces); {
	case state == UnknownOwner && (!wasSeen || s.Installation.isOtherRecordedIn(config)):
		return nil
	case state == InUse:
		delete(config.Metadata, wire.MetaUnusedSince)
		if !s.Installation.isRecordedIn(config) {
			s.Installation.recordIn(config)
		}
	case since.IsZero() || !s.Installation.isRecordedIn(config):
		config.Metadata[wire.MetaUnusedSince] = s.Now.UTC().Format(time.RFC3339)
		s.Installation.recordIn(config)
	case s.Now.Sub(since) < Interval || s.mayGetDeadLetters(config):
		return nil
	case s.hasExpired(info, state):
		return func(ctx context.Context) error { return s.delete(ctx, config, state) }
	default:
		release(&config, int64(info.State.Bytes))
	}
	if config.MaxBytes == info.Config.MaxBytes && maps.Equal(config.Metadata, info.Config.Metadata) {
		return nil
	}
	return func(ctx context.Context) error {
		_, err := s.JS.UpdateStream(ctx, config)
		return err
	}
}

// mayGetDeadLetters reports whether a stream is the dead-letter stream of a namespace that still has a consumer. The pending events of
// a deleted subscription become dead letters a day after its deletion, and they need the stream and its space.
func (s *sweep) mayGetDeadLetters(config jetstream.StreamConfig) bool {
	return KindOf(config) == DeadLetters && s.Readers.MayInclude(NamespaceOf(config))
}

// release takes away a stream's guarantee, and lowers its reservation to the bytes that it holds. From then on, the dispatchers keep the
// reservation at that level. The limit stays, because the stream can still grow for replays and for the last dead letters.
func release(config *jetstream.StreamConfig, held int64) {
	if size := streammeta.SizeOf(*config); size.Guaranteed > 0 && config.MaxBytes > 0 {
		streammeta.Size{Limit: size.Limit}.RecordIn(*config)
		config.MaxBytes = min(config.MaxBytes, max(held, pool.MinReservation))
	}
}

package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// removalTimeout limits a purge or a deletion in NATS, which removes the stream's files before it responds.
const removalTimeout = time.Minute

// notPurgeable says, for each kind of stream that cannot be purged, why that is so.
var notPurgeable = map[reclaim.Kind]string{
	reclaim.Bodies:     "events and dead letters refer to its bodies; purge those, and the dispatchers delete the bodies within minutes",
	reclaim.Attempts:   "it has the attempt counts of the events that are being retried",
	reclaim.Advisories: "it has the failures that still need a dead letter",
	reclaim.Nonces:     "it keeps a signature from being used for another body",
	reclaim.Ledger:     "it has the event ids of all namespaces",
}

// PurgeRequest asks to remove the messages of a stream, and to keep the stream and its consumers.
// Send it first as a dry run, and then with the `through` and `created` that the dry run has returned.
type PurgeRequest struct {
	StreamRef
	// Namespace, if it is given, must be the stream's owner.
	Namespace string `json:"namespace,omitempty"`
	// DryRun reports what a purge of all present messages would remove, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// Purge removes the messages of a stream up to a sequence. If it returns an error together with a Removal that has a name,
// messages may have been removed.
func (s Service) Purge(ctx context.Context, request PurgeRequest) (Removal, error) {
	switch {
	case request.DryRun && request.Through != 0:
		return Removal{}, events.InvalidError("a dry run covers all messages; leave through out")
	case !request.DryRun && request.Through == 0:
		return Removal{}, events.InvalidError("through is missing; a dry run returns it, and says what the purge would remove")
	case s.Team != nil && request.Namespace != "" && request.Namespace != s.Team.Namespace:
		return Removal{}, events.InvalidError("namespace differs from the namespace in the path")
	}
	stream, err := s.open(ctx, request.Name, request.Namespace)
	if err != nil {
		return Removal{}, err
	}
	removal, err := s.planPurge(ctx, stream, request.StreamRef)
	if err != nil {
		return Removal{}, err
	}
	if request.DryRun {
		return removal, nil
	}
	switch removal.Through = request.Through; removal.Kind {
	case reclaim.Events:
		removal.Messages, err = s.purgeEvents(ctx, stream, removal.Through)
	case reclaim.DeadLetters:
		removal.Messages, err = s.purgeDeadLetters(ctx, stream.CachedInfo().Config, removal.Through)
	default:
		removal.Messages, err = s.purgeThrough(ctx, stream, removal.Through)
	}
	return removal, err
}

// planPurge checks that a stream may be purged, and describes the purge of all of its messages.
func (s Service) planPurge(ctx context.Context, stream jetstream.Stream, ref StreamRef) (Removal, error) {
	info := stream.CachedInfo()
	if why := notPurgeable[reclaim.KindOf(info.Config)]; why != "" {
		return Removal{}, streammeta.Conflictf("stream %s cannot be purged, because %s", ref.Name, why)
	}
	if err := ref.checkSameStream(info); err != nil {
		return Removal{}, err
	}
	namespaces, err := s.namespacesOf(info)
	if err != nil {
		return Removal{}, err
	}
	if s.Installation.StateOf(info.Config, namespaces) == reclaim.UnknownOwner {
		return Removal{}, streammeta.Conflictf("stream %s may belong to another installation of hookjet on this NATS; "+
			"purge it there, or have an administrator run: hookjet streams delete --force %[1]s", ref.Name)
	}
	return s.removalOf(ctx, stream, namespaces)
}

// purgeEvents records the ids of the events in the ledger, and then purges the events.
func (s Service) purgeEvents(ctx context.Context, stream jetstream.Stream, through uint64) (uint64, error) {
	var recorder ledger.Recorder
	info := stream.CachedInfo()
	if err := recorder.EnsurePages(ctx, s.JS, info.Config.Name, natsio.Sequences(max(info.State.FirstSeq, 1), through)); err != nil {
		return 0, fmt.Errorf("nothing was purged, because the ids of the events could not be recorded: %w", err)
	}
	// If NATS is out of storage, the ids are written only after the purge. A caller that disconnects must not stop that.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*removalTimeout)
	defer cancel()
	removed, purgeErr := s.purgeThrough(ctx, stream, through)
	err := natsio.Retry(ctx, natsio.OutOfStorage, func() error { return recorder.Flush(ctx, s.JS, info.Config.Name) })
	if purgeErr == nil && err != nil {
		return removed, fmt.Errorf("the events are purged, but some of their ids could not be recorded, so a resend may be stored again: %w", err)
	}
	return removed, purgeErr
}

// purgeDeadLetters purges dead letters as a discard does, so that their events do not look acknowledged afterwards.
func (s Service) purgeDeadLetters(ctx context.Context, config jetstream.StreamConfig, through uint64) (uint64, error) {
	owner := streammeta.Owner{Namespace: reclaim.NamespaceOf(config), UID: config.Metadata[wire.MetaNamespaceUID]}
	var last events.BulkProgress
	err := events.Service{JS: s.JS, Owner: owner}.PurgeDeadLetters(ctx, through, func(progress events.BulkProgress) { last = progress })
	if last.Error != "" {
		err = errors.New(last.Error)
	}
	return uint64(last.Done), err
}

// purgeThrough purges the messages up to a sequence, and returns their number.
func (s Service) purgeThrough(ctx context.Context, stream jetstream.Stream, through uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	before := stream.CachedInfo()
	if err := stream.Purge(ctx, jetstream.WithPurgeSequence(through+1)); err != nil {
		return 0, fmt.Errorf("purging stream %s: %w", before.Config.Name, err)
	}
	// The client does not return the count that NATS reports.
	stream, err := natsio.Open(ctx, s.JS, before.Config.Name)
	if err != nil {
		return 0, fmt.Errorf("stream %s is purged, but does not respond: %w", before.Config.Name, err)
	}
	after := stream.CachedInfo().State
	arrived := after.LastSeq - min(before.State.LastSeq, after.LastSeq)
	return before.State.Msgs + arrived - min(after.Msgs, before.State.Msgs+arrived), nil
}

package reclaim

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/control/holds"
)

// minUnusedTime is how long a stream must have been unused before it is deleted.
const minUnusedTime = max(holds.MinDuration, subscription.KeptFor)

// hasExpired reports whether an unused stream is empty, and nothing needs it any more. A body store is not empty while a dead letter
// of any namespace refers to one of its bodies.
func (s *sweep) hasExpired(info *jetstream.StreamInfo, state State) bool {
	config := info.Config
	namespace, since := NamespaceOf(config), UnusedSince(config)
	if !s.isComplete || info.State.Msgs > 0 || s.Now.Sub(since) <= minUnusedTime {
		return false
	}
	// A recent hold shows a deletion of an endpoint that came back and went again while the stream could not be updated.
	if slices.ContainsFunc(s.Holds, func(hold holds.Hold) bool {
		return hold.Namespace == namespace && (hold.Stream == config.Name || KindOf(config) != Events) && s.Now.Sub(hold.Since) <= minUnusedTime
	}) {
		return false
	}
	if state == Unused && info.State.Consumers > 0 { // The team may have created the consumer itself.
		return false
	}
	if KindOf(config) != Events {
		return !s.hasEventStream[namespace] // The work on an event stream needs the other streams of its namespace.
	}
	// The ledger forgets the ids of a deleted stream, even if their events have retired.
	lastStored := info.State.LastTime
	if lastStored.IsZero() {
		lastStored = since
	}
	hasKnownIDs := info.State.LastSeq > 0 && s.Now.Sub(lastStored) <= s.LedgerRetention
	return !hasKnownIDs && !s.Readers.MayRead(config.Name)
}

// delete deletes an expired stream. It first asks Kubernetes whether the state is still true, because a cache goes on answering
// while its connection is lost.
func (s *sweep) delete(ctx context.Context, config jetstream.StreamConfig, state State) error {
	if s.ReadLive != nil {
		live, err := s.ReadLive(ctx, NamespaceOf(config))
		if err != nil {
			return fmt.Errorf("confirming that it is unused: %w", err)
		}
		if s.Installation.StateOf(config, live) != state {
			return nil
		}
	}
	if err := s.JS.DeleteStream(ctx, config.Name); err != nil {
		return err
	}
	s.Log.Info("deleted an empty stream that is no longer used",
		"stream", config.Name, "namespace", NamespaceOf(config), "unusedSince", UnusedSince(config))
	return nil
}

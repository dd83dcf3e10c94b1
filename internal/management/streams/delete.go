package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// DeleteRequest asks to delete streams that no endpoint or subscription uses, with their messages and their consumers.
// Send it first as a dry run, and then with the `through` and `created` that the dry run has returned for each stream.
// If any stream must not be deleted, none is.
type DeleteRequest struct {
	Streams []StreamRef `json:"streams"`
	// Namespace, if it is given, must be the owner of every stream.
	Namespace string `json:"namespace,omitempty"`
	// Force also allows a stream whose state is `UnknownOwner`.
	Force bool `json:"force,omitempty"`
	// DryRun reports what the deletion would remove, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// DeleteResult lists the streams that were deleted. After a dry run, it lists the streams that would be deleted.
type DeleteResult struct {
	Streams []Removal `json:"streams"`
}

// Delete deletes streams. It calls report after each attempt to delete a stream, and stops at the first error.
func (s Service) Delete(ctx context.Context, request DeleteRequest, report func(Removal, error)) (DeleteResult, error) {
	if len(request.Streams) == 0 {
		return DeleteResult{}, events.InvalidError("streams is missing; name at least one stream")
	}
	var removals []Removal
	for _, ref := range request.Streams {
		if isAmong(removals, ref.Name) {
			continue
		}
		removal, err := s.planDeletion(ctx, ref, request)
		if err != nil {
			return DeleteResult{}, err
		}
		// Event streams go first, because their consumers need the other streams.
		if removal.Kind == reclaim.Events {
			removals = slices.Insert(removals, 0, removal)
		} else {
			removals = append(removals, removal)
		}
	}
	if err := s.checkDeadLettersUnneeded(ctx, removals); err != nil || request.DryRun {
		return DeleteResult{removals}, err
	}
	for i, removal := range removals {
		err := s.deleteStream(ctx, removal.Name)
		if report(removal, err); err != nil {
			return DeleteResult{}, fmt.Errorf("deleting stream %s, after %d of %d streams: %w", removal.Name, i, len(removals), err)
		}
	}
	return DeleteResult{removals}, nil
}

func isAmong(removals []Removal, name string) bool {
	return slices.ContainsFunc(removals, func(r Removal) bool { return r.Name == name })
}

func (s Service) deleteStream(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	if err := s.JS.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

// planDeletion checks that a stream may be deleted, and describes the deletion.
func (s Service) planDeletion(ctx context.Context, ref StreamRef, request DeleteRequest) (Removal, error) {
	stream, err := s.open(ctx, ref.Name, request.Namespace)
	if err != nil {
		return Removal{}, err
	}
	info := stream.CachedInfo()
	if err := ref.checkSameStream(info); err != nil {
		return Removal{}, err
	}
	namespaces, err := s.namespacesOf(info)
	if err != nil {
		return Removal{}, err
	}
	switch state := s.Installation.StateOf(info.Config, namespaces); {
	case state == reclaim.InUse:
		return Removal{}, inUseError(info.Config, namespaces.UsersOf(info.Config))
	case state == reclaim.UnknownOwner && !request.Force:
		return Removal{}, streammeta.Conflictf("stream %s of namespace %s may belong to another installation of hookjet on this NATS; "+
			"if no installation uses it, pass --force", ref.Name, reclaim.NamespaceOf(info.Config))
	case !request.DryRun && info.State.Msgs > 0 && info.State.LastSeq > ref.Through:
		return Removal{}, streammeta.Conflictf("stream %s has messages after sequence %d; start again with a dry run", ref.Name, ref.Through)
	}
	return s.removalOf(ctx, stream, namespaces)
}

// inUseError explains why a stream that is in use is not deleted, and what the user can do instead.
func inUseError(config jetstream.StreamConfig, users []string) error {
	const maxUsers = 3
	kind := reclaim.KindOf(config)
	if kind == reclaim.Ledger {
		return streammeta.Conflictf("stream %s cannot be deleted, because %s", config.Name, notPurgeable[kind])
	}
	slices.Sort(users)
	named := strings.Join(users[:min(len(users), maxUsers)], ", ")
	if len(users) > maxUsers {
		named += fmt.Sprintf(" and %d more", len(users)-maxUsers)
	}
	advice := "delete the stream's endpoints first"
	if kind != reclaim.Events {
		advice = "delete the namespace's endpoints and subscriptions first"
	}
	if notPurgeable[kind] == "" {
		advice += ", or empty the stream with: hookjet streams purge " + config.Name
	}
	return streammeta.Conflictf("stream %s is in use by %s, so hookjet would create it again; %s", config.Name, named, advice)
}

// checkDeadLettersUnneeded returns a ConflictError if a dead-letter stream would be deleted while a consumer of its namespace stays.
// The events that are pending for that consumer could then neither become dead letters nor retire.
func (s Service) checkDeadLettersUnneeded(ctx context.Context, removals []Removal) error {
	deadLetterStreams := map[string]string{} // by namespace
	for _, removal := range removals {
		if removal.Kind == reclaim.DeadLetters {
			deadLetterStreams[removal.Namespace] = removal.Name
		}
	}
	if len(deadLetterStreams) == 0 {
		return nil
	}
	names, err := natsio.EventStreams(ctx, s.JS)
	if err != nil {
		return fmt.Errorf("listing streams: %w", err)
	}
	staying := slices.DeleteFunc(names, func(name string) bool { return isAmong(removals, name) })
	return natsio.Each(staying, func(_ int, name string) error {
		var consumers []*jetstream.ConsumerInfo
		stream, err := natsio.Open(ctx, s.JS, name)
		if err == nil && stream.CachedInfo().State.Consumers > 0 {
			consumers, err = natsio.Consumers(ctx, stream)
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("checking whether a consumer of stream %s needs the dead letters: %w", name, err)
		}
		for _, consumer := range consumers {
			namespace, sub := reclaim.NamespaceOf(stream.CachedInfo().Config), subscription.Of(consumer)
			if sub != nil {
				namespace = sub.Namespace
			}
			if needed := deadLetterStreams[namespace]; needed != "" && (sub == nil || !sub.Revoked) {
				return streammeta.Conflictf("stream %s is needed for the dead letters of consumer %s on stream %s; wait until that consumer "+
					"is gone, which takes 24 hours for a deleted subscription, or delete both streams together", needed, consumer.Name, name)
			}
		}
		return nil
	})
}

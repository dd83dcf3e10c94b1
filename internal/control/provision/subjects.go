package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ErrSubjectHeld means that a stream of another namespace has the subject of a request.
var ErrSubjectHeld = errors.New("another namespace holds the subject")

// StoredSubject is an endpoint's subject in one namespace's event stream. The endpoint may have been deleted.
type StoredSubject struct{ Namespace, Stream, Subject string }

// freeSubject removes the subject of a request from the other streams of the same namespace. The stored events stay.
// No existing endpoint loses its subject, because requests do not overlap.
//
// It returns an error if the subject is in any other stream. Only RemoveSubject frees a subject for another namespace.
func (p *Provisioner) freeSubject(ctx context.Context, request *StreamRequest) error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	subject := wire.Below(request.Subject)
	listing := p.JS.ListStreams(ctx, jetstream.WithStreamListSubject(subject))
	var others []jetstream.StreamConfig
	for info := range listing.Info() {
		if info.Config.Name != request.Stream {
			others = append(others, info.Config)
		}
	}
	if err := listing.Err(); err != nil {
		return fmt.Errorf("listing streams: %w", err)
	}
	for _, other := range others {
		if !streammeta.IsManaged(other) {
			return streammeta.Conflictf("stream %s, which hookjet did not create, already takes subjects under %s; "+
				"use another target.subject", other.Name, request.Subject)
		}
		if other.Metadata[wire.MetaNamespace] != request.Owner.Namespace {
			return ErrSubjectHeld
		}
		if err := request.Owner.MayUse(other); err != nil {
			return err
		}
	}
	for _, other := range others {
		other.Subjects = withoutOverlaps(other.Subjects, subject)
		if _, err := p.JS.UpdateStream(ctx, other); err != nil {
			return fmt.Errorf("freeing subject %s: %w", subject, err)
		}
	}
	return nil
}

// StoredSubjects returns the subjects of endpoints in all event streams. If a stream does not respond, it returns the subjects
// of the other streams and an error.
func (p *Provisioner) StoredSubjects(ctx context.Context) ([]StoredSubject, error) {
	names, err := natsio.EventStreams(ctx, p.JS)
	if err != nil {
		return nil, err
	}
	var found []StoredSubject
	listing := natsio.RespondingStreams(ctx, p.JS, wire.Below(wire.StreamSubject("*")))
	for _, name := range names {
		if listing[name] == nil {
			err = fmt.Errorf("stream %s does not respond", name)
			continue
		}
		config := listing[name].Config
		for _, filter := range config.Subjects {
			subject, hasWildcard := strings.CutSuffix(filter, wire.Below(""))
			if hasWildcard && streammeta.IsManaged(config) && subject != wire.StreamSubject(name) {
				found = append(found, StoredSubject{config.Metadata[wire.MetaNamespace], name, subject})
			}
		}
	}
	return found, err
}

// HasEvents reports whether the stream still has an event under the subject that was stored before the given time.
func (p *Provisioner) HasEvents(ctx context.Context, stored StoredSubject, before time.Time) (bool, error) {
	stream, err := p.openStreamOf(ctx, stored)
	if stream == nil {
		return false, err
	}
	oldest, err := natsio.Next(ctx, stream, 0, []string{wire.Below(stored.Subject)})
	return oldest != nil && oldest.Time.Before(before), err
}

// RemoveSubject removes a subject from its stream, so that a stream of another namespace can take it. The stored events stay.
func (p *Provisioner) RemoveSubject(ctx context.Context, stored StoredSubject) error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	stream, err := p.openStreamOf(ctx, stored)
	if stream == nil {
		return err
	}
	config := stream.CachedInfo().Config
	i := slices.Index(config.Subjects, wire.Below(stored.Subject))
	if i < 0 {
		return nil
	}
	config.Subjects = slices.Delete(config.Subjects, i, i+1)
	_, err = p.JS.UpdateStream(ctx, config)
	return err
}

// openStreamOf opens the stream of a stored subject. It returns nil and no error if the stream was deleted or has another owner.
func (p *Provisioner) openStreamOf(ctx context.Context, stored StoredSubject) (jetstream.Stream, error) {
	stream, err := natsio.Open(ctx, p.JS, stored.Stream)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("stream %s: %w", stored.Stream, err)
	case stream.CachedInfo().Config.Metadata[wire.MetaNamespace] != stored.Namespace:
		return nil, nil
	default:
		return stream, nil
	}
}

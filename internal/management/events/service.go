// Package events implements the management API's work on the NATS streams of one namespace. It lists events and dead letters,
// reports the delivery status of an event, and replays, discards or retries failed events. The files quarantine*.go do the same for
// quarantined requests. It contains no HTTP code.
//
// Start with Service. The file selection.go turns a user's filter into a read of a stream, and bulk.go runs replays and discards.
// The comments on the exported types become the descriptions in openapi.json.
package events

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Service reads and changes the events of one namespace. It never returns the data of another namespace.
type Service struct {
	JS jetstream.JetStream
	streammeta.Owner
	Index *locate.Index
}

// InvalidError reports a mistake in the caller's request. The API responds with 400.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// NotFoundError reports that the requested object does not exist. The API responds with 404.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// Invalidf formats an InvalidError.
func Invalidf(format string, args ...any) error { return InvalidError(fmt.Sprintf(format, args...)) }

// NotFoundf formats a NotFoundError.
func NotFoundf(format string, args ...any) error { return NotFoundError(fmt.Sprintf(format, args...)) }

// IsNotFound reports whether err is or wraps a NotFoundError.
func IsNotFound(err error) bool { return errors.As(err, new(NotFoundError)) }

func isConflict(err error) bool { return errors.As(err, new(streammeta.ConflictError)) }

// CheckLabel returns an InvalidError unless name is a DNS label. Such a name is safe to use as a token of a NATS subject.
func CheckLabel(kind, name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Invalidf("%s %.80q is not lower-case letters, digits and '-'", kind, name)
	}
	return nil
}

// openStream opens a stream of this namespace. If the stream does not exist, it returns nil and no error.
// It returns a ConflictError if the stream belongs to another namespace, or to a deleted namespace that had the same name.
func (s Service) openStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := natsio.Open(ctx, s.JS, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err == nil {
		err = s.MayUse(stream.CachedInfo().Config)
	}
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// openDeadLetterStream opens the namespace's dead-letter stream. Every namespace that uses hookjet has this stream.
func (s Service) openDeadLetterStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := s.openStream(ctx, wire.DeadLetterStream(s.Namespace))
	if stream == nil && err == nil {
		err = NotFoundf("namespace %s has no endpoint or subscription, so it has no events; choose another namespace", s.Namespace)
	}
	return stream, err
}

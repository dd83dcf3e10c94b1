package erase

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// open opens a stream of any namespace. It returns nil if the stream does not exist, or if hookjet did not create it.
func (r *run) open(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := natsio.Open(ctx, r.JS, name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), err == nil && !streammeta.IsManaged(stream.CachedInfo().Config):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("opening %s: %w", r.describe(name), err)
	default:
		return stream, nil
	}
}

// openOwn is like open, but returns a ConflictError if the stream belongs to an earlier namespace of the same name.
func (r *run) openOwn(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := r.open(ctx, name)
	if stream != nil {
		err = r.MayUse(stream.CachedInfo().Config)
	}
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// openAll opens the streams of all namespaces whose subjects overlap a filter.
func (r *run) openAll(ctx context.Context, filter string) ([]jetstream.Stream, error) {
	names, err := natsio.StreamsOn(ctx, r.JS, filter)
	if err != nil {
		return nil, fmt.Errorf("listing the streams: %w", err)
	}
	streams := make([]jetstream.Stream, len(names))
	err = natsio.Each(names, func(i int, name string) (err error) {
		streams[i], err = r.open(ctx, name)
		return err
	})
	return slices.DeleteFunc(streams, func(s jetstream.Stream) bool { return s == nil }), err
}

// unread yields the messages of a stream that match a filter, and that no earlier search of this erasure has read.
func (r *run) unread(ctx context.Context, stream jetstream.Stream, filter string) iter.Seq2[*natsio.Message, error] {
	span := natsio.Range{From: r.searched[nameOf(stream)] + 1, Through: stream.CachedInfo().State.LastSeq, Filters: []string{filter}}
	r.searched[nameOf(stream)] = span.Through
	return natsio.Scan(ctx, stream, span)
}

// describe names a stream for the user. It hides a name that may reveal another namespace.
func (r *run) describe(stream string) string {
	if strings.HasSuffix(stream, "_"+r.Namespace) {
		return "stream " + stream
	}
	return "a named stream or a stream of another namespace"
}

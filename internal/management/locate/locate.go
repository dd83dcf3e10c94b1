// Package locate finds the messages in a stream by their event ids, which NATS cannot do. Start with Index.Find.
//
// The index keeps a tag, four bytes of a hash of the id, for each sequence. It reads most tags from the ledger's pages,
// so the index adds no cost to storing an event.
package locate

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/streamwatch"
)

// Index has an index in memory for each stream that has been searched. The zero value is ready to use.
type Index struct {
	mu      sync.Mutex
	streams map[string]*streamIndex
}

// Order is the order of the results of a search.
type Order bool

// The possible orders.
const (
	OldestFirst Order = false
	NewestFirst Order = true
)

// Find yields the messages in a range that have one of the ids. An id can be the provider's id or the webhook-id.
func (x *Index) Find(
	ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, r natsio.Range, ids []string, order Order,
) iter.Seq2[*natsio.Message, error] {
	wanted := map[string]bool{}
	var tags []ledger.Tag
	for _, id := range ids {
		wanted[wire.Bounded(id)] = true
		tags = append(tags, ledger.TagOf(id), ledger.TagOf(wire.TrimScope(id)))
	}
	isWanted := func(m *natsio.Message) bool {
		return (wanted[IDOf(m)] || wanted[UniqueIDOf(m)]) && wire.Matches(m.Subject, r.Filters)
	}
	slices.Sort(tags)
	return func(yield func(*natsio.Message, error) bool) {
		known, err := x.forStream(stream.CachedInfo().Config.Name).update(ctx, js)
		if err != nil {
			yield(nil, err)
			return
		}
		candidates := known.sequences(r, tags)
		if order == NewestFirst {
			slices.Reverse(candidates)
		}
		for _, sequence := range candidates {
			m, err := stream.GetMsg(ctx, sequence)
			if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !isWanted(m) {
				continue
			}
			if !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// IDOf returns the provider's id of the event in a message.
func IDOf(m *natsio.Message) string { return wire.DecodeAttribute(m.Header.Get(wire.HeaderID)) }

// UniqueIDOf returns the webhook-id of the event in a message. It differs from IDOf if several events can have the same id.
func UniqueIDOf(m *natsio.Message) string {
	return wire.UniqueID(m.Header.Get(wire.HeaderSource), IDOf(m))
}

// Keep updates the indexes of the streams whose subjects overlap one of the filters, so that a later search is fast. It drops the
// indexes of all other streams. It makes no call for a stream whose index already has the messages that a listing shows.
func (x *Index) Keep(ctx context.Context, js jetstream.JetStream, filters ...string) (err error) {
	var streams []string
	listing := natsio.Listing{}
	for _, filter := range filters {
		names, err := natsio.StreamsOn(ctx, js, filter)
		if err != nil {
			return err
		}
		streams = append(streams, names...)
		maps.Copy(listing, natsio.RespondingStreams(ctx, js, filter))
	}
	x.mu.Lock()
	maps.DeleteFunc(x.streams, func(name string, _ *streamIndex) bool { return !slices.Contains(streams, name) })
	x.mu.Unlock()
	for _, name := range streams {
		if index := x.forStream(name); !streamwatch.HasSameMessages(index.indexed.Load(), listing[name]) {
			_, failure := index.update(ctx, js)
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (x *Index) forStream(stream string) *streamIndex {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.streams == nil {
		x.streams = map[string]*streamIndex{}
	}
	if x.streams[stream] == nil {
		x.streams[stream] = &streamIndex{name: stream, lock: make(chan struct{}, 1)}
	}
	return x.streams[stream]
}

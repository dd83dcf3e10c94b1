package locate

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/ledger"
)

// If a stream has more new messages than usePagesAbove, their tags are read from the ledger's pages first.
const usePagesAbove = 1024

// streamIndex is the index of one stream.
type streamIndex struct {
	name string
	// indexed is the state of the stream at the last complete update.
	indexed atomic.Pointer[jetstream.StreamInfo]
	// lock guards the fields below. It is a channel, so that a caller can stop waiting when its context ends.
	lock chan struct{}
	tagList
	// snapshot is the state of the stream at the last update. It is nil before the first update.
	snapshot *ledger.Snapshot
}

// tagList has the tags of consecutive sequences. The field "after" is the sequence before the first tag. A sequence without a message
// has the tag 0. Existing elements never change, so a copy of the struct can be read without the lock.
type tagList struct {
	after uint64
	tags  []ledger.Tag
}

func (r tagList) last() uint64 { return r.after + uint64(len(r.tags)) }

// sequences returns the sequences in a range that have one of the wanted tags. The wanted tags must be sorted.
func (r tagList) sequences(within natsio.Range, wanted []ledger.Tag) (found []uint64) {
	lowest, spread := wanted[0], wanted[len(wanted)-1]-wanted[0]
	for sequence, last := max(within.From, r.after+1), min(within.Through, r.last()); sequence <= last; sequence++ {
		if tag := r.tags[sequence-r.after-1]; tag-lowest <= spread {
			if _, has := slices.BinarySearch(wanted, tag); has {
				found = append(found, sequence)
			}
		}
	}
	return found
}

// update reads the tags up to the stream's last message. If it is interrupted, the next call continues where it stopped.
func (s *streamIndex) update(ctx context.Context, js jetstream.JetStream) (tagList, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return tagList{}, ctx.Err()
	}
	head, err := s.dropRemoved(ctx, js)
	if err != nil {
		return tagList{}, err
	}
	var pages *ledger.Tags
	if head > s.last()+usePagesAbove {
		pages, _ = ledger.OpenTags(ctx, js, s.name) // If this fails, the tags are read from the stream.
	}
	for s.last() < head {
		from := s.last() + 1
		tags := make([]ledger.Tag, min(ledger.PageEnd(from), head)-s.last())
		if pages != nil {
			pages.Read(ctx, from, tags)
		}
		if err := readUnknown(ctx, s.snapshot.Stream, from, tags); err != nil {
			return tagList{}, err
		}
		s.tags = append(s.tags, tags...)
	}
	s.indexed.Store(s.snapshot.Stream.CachedInfo())
	return s.tagList, nil
}

// dropRemoved drops the tags of the messages that were removed from the start of the stream, and returns the stream's last
// sequence. It drops all tags if the stream was restored or created again, because the sequences may then belong to other messages.
func (s *streamIndex) dropRemoved(ctx context.Context, js jetstream.JetStream) (head uint64, err error) {
	snapshot, intact, err := ledger.NextSnapshot(ctx, js, s.name, s.snapshot)
	if err != nil {
		return 0, err
	}
	state := snapshot.Stream.CachedInfo().State
	if removed := max(state.FirstSeq, 1) - 1; !intact || removed >= s.last() {
		s.tagList = tagList{after: removed}
	} else if removed > s.after {
		s.tagList = tagList{removed, s.tags[removed-s.after:]}
	}
	s.snapshot = snapshot
	return state.LastSeq, nil
}

// readUnknown reads the missing tags from the messages' headers. It scans from the first tag that is 0 to the last such tag.
func readUnknown(ctx context.Context, stream jetstream.Stream, from uint64, tags []ledger.Tag) error {
	first, last := slices.Index(tags, 0), len(tags)-1
	if first < 0 {
		return nil
	}
	for tags[last] != 0 {
		last--
	}
	unknown := natsio.Range{From: from + uint64(first), Through: from + uint64(last), HeadersOnly: true}
	for m, err := range natsio.Scan(ctx, stream, unknown) {
		if err != nil {
			return err
		}
		tags[m.Sequence-from] = ledger.TagOf(IDOf(m))
	}
	return nil
}

package quarantine

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

const (
	// A batch has at most batchRequests requests, and ends when their bodies have batchBytes. The limit is on the bodies and not on the
	// messages, because a stranger can send a body that compresses very well.
	batchRequests, batchBytes = 256, 4 << 20
	// maxDeletes is how many single deletes are collected before they are sent. It covers a full quarantine of the default size.
	maxDeletes = 1 << 18
	// removalTimeout limits the removals that follow a sweep that was cancelled.
	removalTimeout = 10 * time.Second
)

// Item is a quarantined request during a sweep.
type Item struct {
	Entry
	// Sealed is empty if the sweep reads only headers.
	Sealed []byte
	// Remove is set by the caller.
	Remove  bool
	subject string
}

// Sweep passes the requests of a range to visit, in batches and oldest first, and removes those for which visit has set Remove.
// The range's filters must come from Requests. If visit returns an error, the sweep ends after that batch. It uses constant memory.
//
// The removals come after the visits, because deleting single messages is slow. Sweep purges each subject up to its first request
// that stays, and deletes only the other requests one by one.
func Sweep(ctx context.Context, stream jetstream.Stream, r natsio.Range, visit func([]Item) error) (err error) {
	removals := removals{stream: stream, canPurge: r.From <= max(stream.CachedInfo().State.FirstSeq, 1), subjects: map[string]*purge{}}
	for items, scanErr := range batches(natsio.Scan(ctx, stream, r)) {
		if err = scanErr; err == nil {
			err = errors.Join(visit(items), removals.add(ctx, items))
		}
		if err != nil {
			break
		}
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), removalTimeout)
		defer cancel()
	}
	return errors.Join(err, removals.purge(ctx), removals.delete(ctx))
}

func batches(messages iter.Seq2[*natsio.Message, error]) iter.Seq2[[]Item, error] {
	return func(yield func([]Item, error) bool) {
		var items []Item
		size := 0
		for message, err := range messages {
			if err != nil {
				yield(nil, err)
				return
			}
			items = append(items, Item{Entry: EntryOf(message), Sealed: message.Data, subject: message.Subject})
			if size += max(items[len(items)-1].BodySize, len(message.Data)); len(items) == batchRequests || size >= batchBytes {
				if !yield(items, nil) {
					return
				}
				items, size = items[:0], 0
			}
		}
		if len(items) > 0 {
			yield(items, nil)
		}
	}
}

// removals collects the requests that a sweep must remove.
type removals struct {
	stream jetstream.Stream
	// canPurge is false if the sweep does not start at the stream's first message.
	canPurge bool
	subjects map[string]*purge
	deletes  []uint64
}

// purge covers the messages of one subject up to a sequence. It is closed once a message of the subject stays.
type purge struct {
	through  uint64
	isClosed bool
}

func (r *removals) add(ctx context.Context, items []Item) error {
	for i := range items {
		item := &items[i]
		p := r.subjects[item.subject]
		if p == nil {
			p = &purge{isClosed: !r.canPurge}
			r.subjects[item.subject] = p
		}
		switch {
		case !item.Remove:
			p.isClosed = true
		case p.isClosed:
			r.deletes = append(r.deletes, item.Sequence)
		default:
			p.through = item.Sequence
		}
	}
	if len(r.deletes) < maxDeletes {
		return nil
	}
	return r.delete(ctx)
}

func (r *removals) purge(ctx context.Context) error {
	for subject, p := range r.subjects {
		if p.through > 0 {
			if err := r.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(p.through+1)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *removals) delete(ctx context.Context) error {
	deletes := r.deletes
	r.deletes = nil
	return natsio.Each(deletes, func(_ int, sequence uint64) error { return natsio.Delete(ctx, r.stream, sequence) })
}

package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// Recorder writes the pages of one stream's events before the events are retired, so that their ids are still recognised
// afterwards. The dispatcher uses it, so it works while every receiver is down. The zero value is ready to use.
//
// When NATS is at its storage limit, it accepts no page until some events are retired. The Recorder then keeps the page in
// memory, so that the events can be retired, and writes the page when Flush is called.
type Recorder struct {
	mu sync.Mutex
	// unsaved has the pages for which NATS had no space, by page number.
	unsaved map[uint64]*page
	// created is the creation time of the stream that the unsaved pages belong to.
	created int64
}

// EnsurePages makes sure that the pages record the events with the given sequences. The sequences must be in ascending order.
func (r *Recorder) EnsurePages(ctx context.Context, js jetstream.JetStream, stream string, sequences iter.Seq[uint64]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	pages, err := r.open(ctx, js, stream)
	if err == nil {
		err = pages.skipExpired(ctx)
	}
	if err != nil {
		return err
	}
	var recorded uint64
	for sequence := range sequences {
		if sequence < pages.oldest || sequence <= recorded {
			continue
		}
		p, err := pages.complete(ctx, pageOf(sequence))
		if p != nil && (natsio.OutOfStorage(err) || natsio.Full(err)) {
			if earlier := r.unsaved[p.number]; earlier != nil {
				p.merge(earlier)
			}
			r.unsaved[p.number] = p
		} else if err != nil {
			return err
		}
		recorded = p.end()
	}
	return nil
}

// Flush writes the pages that EnsurePages had to keep in memory. It does not call NATS if there are none.
func (r *Recorder) Flush(ctx context.Context, js jetstream.JetStream, stream string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unsaved) == 0 {
		return nil
	}
	pages, err := r.open(ctx, js, stream)
	if err != nil {
		return err
	}
	for number, p := range r.unsaved {
		if err := pages.saveMerged(ctx, p); err != nil {
			return fmt.Errorf("the ids of retired events are only in this dispatcher's memory: %w", err)
		}
		delete(r.unsaved, number)
	}
	return nil
}

// open returns the stream's pages. If the stream was created again, it drops the unsaved pages of the earlier stream.
func (r *Recorder) open(ctx context.Context, js jetstream.JetStream, stream string) (*pageIterator, error) {
	pages, err := openPages(ctx, js, stream)
	if err == nil && r.created != pages.snapshot.created {
		r.unsaved, r.created = map[uint64]*page{}, pages.snapshot.created
	}
	return pages, err
}

// saveMerged adds the entries of an unsaved page to the page in the bucket. It merges the two pages, because another
// process may have written the page in the meantime, without the retired events.
func (it *pageIterator) saveMerged(ctx context.Context, unsaved *page) error {
	if isValid, err := it.snapshot.historyIncludes(ctx, unsaved.last()); !isValid {
		return err
	}
	_, err := it.update(ctx, unsaved.number, func(p *page) (bool, error) {
		before := slices.Clone(p.entries)
		p.merge(unsaved)
		return !slices.Equal(before, p.entries), nil
	})
	return err
}

// Seed writes the pages of a stream's first count sequences without reading the stream. Benchmarks use it to build a
// large ledger quickly. The stream's messages with those sequences must have been purged.
func Seed(ctx context.Context, js jetstream.JetStream, stream string, count uint64, event func(uint64) (Fingerprint, time.Time)) error {
	pages, err := openPages(ctx, js, stream)
	for number := uint64(0); err == nil && number <= pageOf(count); number++ {
		p := &page{number: number}
		for sequence := p.first(); sequence <= min(p.end(), count); sequence++ {
			p.record(position{sequence: sequence}, newEntry(event(sequence)))
		}
		_, err = pages.store.save(ctx, p)
	}
	return err
}

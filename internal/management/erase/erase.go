// Package erase removes every copy of an event from NATS and from the servers' files, for a data-protection request.
//
// An erasure stores no state of its own. It removes the copies in an order in which those that remain still lead to each other,
// so the same request continues an erasure that has failed. Start reading at Erase, and then read find.go.
// The comments on the exported types become the descriptions in openapi.json.
package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/erased"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/ledger"
)

const (
	// settleTime is the wait between a removal and the next search. It lets the writes arrive that were already on their way, such
	// as a page of attempts, which a dispatcher holds for 100 ms.
	settleTime = 500 * time.Millisecond
	// maxPasses ends an erasure if some client keeps writing copies.
	maxPasses = 10
)

// Eraser erases the events of one namespace's endpoints.
type Eraser struct {
	events.Service
	// Sealer opens quarantined requests, and Verifier finds their events.
	Sealer   *kept.Sealer
	Verifier events.QuarantineVerifier
}

// run is the state of one erasure.
type run struct {
	Eraser
	request ErasureRequest
	// ids has the request's ids in the form in which they are stored.
	ids map[string]bool
	// events has the events of which a copy has been found.
	events []*event
	// searched has the last sequence that has been read, for each stream that has no index.
	searched map[string]uint64
	// changed has the streams in which a message was overwritten, by name.
	changed  map[string]jetstream.Stream
	warnings []string
}

// removal is one stored message that must be erased.
type removal struct {
	stream  jetstream.Stream
	message *natsio.Message
	// counts points to the numbers in the report that grow by one when the message is gone.
	counts []*int
	// remainder, if set, has the part of the message that is about other events. It is stored in place of the message.
	remainder *nats.Msg
}

func (m removal) count() {
	for _, count := range m.counts {
		*count++
	}
}

// Erase removes every copy of the requested events. It calls onStart before the first change.
// If it returns an error, it has changed nothing. A later error is in the report.
func (e Eraser) Erase(ctx context.Context, request ErasureRequest, onStart func()) (ErasureReport, error) {
	if err := request.check(); err != nil {
		return ErasureReport{}, err
	}
	r := &run{Eraser: e, request: request, ids: map[string]bool{}, searched: map[string]uint64{}, changed: map[string]jetstream.Stream{}}
	for _, id := range request.IDs {
		r.ids[wire.Bounded(id)] = true
	}
	found, err := r.find(ctx)
	if err == nil {
		err = r.checkReplicas(ctx, found.removals())
	}
	if err != nil {
		return ErasureReport{}, err
	}
	if request.DryRun || len(found.removals()) == 0 {
		for _, m := range found.removals() {
			m.count()
		}
		return r.report(nil), nil
	}
	onStart()
	err = r.removeUntilNoneIsLeft(ctx, found)
	if err == nil {
		r.compactRaftLogs(ctx)
	}
	return r.report(err), nil
}

// removeUntilNoneIsLeft removes the copies, and then the copies that were written in the meantime, until a search finds none.
func (r *run) removeUntilNoneIsLeft(ctx context.Context, found *copies) (err error) {
	for range maxPasses {
		if err := r.remove(ctx, found); err != nil {
			return err
		}
		if !natsio.Sleep(ctx, settleTime) {
			return ctx.Err()
		}
		if found, err = r.find(ctx); err != nil || len(found.removals()) == 0 {
			return err
		}
	}
	return fmt.Errorf("new copies were still being written after %d passes; stop the replay or the client that writes them", maxPasses)
}

func (r *run) remove(ctx context.Context, found *copies) error {
	if err := r.recordIDs(ctx, found.stored); err != nil {
		return fmt.Errorf("recording the ids in the ledger: %w", err)
	}
	if err := r.preventDeadLetters(ctx, found); err != nil {
		return err
	}
	// NATS stores nothing in a stream while it rewrites a block file. The pauses leave half of the time to the stream's publishers.
	for _, m := range found.removals() {
		started := time.Now()
		if err := r.overwrite(ctx, m); err != nil {
			return fmt.Errorf("erasing a message in %s: %w", r.describe(nameOf(m.stream)), err)
		}
		if !natsio.Sleep(ctx, time.Since(started)) {
			return ctx.Err()
		}
	}
	return nil
}

// recordIDs makes sure that the ledger's pages have the ids of the stored events, so that a repeat is still a duplicate.
func (r *run) recordIDs(ctx context.Context, stored []removal) error {
	sequences := map[string][]uint64{}
	for _, m := range stored {
		sequences[nameOf(m.stream)] = append(sequences[nameOf(m.stream)], m.message.Sequence)
	}
	for _, stream := range slices.Sorted(maps.Keys(sequences)) {
		var recorder ledger.Recorder
		if err := recorder.EnsurePages(ctx, r.JS, stream, slices.Values(sequences[stream])); err != nil {
			return err
		}
		// If NATS is out of storage, EnsurePages only keeps the pages in memory.
		if err := recorder.Flush(ctx, r.JS, stream); natsio.OutOfStorage(err) {
			return errors.New("NATS is out of storage")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) overwrite(ctx context.Context, m removal) error {
	ctx = context.WithoutCancel(ctx) // A cancellation must not come between a deletion and its remainder.
	r.changed[nameOf(m.stream)] = m.stream
	wasStored, err := erased.Overwrite(ctx, m.stream, m.message.Sequence)
	if err := errors.Join(err, erased.Announce(r.JS.Conn(), m.message.Sequence, m.message.Time)); err != nil {
		return err
	}
	if !wasStored {
		r.warnf("a copy was deleted by another process just before its erasure, so its bytes may stay in the files of NATS for longer")
		return nil
	}
	m.count()
	// The remainder is stored last, because a full log would drop its oldest page to make room, and not overwrite that page.
	if m.remainder != nil {
		if _, err := r.JS.PublishMsg(ctx, m.remainder); err != nil {
			r.warnf("the history may have lost some HTTP attempts of other events: %v", err)
		}
	}
	return nil
}

func nameOf(stream jetstream.Stream) string { return stream.CachedInfo().Config.Name }

func namespaceOf(stream jetstream.Stream) string {
	return stream.CachedInfo().Config.Metadata[wire.MetaNamespace]
}

package attempts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

const (
	// saveDelay lets many changes share one write. A crash loses the changes of that time, so an event can get one more attempt.
	saveDelay = 50 * time.Millisecond
	// checkEvery is how often Run looks for pages that the stream is about to drop, and repeats a failed call.
	checkEvery = time.Second
	// rewriteFrom is the fraction of the stream's size limit above which old pages are written again.
	rewriteFrom = 0.75
)

// Run loads the stored states, calls the function "loaded", and then saves each change until ctx ends. It passes errors to warn and
// continues.
func (s *RetryStates) Run(ctx context.Context, loaded func(), warn func(error)) {
	check := time.NewTicker(checkEvery)
	defer check.Stop()
	for wasLoaded := false; ctx.Err() == nil; {
		err := s.load(ctx)
		if err == nil && !wasLoaded {
			wasLoaded = true
			loaded()
		}
		if err == nil {
			err = s.save(ctx)
		}
		changed, due := s.changed, check.C
		if err != nil && ctx.Err() == nil {
			warn(err)
			changed = nil // wait for the next check
		} else if !s.hasPages() {
			due = nil // a new page signals a change
		}
		select {
		case <-changed:
			time.Sleep(saveDelay)
		case <-due:
			s.markOldPages(ctx)
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	if err := s.save(last); err != nil {
		warn(err)
	}
}

func (s *RetryStates) hasPages() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pages) > 0
}

func (s *RetryStates) pageSubject(number uint64) string {
	return fmt.Sprint(s.records.prefix, ".tallies.", number)
}

// load reads all pages once. It converts the records that hold a single event into pages.
func (s *RetryStates) load(ctx context.Context) error {
	if s.isLoaded.Load() {
		return nil
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.isLoaded.Load() {
		return nil
	}
	stream, err := s.records.open(ctx)
	if err != nil {
		return err
	}
	pages, singles := s.records.prefix+".tallies.", s.records.prefix+".tally."
	all := natsio.Range{Through: stream.CachedInfo().State.LastSeq, Filters: []string{pages + "*", singles + "*"}}
	first, err := natsio.Next(ctx, stream, 1, all.Filters)
	if first == nil { // most subscriptions have no failed events, and need no scan
		s.isLoaded.Store(err == nil)
		return err
	}
	for record, err := range natsio.Scan(ctx, stream, all) {
		if err != nil {
			return err
		}
		number, _ := strconv.ParseUint(record.Subject[strings.LastIndexByte(record.Subject, '.')+1:], 10, 64) // hookjet wrote it
		if strings.HasPrefix(record.Subject, pages) {
			s.mergePage(number, record)
		} else {
			s.mergeSingle(number, record)
		}
	}
	s.isLoaded.Store(true)
	return nil
}

func (s *RetryStates) mergeSingle(sequence uint64, record *natsio.Message) {
	state, err := decodeSingle(record, s.schedule)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && sequence > s.ackFloor {
		p := s.page(sequence / pageSize)
		s.merge(p, stateMap{sequence: state})
		s.markDirty(p)
	}
}

// mergePage merges a stored page into memory. The record is nil if the stream does not have the page.
func (s *RetryStates) mergePage(number uint64, record *natsio.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.page(number)
	p.readAt = time.Now()
	switch {
	case record == nil:
		p.revision = 0
		if len(p.states) > 0 {
			s.markDirty(p)
		}
	case record.Sequence != p.revision:
		stored, _ := decodePage(record.Data) // a damaged page counts as empty, and the next write replaces it
		p.revision = record.Sequence
		s.merge(p, stored)
	}
}

func (s *RetryStates) needsReading(number uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.isLoaded.Load() || time.Since(s.page(number).readAt) > rereadAfter
}

func (s *RetryStates) readIfNeeded(ctx context.Context, number uint64) error {
	if err := s.load(ctx); err != nil || !s.needsReading(number) {
		return ignoreNotFound(err)
	}
	return s.readPage(ctx, number)
}

func (s *RetryStates) readPage(ctx context.Context, number uint64) error {
	record, err := s.records.get(ctx, s.pageSubject(number))
	if err == nil {
		s.mergePage(number, record)
	}
	return err
}

// save writes the pages that have changed.
func (s *RetryStates) save(ctx context.Context) error {
	var dirty []uint64
	s.mu.Lock()
	for number, p := range s.pages {
		if p.isDirty {
			dirty = append(dirty, number)
		}
	}
	s.mu.Unlock()
	return natsio.Each(dirty, func(_ int, number uint64) error {
		err := s.writePage(ctx, number)
		if !errors.Is(err, &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequence}) {
			return err
		}
		// Another dispatcher has written the page, or the stream has dropped it.
		if err := s.readPage(ctx, number); err != nil {
			return err
		}
		return s.writePage(ctx, number)
	})
}

// writePage replaces a stored page. It fails if the stored page has changed since it was read.
func (s *RetryStates) writePage(ctx context.Context, number uint64) error {
	s.mu.Lock()
	p := s.page(number)
	states, revision := maps.Clone(p.states), p.revision
	p.isDirty = false
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	record := rollupMessage(s.pageSubject(number), encodePage(states))
	ack, err := s.records.js.PublishMsg(ctx, record, jetstream.WithExpectLastSequencePerSubject(revision))

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		p.isDirty = true
		return err
	}
	p.revision, p.readAt = ack.Sequence, time.Now()
	return nil
}

// markOldPages finds the pages that the stream has dropped or will soon drop, and marks them so that they are saved again. A full
// stream drops its oldest records.
// If the pages stay in the newer half of the stream, the stream drops history and not retry states.
func (s *RetryStates) markOldPages(ctx context.Context) {
	s.mu.Lock()
	s.dropEmptyPages()
	isEmpty := len(s.pages) == 0
	s.mu.Unlock()
	if isEmpty {
		return
	}
	stream, err := s.records.open(ctx)
	if err != nil {
		return // the next check tries again
	}
	info := stream.CachedInfo()
	safeFrom := info.State.FirstSeq
	if limit := info.Config.MaxBytes; limit > 0 && float64(info.State.Bytes) > rewriteFrom*float64(limit) {
		safeFrom = (info.State.FirstSeq + info.State.LastSeq) / 2
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pages {
		// A page that was read before the stream was created belongs to an earlier stream that was deleted.
		if len(p.states) > 0 && (p.revision < safeFrom || p.revision > info.State.LastSeq || p.readAt.Before(info.Created)) {
			s.markDirty(p)
		}
	}
}

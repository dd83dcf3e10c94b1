package attempts

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// rereadAfter is how long a page in memory is used before it is read again. Another dispatcher can change the page while a
// subscription moves between dispatchers.
const rereadAfter = time.Second

// RetryStates holds the retry state of every failed event of one consumer. The current values are in memory, and the stream has a
// copy for the next dispatcher. So attempts are counted correctly even while the stream is full or cannot be written.
type RetryStates struct {
	records  *Records
	schedule []time.Duration
	// changed is signalled when a page is new or needs to be saved.
	changed chan struct{}

	// loading lets one goroutine at a time load the stored pages.
	loading  sync.Mutex
	isLoaded atomic.Bool

	mu    sync.Mutex
	pages map[uint64]*page
	// ackFloor is the sequence through which all events are known to be acknowledged.
	ackFloor uint64
}

// page holds the retry states of pageSize consecutive sequences.
type page struct {
	states stateMap
	// revision is the stream sequence of the page's record, or 0 if it has none.
	revision uint64
	readAt   time.Time
	isDirty  bool
}

// NewRetryStates returns the retry states of a consumer, given its subscription's retry schedule. Changes are saved only while Run
// runs.
func NewRetryStates(records *Records, consumer *jetstream.ConsumerInfo, schedule []time.Duration) *RetryStates {
	return &RetryStates{
		records: records, schedule: schedule, changed: make(chan struct{}, 1), pages: map[uint64]*page{}, ackFloor: consumer.AckFloor.Stream,
	}
}

// Get returns the retry state of a delivered event. The state is zero if the event has not failed.
func (s *RetryStates) Get(ctx context.Context, event *jetstream.MsgMetadata) (RetryState, error) {
	sequence := event.Sequence.Stream
	// A first delivery needs no read. Memory can still have a state for the event, if NATS has forgotten an earlier delivery.
	if event.NumDelivered > 1 && s.needsReading(sequence/pageSize) {
		read := func(ctx context.Context) error { return s.readIfNeeded(ctx, sequence/pageSize) }
		if err := s.records.read(ctx, read); err != nil {
			return RetryState{}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pages[sequence/pageSize]; p != nil {
		return p.states[sequence], nil
	}
	return RetryState{}, nil
}

// Set replaces an event's retry state. Run saves the change shortly afterwards.
func (s *RetryStates) Set(sequence uint64, state RetryState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.page(sequence / pageSize)
	p.states[sequence] = state
	s.markDirty(p)
}

// Delete removes the retry state of an event that needs no more attempts.
func (s *RetryStates) Delete(sequence uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pages[sequence/pageSize]; p != nil {
		s.deleteFrom(p, sequence)
	}
}

// DeleteThrough removes the retry states up to the consumer's ack floor. This covers the events that were retired, or that another
// process acknowledged.
func (s *RetryStates) DeleteThrough(floor uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ackFloor = floor
	for number, p := range s.pages {
		if number > floor/pageSize {
			continue
		}
		for sequence := range p.states {
			if sequence <= floor {
				s.deleteFrom(p, sequence)
			}
		}
	}
}

// ShortenWaits lowers the Wait of each waiting event to the duration that limit returns for it. It returns the sequences of the
// events that are now due earlier. The caller must make NATS deliver those events again.
func (s *RetryStates) ShortenWaits(limit func(RetryState) time.Duration) (sequences []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, p := range s.pages {
		for sequence, state := range p.states {
			due := state.Due()
			state.Wait = min(state.Wait, limit(state))
			if due.After(now) && state.Due().Before(due) {
				p.states[sequence] = state
				s.markDirty(p)
				sequences = append(sequences, sequence)
			}
		}
	}
	return sequences
}

// Overdue returns the sequences of the events that are due and whose last failure was before the given time.
func (s *RetryStates) Overdue(ctx context.Context, since time.Time) (sequences []uint64, err error) {
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, p := range s.pages {
		for sequence, state := range p.states {
			if state.FailedAt().Before(since) && !state.Due().After(now) {
				sequences = append(sequences, sequence)
			}
		}
	}
	return sequences, nil
}

// The caller of each method below must hold s.mu.

func (s *RetryStates) page(number uint64) *page {
	if s.pages[number] == nil {
		s.pages[number] = &page{states: stateMap{}}
		s.signalChange()
	}
	return s.pages[number]
}

func (s *RetryStates) deleteFrom(p *page, sequence uint64) {
	if _, found := p.states[sequence]; found {
		delete(p.states, sequence)
		s.markDirty(p)
	}
}

func (s *RetryStates) markDirty(p *page) {
	p.isDirty = true
	s.signalChange()
}

func (s *RetryStates) signalChange() {
	select {
	case s.changed <- struct{}{}:
	default: // a signal is already waiting
	}
}

// merge adds stored states to a page. If an event has two states, the state with more attempts is the newer.
func (s *RetryStates) merge(p *page, stored stateMap) {
	now := time.Now().UnixMilli()
	for sequence, state := range stored {
		// The clock of the dispatcher that stored the state may be ahead, and that must not lengthen the wait.
		state.FailedAtMilli = min(state.FailedAtMilli, now)
		own, found := p.states[sequence]
		if sequence > s.ackFloor && (!found || state.Attempts > own.Attempts) {
			p.states[sequence] = state
		}
	}
}

// dropEmptyPages frees the pages that are empty and saved.
func (s *RetryStates) dropEmptyPages() {
	maps.DeleteFunc(s.pages, func(_ uint64, p *page) bool { return len(p.states) == 0 && !p.isDirty })
}

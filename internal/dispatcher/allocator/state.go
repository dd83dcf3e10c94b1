package allocator

import (
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/pool"
)

const (
	// exhaustionLifetime is how long the capacity that a refusal has revealed counts. After that time, NATS may have more storage.
	exhaustionLifetime = 10 * time.Minute
	// waitingLifetime is how long the pool leaves space for a guarantee that NATS has refused. The controller repeats its request.
	waitingLifetime = 30 * time.Second
)

// state is what an Allocator knows about the pool: the last listing, and its own changes since then.
type state struct {
	// relistings limits the listings that requests for unknown streams cause.
	relistings rate.Sometimes

	mu   sync.Mutex
	pool pool.Pool
	// changedAt says when each claim was last read or changed on its own. An older listing does not replace such a claim.
	changedAt map[string]time.Time
	// exhausted is the capacity that was in use when NATS refused a reservation. waiting is a guarantee that NATS has refused.
	exhausted, waiting expiring
	// resizing has a channel for each stream that is being resized. The channel is closed when that ends.
	resizing map[string]chan struct{}
}

func newState() *state {
	return &state{
		relistings: rate.Sometimes{Interval: time.Second}, changedAt: map[string]time.Time{}, resizing: map[string]chan struct{}{},
	}
}

// expiring is a number of bytes that counts as 0 after some time.
type expiring struct {
	bytes int64
	until time.Time
}

func (e expiring) get() int64 {
	if time.Now().After(e.until) {
		return 0
	}
	return e.bytes
}

func (s *state) observe(streams natsio.Listing, requestedAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := s.pool.Updated(streams)
	maps.DeleteFunc(s.changedAt, func(name string, at time.Time) bool { return at.Before(requestedAt) && s.resizing[name] == nil })
	for name, claim := range s.pool.Claims {
		if _, isNewer := s.changedAt[name]; isNewer {
			listed.Claims[name] = claim
		}
	}
	s.pool = listed
}

// capacity returns the recorded capacity, or the one that a refusal has revealed if that is lower. The caller holds mu.
func (s *state) capacity() int64 {
	if exhausted := s.exhausted.get(); exhausted > 0 && (s.pool.Capacity == 0 || exhausted < s.pool.Capacity) {
		return exhausted
	}
	return s.pool.Capacity
}

// effective returns the pool with the capacity that its streams may share now. The caller holds mu.
func (s *state) effective() pool.Pool {
	p := s.pool
	p.Capacity = s.capacity()
	// No stream gives way for a guarantee that would not fit even into the empty pool.
	if waiting := s.waiting.get(); waiting > 0 {
		if usage := p.Fullest(); usage.Guaranteed-usage.Deferred+waiting < p.Capacity {
			p.Capacity -= waiting
		}
	}
	return p
}

// setExhausted records that NATS has refused to let a stream grow.
func (s *state) setExhausted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.learnCapacity(0)
}

// setWaiting records that NATS has refused a guarantee.
func (s *state) setWaiting(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool.Capacity == 0 {
		s.learnCapacity(bytes)
	}
	if bytes >= s.waiting.get() {
		s.waiting = expiring{bytes, time.Now().Add(waitingLifetime)}
	}
}

// learnCapacity takes what is reserved in NATS for the capacity, which was not known, or which other accounts also use.
// It does nothing if the pool could not give back the refused bytes. The caller holds mu.
func (s *state) learnCapacity(refused int64) {
	if usage := s.pool.Fullest(); s.exhausted.get() == 0 && usage.Guaranteed+refused <= usage.Reserved {
		s.exhausted = expiring{usage.Reserved - usage.Deferred, time.Now().Add(exhaustionLifetime)}
	}
}

func (s *state) shrinking(trimUnused bool) []string {
	return s.changing(trimUnused, func(now, next int64) bool { return next < now })
}

func (s *state) growing() []string {
	return s.changing(false, func(now, next int64) bool { return next > now })
}

func (s *state) changing(trimUnused bool, selects func(now, next int64) bool) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, next := range s.effective().Next(trimUnused) {
		if claim := s.pool.Claims[name]; claim.Deferred == nil && selects(claim.Reserved, next) {
			names = append(names, name)
		}
	}
	return names
}

func (s *state) deferred(name string) *jetstream.StreamConfig {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pool.Claims[name].Deferred
}

// book returns a stream's next reservation. It counts a growth at once, so that no other stream gets the same free space.
func (s *state) book(name string, claim pool.Claim, trimUnused bool) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pool.Claims[name], s.changedAt[name] = claim, time.Now()
	next := s.effective().Next(trimUnused)[name]
	claim.Reserved = max(claim.Reserved, next)
	s.pool.Claims[name] = claim
	return next
}

// record stores the claim that a stream has in NATS.
func (s *state) record(name string, claim pool.Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pool.Claims[name], s.changedAt[name] = claim, time.Now()
}

// lockStream waits until no other goroutine resizes a stream. Each stream has its own lock, because a stream may not respond.
func (s *state) lockStream(name string) (unlock func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := s.resizing[name]; other != nil; other = s.resizing[name] {
		s.mu.Unlock()
		<-other
		s.mu.Lock()
	}
	done := make(chan struct{})
	s.resizing[name] = done
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.resizing, name)
		close(done)
	}
}

// Package dlq finds the events that consumers have failed, and copies them to the dead-letter streams.
//
// The Go package and HTTP delivery write their own dead letters. A plain NATS client talks only to NATS, so this package infers
// its failures in four ways, which docs/concepts/failure-detection.md explains:
//
//   - observer.go sees a term or a nak of the last attempt when the client sends it.
//   - advisories.go reads the advisories that NATS has stored. They cover the time in which no dispatcher was running.
//   - timeouts.go finds events that have used all of their attempts without any message from the client.
//   - release.go dead-letters the events that are still pending when they must retire.
//
// Start reading at Finder and Stream.CheckConsumers. All four ways end in Consumer.deadLetter or Consumer.publish, in write.go.
package dlq

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// maxEntries limits the size of each map or queue that the dispatcher keeps for one consumer. A client can name any sequence in an
// ack, so without a limit the client could fill the dispatcher's memory.
const maxEntries = 50_000

// Finder finds and dead-letters the failed events of one event stream. It holds what the dispatcher remembers about the stream's
// consumers. A restart loses that memory, which only delays some dead letters.
type Finder struct {
	js            jetstream.JetStream
	name          string
	written, lost *prometheus.CounterVec
	log           *slog.Logger

	// receivesAdvisories is set when the first advisory about a nak has arrived.
	receivesAdvisories atomic.Bool

	// mu guards the maps, whose key is the consumer's name.
	mu sync.Mutex
	// subscriptions has an entry for each subscription that CheckConsumers has seen.
	subscriptions map[string]*subscriptionState
	// queued has the observed failures that wait for HandleObservedFailures.
	queued  map[string][]advisory
	pending map[string]*knownPending
	// backlogged has the consumers for which a pull request would get events, as of the last call of AreIdle.
	backlogged map[string]bool
}

// NewFinder returns the Finder of a stream. The argument "written" counts dead letters, and has the labels namespace, kind and
// reason. The argument "lost" counts the events that were dropped without a dead letter, and has the labels namespace and
// subscription.
func NewFinder(js jetstream.JetStream, stream string, written, lost *prometheus.CounterVec, log *slog.Logger) *Finder {
	return &Finder{
		js: js, name: stream, written: written, lost: lost, log: log,
		subscriptions: map[string]*subscriptionState{}, queued: map[string][]advisory{}, pending: map[string]*knownPending{},
	}
}

// ForgetAllExcept drops the state of all consumers that are not in the list. For the listed consumers, it drops only the state that
// is outdated.
func (f *Finder) ForgetAllExcept(consumers []*Consumer) {
	indexOf := func(name string) int {
		return slices.IndexFunc(consumers, func(c *Consumer) bool { return c.Name == name })
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.subscriptions, func(name string, _ *subscriptionState) bool { return indexOf(name) < 0 })
	for name, known := range f.pending {
		if i := indexOf(name); i < 0 || !known.prune(consumers[i]) {
			delete(f.pending, name)
		}
	}
}

// Stream is a snapshot of a Finder's event stream.
type Stream struct {
	jetstream.Stream
	finder *Finder
}

// Open returns a snapshot of the stream. It returns nil if the stream does not exist, or if hookjet did not create it.
func (f *Finder) Open(ctx context.Context) (*Stream, error) {
	stream, err := natsio.Open(ctx, f.js, f.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil || streammeta.MaxAgeOf(stream.CachedInfo().Config) == 0 {
		return nil, err
	}
	return &Stream{stream, f}, nil
}

// Refresh reads the state of the stream again. It returns an error if the stream has been replaced.
func (s *Stream) Refresh(ctx context.Context) error {
	stream, err := natsio.Open(ctx, s.finder.js, s.finder.name)
	if err != nil {
		return err
	}
	if !stream.CachedInfo().Created.Equal(s.CachedInfo().Created) {
		return errors.New("the stream was deleted and created again")
	}
	s.Stream = stream
	return nil
}

// Namespace returns the namespace that owns the stream.
func (s *Stream) Namespace() string { return s.CachedInfo().Config.Metadata[wire.MetaNamespace] }

// CheckConsumers does the periodic work: it handles the stored advisories, and then checks each subscription.
// It returns the time until the next check. An error for one consumer does not stop the work for the other consumers.
func (s *Stream) CheckConsumers(ctx context.Context, consumers []*Consumer) (time.Duration, error) {
	next, errs := maxCheckInterval, []error{s.handleStoredAdvisories(ctx)}
	for _, c := range consumers {
		if c.Subscription == nil {
			continue
		}
		state, observed := s.finder.track(c)
		switch {
		case c.Subscription.Deletion.Orphaned:
			isOutOfTime, err := c.deadLetterOrphans(ctx, &state.orphanedThrough)
			errs = append(errs, err)
			if isOutOfTime {
				next = 0
			}
		case c.Subscription.Requeueing && !c.IsDeleted():
			errs = append(errs, c.replayUnacknowledged(ctx))
			next = min(next, replayDelay/2)
		case !c.Subscription.Pushed:
			errs = append(errs, state.timeouts.check(ctx, c, observed, state.records))
			next = min(next, checkInterval(c.Subscription))
		}
	}
	return next, errors.Join(errs...)
}

// Consumer is a snapshot of a consumer that gets dead letters for its failed events.
type Consumer struct {
	*jetstream.ConsumerInfo
	// Owner determines the stream and the subject of the consumer's dead letters.
	Owner deadletter.Owner
	// Subscription is nil for a consumer that a team created itself.
	Subscription *subscription.Subscription

	finder *Finder
	stream *Stream
	// dropsWhenFull means that events are dropped if the dead-letter stream has no space for them.
	dropsWhenFull bool
	// leavesReserve means that dead letters may fill only unreservedShare of the dead-letter stream.
	leavesReserve bool
}

// DurableConsumers returns the durable consumers that get dead letters. If it returns an error, the list may be incomplete.
func (s *Stream) DurableConsumers(ctx context.Context) (consumers []*Consumer, err error) {
	if s.CachedInfo().State.Consumers == 0 {
		return nil, nil
	}
	infos, err := natsio.Consumers(ctx, s.Stream)
	for _, info := range infos {
		if c := s.consumerOf(info); c != nil && (info.Config.Durable != "" || info.Config.InactiveThreshold == 0) {
			consumers = append(consumers, c)
		}
	}
	return consumers, err
}

// lookUpConsumer returns the named consumer, or nil if the consumer does not exist or gets no dead letters.
func (s *Stream) lookUpConsumer(ctx context.Context, name string) (*Consumer, error) {
	info, err := natsio.Consumer(ctx, s.Stream, name)
	if err != nil {
		return nil, ignore(err, jetstream.ErrConsumerNotFound)
	}
	return s.consumerOf(info), nil
}

// consumerOf returns nil for a consumer that gets no dead letters. Such a consumer does not use acks, or is revoked, or is
// orphaned and already has all of its dead letters.
func (s *Stream) consumerOf(info *jetstream.ConsumerInfo) *Consumer {
	sub := subscription.Of(info)
	if info.Config.AckPolicy == jetstream.AckNonePolicy || sub != nil && (sub.Revoked || sub.Deletion.Orphaned && sub.Deletion.Through == 0) {
		return nil
	}
	owner := deadletter.Owner{Namespace: s.Namespace(), Kind: deadletter.Consumer, Name: info.Name}
	if sub != nil {
		owner = deadletter.Owner{Namespace: sub.Namespace, Kind: deadletter.Subscription, Name: sub.Name}
	}
	return &Consumer{ConsumerInfo: info, Owner: owner, Subscription: sub, finder: s.finder, stream: s}
}

// IsDeleted reports whether the consumer belongs to a deleted subscription.
func (c *Consumer) IsDeleted() bool { return c.Subscription != nil && c.Subscription.IsDeleted() }

// IsForeign reports whether the consumer belongs to another namespace or to a deleted subscription. Such a consumer must not stop
// the stream from storing new events, so it can lose events as a last resort.
func (c *Consumer) IsForeign() bool {
	return c.Owner.Namespace != c.stream.Namespace() || c.IsDeleted()
}

// Scope returns filters that match every event that the consumer is allowed to read. An empty list matches all events.
func (c *Consumer) Scope() []string {
	if c.Subscription != nil {
		return c.Subscription.Scope()
	}
	return subscription.Filters(c.ConsumerInfo)
}

// AckedThrough returns the sequence up to which the consumer has acknowledged all of its events.
func (c *Consumer) AckedThrough() uint64 { return subscription.AcknowledgedThrough(c.ConsumerInfo) }

// OldestPending returns the oldest unacknowledged event, or else the next event to be delivered, or else nil.
func (c *Consumer) OldestPending(ctx context.Context) (*natsio.Message, error) {
	return c.nextEvent(ctx, c.AckedThrough()+1)
}

// nextEvent returns the first event that matches the consumer's filters, starting at the given sequence. It returns nil if there is
// no such event.
func (c *Consumer) nextEvent(ctx context.Context, from uint64) (*natsio.Message, error) {
	return natsio.Next(ctx, c.stream.Stream, from, subscription.Filters(c.ConsumerInfo))
}

// ignore returns nil if err is the expected error, and err otherwise.
func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

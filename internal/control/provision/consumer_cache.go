package provision

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/store/streamwatch"
)

// settleTime is how long NATS may take to apply a change of a consumer, and to count a new event as pending.
const settleTime = 5 * time.Second

// caches is what a Provisioner remembers between two calls of Subscribe.
type caches struct {
	isWatching  atomic.Bool
	consumers   streamCache[streamConsumers]
	deadLetters streamCache[map[string]uint64]
	// Tests set these fields to shorten the times.
	settleTime, fullCheckInterval time.Duration
}

// WatchConsumers lets Subscribe reuse what it has read about the streams that have not changed since, until ctx ends. Without it,
// each call of Subscribe reads every consumer. Subscribe finds the changes in the listing of Provision, so call Provision first.
func (p *Provisioner) WatchConsumers(ctx context.Context) error {
	if err := streamwatch.OnConsumerChange(ctx, p.JS.Conn(), p.consumers.forget); err != nil {
		return err
	}
	p.isWatching.Store(true)
	context.AfterFunc(ctx, func() { p.isWatching.Store(false) })
	return nil
}

// streamCache keeps a value that was read from each stream, for as long as the listings show no change in that stream.
// The zero value is ready to use.
type streamCache[T any] struct {
	mu      sync.Mutex
	entries map[string]*cacheEntry[T]
}

// cacheEntry is for one unchanged state of a stream. The state was first listed at listedAt, and its value is valid until validUntil.
type cacheEntry[T any] struct {
	listed               *jetstream.StreamInfo
	reconnects           uint64
	listedAt, validUntil time.Time
	value                T
}

// get returns the cached value of a stream, or else the result of read. Do not call it for the same stream from several goroutines.
func (c *streamCache[T]) get(p *Provisioner, stream string, read func() (T, error)) (value T, isCached bool, err error) {
	if p.listing[stream] == nil { // The entry stays, because the next listing may show that nothing has changed.
		value, err = read()
		return value, false, err
	}
	entry, now := c.entryOf(stream, p.listing[stream], p.JS.Conn().Stats().Reconnects), time.Now()
	if p.isWatching.Load() && now.Before(entry.validUntil) {
		return entry.value, true, nil
	}
	value, err = read()
	if err == nil && now.Sub(entry.listedAt) >= cmp.Or(p.settleTime, settleTime) {
		entry.value, entry.validUntil = value, streamwatch.NextFullCheck(stream, now, cmp.Or(p.fullCheckInterval, streamwatch.FullCheckInterval))
	}
	return value, false, err
}

// entryOf returns the entry of a stream. It replaces the entry if the stream has changed, or if a report may have been missed.
func (c *streamCache[T]) entryOf(stream string, listed *jetstream.StreamInfo, reconnects uint64) *cacheEntry[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]*cacheEntry[T]{}
	}
	if entry := c.entries[stream]; entry == nil || entry.reconnects != reconnects || !streamwatch.IsUnchanged(entry.listed, listed) {
		c.entries[stream] = &cacheEntry[T]{listed: listed, reconnects: reconnects, listedAt: time.Now()}
	}
	return c.entries[stream]
}

func (c *streamCache[T]) forget(stream string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, stream)
}

// keepOnly drops the entries of the streams that no longer exist.
func (c *streamCache[T]) keepOnly(listing natsio.Listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(stream string, _ *cacheEntry[T]) bool {
		_, exists := listing[stream]
		return listing != nil && !exists
	})
}

// streamConsumers is an event stream and its consumers. The stream is nil if it did not respond.
type streamConsumers struct {
	stream jetstream.Stream
	infos  []*jetstream.ConsumerInfo
}

// consumersOf returns the consumers of an event stream. If some consumer does not respond, it returns the others and an error.
func (p *Provisioner) consumersOf(ctx context.Context, name string) (streamConsumers, error) {
	read := func() (found streamConsumers, err error) {
		stream, err := natsio.Open(ctx, p.JS, name)
		if err != nil {
			return found, err
		}
		if found.stream = stream; stream.CachedInfo().State.Consumers > 0 {
			found.infos, err = natsio.Consumers(ctx, stream)
		}
		return found, err
	}
	found, isCached, err := p.consumers.get(p, name, read)
	if !isCached {
		return found, err
	}
	// No listing shows the progress of a consumer that has pending events. The results replace the cached infos.
	err = natsio.Each(slices.Clone(found.infos), func(i int, info *jetstream.ConsumerInfo) error {
		if subscription.Of(info) == nil || subscription.Pending(info) == 0 {
			return nil
		}
		current, err := natsio.Consumer(ctx, found.stream, info.Name)
		if err == nil {
			found.infos[i] = current
		}
		return err
	})
	if err != nil {
		p.consumers.forget(name)
		return read()
	}
	return found, nil
}

package publisher

import (
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"
)

// failOnDisconnect ends the waiting publishes with ErrNoAck whenever the connection breaks, until ctx ends. Their PubAcks are lost
// with the connection. Without this, a request would wait for its whole timeout, and could have no time left for another attempt.
func (p *Publisher) failOnDisconnect(ctx context.Context, broken chan nats.Status) {
	defer p.conn.RemoveStatusListener(broken)
	for {
		select {
		case <-ctx.Done():
			return
		case <-broken:
		}
		p.mu.Lock()
		ids := slices.Collect(maps.Keys(p.waiting))
		p.mu.Unlock()
		for _, id := range ids {
			p.complete(id, result{err: ErrNoAck})
		}
	}
}

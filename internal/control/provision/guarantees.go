package provision

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ErrOverCommitted means that the guarantees of all streams would add up to more than NATS can store.
var ErrOverCommitted = errors.New("NATS has too little storage for the guarantees")

// guarantees adds up what is guaranteed to all streams during one pass. It counts the bytes of every replica.
type guarantees struct {
	mu       sync.Mutex
	capacity int64 // of one server, or 0 if it is not known
	servers  int
	byStream map[string]int64
	total    int64
}

func newGuarantees(streams natsio.Listing, capacity int64) *guarantees {
	g, servers := &guarantees{capacity: capacity, byStream: map[string]int64{}}, map[string]bool{}
	for name, claim := range pool.Of(streams).Claims {
		g.byStream[name] = claim.Guaranteed * int64(max(len(claim.Servers), 1))
		g.total += g.byStream[name]
		for _, server := range claim.Servers {
			servers[server] = true
		}
	}
	g.servers = len(servers)
	return g
}

// admit counts the guarantees of some streams. If they have risen and no longer fit, it counts none of them, and returns an error.
func (g *guarantees) admit(specs ...streamSpec) error {
	if g == nil || g.capacity == 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var added int64
	for _, spec := range specs {
		added += spec.guaranteedOnAllServers() - g.byStream[spec.name]
		g.servers = max(g.servers, spec.policy.Replicas)
	}
	if servers := int64(g.servers); added > 0 && g.total+added > g.capacity*servers {
		// The message omits the current total, so that it does not change with every other namespace.
		return fmt.Errorf("%w: this namespace needs %s more on each server, and the other guarantees leave less than that of the %s "+
			"that streams may use; give NATS more storage, lower streams.guaranteedBytes, or remove unused streams with hookjet streams delete",
			ErrOverCommitted, streammeta.FormatBytes(added/servers), streammeta.FormatBytes(g.capacity))
	}
	g.total += added
	for _, spec := range specs {
		g.byStream[spec.name] = spec.guaranteedOnAllServers()
	}
	return nil
}

func (s streamSpec) guaranteedOnAllServers() int64 {
	return s.size.Guaranteed * int64(s.policy.Replicas)
}

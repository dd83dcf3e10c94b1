package provision

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ErrOverCommitted means that the guarantees of all streams would add up to more than NATS can store.
var ErrOverCommitted = errors.New("NATS has too little storage for the guarantees")

var errPoolHoldsSpace = errors.New("other streams have taken its space from the pool, and give it back as their events are acknowledged; " +
	"if this lasts, find them with hookjet streams list, or give NATS more storage")

const overCommittedAdvice = "give NATS more storage, lower streams.guaranteedBytes, or remove unused streams with hookjet streams delete"

// guarantees adds up what is guaranteed to all streams during one pass. It counts the bytes of every replica.
type guarantees struct {
	capacity int64 // of one server, or 0 if it is not known
	servers  int64

	mu       sync.Mutex
	byStream map[string]int64
	// guaranteed and reserved include the guarantees of the streams that are created on first use.
	guaranteed, reserved int64
	// refusedRaises has an error for each stream whose guarantee must stay as it is.
	refusedRaises map[string]error
}

func newGuarantees(p pool.Pool, replicas int) *guarantees {
	g, servers := &guarantees{capacity: p.Capacity, servers: int64(max(replicas, 1)), byStream: map[string]int64{}}, map[string]bool{}
	for name, claim := range p.Claims {
		copies := int64(max(len(claim.Servers), 1))
		g.byStream[name] = claim.Guaranteed * copies
		g.guaranteed, g.reserved = g.guaranteed+claim.Guaranteed*copies, g.reserved+claim.Reserved*copies
		for _, server := range claim.Servers {
			servers[server] = true
		}
	}
	if !p.IsAccountLimit {
		g.servers = max(g.servers, int64(len(servers)))
	}
	return g
}

func (g *guarantees) isKnown() bool { return g != nil && g.capacity > 0 }

// checkRaises refuses all higher guarantees of existing streams if they do not fit together. Otherwise, the first namespaces would get
// theirs, and the pool would be gone.
func (g *guarantees) checkRaises(specs []streamSpec) {
	total, raised := g.guaranteed, []string(nil)
	for _, spec := range specs {
		if before := g.byStream[spec.name]; before > 0 {
			if total += spec.guaranteedOnAllServers() - before; spec.guaranteedOnAllServers() > before {
				raised = append(raised, spec.name)
			}
		}
	}
	if !g.isKnown() || total <= g.capacity*g.servers {
		return
	}
	g.refusedRaises = map[string]error{}
	for _, name := range raised {
		g.refusedRaises[name] = fmt.Errorf("%w: the new sizes need %s on each server, and streams may use %s, so no guarantee is raised; %s",
			ErrOverCommitted, streammeta.FormatBytes(total/g.servers), streammeta.FormatBytes(g.capacity), overCommittedAdvice)
	}
}

// admit counts the guarantees of some streams. If they have risen and no longer fit, it counts none of them, and returns an error.
func (g *guarantees) admit(specs ...streamSpec) error {
	if !g.isKnown() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var added int64
	for _, spec := range specs {
		if err := g.refusedRaises[spec.name]; err != nil {
			return err
		}
		added += spec.guaranteedOnAllServers() - g.byStream[spec.name]
	}
	if added > 0 && g.guaranteed+added > g.capacity*g.servers {
		// The message omits the current total, so that it does not change with every other namespace.
		return fmt.Errorf("%w: this namespace needs %s more on each server, and the other guarantees leave less than that of the %s "+
			"that streams may use; %s", ErrOverCommitted, streammeta.FormatBytes(added/g.servers), streammeta.FormatBytes(g.capacity), overCommittedAdvice)
	}
	g.guaranteed += added
	for _, spec := range specs {
		g.byStream[spec.name] = spec.guaranteedOnAllServers()
	}
	return nil
}

// reserve counts the growth of a stream's reservation, or returns errPoolHoldsSpace. NATS makes the same check, but it does not know
// the space that is kept free for the streams that are created on first use.
func (g *guarantees) reserve(growth int64, replicas int) error {
	if !g.isKnown() || growth <= 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reserved+growth*int64(replicas) > g.capacity*g.servers {
		return errPoolHoldsSpace
	}
	g.reserved += growth * int64(replicas)
	return nil
}

func (s streamSpec) guaranteedOnAllServers() int64 {
	return s.size.Guaranteed * int64(s.policy.Replicas)
}

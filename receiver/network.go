package receiver

import (
	"hash/maphash"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/internal/store/quarantine"
)

var networkSeed = maphash.MakeSeed()

// prefixOf returns the network of an address, which is its /24 for IPv4 and its /48 for IPv6.
func prefixOf(address netip.Addr) netip.Prefix {
	address, bits := address.Unmap(), 48
	if address.Is4() {
		bits = 24
	}
	network, _ := address.Prefix(bits) // Prefix fails only if the address has fewer bits.
	return network
}

// networkOf returns a hash of the address's network.
func networkOf(address netip.Addr) uint64 { return maphash.Comparable(networkSeed, prefixOf(address)) }

// knownNetworks is a small cache of the networks from which an endpoint has received verified requests. When memory for bodies is
// short, a request from a known network is read first. Such a request also has more room in the quarantine.
type knownNetworks struct {
	slots [64]struct {
		network atomic.Uint64
		// recordedAt is when the network was last recorded in NATS, in Unix seconds.
		recordedAt atomic.Int64
	}
	// records limits the rate of those records, because networks that share a slot replace each other again and again.
	records *rate.Limiter
}

func newKnownNetworks() *knownNetworks {
	return &knownNetworks{records: rate.NewLimiter(rate.Every(time.Minute), 64)}
}

func (k *knownNetworks) has(network uint64) bool {
	return k.slots[network%uint64(len(k.slots))].network.Load() == network
}

// add adds a network. It reports whether the network is due to be recorded in NATS.
func (k *knownNetworks) add(network uint64, now time.Time) (isDue bool) {
	slot := &k.slots[network%uint64(len(k.slots))]
	if slot.network.Load() != network {
		slot.network.Store(network)
		slot.recordedAt.Store(0)
	}
	last := slot.recordedAt.Load()
	return now.Sub(time.Unix(last, 0)) > networkRecordInterval && slot.recordedAt.CompareAndSwap(last, now.Unix()) && k.records.AllowN(now, 1)
}

// knows reports whether this receiver takes a network for the provider's. If the endpoint limits its sources, then every network
// that has got this far is the provider's.
func (e *endpoint) knows(network uint64) bool {
	return e.AllowedSources != nil || e.knownNetworks.has(network)
}

// rememberNetwork marks the network of a verified request as known, in this receiver and for the other receivers.
func (req *requestState) rememberNetwork() {
	if e := req.endpoint; e.knownNetworks.add(req.signed.Network, req.started) && e.Quarantines() && req.receiver.options.Sealer != nil {
		record := req.receiver.publisher.Start(quarantine.NetworkMessage(e.Namespace, e.Name, prefixOf(req.sender)), quarantineTimeout)
		go func() { _, _ = record.Wait() }() // If the record is lost, the network is recorded again after the interval.
	}
}

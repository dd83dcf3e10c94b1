// Package pool decides how much of NATS's storage each stream may reserve.
//
// A stream's max_bytes is its reservation, and NATS keeps the sum of all reservations within its storage. Each stream always has its
// guarantee. The rest of the storage is the pool, from which a stream can grow up to its limit.
//
// Start with Pool.Next, which computes the reservations and calls no server. The dispatchers apply its results. A writer that needs
// more space asks them through Requester or MakeRoom.
package pool

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Pool is the storage of NATS, with the streams that use it.
type Pool struct {
	// Capacity is the number of bytes that the streams on one server may reserve. It is 0 if that number is not known.
	Capacity int64
	// IsAccountLimit is true if Capacity is the limit of the NATS account, which counts the streams of all servers together.
	IsAccountLimit bool
	// Claims are indexed by the name of their stream.
	Claims map[string]Claim
}

// Claim describes the space that one stream has and needs.
type Claim struct {
	streammeta.Size
	Used, Reserved int64
	// Needed is the size of a write that is waiting for space.
	Needed int64
	// Servers names the servers that store the stream. A single server names itself in some responses, and not in others.
	Servers []string
	// Deferred is the configuration of a stream that does not exist yet. Its guarantee counts as reserved.
	Deferred *jetstream.StreamConfig

	// DropsOldest is true for a log, which frees space by itself when its reservation is lowered.
	DropsOldest bool
	// IsQuarantine is true for a stream that strangers can fill.
	IsQuarantine bool
	// IsLedger is true for the ledger's bucket. It never waits for the pool, because no event can retire while it is full.
	IsLedger bool
}

// Of returns the pool of the listed streams. It omits the streams that did not respond.
func Of(streams natsio.Listing) Pool { return Pool{}.Updated(streams) }

// Updated returns the pool of a newer listing. A stream that did not respond keeps its claim, and so do the deferred streams that
// it has recorded. Otherwise, their space would look free.
func (p Pool) Updated(streams natsio.Listing) Pool {
	next := Pool{Capacity: p.Capacity, IsAccountLimit: p.IsAccountLimit, Claims: make(map[string]Claim, len(streams))}
	for name, claim := range p.Claims {
		source := name
		if _, exists := streams[name]; !exists && claim.Deferred != nil {
			source = wire.DeadLetterStream(claim.Deferred.Metadata[wire.MetaNamespace])
		}
		if info, exists := streams[source]; exists && info == nil {
			next.Claims[name] = claim
		}
	}
	for name, info := range streams {
		if info == nil {
			continue
		}
		next.Claims[name] = ClaimOf(info)
		for _, config := range streammeta.DeferredOf(info.Config) {
			if _, exists := streams[config.Name]; !exists {
				claim := ClaimOf(&jetstream.StreamInfo{Config: config, Cluster: info.Cluster})
				claim.Deferred = &config
				next.Claims[config.Name] = claim
			}
		}
	}
	if bucket := streams[wire.LedgerStream]; bucket != nil {
		next.Capacity, _ = strconv.ParseInt(bucket.Config.Metadata[wire.MetaCapacity], 10, 64) // Without the key, it is not known.
		next.IsAccountLimit = bucket.Config.Metadata[wire.MetaCapacityOfAccount] == "true"
	}
	return next
}

// ClaimOf returns the claim of a stream. A stream without a max_bytes counts as having reserved exactly what it holds.
func ClaimOf(info *jetstream.StreamInfo) Claim {
	c := Claim{
		Size: streammeta.SizeOf(info.Config), Used: int64(info.State.Bytes), Reserved: info.Config.MaxBytes,
		DropsOldest:  info.Config.Discard == jetstream.DiscardOld,
		IsQuarantine: strings.HasPrefix(info.Config.Name, wire.QuarantineStream("")),
		IsLedger:     info.Config.Name == wire.LedgerStream,
	}
	switch {
	case info.Config.Storage == jetstream.MemoryStorage:
		return Claim{}
	case c.Reserved <= 0:
		c.Size, c.Reserved = streammeta.Size{}, c.Used
	}
	if info.Cluster != nil {
		c.Servers = []string{info.Cluster.Leader}
		for _, replica := range info.Cluster.Replicas {
			c.Servers = append(c.Servers, replica.Name)
		}
	}
	return c
}

// HasRoom reports whether the waiting write fits into the reservation.
func (c Claim) HasRoom() bool { return c.Limit == 0 || c.Used+c.Needed <= c.Reserved }

// IsAtLimit reports whether the stream reserves exactly its limit. If it does not, a lack of space comes from a short pool or from a
// lowered limit, and neither may cost a subscriber a pending event.
func (c Claim) IsAtLimit() bool { return c.Reserved == c.Limit }

// Usage sums up the claims on one server.
type Usage struct {
	Used, Guaranteed, Reserved int64
	// Deferred is the part of Reserved that is kept free for streams that do not exist yet.
	Deferred int64
}

// Fullest returns the usage of the server on which the most is reserved.
func (p Pool) Fullest() (fullest Usage) {
	for _, claims := range p.byServer() {
		if usage := usageOf(claims); usage.Reserved >= fullest.Reserved {
			fullest = usage
		}
	}
	return fullest
}

func usageOf(claims []namedClaim) (usage Usage) {
	for _, c := range claims {
		usage.Used, usage.Guaranteed, usage.Reserved = usage.Used+c.Used, usage.Guaranteed+c.Guaranteed, usage.Reserved+c.Reserved
		if c.Deferred != nil {
			usage.Deferred += c.Reserved
		}
	}
	return usage
}

type namedClaim struct {
	name string
	Claim
}

// byServer groups the claims by their servers. A claim that names no server counts on every server. Under an account's limit, all
// claims form one group.
func (p Pool) byServer() map[string][]namedClaim {
	byServer := map[string][]namedClaim{}
	var everywhere []namedClaim
	for name, c := range p.Claims {
		if len(c.Servers) == 0 || p.IsAccountLimit {
			everywhere = append(everywhere, namedClaim{name, c})
			continue
		}
		for _, server := range c.Servers {
			byServer[server] = append(byServer[server], namedClaim{name, c})
		}
	}
	if len(byServer) == 0 {
		byServer[""] = nil
	}
	for server, claims := range byServer {
		byServer[server] = append(claims, everywhere...)
	}
	return byServer
}

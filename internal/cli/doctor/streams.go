package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// maxIdleTime is how long a consumer with pending events may have no delivery before it counts as unread.
const maxIdleTime = 10 * time.Minute

// checkStreams checks the replicas, the free space and the consumers of hookjet's streams.
func (c *checker) checkStreams(ctx context.Context, streams natsio.Listing) {
	var single, leaderless, unhealthy, full, filling, unread []string
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		info := streams[name]
		if info == nil {
			leaderless = append(leaderless, name)
		}
		if info == nil || !streammeta.IsManaged(info.Config) {
			continue
		}
		if info.Config.Replicas < 3 {
			single = append(single, name)
		}
		if cluster := info.Cluster; cluster != nil && slices.ContainsFunc(cluster.Replicas, func(p *jetstream.PeerInfo) bool { return p.Offline }) {
			unhealthy = append(unhealthy, name)
		}
		// A log drops old messages and never refuses a new one, and a full quarantine refuses no event.
		claim := pool.ClaimOf(info)
		if claim.DropsOldest || claim.IsReleased() || claim.IsQuarantine {
			continue
		}
		// The dispatcher keeps event streams and body stores below 80% full. Nothing frees space in the other streams,
		// so they get an earlier warning.
		isBodies := strings.HasPrefix(name, wire.ObjectStream(""))
		share, isEvents := float64(info.State.Bytes)/float64(info.Config.MaxBytes), streammeta.MaxAgeOf(info.Config) > 0
		used := fmt.Sprintf("%s is %.0f%% full", name, 100*share)
		if claim.Reserved < claim.Limit {
			used += " and has not grown to its limit"
		}
		if share > 0.95 {
			full = append(full, used)
		} else if share > 0.85 || !isEvents && !isBodies && share > 0.5 && (share > 0.75 || claim.Reserved >= claim.Limit) {
			filling = append(filling, used)
		}
		if isEvents && info.State.Consumers > 0 {
			unread = append(unread, c.unreadConsumers(ctx, name)...)
		}
	}
	switch {
	case len(leaderless) > 0:
		c.reportProblems(Fail, "replicas", leaderless, "these streams have no leader or do not respond, so check the NATS pods", "")
	case len(unhealthy) > 0:
		c.reportProblems(Warn, "replicas", unhealthy, "these streams lack a replica, so check the NATS pods", "")
	default:
		c.reportProblems(Warn, "replicas", single, "losing one server's disk would lose the events of", "every stream has three or more copies")
	}
	if len(full) > 0 {
		c.reportProblems(Fail, "headroom", full, "events will be refused; raise streams.maxBytes, give NATS more storage, or replay or discard the dead letters", "")
	} else {
		c.reportProblems(Warn, "headroom", filling, "streams are filling up", "every stream has free space")
	}
	c.reportProblems(Warn, "consumers", unread, "nothing reads these consumers, so their events will become dead letters",
		"every consumer with pending events is being read")
}

// unreadConsumers describes the consumers of a stream that have pending events and are paused or have no reader.
func (c *checker) unreadConsumers(ctx context.Context, name string) (unread []string) {
	stream, err := natsio.Open(ctx, c.JS, name)
	if err != nil {
		return nil // The check of the replicas reports an unavailable stream.
	}
	consumers, _ := natsio.Consumers(ctx, stream) // The check of the replicas also covers this error.
	for _, info := range consumers {
		isIdle := info.Delivered.Last == nil || time.Since(*info.Delivered.Last) > maxIdleTime
		if pending := subscription.Pending(info); pending > 0 && (info.Paused || info.NumWaiting == 0 && !info.PushBound && isIdle) {
			unread = append(unread, fmt.Sprintf("%s has %d pending", strings.Replace(info.Name, "_", "/", 1), pending))
		}
	}
	return unread
}

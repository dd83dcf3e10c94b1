package converge

import (
	"context"
	"time"

	"github.com/hookjet/hookjet/internal/control/reclaim"
)

// Installation returns the identity by which the passes tell their own streams from the streams of other installations.
func (c *Converger) Installation() reclaim.Installation {
	return reclaim.Installation{ID: c.policy.Streams.Installation, OwnsNATS: c.Access != nil && c.Access.HasAccounts()}
}

// reclaimStreams frees the storage of the streams that no object uses. It is a step of the pass, so that it never changes a stream
// while that stream is being provisioned.
func (c *Converger) reclaimStreams(ctx context.Context, snapshot Snapshot, readers reclaim.Readers) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	c.warn("some unused streams could not be reclaimed", c.reclaimer.Reclaim(ctx, reclaim.View{
		Installation: c.Installation(),
		Namespaces:   reclaim.NewNamespaces(snapshot.Owners, snapshot.Endpoints, snapshot.Subscriptions),
		Holds:        c.holds.list, Readers: readers, ReadLive: c.ReadLive, Now: time.Now(),
	}))
}

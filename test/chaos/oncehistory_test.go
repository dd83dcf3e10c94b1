//go:build chaos && linux

package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// onceCounts says how the events that were sent once have arrived.
type onceCounts struct{ sent, spooled, quarantined, redelivered, doubled int }

func (c onceCounts) String() string {
	return fmt.Sprintf("%d sent once, of which %d came from the spool, %d from the quarantine, %d by backfill, and %d are stored twice",
		c.sent, c.spooled, c.quarantined, c.redelivered, c.doubled)
}

// missingSentOnce lists the events that were sent once before some time, and that nothing has shown to have arrived.
// The usual rules apply to an event that has arrived.
func (h *history) missingSentOnce(before time.Time) (ids []eventID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, r := range h.events {
		if id.shape() == sentOnce && r.requests[0].Before(before) && !r.acked && len(r.handled) == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// noteRequest records the start of a request from the stand-in.
func (h *history) noteRequest(id eventID, started time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.recordOf(id)
	r.requests = append(r.requests, started)
}

// countSentOnce must be called with mu held.
func (h *history) countSentOnce() (c onceCounts) {
	for id, r := range h.events {
		if id.shape() != sentOnce {
			continue
		}
		c.sent++
		switch {
		case r.firstCopy.recovered == wire.RecoveredFromSpool:
			c.spooled++
		case r.firstCopy.recovered == wire.RecoveredFromQuarantine:
			c.quarantined++
		case slices.ContainsFunc(r.requests[1:], r.firstCopy.requested.Equal):
			c.redelivered++
		}
		if r.wasDoubled {
			c.doubled++
		}
	}
	return c
}

package dispatcher

import (
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/streamwatch"
)

// listing is one listing of all streams. Idle workers compare the listings instead of polling their streams.
type listing struct {
	// streams is nil if NATS did not list the streams.
	streams natsio.Listing
	// reconnects is how often the connection had been restored. The dispatcher observes nothing while the connection is down.
	reconnects uint64
	// replaced is closed when there is a newer listing.
	replaced chan struct{}
}

// setListing replaces the current listing.
func (d *dispatcher) setListing(streams natsio.Listing) {
	if previous := d.listing.Swap(&listing{streams, d.js.Conn().Stats().Reconnects, make(chan struct{})}); previous != nil {
		close(previous.replaced)
	}
}

// isMissingAny reports whether NATS did not report the state of one of the named streams. A stream that does not exist is not missing.
func (l *listing) isMissingAny(names []string) bool {
	return l.streams == nil || slices.ContainsFunc(names, func(name string) bool {
		info, exists := l.streams[name]
		return exists && info == nil
	})
}

// isUnchangedSince reports whether it is certain that the named streams are the same as in an earlier listing. A stream that exists
// in neither listing is unchanged.
func (l *listing) isUnchangedSince(earlier *listing, names []string) bool {
	hasChanged := func(name string) bool {
		before, now := earlier.streams[name], l.streams[name]
		return before != now && !streamwatch.IsUnchanged(before, now)
	}
	return l.reconnects == earlier.reconnects && !l.isMissingAny(names) && !earlier.isMissingAny(names) && !slices.ContainsFunc(names, hasChanged)
}

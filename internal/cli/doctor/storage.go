package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// largestShown is the number of event streams whose sizes are shown.
const largestShown = 3

// checkStorage reports what all streams of the account use and reserve, including those that are created on first use.
// It warns if another namespace would not fit, or if the pool is nearly used up.
func (c *checker) checkStorage(streams natsio.Listing) {
	p, format := pool.Of(streams), streammeta.FormatBytes[int64]
	usage, perNamespace := p.Fullest(), c.Policy.Streams.GuaranteedPerNamespace()
	figures := fmt.Sprintf("streams use %s and reserve %s, of which %s is guaranteed",
		format(usage.Used), format(usage.Reserved), format(usage.Guaranteed))
	switch free := p.Capacity - usage.Guaranteed; {
	case p.Capacity == 0:
		c.report(OK, "storage", "%s; hookjet does not know how much NATS can store", figures)
	case free < perNamespace:
		c.report(Warn, "storage", "a new namespace needs %s, so give NATS more storage or lower streams.guaranteedBytes: %s, and a server has %s",
			format(perNamespace), figures, format(p.Capacity))
	case usage.Reserved > p.Capacity/5*4:
		c.report(Warn, "storage", "the pool is nearly used up, so the largest streams may lose their acknowledged events early: %s, "+
			"and a server has %s", figures, format(p.Capacity))
	default:
		c.report(OK, "storage", "%s; a server has %s, which is enough for %d more namespaces",
			figures, format(p.Capacity), free/max(perNamespace, 1))
	}
	if largest := describeLargest(streams); largest != "" {
		c.report(OK, "events", "%s", largest)
	}
}

// describeLargest describes the event streams that hold the most.
func describeLargest(streams natsio.Listing) string {
	withEvents := slices.DeleteFunc(slices.Collect(maps.Values(streams)), func(info *jetstream.StreamInfo) bool {
		return info == nil || streammeta.MaxAgeOf(info.Config) == 0 || info.State.Msgs == 0
	})
	slices.SortFunc(withEvents, func(a, b *jetstream.StreamInfo) int { return cmp.Compare(b.State.Bytes, a.State.Bytes) })
	var descriptions []string
	for _, info := range withEvents[:min(len(withEvents), largestShown)] {
		bounds := "no limit"
		if size := streammeta.SizeOf(info.Config); size.Limit > 0 {
			bounds = streammeta.FormatBytes(size.Guaranteed) + " guaranteed, limit " + streammeta.FormatBytes(size.Limit)
		}
		descriptions = append(descriptions, fmt.Sprintf("%s uses %s (%s) and reaches back %s",
			info.Config.Name, streammeta.FormatBytes(info.State.Bytes), bounds, time.Since(info.State.FirstTime).Round(time.Second)))
	}
	if len(withEvents) > largestShown {
		descriptions = append(descriptions, "`hookjet streams list` shows the smaller streams")
	}
	return strings.Join(descriptions, "; ")
}

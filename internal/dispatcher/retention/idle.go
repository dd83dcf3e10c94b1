package retention

import (
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// NextWork returns a time before which Retire has nothing to do, unless the stream changes or NATS runs out of storage.
func (*Retirer) NextWork(s *dlq.Stream) time.Time {
	switch info := s.CachedInfo(); {
	case isAbove(info, highWatermark):
		return time.Time{}
	case info.State.Msgs == 0:
		return time.Now().Add(math.MaxInt64)
	default:
		return info.State.FirstTime.Add(streammeta.MaxAgeOf(info.Config))
	}
}

// IsIdle reports whether another Sweep has nothing to do, unless NATS runs out of storage, or the store or one of the returned streams
// changes. Those streams have the messages that refer to the bodies. The last Sweep must have succeeded.
func (s *BodySweeper) IsIdle(store *jetstream.StreamInfo) (referring []string, isIdle bool) {
	for _, b := range s.bodies {
		if b.reference == nil {
			return nil, false
		}
		if !slices.Contains(referring, b.reference.stream) {
			referring = append(referring, b.reference.stream)
		}
	}
	return referring, !isAbove(store, highWatermark)
}

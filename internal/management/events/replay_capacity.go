package events

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// unrestrictedShare is the share of a stream's reservation that replays may fill without restriction.
// The dispatcher starts to retire events before a stream is this full.
const unrestrictedShare = 0.9

// replayLimiter stops one replay operation from using the free space that incoming events need.
//
// A stream can stay above unrestrictedShare for days if its events cannot be retired, so a replay cannot simply wait.
// In such a stream, the operation gets a budget of half the free space, and leaves the other half for incoming events.
// The budget is renewed after each duplicate window, because by then the acknowledged replays have been retired.
type replayLimiter struct {
	js          jetstream.JetStream
	consumerFor consumerFunc
	// budgets holds the budget for each stream, by the stream's name.
	budgets map[string]*budget
}

func (s Service) newReplayLimiter(consumerFor consumerFunc) replayLimiter {
	return replayLimiter{s.JS, consumerFor, map[string]*budget{}}
}

// budget is the number of bytes that the operation may still add to a stream.
type budget struct {
	bytes   int64
	granted time.Time
}

// budgetFor returns the budget for a stream. It first renews a budget that is older than the stream's duplicate window.
func (l replayLimiter) budgetFor(stream *jetstream.StreamInfo) *budget {
	name := stream.Config.Name
	if l.budgets[name] == nil || time.Since(l.budgets[name].granted) > stream.Config.Duplicates {
		l.budgets[name] = &budget{(stream.Config.MaxBytes - int64(stream.State.Bytes)) / 2, time.Now()}
	}
	return l.budgets[name]
}

// capacity returns how many messages from the start of a batch can be replayed now. If that number is 0, it also returns what the
// batch is waiting for. It returns an error if a consumer would no longer receive its replays.
func (l replayLimiter) capacity(ctx context.Context, batch []*natsio.Message) (count int, waitingFor string, err error) {
	// The current state of each stream and each consumer is read once for the batch.
	streams, consumers := map[string]*jetstream.StreamInfo{}, map[*jetstream.ConsumerInfo]*jetstream.ConsumerInfo{}
	for i, m := range batch {
		to := l.consumerFor(m)
		if consumers[to.consumer] == nil {
			consumers[to.consumer], err = to.refresh(ctx)
			if err != nil {
				return 0, "", err
			}
		}
		name := to.consumer.Stream
		if streams[name] == nil {
			stream, err := pool.OpenWithRoom(ctx, l.js, name, int64(len(m.Data)+deadletter.Overhead))
			if err != nil {
				return 0, "", err
			}
			streams[name] = stream.CachedInfo()
		}
		waitingFor = l.reserve(streams[name], consumers[to.consumer], int64(len(m.Data)+deadletter.Overhead))
		if waitingFor != "" && i > 0 {
			return i, "", nil
		}
		if waitingFor != "" {
			return 0, waitingFor, nil
		}
	}
	return len(batch), "", nil
}

// reserve adds the size of a replay to the stream's state. If the replay must wait, reserve returns what it is waiting for instead.
// The last replay may exceed unrestrictedShare or the budget, because otherwise a large replay might never fit.
func (l replayLimiter) reserve(stream *jetstream.StreamInfo, consumer *jetstream.ConsumerInfo, size int64) (waitingFor string) {
	limit, used := stream.Config.MaxBytes, int64(stream.State.Bytes)
	if limit <= 0 {
		limit = math.MaxInt64
	}
	switch space := "free space in stream " + stream.Config.Name; {
	case used+size > limit:
		return space + ", which is full; if the application is fixed, run `hookjet events retry` to free space"
	case float64(used) < unrestrictedShare*float64(limit):
	case consumer.NumPending > 0: // The consumer is behind, so more replays would only wait in the stream.
		return space + "; the last 10% is reserved for incoming events while consumer " + consumer.Name + " has undelivered events"
	case l.budgetFor(stream).bytes <= 0:
		return space + "; half of the remaining space is reserved for incoming events"
	default:
		l.budgetFor(stream).bytes -= size
	}
	stream.State.Bytes += uint64(size)
	return ""
}

// refresh returns the current state of the consumer, or an error if the consumer would no longer receive a replay.
func (c streamConsumer) refresh(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	current, err := natsio.Consumer(ctx, c.stream, c.consumer.Name)
	if err != nil {
		return nil, err
	}
	if sub := subscription.Of(current); !current.Created.Equal(c.consumer.Created) || sub != nil && (sub.Revoked || sub.IsDeleted()) {
		return nil, fmt.Errorf("consumer %s was replaced or deleted, or may no longer read its endpoint", current.Name)
	}
	return current, nil
}

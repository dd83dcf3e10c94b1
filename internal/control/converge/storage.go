package converge

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// oldestEvent is the result of a search for an endpoint's oldest event, with the state that the stream had at that time.
type oldestEvent struct {
	// storedAt is zero if the endpoint had no event.
	storedAt, streamCreated time.Time
	lastSequence, removed   uint64
}

// isCurrent reports whether a new search would have the same result.
func (o oldestEvent) isCurrent(stream *jetstream.StreamInfo) bool {
	state := stream.State
	return o.streamCreated.Equal(stream.Created) && o.removed == state.LastSeq-state.Msgs &&
		(!o.storedAt.IsZero() || o.lastSequence == state.LastSeq)
}

// readStorage computes status.storage from the pass's listing. An endpoint whose stream did not respond keeps its status.
func (c *Converger) readStorage(ctx context.Context, endpoints []*endpoint) {
	oldest := make([]oldestEvent, len(endpoints))
	_ = natsio.Each(endpoints, func(i int, e *endpoint) error { // An error leaves the status as it is.
		e.storage, oldest[i] = e.Object.Status.Storage, c.oldestEvents[e.Object.UID]
		if !e.Route.Provisioned {
			return nil
		}
		stream := c.provisioner.Listed(ctx, e.Route.Stream)
		if stream == nil {
			return nil
		}
		if !oldest[i].isCurrent(stream) {
			found, err := c.findOldestEvent(ctx, stream, e.Route.Subject)
			if err != nil {
				return err
			}
			oldest[i] = found
		}
		e.storage = storageStatus(stream, oldest[i].storedAt, e.storage)
		return nil
	})
	c.oldestEvents = make(map[types.UID]oldestEvent, len(endpoints))
	for i, e := range endpoints {
		c.oldestEvents[e.Object.UID] = oldest[i]
	}
}

func (c *Converger) findOldestEvent(ctx context.Context, info *jetstream.StreamInfo, subject string) (oldestEvent, error) {
	found := oldestEvent{streamCreated: info.Created, lastSequence: info.State.LastSeq, removed: info.State.LastSeq - info.State.Msgs}
	if info.State.Msgs == 0 {
		return found, nil
	}
	stream, err := natsio.Open(ctx, c.provisioner.JS, info.Config.Name)
	if err != nil {
		return found, err
	}
	event, err := natsio.Next(ctx, stream, 0, []string{wire.Below(subject)})
	if event != nil {
		found.storedAt = event.Time
	}
	return found, err
}

// storageStatus returns an endpoint's status.storage. It keeps the previous figures while they are nearly right, because a busy
// endpoint would otherwise cause a write to Kubernetes in every pass.
func storageStatus(stream *jetstream.StreamInfo, oldest time.Time, previous *v1alpha1.StorageStatus) *v1alpha1.StorageStatus {
	quantity := func(bytes int64) *resource.Quantity { return resource.NewQuantity(bytes, resource.BinarySI) }
	isNear := func(a, b int64) bool { return max(a-b, b-a) <= b/10 }
	used, unit := int64(stream.State.Bytes), int64(1<<10)
	if used > 10<<20 {
		unit = 1 << 20
	}
	used = (used + unit - 1) / unit * unit
	status := &v1alpha1.StorageStatus{Used: *quantity(used)}
	if size := streammeta.SizeOf(stream.Config); size.Limit > 0 {
		status.Guaranteed, status.Limit = quantity(size.Guaranteed), quantity(size.Limit)
	}
	if !oldest.IsZero() {
		status.OldestEventTime = &metav1.Time{Time: oldest.Truncate(time.Second)}
	}
	if previous == nil {
		return status
	}
	if isNear(previous.Used.Value(), used) {
		status.Used = previous.Used
	}
	if was := previous.OldestEventTime; was != nil && !oldest.IsZero() && isNear(int64(time.Since(was.Time)), int64(time.Since(oldest))) {
		status.OldestEventTime = was
	}
	return status
}

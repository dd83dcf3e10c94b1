package push

import (
	"context"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/internal/store/erased"
)

// wasErased reports whether an event has been erased since NATS delivered it. Such an event is not posted, and nothing about it is
// stored. It calls NATS only if a notice names the event.
func (h *handler) wasErased(ctx context.Context, d *pull.Delivery) bool {
	if !h.pusher.erasures.Has(d.Meta.Sequence.Stream, d.Meta.Timestamp) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	stream, err := natsio.Open(ctx, h.pusher.js, d.Meta.Stream)
	return err == nil && erased.IsGone(ctx, stream, d.Meta.Sequence.Stream)
}

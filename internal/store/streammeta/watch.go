package streammeta

import (
	"context"

	"github.com/nats-io/nats.go"
)

// OnChange calls changed whenever a stream is created, updated or deleted, and whenever the connection to NATS is restored, until ctx ends.
// The advisories that report these changes can be lost, so the caller must also poll.
func OnChange(ctx context.Context, conn *nats.Conn, changed func()) error {
	for _, action := range []string{"CREATED", "DELETED", "UPDATED"} {
		subscription, err := conn.Subscribe("$JS.EVENT.ADVISORY.STREAM."+action+".*", func(*nats.Msg) { changed() })
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
	connected := conn.StatusChanged(nats.CONNECTED)
	go func() {
		for {
			select {
			case <-ctx.Done():
				conn.RemoveStatusListener(connected)
				return
			case <-connected:
				changed()
			}
		}
	}()
	return nil
}

package pool

import (
	"context"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// A Meter asks for meterRoom after each meterStep bytes. The difference covers the other writers of the same stream.
const meterStep, meterRoom = 128 << 10, 1 << 20

// Meter asks for room in a stream that drops its oldest messages when it is full. Such a stream refuses no write, so its writers
// must ask in advance. The zero value is ready to use.
type Meter struct{ written atomic.Int64 }

// Add counts the bytes of a write. It does not wait for the stream to grow.
func (m *Meter) Add(conn *nats.Conn, stream string, bytes int) {
	if total := m.written.Add(int64(bytes)); total/meterStep != (total-int64(bytes))/meterStep {
		go func() { _ = natsio.RequestRoom(context.Background(), conn, stream, meterRoom) }() // The next step asks again.
	}
}

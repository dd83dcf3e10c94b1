// Package erased overwrites stored messages, and tells hookjet's processes which messages have just been erased.
//
// A process that has read a message holds a copy in memory, and could still post it, replay it, or record a response to it.
// Notices are not stored, because only a process that is running at the time can have such a copy.
//
// Start reading at Overwrite and Notices.
package erased

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	subject = "hookjet.erased.v1"
	// maxNotices limits the memory. When it is reached, the older half of the notices is dropped.
	maxNotices = 1 << 16
)

// position identifies a message in any stream, also after a stream was restored or created again.
type position struct {
	sequence uint64
	storedAt int64 // in Unix nanoseconds
}

// Announce sends the notice for a message. A notice contains nothing of the message's content.
func Announce(conn *nats.Conn, sequence uint64, storedAt time.Time) error {
	return conn.Publish(subject, fmt.Append(nil, sequence, storedAt.UnixNano()))
}

// Notices collects the notices that arrive while it watches. The zero value is ready to use.
//
// A notice is no proof, because it is also sent after a deletion whose result is unknown. Do not give up the only copy of an
// event because of a notice alone.
type Notices struct {
	mu sync.RWMutex
	// numbers has the place of each notice in the order of arrival, and received is the highest place.
	numbers  map[position]int
	received int
}

// Watch collects notices until stop is called.
func (n *Notices) Watch(conn *nats.Conn) (stop func(), err error) {
	subscription, err := conn.Subscribe(subject, n.receive)
	return func() { _ = subscription.Unsubscribe() }, err // Unsubscribe fails only on a closed connection.
}

func (n *Notices) receive(notice *nats.Msg) {
	var p position
	if _, err := fmt.Sscan(string(notice.Data), &p.sequence, &p.storedAt); err != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.numbers == nil {
		n.numbers = map[position]int{}
	}
	if len(n.numbers) == maxNotices {
		maps.DeleteFunc(n.numbers, func(_ position, number int) bool { return number <= n.received-maxNotices/2 })
	}
	n.received++
	n.numbers[p] = n.received
}

// Has reports whether a notice has arrived for the message that was stored with a sequence at a time.
func (n *Notices) Has(sequence uint64, storedAt time.Time) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.numbers[position{sequence, storedAt.UnixNano()}] > 0
}

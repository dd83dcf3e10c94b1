package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// noWaitTimeout is the time after which the loop treats a request with NoWait as lost. Such a request is for a backlog, which a
// busy server can be slow to read. A message that the server sends after this time is lost until its ack wait ends.
const noWaitTimeout = 4 * time.Second

// request is the body of a pull request.
type request struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes"`
	Expires  time.Duration `json:"expires,omitempty"`
	NoWait   bool          `json:"no_wait,omitempty"`
	// Heartbeat is how often NATS sends statusHeartbeat while the request waits.
	Heartbeat time.Duration `json:"idle_heartbeat,omitempty"`
}

// These are statuses with which NATS replies to a request that waits.
const statusHeartbeat, statusExpired = "100", "408"

// outcome describes how a pull request ended.
type outcome struct {
	messages, bytes int
	// overflowed means that the next message did not fit into MaxBytes. NATS then neither sends the message nor counts a delivery.
	overflowed bool
}

// pullSubject returns the subject for the consumer's pull requests.
func pullSubject(options jetstream.JetStreamOptions, consumer *jetstream.ConsumerInfo) string {
	prefix := cmp.Or(options.APIPrefix, jetstream.DefaultAPIPrefix)
	if options.Domain != "" {
		prefix = "$JS." + options.Domain + ".API"
	}
	return strings.TrimSuffix(prefix, ".") + ".CONSUMER.MSG.NEXT." + consumer.Stream + "." + consumer.Name
}

// publish sends a pull request. Its replies arrive on the channel until the caller unsubscribes.
func (l *Loop) publish(r request, replies chan *nats.Msg) (*nats.Subscription, error) {
	conn := l.JS.Conn()
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), replies)
	if err != nil {
		return nil, err
	}
	body, _ := json.Marshal(r) // Plain data always marshals.
	if err := conn.PublishMsg(&nats.Msg{Subject: l.subject, Reply: inbox.Subject, Header: l.Header, Data: body}); err != nil {
		_ = inbox.Unsubscribe() // It fails only on a closed connection.
		return nil, err
	}
	return inbox, nil
}

// send sends a pull request and calls receive for each message that arrives.
//
// It does not use the Fetch method of nats.go, for three reasons. Fetch does not report an overflow. Fetch drops the
// messages that arrive after the overflow status, and a replicated consumer sends that status before its messages.
// Fetch also drops a message that is slow to arrive.
func (l *Loop) send(ctx context.Context, r request, receive func(*nats.Msg)) (outcome, error) {
	const maxStatuses = 2
	replies := make(chan *nats.Msg, r.Batch+maxStatuses)
	inbox, err := l.publish(r, replies)
	if err != nil {
		return outcome{}, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection

	timeout := r.Expires + time.Second
	if r.NoWait {
		timeout = noWaitTimeout
	}
	var got outcome
	late := time.NewTimer(timeout)
	defer late.Stop()
	for expected := r.Batch; got.messages < expected && got.bytes < r.MaxBytes; {
		select {
		case reply := <-replies:
			if reply.Reply != "" {
				got.messages++
				got.bytes += reply.Size()
				receive(reply)
				continue
			}
			expected, got.overflowed, err = readStatus(reply.Header, r.Batch)
		case <-late.C:
			awaitTransit(ctx, l.JS.Conn())
			if len(replies) == 0 {
				return got, nats.ErrTimeout
			}
			late.Reset(time.Second)
		}
	}
	return got, err
}

// readStatus parses the status message that ends a pull request. It returns how many messages NATS has assigned to the
// request. Some of these messages may still be in transit.
func readStatus(header nats.Header, batch int) (sent int, overflowed bool, err error) {
	status, description := header.Get("Status"), header.Get("Description")
	unsent, err := strconv.Atoi(header.Get("Nats-Pending-Messages"))
	if err == nil {
		sent = batch - unsent
	}
	switch {
	case status == "409" && strings.Contains(description, "Exceeds MaxBytes"):
		return sent, true, nil
	case status == "404", status == statusExpired, status == "409" && strings.Contains(description, "Batch Completed"):
		return sent, false, nil
	default:
		return sent, false, fmt.Errorf("pulling: %s %s", status, description)
	}
}

// awaitTransit returns when everything that the server has sent so far has arrived, or when the connection is lost.
func awaitTransit(ctx context.Context, conn *nats.Conn) {
	for conn.IsConnected() && conn.FlushTimeout(natsio.RequestTimeout) != nil && natsio.Sleep(ctx, natsio.RetryPause) {
		continue
	}
}

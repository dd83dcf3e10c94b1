// Package publisher lets a request use NATS and still respond by its deadline. Start with Publisher.Start and Call.
//
// Nearly every method of the NATS client ignores deadlines while it waits for the client's lock. The client holds that lock
// while it dials, and while it writes to a stalled server. In this package, other goroutines call the client, and the
// request's goroutine only waits on a channel.
package publisher

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
)

// maxHeaderBytes is the largest size of a message's headers that a stream accepts. If a payload leaves that much of
// max_payload free, the headers do not need to be measured.
const maxHeaderBytes = 64 << 10

// ErrNoAck means that no PubAck arrived in time. The message may still be stored.
var ErrNoAck = errors.New("NATS did not acknowledge the message in time")

// PubAck confirms that a stream has the message.
type PubAck struct {
	Sequence  uint64
	Duplicate bool
}

// Publisher publishes messages to JetStream with a timeout. It is safe for concurrent use.
type Publisher struct {
	conn     *nats.Conn
	inbox    string
	reserved int
	// maxPayload is a copy of the server's max_payload, because reading the original takes the client's lock.
	maxPayload atomic.Int64
	// wake tells the sending goroutine that lastID has grown.
	wake chan struct{}
	// calls has one element for each function that Call is running.
	calls chan struct{}

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]*Pending
}

// Pending is a publish that is waiting for its PubAck.
type Pending struct {
	publisher *Publisher
	id        uint64
	message   *nats.Msg
	result    chan result
	timer     *time.Timer
}

type result struct {
	ack PubAck
	err error
}

var pendingPool = sync.Pool{New: func() any {
	return &Pending{result: make(chan result, 1), timer: time.NewTimer(time.Hour)}
}}

// New starts a publisher that runs until ctx ends. A message must leave the reserved bytes of the server's max_payload free.
// A larger message fails with nats.ErrMaxPayload.
func New(ctx context.Context, conn *nats.Conn, reserved int) (*Publisher, error) {
	p := &Publisher{
		conn: conn, reserved: reserved, inbox: conn.NewInbox() + ".",
		wake: make(chan struct{}, 1), calls: make(chan struct{}, maxCalls), waiting: map[uint64]*Pending{},
	}
	replies, err := conn.Subscribe(p.inbox+"*", p.receive)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = replies.Unsubscribe() }) // It fails only if the connection is closed.
	p.refreshMaxPayload()
	go p.send(ctx)
	go p.failOnDisconnect(ctx, conn.StatusChanged(nats.RECONNECTING))
	return p, nil
}

// Start queues one publish. The caller must call Wait on the result. Messages are sent in the order of the calls to Start.
// Start never blocks, so the publishes of a batch all time out at the same time.
func (p *Publisher) Start(message *nats.Msg, timeout time.Duration) *Pending {
	w := pendingPool.Get().(*Pending)
	w.timer.Reset(timeout)
	p.mu.Lock()
	p.lastID++
	w.publisher, w.id, w.message, p.waiting[p.lastID] = p, p.lastID, message, w
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return w
}

// Wait returns the result of the publish, and must be called only once. After ErrNoAck, the publisher may still read the
// message's header and data, so the caller must not change or reuse them.
func (w *Pending) Wait() (PubAck, error) {
	for {
		select {
		case <-w.timer.C:
			w.publisher.complete(w.id, result{err: ErrNoAck})
		case r := <-w.result:
			w.timer.Stop()
			w.message = nil
			pendingPool.Put(w)
			return r.ack, r.err
		}
	}
}

// complete passes the first result of a publish to Wait. It drops any later result.
func (p *Publisher) complete(id uint64, r result) {
	p.mu.Lock()
	w := p.waiting[id]
	delete(p.waiting, id)
	p.mu.Unlock()
	if w != nil {
		w.result <- r
	}
}

// send writes the queued messages to the connection, in the order of their ids.
func (p *Publisher) send(ctx context.Context) {
	for next := uint64(1); ; {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		// Let other requests queue their messages first, so that one write to the socket carries all of them.
		runtime.Gosched()
		p.mu.Lock()
		last := p.lastID
		p.mu.Unlock()
		for ; next <= last; next++ {
			p.write(next)
		}
	}
}

func (p *Publisher) write(id uint64) {
	p.refreshMaxPayload() // This call may block. It comes first, so that a message that times out meanwhile is not sent.
	message, isPending := p.messageOf(id)
	if !isPending {
		return
	}
	message.Reply = p.inbox + strconv.FormatUint(id, 36)
	if !p.Fits(&message) {
		p.complete(id, result{err: nats.ErrMaxPayload})
	} else if err := p.conn.PublishMsg(&message); errors.Is(err, nats.ErrReconnectBufExceeded) {
		p.complete(id, result{err: nats.ErrDisconnected})
	} else if err != nil {
		p.complete(id, result{err: err})
	}
}

// Fits reports whether a message leaves the reserved bytes of max_payload free. It returns true while max_payload is not known.
func (p *Publisher) Fits(message *nats.Msg) bool {
	limit := p.MaxPayload()
	return limit == 0 || len(message.Data) <= limit-maxHeaderBytes-p.reserved || message.Size() <= limit-p.reserved
}

// MaxPayload returns the server's max_payload as of the latest publish or call. It is 0 until the client has connected.
func (p *Publisher) MaxPayload() int { return int(p.maxPayload.Load()) }

// refreshMaxPayload copies max_payload from the client. It takes the client's lock, so a request's goroutine must not call it.
func (p *Publisher) refreshMaxPayload() { p.maxPayload.Store(p.conn.MaxPayload()) }

// messageOf returns a copy of a pending message, or false if the publish has already timed out.
func (p *Publisher) messageOf(id uint64) (nats.Msg, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.waiting[id]
	if w == nil {
		return nats.Msg{}, false
	}
	return nats.Msg{Subject: w.message.Subject, Header: w.message.Header, Data: w.message.Data}, true
}

// receive handles a reply to a publish. It ignores a reply that is not from JetStream, for example from a plain subscriber.
func (p *Publisher) receive(reply *nats.Msg) {
	id, err := strconv.ParseUint(reply.Subject[len(p.inbox):], 36, 64)
	if err != nil {
		return
	}
	body := string(reply.Data)
	if failure := gjson.Get(body, "error"); failure.IsObject() {
		apiError := new(jetstream.APIError)
		_ = json.Unmarshal([]byte(failure.Raw), apiError) // The publish has failed even if the details cannot be parsed.
		p.complete(id, result{err: apiError})
	} else if sequence := gjson.Get(body, "seq").Uint(); sequence > 0 && gjson.Get(body, "stream").Exists() {
		p.complete(id, result{ack: PubAck{sequence, gjson.Get(body, "duplicate").Bool()}})
	} else if reply.Header.Get("Status") == "503" {
		p.complete(id, result{err: jetstream.ErrNoStreamResponse})
	}
}

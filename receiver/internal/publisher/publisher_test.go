package publisher_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/receiver/internal/publisher"
	"github.com/hookjet/hookjet/test/testkit"
)

const (
	reserved = 1000
	// A test that expects a timeout uses shortTimeout. No test waits for longTimeout to pass.
	shortTimeout, longTimeout = 20 * time.Millisecond, time.Minute
	pubAck                    = `{"stream":"S","seq":7}`
)

func connect(t *testing.T, url string, options ...nats.Option) (*nats.Conn, *publisher.Publisher) {
	conn := testkit.Must(nats.Connect(url, options...))
	t.Cleanup(conn.Close)
	return conn, testkit.Must(publisher.New(t.Context(), conn, reserved))
}

// replyWith subscribes to a subject in place of a stream, and sends the replies to each message.
func replyWith(conn *nats.Conn, subject string, replies ...string) {
	testkit.Must(conn.Subscribe(subject, func(m *nats.Msg) {
		for _, reply := range replies {
			_ = m.Respond([]byte(reply))
		}
	}))
}

func TestWaitReturnsTheReplyOfJetStream(t *testing.T) {
	conn, pub := connect(t, testkit.StartNATS(t).URL)
	for name, c := range map[string]struct {
		// If replies is nil, the subject has no subscriber.
		replies []string
		want    publisher.PubAck
		wantErr error
	}{
		"stored":    {replies: []string{pubAck}, want: publisher.PubAck{Sequence: 7}},
		"duplicate": {replies: []string{`{"stream":"S","seq":7,"duplicate":true}`}, want: publisher.PubAck{Sequence: 7, Duplicate: true}},
		"an error": {
			replies: []string{`{"error":{"code":503,"err_code":10077},"stream":"S","seq":7}`}, wantErr: &jetstream.APIError{ErrorCode: 10077},
		},
		"no stream":                     {wantErr: jetstream.ErrNoStreamResponse},
		"no reply":                      {replies: []string{}, wantErr: publisher.ErrNoAck},
		"not JSON":                      {replies: []string{"ok"}, wantErr: publisher.ErrNoAck},
		"a sequence without a stream":   {replies: []string{`{"seq":7}`}, wantErr: publisher.ErrNoAck},
		"a stream without a sequence":   {replies: []string{`{"stream":"S","seq":0}`}, wantErr: publisher.ErrNoAck},
		"a plain reply before a PubAck": {replies: []string{`{"error":"busy"}`, pubAck}, want: publisher.PubAck{Sequence: 7}},
		"two PubAcks":                   {replies: []string{pubAck, `{"stream":"S","seq":8}`}, want: publisher.PubAck{Sequence: 7}},
	} {
		t.Run(name, func(t *testing.T) {
			subject, timeout := strings.ReplaceAll(name, " ", "-"), longTimeout
			if c.replies != nil {
				replyWith(conn, subject, c.replies...)
			}
			if errors.Is(c.wantErr, publisher.ErrNoAck) {
				timeout = shortTimeout
			}
			got, err := pub.Start(&nats.Msg{Subject: subject}, timeout).Wait()
			if got != c.want || !errors.Is(err, c.wantErr) {
				t.Errorf("got %+v and %v, want %+v and %v", got, err, c.want, c.wantErr)
			}
		})
	}
}

func TestAMessageMustLeaveTheReservedBytesFree(t *testing.T) {
	conn, pub := connect(t, testkit.StartNATS(t).URL)
	replyWith(conn, "events", pubAck)
	limit := int(conn.MaxPayload()) - reserved
	for name, c := range map[string]struct {
		payloadBytes, headerBytes int
		wantErr                   error
	}{
		"small":                         {payloadBytes: 10},
		"just below the limit":          {payloadBytes: limit - 100},
		"within the reserved bytes":     {payloadBytes: limit + 1, wantErr: nats.ErrMaxPayload},
		"too large because of a header": {payloadBytes: limit - 100, headerBytes: 200, wantErr: nats.ErrMaxPayload},
		"over max_payload":              {payloadBytes: limit + reserved + 1, wantErr: nats.ErrMaxPayload},
	} {
		t.Run(name, func(t *testing.T) {
			message := &nats.Msg{Subject: "events", Data: make([]byte, c.payloadBytes)}
			message.Header = nats.Header{"x": {strings.Repeat("x", c.headerBytes)}}
			if fits := pub.Fits(message); fits != (c.wantErr == nil) {
				t.Errorf("Fits returned %t", fits)
			}
			if _, err := pub.Start(message, longTimeout).Wait(); !errors.Is(err, c.wantErr) {
				t.Errorf("got %v, want %v", err, c.wantErr)
			}
		})
	}
}

func TestMessagesAreSentInOrderAndEachGetsItsOwnPubAck(t *testing.T) {
	conn, pub := connect(t, testkit.StartNATS(t).URL)
	js := testkit.Must(jetstream.New(conn))
	testkit.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"events"}}))
	var pending []*publisher.Pending
	for range 500 {
		pending = append(pending, pub.Start(&nats.Msg{Subject: "events"}, longTimeout))
	}
	for i, p := range pending {
		if ack, err := p.Wait(); ack.Sequence != uint64(i+1) {
			t.Fatalf("message %d: got %+v and %v", i+1, ack, err)
		}
	}
}

func TestCallReturnsTheResultOrATimeout(t *testing.T) {
	_, pub := connect(t, testkit.StartNATS(t).URL)
	failure := errors.New("failure")
	for name, c := range map[string]struct {
		call    func(context.Context) (int, error)
		timeout time.Duration
		want    int
		wantErr error
	}{
		"a value":  {call: func(context.Context) (int, error) { return 7, nil }, timeout: longTimeout, want: 7},
		"an error": {call: func(context.Context) (int, error) { return 0, failure }, timeout: longTimeout, wantErr: failure},
		"a function that ignores its context": {
			call:    func(context.Context) (int, error) { <-t.Context().Done(); return 7, nil },
			timeout: shortTimeout, wantErr: publisher.ErrNoReply,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := publisher.Call(pub, c.timeout, c.call); got != c.want || !errors.Is(err, c.wantErr) {
				t.Errorf("got %d and %v, want %d and %v", got, err, c.want, c.wantErr)
			}
		})
	}
}

func TestAPublishDoesNotWaitForAPubAckThatIsLostWithItsConnection(t *testing.T) {
	conn, pub := connect(t, testkit.StartNATS(t).URL)
	received := testkit.Must(conn.SubscribeSync("events"))
	pending := pub.Start(&nats.Msg{Subject: "events"}, time.Hour)
	testkit.Must(received.NextMsg(longTimeout))
	testkit.Check(t, conn.ForceReconnect())
	if _, err := pending.Wait(); !errors.Is(err, publisher.ErrNoAck) {
		t.Errorf("got %v", err)
	}
}

// stallingConn is a connection to NATS that can block its next write. It is also its own dialer.
type stallingConn struct {
	net.Conn
	stallNext        atomic.Bool
	stalled, resumed chan struct{}
}

func (c *stallingConn) Dial(network, address string) (_ net.Conn, err error) {
	c.Conn, err = net.Dial(network, address)
	return c, err
}

func (c *stallingConn) Write(data []byte) (int, error) {
	if c.stallNext.Swap(false) {
		close(c.stalled)
		<-c.resumed
	}
	return c.Conn.Write(data)
}

func TestWorkThatTimesOutWhileTheClientIsStalledIsDropped(t *testing.T) {
	socket := &stallingConn{stalled: make(chan struct{}), resumed: make(chan struct{})}
	conn, pub := connect(t, testkit.StartNATS(t).URL, nats.SetCustomDialer(socket))
	resume := sync.OnceFunc(func() { close(socket.resumed) })
	defer resume()
	received := testkit.Must(conn.SubscribeSync("events"))
	replyWith(conn, "events", pubAck)
	testkit.Check(t, conn.Flush())
	socket.stallNext.Store(true)
	go func() { _ = conn.FlushTimeout(longTimeout) }() // The client holds its lock while it writes.
	<-socket.stalled

	for i := range 3 {
		_, err := pub.Start(&nats.Msg{Subject: "events", Data: []byte(strconv.Itoa(i))}, shortTimeout).Wait()
		if !errors.Is(err, publisher.ErrNoAck) {
			t.Errorf("publish %d returned %v", i, err)
		}
	}
	var called atomic.Bool
	_, err := publisher.Call(pub, shortTimeout, func(context.Context) (bool, error) { return called.Swap(true), nil })
	if !errors.Is(err, publisher.ErrNoReply) {
		t.Errorf("Call returned %v", err)
	}

	resume()
	testkit.Must(pub.Start(&nats.Msg{Subject: "events", Data: []byte("after the stall")}, longTimeout).Wait())
	if first := testkit.Must(received.NextMsg(longTimeout)); string(first.Data) != "after the stall" {
		t.Errorf("message %s was sent after its timeout", first.Data)
	}
	if called.Load() {
		t.Error("the function was called after its timeout")
	}
}

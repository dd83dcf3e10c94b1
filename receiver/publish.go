package receiver

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
)

// errBodyStore marks an error that came from writing a large body.
var errBodyStore = errors.New("the body store")

// startPublish sends a message without waiting for its PubAck. It sends nothing if the message's body must be stored first.
func (in *ingestion) startPublish(m *message) {
	m.pending = nil
	if len(m.bodyParts) == 0 {
		m.pending = in.receiver.publisher.Start(&m.Msg, in.attemptTimeout())
	}
}

// finishPublish waits for a message's PubAck. If the message is too large for NATS, it writes the payload to the body
// store and publishes the message again with a reference to the payload.
func (in *ingestion) finishPublish(m *message) (publisher.PubAck, error) {
	pub := in.receiver.publisher
	if m.pending != nil {
		ack, err := in.await(m.pending)
		m.timedOut = m.timedOut || errors.Is(err, publisher.ErrNoAck)
		if !natsio.TooLarge(err) || m.Header.Get(wire.HeaderDataRef) != "" {
			if err != nil {
				err = in.makeRoom(err, m.Header.Get(jetstream.ExpectedStreamHeader), m.Size())
			}
			return ack, err
		}
		m.Header = nats.Header(http.Header(m.Header).Clone()) // An earlier attempt may still be reading the header.
		m.bodyParts = bodystore.Detach(&m.Msg, in.endpoint.Namespace, in.endpoint.Stream, pub.MaxPayload())
	}
	if in.overdue { // Without this check, each large event of a batch would add its own timeout.
		return publisher.PubAck{}, publisher.ErrNoAck
	}
	for ; len(m.bodyParts) > 0; m.bodyParts = m.bodyParts[1:] {
		if _, err := in.await(pub.Start(m.bodyParts[0], in.attemptTimeout())); err != nil {
			remaining := len(m.bodyParts) * m.bodyParts[0].Size()
			err = in.makeRoom(err, wire.ObjectStream(wire.BodyBucket(in.endpoint.Namespace)), remaining)
			return publisher.PubAck{}, fmt.Errorf("%w: %w", errBodyStore, err)
		}
	}
	in.startPublish(m)
	return in.finishPublish(m)
}

// await waits for a PubAck, and records a timeout.
func (in *ingestion) await(pending *publisher.Pending) (publisher.PubAck, error) {
	ack, err := pending.Wait()
	if errors.Is(err, publisher.ErrNoAck) {
		in.timedOut = true
		in.overdue = time.Now().After(in.deadline)
	}
	return ack, err
}

// retryPolicy retries during a leader election or a reconnect. It also retries when NATS is at its storage limit,
// because the dispatchers then free some space, and when a stream is growing.
var retryPolicy = natsio.RetryPolicy{FirstPause: firstRetryPause, MaxPause: maxRetryPause, IsTemporary: func(err error) bool {
	outcome := refusalFor(err)
	return outcome == natsUnavailable || outcome == storageFull || errors.Is(err, errGrowing)
}}

// retry repeats an attempt until the deadline. It returns nil as soon as an attempt succeeds.
func (in *ingestion) retry(attempt func() error) *Outcome {
	err := retryPolicy.Do(in.ctx, in.deadline, func() error {
		err := attempt()
		if err != nil {
			in.receiver.shortage.Report(in.receiver.js.Conn(), err)
			if in.onFailure != nil {
				in.onFailure.spool()
			}
		}
		return err
	})
	if err == nil {
		return nil
	}
	in.problem = err
	return refusalFor(err)
}

// refusalFor returns the outcome of a request that ends with an error from NATS.
func refusalFor(err error) *Outcome {
	switch {
	case natsio.OutOfStorage(err):
		return storageFull
	case errors.Is(err, ledger.ErrBehind): // The wrapped error is about a ledger page, so the cases below do not apply.
		return natsUnavailable
	case natsio.TooLarge(err):
		return overMaxPayload
	case natsio.Full(err) && errors.Is(err, errBodyStore):
		return bodyStoreFull
	case natsio.Full(err), errors.Is(err, pool.ErrMalformedShareFull):
		return streamFull
	default:
		return natsUnavailable
	}
}

// setDeadline sets the time until which NATS is retried. It is 90% of the provider's timeout after the request has started,
// which leaves 10% for the network.
func (req *requestState) setDeadline() {
	req.deadline = time.Now().Add(max(req.endpoint.provider.Deadline/10*9-time.Since(req.started), minStoreTimeout))
}

// attemptTimeout returns the timeout for one call to NATS. It has a minimum, so that a request that is making progress
// can finish after its deadline.
func (in *ingestion) attemptTimeout() time.Duration {
	return min(max(time.Until(in.deadline), minAttemptTimeout), maxAttemptTimeout)
}

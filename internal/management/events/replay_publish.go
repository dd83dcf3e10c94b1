package events

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/erased"
)

// replayPublisher publishes replays, and keeps them from bringing back an event that was erased after it was read.
type replayPublisher struct {
	js       jetstream.JetStream
	erasures erased.Notices
}

// newReplayPublisher must be called before the messages to replay are read. The caller calls stop when it has finished.
func (s Service) newReplayPublisher() (_ *replayPublisher, stop func(), err error) {
	p := &replayPublisher{js: s.JS}
	stop, err = p.erasures.Watch(s.JS.Conn())
	return p, stop, err
}

// publish stores a replay of each source that has not been erased. It returns the sources whose replays are stored, also after an
// error, and the number of those replays that the stream already had.
func (p *replayPublisher) publish(
	ctx context.Context, sources []*natsio.Message, replayOf func(*natsio.Message) *nats.Msg,
) (stored []*natsio.Message, repeats int, err error) {
	sources = slices.DeleteFunc(slices.Clone(sources), p.isErased)
	replays := make([]*nats.Msg, len(sources))
	for i, source := range sources {
		replays[i] = replayOf(source)
	}
	pubAcks, err := natsio.PublishAll(ctx, p.js, replays)
	for i, pubAck := range pubAcks {
		if p.isErased(sources[i]) { // The publish may have taken so long that the erasure has finished.
			err = errors.Join(err, p.withdraw(ctx, pubAck))
			continue
		}
		if stored = append(stored, sources[i]); pubAck.Duplicate {
			repeats++
		}
	}
	return stored, repeats, err
}

func (p *replayPublisher) isErased(m *natsio.Message) bool { return p.erasures.Has(m.Sequence, m.Time) }

func (p *replayPublisher) withdraw(ctx context.Context, replay *jetstream.PubAck) error {
	stream, err := natsio.Open(ctx, p.js, replay.Stream)
	if err == nil {
		_, err = erased.Overwrite(ctx, stream, replay.Sequence)
	}
	return err
}

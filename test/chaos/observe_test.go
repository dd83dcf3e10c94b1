//go:build chaos && linux

package chaos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

// nearlyFull is the share of its cap from which a stream may have retired events for space. Retirement starts at 80% and goes down
// to about 70%, so a scan cannot miss it.
const nearlyFull = 0.6

// observation is what NATS has, read in the order in which an event moves on.
type observation struct {
	started time.Time
	// ackFloor is the sequence through which each subscriber has acknowledged every event.
	ackFloor map[string]uint64
	// stored and sequences have the events in the stream.
	stored    map[eventID]bool
	sequences map[uint64]bool
	// storedAt is when the reading of the stored events ended.
	storedAt time.Time
	dead     deadLetters
}

// deadLetters has the time at which NATS stored the first dead letter of each delivery.
type deadLetters map[delivery]time.Time

func (dead deadLetters) has(d delivery) bool { return !dead[d].IsZero() }

func (in *installation) observe() observation {
	now := observation{started: time.Now(), ackFloor: map[string]uint64{}, stored: map[eventID]bool{}, sequences: map[uint64]bool{}}
	in.call(func(ctx context.Context) error {
		consumers, err := in.consumers(ctx)
		for subscriber, consumer := range consumers {
			now.ackFloor[subscriber] = consumer.AckFloor.Stream
		}
		return err
	})
	in.call(in.recordNewEvents)
	in.call(func(ctx context.Context) error {
		return in.scan(ctx, eventStream, natsio.Range{Filters: eventSubjects, HeadersOnly: true}, func(m *natsio.Message) error {
			now.stored[idOf(m)], now.sequences[m.Sequence] = true, true
			return nil
		})
	})
	now.storedAt = time.Now()
	in.call(func(ctx context.Context) (err error) {
		now.dead, err = in.deadLetters(ctx)
		return err
	})
	in.readWorkers()
	return now
}

// consumers returns each subscriber's consumer.
func (in *installation) consumers(ctx context.Context) (map[string]*jetstream.ConsumerInfo, error) {
	stream, err := natsio.Open(ctx, in.js, eventStream)
	if err != nil {
		return nil, err
	}
	infos := map[string]*jetstream.ConsumerInfo{}
	for _, subscriber := range subscribers {
		infos[subscriber], err = natsio.Consumer(ctx, stream, consumerOf(subscriber))
		if err != nil {
			return nil, err
		}
	}
	return infos, nil
}

// scan visits a range through the stream's present end. The context limits only the opening of the stream.
func (in *installation) scan(ctx context.Context, name string, span natsio.Range, visit func(*natsio.Message) error) error {
	stream, err := natsio.Open(ctx, in.js, name)
	if err != nil {
		return err
	}
	span.Through = stream.CachedInfo().State.LastSeq
	for m, err := range natsio.Scan(in.Context(), stream, span) {
		if err != nil {
			return err
		}
		if err := visit(m); err != nil {
			return err
		}
	}
	return nil
}

var deadLetterSubjects = []string{wire.DeadLetterSubject(namespace) + ".subscription.>"}

func (in *installation) deadLetters(ctx context.Context) (deadLetters, error) {
	dead := deadLetters{}
	return dead, in.scan(ctx, deadLetterStream, natsio.Range{Filters: deadLetterSubjects, HeadersOnly: true}, func(m *natsio.Message) error {
		subscriber, _, _ := strings.Cut(deadletter.OwnerOf(namespace, m.Subject).Name, "-")
		d := delivery{subscriber, idOf(m)}
		dead[d] = cmp.Or(dead[d], m.Time)
		return nil
	})
}

// checkDeadLetterBodies demands that every dead letter has its event's bytes, in itself or in the Object Store.
func (in *installation) checkDeadLetterBodies(ctx context.Context) error {
	return in.scan(ctx, deadLetterStream, natsio.Range{Filters: deadLetterSubjects}, func(m *natsio.Message) error {
		body, err := bodystore.FromStore(in.js).Payload(in.Context(), m.Header, m.Data)
		if err != nil && !errors.Is(err, bodystore.ErrGone) {
			return err
		}
		if !bytes.Equal(body, idOf(m).body()) {
			in.history.report.add(corruptDeadLetter, idOf(m), m.Subject, err)
		}
		return nil
	})
}

// recordNewEvents records the events that the stream has stored since the last call, before they can retire.
func (in *installation) recordNewEvents(ctx context.Context) error {
	h := in.history
	h.scanMu.Lock()
	defer h.scanMu.Unlock()
	for _, name := range []string{eventStream, wire.ObjectStream(wire.BodyBucket(namespace))} {
		stream, err := natsio.Open(ctx, in.js, name)
		if err != nil {
			return err
		}
		if info := stream.CachedInfo(); float64(info.State.Bytes) > nearlyFull*float64(streammeta.SizeOf(info.Config).Limit) {
			h.noteFilled(name == eventStream)
		}
	}
	fresh := natsio.Range{From: h.scannedThrough + 1, Filters: eventSubjects, HeadersOnly: true}
	return in.scan(ctx, eventStream, fresh, func(m *natsio.Message) error {
		h.noteCopy(idOf(m), copyOf(m))
		return nil
	})
}

// beginDataLoss prepares for a fault that destroys the events stored since some time. Call done after the fault. The senders then
// send those events again, as the manual advises.
func (in *installation) beginDataLoss(since time.Time) (done func()) {
	in.audit(false)
	in.history.scanMu.Lock()
	return func() {
		defer in.history.scanMu.Unlock()
		in.readWorkers()
		in.history.noteLoss(since)
	}
}

func idOf(m *natsio.Message) eventID { return testkit.Must(parseID(m.Header.Get(wire.HeaderID))) }

func copyOf(m *natsio.Message) storedCopy {
	started := parseStart(m.Header.Get(wire.ForwardedHeader(startHeader)))
	recovered := wire.RecoverySource(m.Header.Get(wire.HeaderRecovered))
	return storedCopy{sequence: m.Sequence, stored: m.Time.UTC(), requested: started, seen: time.Now(), recovered: recovered}
}

// parseStart parses the value of startHeader.
func parseStart(text string) time.Time {
	return time.Unix(0, testkit.Must(strconv.ParseInt(text, 10, 64)))
}

package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// position identifies one message. A stream that has lost its newest messages uses their sequences again, but never with
// the same nanosecond. So if a stream still has the message at a position, it has not lost any earlier message.
type position struct {
	sequence uint64
	time     int64 // in Unix nanoseconds
}

// Snapshot is the state of an event stream at one moment. NextSnapshot compares two snapshots to detect that the stream
// was restored from a backup, or was deleted and created again.
type Snapshot struct {
	Stream          jetstream.Stream
	js              jetstream.JetStream
	name            string
	created         int64         // in Unix nanoseconds
	duplicateWindow time.Duration // within this time, the stream itself drops a repeated Nats-Msg-Id
	firstSequence   uint64
	head            position      // the last message
	epoch           string        // see leaderEpoch
	acks            *ackBroadcast // may be nil
}

// openSnapshot reads the present state of a stream from the stream's leader.
func openSnapshot(ctx context.Context, js jetstream.JetStream, name string) (*Snapshot, error) {
	stream, err := natsio.Open(ctx, js, name)
	if err != nil {
		return nil, err
	}
	snapshot := snapshotOf(js, stream.CachedInfo())
	snapshot.Stream = stream
	return snapshot, nil
}

// snapshotOf returns a snapshot without the field Stream.
func snapshotOf(js jetstream.JetStream, info *jetstream.StreamInfo) *Snapshot {
	return &Snapshot{
		js: js, name: info.Config.Name,
		created:         info.Created.UnixNano(),
		duplicateWindow: info.Config.Duplicates,
		firstSequence:   info.State.FirstSeq,
		head:            position{info.State.LastSeq, info.State.LastTime.UnixNano()},
		epoch:           leaderEpoch(js.Conn(), info),
	}
}

// hasSameHead reports whether two snapshots show the same last message, under the same leader and with the same duplicate window.
func (s *Snapshot) hasSameHead(other *Snapshot) bool {
	return s.created == other.created && s.head == other.head && s.epoch == other.epoch && s.duplicateWindow == other.duplicateWindow
}

// leaderEpoch returns an id for the period in which one running server has led the stream without interruption.
// It returns "" if the stream's info does not show that period.
func leaderEpoch(conn *nats.Conn, info *jetstream.StreamInfo) string {
	switch cluster := info.Cluster; {
	case cluster != nil && cluster.LeaderSince != nil:
		return fmt.Sprint(info.Created.UnixNano(), "-", cluster.LeaderSince.UnixNano())
	case cluster == nil || len(cluster.Replicas) == 0 && cluster.Leader == conn.ConnectedServerName():
		return fmt.Sprint(info.Created.UnixNano(), "-", conn.ConnectedServerId())
	default:
		return ""
	}
}

// NextSnapshot reads the present state of a stream. It reports whether the stream's history still includes every message of an
// earlier snapshot, which may be nil. If the history does not include them, the stream's sequences may belong to other messages than
// before.
func NextSnapshot(ctx context.Context, js jetstream.JetStream, name string, earlier *Snapshot) (now *Snapshot, intact bool, err error) {
	now, err = openSnapshot(ctx, js, name)
	switch {
	case err != nil || earlier != nil && now.created != earlier.created:
		return now, false, err
	case earlier == nil || now.head == earlier.head:
		return now, true, nil
	default:
		intact, err = now.historyIncludes(ctx, earlier.head)
		return now, intact, err
	}
}

// HasStored reports whether a stream, as it is now, once stored a message with the given sequence and time. If it did not, the
// stream was restored or created again. A message that was later retired or purged still counts.
func HasStored(ctx context.Context, js jetstream.JetStream, name string, sequence uint64, at time.Time) (bool, error) {
	now, err := openSnapshot(ctx, js, name)
	if err != nil {
		return false, err
	}
	return now.historyIncludes(ctx, position{sequence, at.UnixNano()})
}

// historyIncludes reports whether the stream, as it is now, once stored the message at a position.
// A message that was later retired or purged still counts.
func (s *Snapshot) historyIncludes(ctx context.Context, at position) (bool, error) {
	if at.sequence == 0 {
		return true, nil
	}
	message, err := s.Stream.GetMsg(ctx, at.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		// Either the message was removed, or the stream has not reached its sequence.
		var now *Snapshot
		now, err = openSnapshot(ctx, s.js, s.name)
		if err == nil {
			if now.created != s.created || now.head.sequence < at.sequence {
				return false, nil
			}
			message, err = s.Stream.GetMsg(ctx, at.sequence) // The stream may have reached the sequence since the first call.
		}
	}
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return true, nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return false, nil
	default:
		return err == nil && message.Time.UnixNano() == at.time, err
	}
}

// fill records the messages of an inclusive range of sequences in a page.
func (s *Snapshot) fill(ctx context.Context, p *page, from, through uint64) error {
	if s.acks != nil {
		// The last message is always read from the stream, because the page needs the exact time of that message.
		from = s.acks.extend(p, s.epoch, from, through)
	}
	record := func(message *natsio.Message) {
		fingerprint := parseFingerprint(message.Header.Get(jetstream.MsgIDHeader))
		p.record(position{message.Sequence, message.Time.UnixNano()}, newEntry(fingerprint, message.Time))
	}
	if from == through { // Scan creates a consumer, which delays the stream's publishers. One message does not need that.
		if last, err := s.Stream.GetMsg(ctx, from); err == nil {
			record(last)
			return nil
		}
	}
	for message, err := range natsio.Scan(ctx, s.Stream, natsio.Range{From: from, Through: through, HeadersOnly: true}) {
		if err != nil {
			return err
		}
		record(message)
	}
	if p.last().sequence < through {
		p.record(position{sequence: through}, entry{})
	}
	return nil
}

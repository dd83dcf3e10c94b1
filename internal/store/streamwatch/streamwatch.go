// Package streamwatch tells a process which streams and consumers have changed, so that it need not poll each of them.
//
// It has three sources. Compare two listings of the streams with IsUnchanged, to find new events and deleted consumers. Use
// OnConsumerChange for the changes that a listing does not show. That report can be lost, so also read everything at NextFullCheck.
package streamwatch

import (
	"context"
	"hash/crc32"
	"reflect"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// FullCheckInterval is how often a stream is read in full although nothing shows a change.
const FullCheckInterval = 5 * time.Minute

// NextFullCheck returns the first time after a check at which a stream must be read in full. Each stream has its own offset within
// the interval, so that the checks of many streams are spread evenly.
func NextFullCheck(stream string, checked time.Time, interval time.Duration) time.Time {
	offset := time.Duration(float64(crc32.ChecksumIEEE([]byte(stream))) / (1 << 32) * float64(interval))
	return checked.Add(interval - (time.Duration(checked.UnixNano())-offset)%interval)
}

// HasSameMessages reports whether two infos show the same stream with the same messages. It is false if either info is nil.
func HasSameMessages(before, now *jetstream.StreamInfo) bool {
	if before == nil || now == nil {
		return false
	}
	a, b := before.State, now.State
	return before.Created.Equal(now.Created) && a.Msgs == b.Msgs && a.FirstSeq == b.FirstSeq && a.LastSeq == b.LastSeq && a.LastTime.Equal(b.LastTime)
}

// IsUnchanged reports whether two listings show a stream with the same messages, configuration, leader and number of consumers.
// It is false if either info is nil.
func IsUnchanged(before, now *jetstream.StreamInfo) bool {
	return HasSameMessages(before, now) && before.State.Consumers == now.State.Consumers && leaderOf(before) == leaderOf(now) &&
		reflect.DeepEqual(before.Config, now.Config)
}

func leaderOf(info *jetstream.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
}

// OnConsumerChange calls changed with the name of a stream whenever one of its consumers may change, until ctx ends. It ignores the
// consumers of scans.
//
// NATS has no advisory for the update of a consumer, so OnConsumerChange also observes the requests to the API. NATS may apply such a
// request only after the call of changed, so the caller must read the consumers again a few seconds later.
func OnConsumerChange(ctx context.Context, conn *nats.Conn, changed func(stream string)) error {
	var subjects []string // The first wildcard of each subject is the stream, and the next token is the consumer.
	for _, advisory := range []wire.Advisory{"CREATED", "DELETED", "PAUSE", "LEADER_ELECTED", "QUORUM_LOST"} {
		subjects = append(subjects, advisory.Subject("*", "*"))
	}
	for _, request := range []string{"CREATE", "DURABLE.CREATE", "PAUSE", "RESET"} {
		subjects = append(subjects, "$JS.API.CONSUMER."+request+".*.>")
	}
	for _, subject := range subjects {
		prefix, _, _ := strings.Cut(subject, "*")
		subscription, err := conn.Subscribe(subject, func(m *nats.Msg) {
			if stream, consumer, _ := strings.Cut(m.Subject[len(prefix):], "."); !natsio.IsScanner(consumer) {
				changed(stream)
			}
		})
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // It fails only on a closed connection.
	}
	return nil
}

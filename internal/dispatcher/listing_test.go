package dispatcher

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

func TestWhichListingEndsAnIdlePeriod(t *testing.T) {
	at := func(sequence uint64) *listing {
		return &listing{streams: natsio.Listing{"events": {State: jetstream.StreamState{LastSeq: sequence}}}}
	}
	leaderless := func() *listing { return &listing{streams: natsio.Listing{"events": nil}} }
	reconnected, withDeadLetters := at(1), at(1)
	reconnected.reconnects, withDeadLetters.streams["dead-letters"] = 1, &jetstream.StreamInfo{}
	// The period starts with the first listing, and the last listing must end it.
	for name, listings := range map[string][]*listing{
		"a new event":                   {at(1), at(1), at(2)},
		"a deleted stream":              {at(1), {streams: natsio.Listing{}}},
		"a new stream":                  {at(1), withDeadLetters},
		"a reconnect":                   {at(1), reconnected},
		"two failures in a row":         {at(1), {}, at(1), leaderless(), {}},
		"an event during an election":   {at(1), leaderless(), at(2)},
		"no knowledge before the start": {leaderless(), at(1)},
	} {
		period := newIdlePeriod(listings[0], "events", []string{"dead-letters"})
		period.until = time.Now().Add(time.Hour)
		for i, next := range listings[1:] {
			if isLast := i == len(listings)-2; period.continuesIn(next) == isLast {
				t.Errorf("%s: listing %d gives %t", name, i+1, isLast)
			}
		}
	}
}

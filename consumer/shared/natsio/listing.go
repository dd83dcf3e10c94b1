package natsio

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// listingTimeout limits the wait for the streams' leaders. NATS itself would wait 4 s for a stream that has no leader, and holds
// back the other streams of that page for as long. The streams of that page and of all later pages are then not reported.
const listingTimeout = 2 * time.Second

// Listing has all streams of the account, by name. The info of a stream is nil if NATS did not report it in time.
type Listing map[string]*jetstream.StreamInfo

// Streams lists all streams. That takes one request for each 256 streams, and one for the names.
func Streams(ctx context.Context, js jetstream.JetStream) (Listing, error) {
	names, err := StreamsOn(ctx, js, "")
	if err != nil {
		return nil, err
	}
	listing := RespondingStreams(ctx, js, "")
	for _, name := range names {
		if _, hasResponded := listing[name]; !hasResponded {
			listing[name] = nil
		}
	}
	return listing, nil
}

// RespondingStreams lists the streams whose subjects overlap a filter. It leaves out each stream that NATS did not report in time.
func RespondingStreams(ctx context.Context, js jetstream.JetStream, filter string) Listing {
	listing := Listing{}
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	for info := range js.ListStreams(ctx, jetstream.WithStreamListSubject(filter)).Info() { // After an error, the remaining streams have no info.
		if !leaderless(info.Cluster) {
			listing[info.Config.Name] = info
		}
	}
	return listing
}

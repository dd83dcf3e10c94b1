package natsio

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// listingTimeout limits the wait for the streams' leaders. NATS itself would wait 4 s for a stream that has no leader.
const listingTimeout = 2 * time.Second

// Listing has all streams of the account, by name. The info of a stream is nil if its leader did not respond in time.
type Listing map[string]*jetstream.StreamInfo

// Streams lists all streams. That takes one request for each 256 streams, and one for the names.
func Streams(ctx context.Context, js jetstream.JetStream) (Listing, error) {
	names, err := StreamsOn(ctx, js, "")
	if err != nil {
		return nil, err
	}
	listing := make(Listing, len(names))
	for _, name := range names {
		listing[name] = nil
	}
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	for info := range js.ListStreams(ctx).Info() { // After an error, the remaining streams have no info.
		if !leaderless(info.Cluster) {
			listing[info.Config.Name] = info
		}
	}
	return listing, nil
}

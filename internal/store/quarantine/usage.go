package quarantine

import (
	"context"
	"math/bits"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Usage says how much of its namespace's quarantine one endpoint uses.
type Usage struct {
	// Requests and Bytes are indexed by Sender.
	Requests, Bytes [KnownSender + 1]int64
}

// ReadUsage returns the usage of the endpoints that have any, by name. The endpoint may be "*". The stream must have just been opened.
func ReadUsage(ctx context.Context, stream jetstream.Stream, namespace, endpoint string) (map[string]Usage, error) {
	counts, err := natsio.CountsIn(ctx, stream, Requests(namespace, endpoint))
	byEndpoint := map[string]Usage{}
	for text, count := range counts {
		subject := parseSubject(text)
		usage := byEndpoint[subject.endpoint]
		usage.Requests[subject.sender] += int64(count)
		usage.Bytes[subject.sender] += int64(count) * subject.size
		byEndpoint[subject.endpoint] = usage
	}
	return byEndpoint, err
}

// Share is the part of a namespace's quarantine that one endpoint may use.
type Share struct {
	Bytes int64
	// The whole stream can be fuller than the shares allow, because they shrink when an endpoint is added, and because a deleted
	// endpoint leaves its requests behind.
	streamBytes, streamFree int64
}

// ShareOf returns the share of each endpoint. The shares are equal, so a flood at one endpoint costs the other endpoints nothing.
func ShareOf(stream *jetstream.StreamInfo, endpoints int) Share {
	limit := streammeta.SizeOf(stream.Config).Limit
	return Share{Bytes: limit / int64(max(endpoints, 1)), streamBytes: limit, streamFree: limit - int64(stream.State.Bytes)}
}

// Room returns the bytes that a sender may still add to an endpoint's share.
//
// Known senders may use the whole share, and always half of it. All strangers together may use half of it, and never the last quarter
// of the stream. One group of strangers may use three quarters of what the other groups have left, so that a flood from one network
// leaves room for a provider that the endpoint does not know yet.
func (u *Usage) Room(sender Sender, share Share) int64 {
	var strangers int64
	for _, bytes := range u.Bytes[:KnownSender] {
		strangers += bytes
	}
	half := share.Bytes / 2
	free := min(share.Bytes-min(strangers, half)-u.Bytes[KnownSender], share.streamFree)
	if sender == KnownSender {
		return free
	}
	own := u.Bytes[sender]
	return min(free, (half-(strangers-own))/4*3-own, share.streamFree-share.streamBytes/4)
}

const (
	// recordOverhead is an upper estimate of the bytes that a message takes in addition to its headers and its data.
	recordOverhead = 256
	// A request counts as at least its body's size divided by maxCompression. This limits the work of verifying a full share again.
	maxCompression = 8
)

// countedSize returns the bytes that are counted for a message. It rounds up to three significant bits, which keeps the number of
// subjects small.
func (e Entry) countedSize(message *nats.Msg) int64 {
	size := int64(max(message.Size()+recordOverhead, max(e.BodySize, e.InflatedSize)/maxCompression))
	step := int64(1) << (bits.Len64(uint64(size)) - 3)
	return (size + step - 1) / step * step
}

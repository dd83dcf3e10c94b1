// Package quarantine defines the stream in which a namespace keeps the requests that its endpoints could not verify.
//
// Each message is one sealed request. Its headers describe the request without any credential, and its subject says who sent it
// and how large it is. The stream's count of messages by subject therefore gives the usage of every sender, without a scan.
// Receivers write nothing more when it is full, so a flood never evicts a request.
//
// Receivers write the stream, the controller verifies its requests again, and the management API shows them.
// Start reading at Entry, and then read Usage.
package quarantine

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// These are the headers of a quarantined request, in addition to wire.HeaderReceivedAt and wire.HeaderReason.
const (
	headerFrom     = "hookjet-from"
	headerID       = "hookjet-claimed-id"
	headerType     = "hookjet-claimed-type"
	headerSize     = "hookjet-body-size"
	headerRevision = "hookjet-route-revision"
)

// ErrNotServed means that an endpoint's requests cannot be verified again now.
var ErrNotServed = errors.New("the endpoint does not exist, is not Programmed, or has its quarantine disabled")

// Entry describes a quarantined request. It contains no body and no credential.
type Entry struct {
	Namespace, Endpoint string
	// Sequence is the request's place in the stream. It is 0 before the request is stored.
	Sequence   uint64
	ReceivedAt time.Time
	// Reason has the same values as the reason label of the receivers' metrics.
	Reason string
	// From is the sender's address, and Sender is its class.
	From   string
	Sender Sender
	// ID and Type are what the request claims. They are not trustworthy.
	ID, Type string
	BodySize int
	// InflatedSize is the size of a gzip body after decompression. It only affects the size that is counted, and is not stored.
	InflatedSize int
	// Revision is the revision of the route that rejected the request.
	Revision string
}

// Message builds the message that stores a sealed request.
func (e Entry) Message(sealed []byte) *nats.Msg {
	message := &nats.Msg{Data: sealed, Header: nats.Header{
		jetstream.ExpectedStreamHeader: {wire.QuarantineStream(e.Namespace)},
		wire.HeaderReceivedAt:          {e.ReceivedAt.UTC().Format(time.RFC3339Nano)},
		wire.HeaderReason:              {e.Reason},
		headerFrom:                     {wire.EncodeAttribute(e.From)},
		headerID:                       {wire.EncodeAttribute(e.ID)},
		headerType:                     {wire.EncodeAttribute(e.Type)},
		headerSize:                     {strconv.Itoa(e.BodySize)},
		headerRevision:                 {e.Revision},
	}}
	message.Subject = subjectOf(e.Namespace, requestKind, e.Endpoint, e.Sender.token(), strconv.FormatInt(e.countedSize(message), 10))
	return message
}

// EntryOf reads the description of a quarantined request from a message that matches Requests.
func EntryOf(message *natsio.Message) Entry {
	subject := parseSubject(message.Subject)
	entry := Entry{
		Namespace: subject.namespace, Endpoint: subject.endpoint, Sender: subject.sender, Sequence: message.Sequence,
		Reason: message.Header.Get(wire.HeaderReason), Revision: message.Header.Get(headerRevision),
		From: wire.DecodeAttribute(message.Header.Get(headerFrom)),
		ID:   wire.DecodeAttribute(message.Header.Get(headerID)), Type: wire.DecodeAttribute(message.Header.Get(headerType)),
	}
	// Only receivers write these headers. If one is missing, its field stays zero.
	entry.ReceivedAt, _ = time.Parse(time.RFC3339, message.Header.Get(wire.HeaderReceivedAt))
	entry.BodySize, _ = strconv.Atoi(message.Header.Get(headerSize))
	return entry
}

// requestKind starts the subject of a sealed request below wire.QuarantineSubject: request.<endpoint>.<sender>.<size>.
const requestKind = "request"

// Requests returns the filter for an endpoint's quarantined requests. The endpoint may be "*".
func Requests(namespace, endpoint string) string {
	return subjectOf(namespace, requestKind, endpoint, ">")
}

func subjectOf(namespace string, tokens ...string) string {
	return wire.QuarantineSubject(namespace) + "." + strings.Join(tokens, ".")
}

// subject is the parsed subject of a request.
type subject struct {
	namespace, kind, endpoint string
	sender                    Sender
	size                      int64
}

func parseSubject(text string) (s subject) {
	var tokens [7]string
	copy(tokens[:], strings.Split(text, "."))
	s.namespace, s.kind, s.endpoint, s.sender = tokens[2], tokens[3], tokens[4], senderOfToken(tokens[5])
	s.size, _ = strconv.ParseInt(tokens[6], 10, 64) // A subject that is not a request has no size.
	return s
}

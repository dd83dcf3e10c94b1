package wire

import (
	"fmt"
	"net/url"
	"strings"
)

// These are the headers of an event. The headers that start with "ce-" follow the CloudEvents NATS binding in binary mode.
const (
	HeaderSpecVersion = "ce-specversion"
	HeaderID          = "ce-id"
	HeaderType        = "ce-type"
	HeaderSource      = "ce-source"
	HeaderTime        = "ce-time"
	HeaderContentType = "ce-datacontenttype"
	HeaderResource    = "ce-subject"
	HeaderSequence    = "ce-sequence"
	HeaderDataRef     = "ce-dataref"
	HeaderProvider    = "hookjet-provider"
	HeaderReceivedAt  = "hookjet-received-at"
	HeaderTraceParent = "traceparent"
	HeaderMethod      = "hookjet-request-method"
	HeaderPackaging   = "hookjet-packaging"
)

// A dead letter has these headers in addition to its event's headers. A replay keeps only HeaderOriginalSubject.
const (
	HeaderOriginalSubject = "hookjet-original-subject"
	HeaderOriginalStream  = "hookjet-original-stream"
	HeaderReason          = "hookjet-reason"
	HeaderAttempts        = "hookjet-attempts"
	HeaderLastError       = "hookjet-last-error"
)

// HeaderPosition has the event's position in a dead letter, a replay and an HTTP delivery. See PositionOf.
const HeaderPosition = "hookjet-position"

// HeaderReplayOf marks a replay. Its value is "dead-letter" or "event".
const HeaderReplayOf = "hookjet-replay-of"

// HeaderRecovered marks an event that hookjet did not store when the provider sent it, but got back later.
// Its value is a RecoverySource.
const HeaderRecovered = "hookjet-recovered"

// RecoverySource says from where an event was recovered.
type RecoverySource string

// These are the values of HeaderRecovered.
const (
	RecoveredFromQuarantine RecoverySource = "quarantine"
	RecoveredFromSpool      RecoverySource = "spool"
	RecoveredByBackfill     RecoverySource = "backfill"
)

// These are the headers of BodyService's replies.
const (
	HeaderBodyNext  = "hookjet-next"
	HeaderBodyError = "hookjet-error"
)

// SpecVersion is the version of CloudEvents that events follow.
const SpecVersion = "1.0"

// ForwardedHeader returns the name of the message header that carries a request header.
// The prefix prevents a sender from setting a header that NATS acts on.
func ForwardedHeader(name string) string { return "http-" + strings.ToLower(name) }

// BatchHeader returns the name of the header that carries a field of the batch in which an event arrived.
func BatchHeader(member string) string { return "hookjet-batch-" + member }

// EncodeAttribute percent-encodes a CloudEvents attribute for a header.
// It encodes spaces, quotes, percent signs and every byte that is not printable ASCII.
func EncodeAttribute(value string) string {
	var encoded []byte
	start := 0
	for i := range len(value) {
		if c := value[i]; c <= ' ' || c > '~' || c == '"' || c == '%' {
			encoded = fmt.Appendf(append(encoded, value[start:i]...), "%%%02X", c)
			start = i + 1
		}
	}
	if encoded == nil {
		return value
	}
	return string(encoded) + value[start:]
}

// DecodeAttribute reverses EncodeAttribute. It returns a value unchanged if its encoding is invalid.
func DecodeAttribute(encoded string) string {
	if value, err := url.PathUnescape(encoded); err == nil {
		return value
	}
	return encoded
}

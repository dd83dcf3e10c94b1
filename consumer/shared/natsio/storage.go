package natsio

import (
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Full reports whether a stream refused a message because the stream has reached its own size limit.
func Full(err error) bool {
	// A server that is shutting down uses the same error code, so only the description identifies a full stream.
	const storeFailed = 10077
	refusal, isRefusal := errors.AsType[*jetstream.APIError](err)
	return isRefusal && refusal.ErrorCode == storeFailed && strings.HasPrefix(refusal.Description, "maximum")
}

// OutOfStorage reports whether NATS refused a message because the server or the account has reached its storage limit.
func OutOfStorage(err error) bool {
	const serverLimit, accountLimit = 10023, 10002
	return errors.Is(err, &jetstream.APIError{ErrorCode: serverLimit}) || errors.Is(err, &jetstream.APIError{ErrorCode: accountLimit})
}

// CannotReserve reports whether NATS refused to create or update a stream because it lacks the storage for its max_bytes.
func CannotReserve(err error) bool {
	const storageExceeded, noSuitablePeers = 10047, 10005
	refusal, isRefusal := errors.AsType[*jetstream.APIError](err)
	return isRefusal && (refusal.ErrorCode == storageExceeded ||
		refusal.ErrorCode == noSuitablePeers && strings.Contains(refusal.Description, "insufficient storage"))
}

// ShortageReporter asks the dispatchers to free space when NATS is out of storage. The dispatchers cannot detect the
// shortage themselves, because only the system account may read a server's limit. The zero value is ready to use.
type ShortageReporter struct {
	lastReport atomic.Int64 // in Unix seconds
}

// Report sends a report if the error means that NATS is out of storage. It sends at most one report per second.
func (r *ShortageReporter) Report(conn *nats.Conn, err error) {
	if !OutOfStorage(err) {
		return
	}
	now := time.Now().Unix()
	if r.lastReport.Swap(now) != now {
		// The connection may be stalled, so the caller does not wait. If the report is lost, the next refusal sends another.
		go func() { _ = conn.Publish(wire.ShortageSubject, nil) }()
	}
}

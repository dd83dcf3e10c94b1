package receiver

import (
	"time"

	"golang.org/x/time/rate"
)

// Limits on a request.
const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	// readTimeout includes the body. No provider waits longer than this for a response.
	readTimeout = 30 * time.Second
	// With HTTP/2, writeTimeout starts when the headers are read, so it must cover reading the body and storing the events.
	writeTimeout = readTimeout + 5*time.Second
	// idleTimeout is longer than the idle timeout of common load balancers. The load balancer then closes a connection first,
	// and never sends a request on a connection that the receiver is closing.
	idleTimeout = 11 * time.Minute
)

// Limits on connections. A connection is verified once it has carried a request with a valid signature.
const (
	maxUnverifiedConnections = 1024
	maxVerifiedConnections   = 2048
)

// Limits on memory and work.
const (
	// DefaultBodyMemory is enough for three bodies of the maximum size, and for many smaller bodies at the same time.
	DefaultBodyMemory = 112 << 20
	// MinBodyMemory is enough for one body of the maximum size.
	MinBodyMemory = 64 << 20
	// maxStreamBuffer is how much of a body HTTP/2 transfers in one round trip, once memory is reserved for the body.
	// It is enough for 25 MiB within GitHub's timeout of 10 s, with round trips of up to half a second.
	maxStreamBuffer = 2 << 20
	// maxStreams limits the HTTP/2 streams of one connection. Their buffers together must fit in the connection's buffer.
	// Otherwise the streams that wait for memory would block the other streams.
	maxStreams = 31
	// maxFrame is the largest HTTP/2 frame. Each connection keeps a buffer of this size.
	maxFrame = 16 << 10
	// An unverified body may decompress to unverifiedGzipSize, or to unverifiedGzipRatio times its size if that is more.
	unverifiedGzipSize, unverifiedGzipRatio = 1 << 20, 100
	// maxUnsignedHandshake is the largest body for which the rules of unsigned handshakes are evaluated.
	maxUnsignedHandshake = 4 << 10
	// batchSize is how many events of one request are in flight to NATS at the same time.
	batchSize = 256
)

// Limits on waiting for NATS.
const (
	// After maxAttemptTimeout, a publish is sent again, because the stream's leader may have failed.
	maxAttemptTimeout = 2 * time.Second
	minAttemptTimeout = 100 * time.Millisecond
	// A request gets at least minStoreTimeout to store its events, even if its upload took the provider's whole timeout.
	minStoreTimeout = time.Second
	firstRetryPause = 2 * time.Millisecond
	maxRetryPause   = 100 * time.Millisecond
)

// quarantineLimits limit what one class of senders writes to the quarantine.
type quarantineLimits struct {
	// The rate applies to each endpoint. The burst lets a provider send a backlog at full speed.
	bytesPerSecond rate.Limit
	burstBytes     int
	// memory limits the total size of the requests that a receiver is writing. A larger request is not kept.
	memory int64
}

// The limits for strangers apply to each of their groups.
var (
	knownSenderLimits = quarantineLimits{bytesPerSecond: 64 << 20, burstBytes: 1 << 30, memory: 32 << 20}
	strangerLimits    = quarantineLimits{bytesPerSecond: 2 << 20, burstBytes: 128 << 20, memory: 4 << 20}
)

// Limits on writing to the quarantine.
const (
	// A smaller request counts as minRatedSize against the rate, because each write has a fixed cost.
	minRatedSize = 4 << 10
	// quarantineOverhead estimates the bytes that the quarantine adds to a request.
	quarantineOverhead = 1 << 10
	// quarantineTimeout limits each wait of a request that is being quarantined.
	quarantineTimeout = time.Second
	// roomTimeout limits the wait for a quarantine to grow.
	roomTimeout = 5 * time.Second
	// A receiver reads a share's usage again after usageMaxAge, and after it has added the share's size divided by usageSteps.
	usageMaxAge, usageSteps = time.Second, 64
	// networkRecordInterval is how often a receiver records a known network. A record lasts as long as an event's id.
	networkRecordInterval = 6 * time.Hour
)

// Limits on recovering kept requests.
const (
	// recoveryTimeout is how long NATS is retried for one batch, and recoveryBatchBytes limits the bodies of that batch.
	recoveryTimeout, recoveryBatchBytes = 10 * time.Second, 4 << 20
	// A stream that refuses an event with less than smallBody bytes counts as full for all events.
	smallBody = 256 << 10
	// recovererLedgerMemory is enough for the last 4 million events of a stream.
	recovererLedgerMemory = 64 << 20
	// The pause between two attempts to empty the spool doubles from firstSpoolPause to maxSpoolPause.
	// After a slow attempt, the pause is four times as long as that attempt, up to longSpoolPause.
	firstSpoolPause, maxSpoolPause, longSpoolPause = 100 * time.Millisecond, 2 * time.Second, 10 * time.Second
	// lastDrainTimeout is how long a stopping receiver tries to empty its spool.
	lastDrainTimeout = 3 * time.Second
	// abandonedSpoolAge is how long a spooled request waits for an endpoint that is deleted or cannot store events.
	abandonedSpoolAge = 72 * time.Hour
)

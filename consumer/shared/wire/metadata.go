package wire

// These metadata keys are on all streams and consumers that hookjet creates. FormatVersion is the version of the other
// keys, and of the subjects and headers of the messages.
const (
	MetaFormat    = "hookjet.dev/format"
	FormatVersion = "1"
	MetaNamespace = "hookjet.dev/namespace"
)

// These metadata keys are on streams.
const (
	MetaNamespaceUID = "hookjet.dev/namespace-uid"
	// MetaMaxAge is the age at which a dispatcher retires an event. The max_age of NATS would also delete pending events.
	MetaMaxAge = "hookjet.dev/max-age"
	// MetaMaxAgeFrom names the endpoint that requested MetaMaxAge.
	MetaMaxAgeFrom = "hookjet.dev/max-age-from"
	// MetaGuaranteedBytes and MetaMaxBytes are the bounds between which the dispatchers change a stream's max_bytes.
	// NATS reserves max_bytes on its disks, so a stream gets a high max_bytes only while it needs the space.
	MetaGuaranteedBytes = "hookjet.dev/guaranteed-bytes"
	MetaMaxBytes        = "hookjet.dev/max-bytes"
	// MetaDeferredStreams, on a dead-letter stream, is a JSON array of the namespace's streams that are created on first use.
	MetaDeferredStreams = "hookjet.dev/deferred-streams"
	// MetaCapacity, on the ledger's bucket, is what the streams on one server may reserve. It is 0 if that is not known.
	MetaCapacity = "hookjet.dev/capacity-bytes"
	// MetaCapacityOfAccount is "true" if MetaCapacity comes from the account's limit, and so applies to all servers together.
	MetaCapacityOfAccount = "hookjet.dev/capacity-of-account"
	// MetaDeletedEndpoints is a JSON object that maps the subject filter of each deleted endpoint to the time of the deletion.
	MetaDeletedEndpoints = "hookjet.dev/deleted-endpoints"
	// MetaUnusedSince is the time since which no endpoint or subscription has used the stream. A stream can also have MetaInstallation.
	MetaUnusedSince = "hookjet.dev/unused-since"
)

// These metadata keys are on a subscription's consumer.
const (
	MetaSubscription = "hookjet.dev/subscription"
	MetaUID          = "hookjet.dev/uid"
	MetaInstallation = "hookjet.dev/installation"
	MetaSubject      = "hookjet.dev/subject"
	MetaPushed       = "hookjet.dev/pushed"
	MetaRevoked      = "hookjet.dev/revoked"
	MetaEndpoint     = "hookjet.dev/endpoint"
	MetaStartFrom    = "hookjet.dev/start-from"
	MetaStartTime    = "hookjet.dev/start-time"
	MetaFormerName   = "hookjet.dev/former-name"
	MetaResumeFrom   = "hookjet.dev/resume-from"
	MetaRequeueing   = "hookjet.dev/requeueing"

	MetaDeletedAt      = "hookjet.dev/deleted-at"
	MetaDeletedThrough = "hookjet.dev/deleted-through"
	MetaOrphaned       = "hookjet.dev/orphaned"
)

// MetaStream is a metadata key of a large body. It names the stream that holds the body's event.
const MetaStream = "hookjet.dev/stream"

// Package wire defines the names that hookjet uses in NATS: streams, subjects, headers and metadata keys. Applications
// depend on these names and stored events contain them, so the names must not change. Start reading in names.go.
package wire

// LedgerBucket is the key-value bucket that holds the deduplication ledger.
const LedgerBucket = "HOOKJET_DEDUPE"

// LedgerStream is the stream behind LedgerBucket.
const LedgerStream = "KV_" + LedgerBucket

// LedgerAcksSubject returns the prefix of the subjects on which receivers broadcast the PubAcks of a stream.
func LedgerAcksSubject(stream string) string { return "hookjet.ledger.v1." + stream }

// EventStream returns the name of a namespace's default event stream.
func EventStream(namespace string) string { return "HOOKJET_" + namespace }

// DeadLetterStream returns the name of a namespace's dead-letter stream.
// The name cannot collide with an EventStream, because a namespace has no capital letters or underscores.
func DeadLetterStream(namespace string) string { return "HOOKJET_DLQ_" + namespace }

// DeadLetterSubject returns the subject prefix of a namespace's dead letters.
func DeadLetterSubject(namespace string) string { return "hookjet.dlq." + namespace }

// BodyBucket returns the name of the Object Store that holds a namespace's large bodies.
func BodyBucket(namespace string) string { return "HOOKJET_" + namespace }

// ObjectStream returns the name of the stream behind an Object Store.
func ObjectStream(bucket string) string { return "OBJ_" + bucket }

// ObjectSubject returns the subject prefix of an Object Store.
func ObjectSubject(bucket string) string { return "$O." + bucket }

// BodyService is the subject on which applications request a large body.
const BodyService = "hookjet.body"

// NonceStream returns the name of the stream of a namespace's nonces.
// A nonce binds a signature that does not cover the body to one event.
func NonceStream(namespace string) string { return "HOOKJET_SIGNATURES_" + namespace }

// NonceSubject returns the subject prefix of the NonceStream.
func NonceSubject(namespace string) string { return "hookjet.signature." + namespace }

// AttemptStream returns the name of the stream that holds the counts and the history of a namespace's HTTP attempts.
func AttemptStream(namespace string) string { return "HOOKJET_ATTEMPTS_" + namespace }

// AttemptSubject returns the subject prefix of the AttemptStream.
func AttemptSubject(namespace string) string { return "hookjet.attempts." + namespace }

// RequestStream returns the name of the stream that logs a namespace's requests that produced no event.
func RequestStream(namespace string) string { return "HOOKJET_REQUESTS_" + namespace }

// RequestSubject returns the subject prefix of the RequestStream.
func RequestSubject(namespace string) string { return "hookjet.requests." + namespace }

// QuarantineStream returns the name of the stream that keeps a namespace's requests that could not be verified.
func QuarantineStream(namespace string) string { return "HOOKJET_QUARANTINE_" + namespace }

// QuarantineSubject returns the subject prefix of the QuarantineStream.
func QuarantineSubject(namespace string) string { return "hookjet.quarantine." + namespace }

// MembershipSubject is the subject on which the dispatchers announce that they are running.
const MembershipSubject = "hookjet.dispatchers.v1"

// ShortageSubject is the subject on which a process asks the dispatchers to free space when NATS is out of storage.
const ShortageSubject = "hookjet.shortage.v1"

// RoomSubject is the subject on which a process asks the dispatchers to let a stream grow.
const RoomSubject = "hookjet.room.v1"

// HandshakeTokenSubject returns the subject on which a receiver forwards the token that a provider sent in a handshake.
// Either argument may be "*".
func HandshakeTokenSubject(namespace, endpoint string) string {
	return "hookjet.offer." + namespace + "." + endpoint
}

// AdvisoryStream returns the name of the stream that keeps the advisories about a namespace's failed events until a
// dispatcher has handled them.
func AdvisoryStream(namespace string) string { return "HOOKJET_ADVISORIES_" + namespace }

// Advisory is a type of report that NATS publishes about a consumer's message.
type Advisory string

// These advisories report a failure.
const (
	Naked         Advisory = "MSG_NAKED"
	Terminated    Advisory = "MSG_TERMINATED"
	MaxDeliveries Advisory = "MAX_DELIVERIES"
)

// Subject returns the subject on which NATS publishes the advisory. The advisory and both arguments may be "*".
func (a Advisory) Subject(stream, consumer string) string {
	return "$JS.EVENT.ADVISORY.CONSUMER." + string(a) + "." + stream + "." + consumer
}

// AckSubjects returns the filters for a consumer's acks. NATS has two forms of ack subjects, and the second form includes a
// domain and an account. The filters spell out each token, because the second filter would otherwise also match the first
// form of other consumers.
func AckSubjects(stream, consumer string) [2]string {
	names := stream + "." + consumer
	return [2]string{"$JS.ACK." + names + ".*.*.*.*.*", "$JS.ACK.*.*." + names + ".*.*.*.*.>"}
}

// Consumer returns the default name of a subscription's durable consumer.
func Consumer(namespace, subscription string) string { return namespace + "_" + subscription }

// ReplaySubject returns the subject prefix of the replays for one consumer. The event's original subject follows the prefix.
func ReplaySubject(stream, consumer string) string {
	return StreamSubject(stream) + ".replay." + consumer
}

// StreamSubject returns the prefix of the subjects that belong to an event stream itself and not to an endpoint.
// Every event stream needs such a subject, because NATS uses the name of a stream without subjects as its subject.
func StreamSubject(stream string) string { return "hookjet.stream." + stream }

// EndpointPath returns the URL path of an endpoint, which is also the ce-source of its events.
func EndpointPath(namespace, name string) string { return "/hooks/" + namespace + "/" + name }

package kept

// Status says what became of a kept request when it was handled again.
type Status string

// The statuses after which a request is no longer needed.
const (
	// Stored means that at least one event was stored. Duplicate means that every event was stored before.
	Stored    Status = "stored"
	Duplicate Status = "duplicate"
	// Ignored means that the endpoint's rules drop every event, or that the request was a handshake.
	Ignored Status = "ignored"
	// DeadLettered means that the request is authentic, and that its malformed events are dead letters.
	// If they can be judged again, the quarantine has a new copy of the request.
	DeadLettered Status = "dead-lettered"
	// Expired means that the request is too old to be stored safely.
	Expired Status = "expired"
)

// The statuses after which a request must still be kept.
const (
	// Rejected means that the request does not verify, or that its events are still malformed.
	Rejected Status = "rejected"
	// Refused means that the request's events could not be stored. A later attempt may succeed.
	Refused Status = "refused"
)

// Result is the result of handling one kept request again.
type Result struct {
	Status Status
	// Reason explains the statuses DeadLettered, Expired, Rejected and Refused. It never quotes a payload or a secret.
	Reason string
}

// IsFinal reports whether the request is no longer needed.
func (r Result) IsFinal() bool { return r.Status != Rejected && r.Status != Refused }

package kept

import "crypto/sha256"

// Identity describes one event of a kept request. If the request is not verified, it is only what the sender claims.
type Identity struct {
	// ID and Source are the ce-id and the ce-source that the event would get. ID is empty if the event has no id of its own.
	ID, Source string
	// Payload is the digest of the payload that the event would be stored with.
	Payload [sha256.Size]byte
}

// IdentifyFunc lists the events of a kept request. It returns nil if it cannot read the request.
type IdentifyFunc func(*Request) []Identity

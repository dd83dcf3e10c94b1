// Package kept defines a kept request: a webhook request whose events are not stored yet, and may be stored later.
// The quarantine and the spool hold kept requests in sealed form, and backfill builds them from a provider's API.
//
// Start reading at Request, and then read Sealer.
package kept

import (
	"net/http"
	"net/netip"
	"time"
)

// Request has everything that a receiver needs to handle a request again.
type Request struct {
	// EndpointUID and Provider describe the endpoint as it was when the request arrived.
	EndpointUID, Provider string

	// Method is POST if it is empty. URI is the path and the query.
	Method, URI string
	Header      http.Header
	Body        []byte
	Sender      netip.Addr
	ReceivedAt  time.Time

	// Verified means that the request is known to be authentic, so its signature is not checked again. Body is then not compressed.
	Verified bool
	// SignedAt and Nonce come from the signature of a verified request.
	SignedAt time.Time
	Nonce    string

	// EventIDs has the ids under which a receiver has already tried to store the events. An event that has no id of its own got a
	// random id. The ids of the malformed events come last.
	EventIDs []string
	// DeadLettered has the positions, in ascending order, of the request's events that are dead letters. If it is not empty, only
	// those events are judged again, because the other events have been stored or dropped.
	DeadLettered []int
}

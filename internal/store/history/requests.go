package history

import (
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// RequestResults lists the results of the requests that are logged.
var RequestResults = []string{"duplicate", "ignored", "malformed", "rejected", "refused"}

// Request is a log entry for a request or an event that was not stored. It contains no body and no credential.
type Request struct {
	Time     time.Time `json:"time"`
	Endpoint string    `json:"endpoint"`
	Result   string    `json:"result" jsonschema:"enum=duplicate,enum=ignored,enum=malformed,enum=rejected,enum=refused"`
	// Status is the HTTP status of the response.
	Status int `json:"status"`
	// Reason has the same values as the reason label of the metrics. Detail explains the reason.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	ID     string `json:"id,omitempty"`
	Type   string `json:"type,omitempty"`
	// Source is the ce-source of a duplicate event. It distinguishes events that have the same id.
	Source string `json:"source,omitempty"`
	// Verified is false if no signature matched. The id and the type are then not trustworthy.
	Verified bool `json:"verified"`
	// From is the sender's address.
	From string `json:"from"`
	// KeptIn says where the request is kept, so that its events can still be stored. NotKept says why it could not be kept.
	KeptIn  string `json:"keptIn,omitempty" jsonschema:"enum=quarantine,enum=spool"`
	NotKept string `json:"notKept,omitempty"`
}

// At returns the time of the request, which orders the log.
func (r Request) At() time.Time { return r.Time }

// RequestSubject returns the subject for the verified requests of an endpoint with a result. The endpoint and the result may be "*".
func RequestSubject(namespace, endpoint, result string) string {
	return wire.RequestSubject(namespace) + "." + endpoint + "." + result
}

// UnverifiedSubject returns the subject for all unverified requests of a namespace. Because there is only one such subject and its
// pages are small, unauthenticated senders can fill only half of the stream.
func UnverifiedSubject(namespace string) string {
	return wire.RequestSubject(namespace) + ".unverified"
}

// UnverifiedPageBytes is the size at which a page of unverified requests is full. The last entry can double that size.
const UnverifiedPageBytes = 4 << 10

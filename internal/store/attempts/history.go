// Package attempts stores what dispatchers know about HTTP deliveries, in one stream for each namespace. The stream has the
// history of recent attempts, the retry state of each failed event, the users' requests for an early retry, and the latest
// delivered version of each resource.
//
// The stream drops its oldest records when it is full, so every reader treats a missing record in a safe way. Start reading at
// RetryStates.
package attempts

import (
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/history"
)

// historyDelay is how long an attempt stays in memory, so that several attempts can be written in one message.
const historyDelay = 100 * time.Millisecond

// Result says what happened to an event after an attempt.
type Result string

// The results.
const (
	Delivered Result = "delivered"
	Retrying  Result = "retrying"
	Dead      Result = "dead"
	// Stale and Filtered mean that the event was skipped because of http.discardStale or http.filter.
	Stale    Result = "stale"
	Filtered Result = "filtered"
)

// IsSkipped reports whether no request was made.
func (r Result) IsSkipped() bool { return r == Stale || r == Filtered }

// Attempt describes one HTTP request to a target.
type Attempt struct {
	Time time.Time `json:"time"`
	// ID and Type identify the event. Sequence is the event's sequence number in its stream.
	ID       string `json:"id"`
	Type     string `json:"type"`
	Sequence uint64 `json:"sequence"`
	// Number is 1 for the first attempt of an event.
	Number uint64 `json:"attempt"`
	Result Result `json:"result" jsonschema:"enum=delivered,enum=retrying,enum=dead,enum=stale,enum=filtered"`
	// Status is the HTTP status of the response, or 0 if there was no response.
	Status    int     `json:"status,omitempty"`
	LatencyMS float64 `json:"latencyMs"`
	Error     string  `json:"error,omitempty"`
	// Response is the beginning of the response body.
	Response string `json:"response,omitempty"`
}

// At returns the time by which the history is sorted.
func (a Attempt) At() time.Time { return a.Time }

// History writes the attempts of one subscription.
type History = history.Writer[Attempt]

// NewHistory returns the history of a consumer. Call Flush after the last attempt.
func NewHistory(conn *nats.Conn, namespace, consumer string) *History {
	return &History{Conn: conn, Subject: HistorySubject(namespace, consumer), GrowingStream: wire.AttemptStream(namespace), Delay: historyDelay}
}

// HistorySubject returns the subject of a subscription's history. The subject contains the consumer's name, which stays the same
// when the subscription is renamed.
func HistorySubject(namespace, consumer string) string {
	return wire.AttemptSubject(namespace) + ".history." + strings.TrimPrefix(consumer, wire.Consumer(namespace, ""))
}

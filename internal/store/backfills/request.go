package backfills

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/internal/route"
)

const (
	// RequestSubject is the prefix of the subjects on which the dispatchers accept a Request. The endpoint's key follows it.
	RequestSubject = "hookjet.backfill.v1."
	// RequestTimeout is how long a dispatcher works on a Request.
	RequestTimeout = 5 * time.Minute
)

// BackfillRequest asks for a run now.
type BackfillRequest struct {
	// Since is the earliest time of the deliveries to check. By default, the run goes back as far as it may. It never goes back
	// beyond the endpoint's creation, its `dedupe.ttl` or the provider's retention.
	Since time.Time `json:"since,omitzero"`
	// DryRun lists the missing events without fetching them.
	DryRun bool `json:"dryRun,omitempty"`
}

// BackfillReport is the result of a run.
type BackfillReport struct {
	// Since and Until are the times between which deliveries were checked.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Missing is the number of events that were missing.
	Missing int `json:"missing"`
	// Events lists the missing events, oldest first. It has at most 1000 items.
	Events []BackfillEvent `json:"events"`
	// Error says why the run stopped early. The other fields may then be incomplete.
	Error string `json:"error,omitempty"`
}

// BackfillEvent is a missing event, and what a run did about it.
type BackfillEvent struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// SentAt is the time of the first failed delivery.
	SentAt time.Time `json:"sentAt"`
	// Status is the HTTP status of the last failed delivery, if the provider lists it.
	Status int `json:"status,omitempty"`
	// Result is `missing` in a dry run. Otherwise it is `fetched`, `requested` (the provider will send the event again), `skipped`
	// (the event is ignored by a rule, is a dead letter, or has just arrived), `failed`, or `waiting` (a later run fetches the event).
	Result Result `json:"result"`
}

// Result says what a run did about a missing event.
type Result string

// BackfillEvent explains these results.
const (
	Missing   Result = "missing"
	Waiting   Result = "waiting"
	Fetched   Result = "fetched"
	Requested Result = "requested"
	Skipped   Result = "skipped"
	Failed    Result = "failed"
)

// Run sends a request to one dispatcher, and waits for its report.
func Run(ctx context.Context, conn *nats.Conn, endpoint route.Key, request BackfillRequest) (report BackfillReport, _ error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout+leaseDuration)
	defer cancel()
	encoded, err := json.Marshal(request)
	if err != nil {
		return report, err
	}
	reply, err := conn.RequestWithContext(ctx, RequestSubject+string(endpoint), encoded)
	if errors.Is(err, nats.ErrNoResponders) {
		return report, errors.New("no dispatcher has loaded this backfill; see the endpoint's condition Backfilled")
	}
	if err != nil {
		return report, fmt.Errorf("waiting for the dispatcher: %w", err)
	}
	err = json.Unmarshal(reply.Data, &report)
	return report, err
}

package backfills

import (
	"context"
	"time"

	"github.com/hookjet/hookjet/internal/route"
)

// Progress is the place of one endpoint's backfill. Every event whose delivery failed from From until Checked has either
// arrived since, or is in Missing.
type Progress struct {
	// Destination identifies the namespace, the subject and the stream. Source identifies the webhook at the provider.
	Destination string `json:"destination"`
	Source      string `json:"source"`

	// Start is the creation time of the first endpoint that had this name and this Destination.
	Start   time.Time `json:"start"`
	From    time.Time `json:"from"`
	Checked time.Time `json:"checked"`
	// ListedAt is the time of the last complete listing.
	ListedAt time.Time `json:"listedAt,omitzero"`

	// Missing is sorted by time. Backlog counts the later missing events that do not fit into Missing yet.
	Missing []MissingEvent `json:"missing,omitempty"`
	Backlog int            `json:"backlog,omitempty"`
	// Lost counts the events before From that could not be fetched.
	Lost int `json:"lost,omitempty"`
	// Skipped lists the events after Checked that need no fetching, although neither the ledger nor the provider's list shows that.
	Skipped []SkippedEvent `json:"skipped,omitempty"`

	// Outage is set while the provider's newest delivery has failed.
	Outage *Outage `json:"outage,omitempty"`

	revision uint64
}

// Delivery is one attempt of a provider to send an event.
type Delivery struct {
	// EventID is the provider's id of the event. Ref is what the provider's API needs to find this delivery.
	EventID string `json:"id"`
	Ref     string `json:"ref"`
	// Type has the form of the header ce-type.
	Type string    `json:"type"`
	At   time.Time `json:"at"`
	// Status is the HTTP status of the response. It is 0 if there was no response, or if the provider does not say.
	Status int `json:"status,omitempty"`
}

// MissingEvent is an event that has not arrived. Its time is that of the first failed delivery. Its Ref and its Status are those of
// the newest failed delivery.
type MissingEvent struct {
	Delivery
	// Attempts counts how often the event was fetched. AskedAt is the time of the last attempt.
	Attempts int       `json:"attempts,omitempty"`
	AskedAt  time.Time `json:"askedAt,omitzero"`
	// IsInFlight means that the provider has accepted the last attempt, and has not listed a result yet.
	IsInFlight bool `json:"inFlight,omitempty"`
	// Refusal is the HTTP status with which the provider's API has refused the last attempt, if it has.
	Refusal int `json:"refusal,omitempty"`
}

// SkippedEvent is an event that a rule ignores, or that is a dead letter.
type SkippedEvent struct {
	EventID string    `json:"id"`
	At      time.Time `json:"at"`
}

// Outage counts the redeliveries that were requested since the provider's deliveries began to fail.
type Outage struct {
	Probes   int       `json:"probes,omitempty"`
	ProbedAt time.Time `json:"probedAt,omitzero"`
}

// Progress returns an endpoint's Progress, which is empty before its first run.
func (s Store) Progress(ctx context.Context, endpoint route.Key) (*Progress, error) {
	progress, revision, err := get[Progress](ctx, s, keyOf(endpoint, "progress"))
	progress.revision = revision
	return &progress, err
}

// Reset empties the Progress, and begins again at a time.
func (p *Progress) Reset(destination, source string, start time.Time) {
	*p = Progress{Destination: destination, Source: source, Start: start, From: start, Checked: start, revision: p.revision}
}

// SaveProgress writes a Progress. It fails if another dispatcher has written it since it was read.
func (s Store) SaveProgress(ctx context.Context, endpoint route.Key, progress *Progress) error {
	revision, err := update(ctx, s, keyOf(endpoint, "progress"), progress, progress.revision)
	if err == nil {
		progress.revision = revision
	}
	return err
}

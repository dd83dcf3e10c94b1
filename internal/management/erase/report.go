package erase

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/events"
)

// MaxIDs is the largest number of ids in one erasure.
const MaxIDs = 1000

// ErasureRequest asks to erase every copy of some events of the namespace's endpoints.
type ErasureRequest struct {
	// IDs lists 1 to 1,000 ids. A provider's id selects every event that has it, and a webhook-id selects one event.
	IDs []string `json:"ids"`
	// Endpoint selects only the events of the endpoint with this name. The endpoint may have been deleted.
	Endpoint string `json:"endpoint,omitempty"`
	// AllowOffline erases although a NATS server is offline or behind. That server may keep the bytes in its files.
	AllowOffline bool `json:"allowOffline,omitempty"`
	// DryRun counts the copies and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

func (r ErasureRequest) check() error {
	switch {
	case len(r.IDs) == 0 || len(r.IDs) > MaxIDs:
		return events.Invalidf("give 1 to %d ids, not %d", MaxIDs, len(r.IDs))
	case slices.Contains(r.IDs, ""):
		return events.InvalidError("one of the ids is empty")
	case r.Endpoint != "":
		return events.CheckLabel("endpoint", r.Endpoint)
	default:
		return nil
	}
}

// ErasureReport says what was erased, or what a dry run would erase.
type ErasureReport struct {
	Events []ErasedEvent `json:"events"`
	// NotFound lists the ids of which no copy is stored. They may have been erased before.
	NotFound []string `json:"notFound,omitempty"`
	// Warnings says what may remain, and what else is removed with the events.
	Warnings []string `json:"warnings,omitempty"`
	// Error says why the erasure stopped before its end. The same request then continues it.
	Error string `json:"error,omitempty"`
}

// ErasedEvent counts the copies of one event.
type ErasedEvent struct {
	// ID is the event's webhook-id. It is the provider's id, with a suffix if several events can have that id.
	ID       string `json:"id"`
	Endpoint string `json:"endpoint"`
	// Stored counts the copies in the event streams. It is 0 if the event has retired, and above 1 if it was stored again.
	Stored  int `json:"stored"`
	Replays int `json:"replays"`
	// DeadLetters counts the dead letters in all namespaces, and ForeignDeadLetters counts those in other namespaces.
	DeadLetters        int `json:"deadLetters"`
	ForeignDeadLetters int `json:"foreignDeadLetters"`
	LargeBodies        int `json:"largeBodies"`
	// Attempts counts the records of HTTP attempts, which contain the start of each response.
	Attempts    int `json:"attempts"`
	Quarantined int `json:"quarantined"`
}

// Copies returns the sum of the event's counts.
func (e ErasedEvent) Copies() int {
	return e.Stored + e.Replays + e.DeadLetters + e.LargeBodies + e.Attempts + e.Quarantined
}

func (r *run) warnf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// report returns the counts so far. The error may be nil.
func (r *run) report(err error) ErasureReport {
	report, matched := ErasureReport{Events: []ErasedEvent{}}, map[string]bool{}
	slices.SortFunc(r.events, func(a, b *event) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Endpoint, b.Endpoint)) })
	for _, e := range r.events {
		report.Events, matched[e.ID], matched[e.providerID] = append(report.Events, e.ErasedEvent), true, true
		if !e.wasStored {
			r.warnf("only rejected requests have the id %.80q; unless hookjet has stored that event before, it stores the event if it is sent again", e.ID)
		}
	}
	for _, id := range r.request.IDs {
		if bounded := wire.Bounded(id); !matched[bounded] {
			report.NotFound, matched[bounded] = append(report.NotFound, id), true
		}
	}
	report.Warnings = r.warnings
	if err != nil {
		report.Error = err.Error()
	}
	return report
}

package events

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// QuarantineVerifier verifies quarantined requests again. Package reverify implements it.
type QuarantineVerifier interface {
	// Retry verifies the selected requests of an endpoint in an inclusive range of sequences, and reports the result of each.
	Retry(
		ctx context.Context, endpoint route.Key, from, through uint64,
		isSelected func(quarantine.Entry) bool, report func(quarantine.Entry, kept.Result),
	) error
	// Identifier returns a function that lists the events of an endpoint's requests, or nil if the endpoint is not served.
	Identifier(ctx context.Context, endpoint route.Key) kept.IdentifyFunc
}

// RetryResults counts the quarantined requests that were verified again, by result.
type RetryResults struct {
	// Stored counts the requests that have now stored an event.
	Stored int `json:"stored,omitempty"`
	// Duplicate counts the authentic requests whose events were already stored.
	Duplicate int `json:"duplicate,omitempty"`
	// Ignored counts the authentic requests whose events the endpoint's rules drop.
	Ignored int `json:"ignored,omitempty"`
	// DeadLettered counts the authentic requests whose events are malformed, and have become dead letters.
	DeadLettered int `json:"deadLettered,omitempty"`
	// Expired counts the requests that were too old, and have been deleted.
	Expired int `json:"expired,omitempty"`
	// Rejected counts the requests that still do not verify, or are still malformed. They stay in the quarantine.
	Rejected int `json:"rejected,omitempty"`
	// Refused counts the requests whose events could not be stored now. They stay in the quarantine.
	Refused int `json:"refused,omitempty"`
}

func (r *RetryResults) add(status kept.Status) {
	switch status {
	case kept.Stored:
		r.Stored++
	case kept.Duplicate:
		r.Duplicate++
	case kept.Ignored:
		r.Ignored++
	case kept.DeadLettered:
		r.DeadLettered++
	case kept.Expired:
		r.Expired++
	case kept.Rejected:
		r.Rejected++
	case kept.Refused:
		r.Refused++
	}
}

// Retry verifies the selected requests again, which stores the events of those that verify. It calls report with the progress.
func (q Quarantine) Retry(ctx context.Context, job QuarantineJob, report func(BulkProgress)) error {
	return q.run(ctx, job, report, func(run *quarantineRun) error {
		for _, endpoint := range slices.Sorted(maps.Keys(run.byEndpoint)) {
			err := q.Verifier.Retry(ctx, route.KeyOf(q.Service.Namespace, endpoint), run.span.From, run.span.Through, run.matches, run.addResult)
			if errors.Is(err, quarantine.ErrNotServed) {
				run.progress.Skipped = addReason(run.progress.Skipped, fmt.Sprintf("%s: %v", endpoint, err), run.byEndpoint[endpoint])
			} else if err != nil {
				return err
			}
		}
		// The total leaves out the skipped requests, and those that hookjet has verified by itself since the count.
		run.progress.Total, run.progress.After = run.progress.Done, run.progress.Through
		return nil
	})
}

func (r *quarantineRun) addResult(_ quarantine.Entry, result kept.Result) {
	r.progress.Results.add(result.Status)
	if !result.IsFinal() {
		r.progress.Staying = addReason(r.progress.Staying, result.Reason, 1)
	}
	r.countDone()
}

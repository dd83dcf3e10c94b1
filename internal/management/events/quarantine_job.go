package events

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// recountTimeout limits the count that follows a failed discard.
const recountTimeout = 10 * time.Second

// QuarantineVerifier verifies quarantined requests again. Package reverify implements it.
type QuarantineVerifier interface {
	// Retry verifies the selected requests of an endpoint, and reports the result of each.
	Retry(ctx context.Context, endpoint route.Key, isSelected func(quarantine.Entry) bool, report func(quarantine.Entry, kept.Result)) error
}

// QuarantineJob asks to retry or discard quarantined requests. The operation ignores requests that arrive after it starts.
type QuarantineJob struct {
	QuarantineFilter
	// After selects the requests that have a higher sequence.
	After uint64 `json:"after,omitempty"`
	// Through selects the requests that have this sequence or a lower sequence.
	Through uint64 `json:"through,omitempty"`
	// All must be true if the job does not filter by id, sequence, reason, sender or time.
	All bool `json:"all,omitempty"`
	// DryRun counts the selected requests and changes nothing. It verifies no request.
	DryRun bool `json:"dryRun,omitempty"`
}

// HasSelection implements Job.
func (j QuarantineJob) HasSelection() bool {
	return j.All || len(j.IDs) > 0 || j.Sequence != 0 || j.Reason != "" || j.Sender != "" || !j.Since.IsZero() || !j.Until.IsZero()
}

// IsDryRun implements Job.
func (j QuarantineJob) IsDryRun() bool { return j.DryRun }

// AsDryRun implements Job.
func (j QuarantineJob) AsDryRun() Job {
	j.DryRun = true
	return j
}

// Within implements Job.
func (j QuarantineJob) Within(after, through uint64) Job {
	j.After, j.Through = after, through
	return j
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

// quarantineRun is the state of one retry or discard.
type quarantineRun struct {
	quarantineQuery
	progress BulkProgress
	// byEndpoint counts the selected requests of each endpoint.
	byEndpoint map[string]int
	report     func(BulkProgress)
}

// run counts the selected requests and then calls process. It reports and fails as bulkAction.run does.
func (q Quarantine) run(ctx context.Context, job QuarantineJob, report func(BulkProgress), process func(*quarantineRun) error) error {
	if !job.HasSelection() {
		return InvalidError("select by id, sequence, reason, sender or time, or ask for all")
	}
	query, err := q.newQuery(ctx, job.QuarantineFilter, job.After, job.Through)
	if err != nil {
		return err
	}
	run := &quarantineRun{quarantineQuery: query, byEndpoint: map[string]int{}, report: report}
	if err := run.count(ctx); err != nil {
		return err
	}
	if !job.DryRun && run.progress.Total > 0 {
		report(run.progress)
		run.span.From, run.span.Through = run.progress.After+1, run.progress.Through
		err = process(run)
	}
	run.progress.finish(err)
	report(run.progress)
	return nil
}

// count sets the total and the range of the selected requests, and reports each id or sequence that selects no request.
func (r *quarantineRun) count(ctx context.Context) error {
	unmatched := maps.Clone(r.ids)
	err := r.scan(ctx, r.span, func(e quarantine.Entry) {
		r.progress.include(e.Sequence)
		r.byEndpoint[e.Endpoint]++
		delete(unmatched, e.ID)
	})
	for _, id := range slices.Sorted(maps.Keys(unmatched)) {
		r.progress.skip(fmt.Sprintf("no selected request claims the id %.80q", id))
	}
	if r.Sequence != 0 && r.progress.Total == 0 {
		r.progress.skip(fmt.Sprintf("no selected request has the sequence %d", r.Sequence))
	}
	return err
}

// Retry verifies the selected requests again, which stores the events of those that verify. It calls report with the progress.
func (q Quarantine) Retry(ctx context.Context, job QuarantineJob, report func(BulkProgress)) error {
	return q.run(ctx, job, report, func(run *quarantineRun) error {
		for _, endpoint := range slices.Sorted(maps.Keys(run.byEndpoint)) {
			err := q.Verifier.Retry(ctx, route.KeyOf(q.Service.Namespace, endpoint), run.matches, run.addResult)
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
	if r.progress.Done++; r.progress.Done%maxBatchSize == 0 {
		r.report(r.progress)
	}
}

// Discard deletes the selected requests. It calls report before and after that, because a sweep deletes at its end.
func (q Quarantine) Discard(ctx context.Context, job QuarantineJob, report func(BulkProgress)) error {
	return q.run(ctx, job, report, func(run *quarantineRun) error {
		span, selected := run.span, 0
		if run.progress.Total > maxBatchSize {
			span.From = 1 // A sweep can purge only if it starts at the first message. Purging is much faster than deleting.
		}
		err := quarantine.Sweep(ctx, run.stream, span, func(items []quarantine.Item) error {
			for i := range items {
				if items[i].Remove = run.matches(items[i].Entry); items[i].Remove {
					selected++
				}
			}
			return nil
		})
		if err == nil {
			run.progress.Total, run.progress.Done, run.progress.After = selected, selected, run.progress.Through
		} else {
			run.countDeleted(ctx)
		}
		return err
	})
}

// countDeleted finds out how many requests a failed discard has deleted, so that the audit record is true.
func (r *quarantineRun) countDeleted(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recountTimeout)
	defer cancel()
	if left := 0; r.scan(ctx, r.span, func(quarantine.Entry) { left++ }) == nil {
		r.progress.Done = r.progress.Total - left
	}
}

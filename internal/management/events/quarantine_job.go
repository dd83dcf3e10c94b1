package events

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hookjet/hookjet/internal/store/quarantine"
)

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

// countDone counts one processed request, and reports the progress after each batch.
func (r *quarantineRun) countDone() {
	if r.progress.Done++; r.progress.Done%maxBatchSize == 0 {
		r.report(r.progress)
	}
}

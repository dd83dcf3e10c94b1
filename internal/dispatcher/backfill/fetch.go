package backfill

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

const (
	// maxAttempts is how often one event is fetched. With the default interval, the attempts span 28 hours.
	maxAttempts = 6
	// maxProbeDelay is the longest time between two redeliveries during an outage, unless the interval is longer.
	maxProbeDelay = time.Hour
	// fetchTime is how long one run fetches. The next run continues, after the status is written and other endpoints have had a turn.
	fetchTime = 30 * time.Second
	// maxSkipped limits Progress.Skipped. An event that does not fit may be fetched again, and is then skipped again.
	maxSkipped = 2000
)

// uncountedFailures do not use up an event's attempts, because the API has not acted on the request.
var uncountedFailures = []v1alpha1.Reason{v1alpha1.ReasonAPIRefused, v1alpha1.ReasonAPIThrottled, v1alpha1.ReasonURLForbidden}

// delayAfter returns the time from an attempt to the next one. It is the interval at first, and grows fourfold with each attempt.
func (r *run) delayAfter(attempts int) time.Duration {
	if attempts == 0 {
		return 0
	}
	return r.interval << (2 * (min(attempts, maxAttempts) - 1))
}

// isInFlight reports whether the provider may still be about to redeliver an event.
func (r *run) isInFlight(event backfills.MissingEvent) bool {
	return event.IsInFlight && r.now().Sub(event.AskedAt) < listingLag
}

// isDue reports whether an event should be fetched now. A user's request gives each event one more attempt.
func (r *run) isDue(event backfills.MissingEvent) bool {
	if r.request != nil {
		return !r.isInFlight(event) && !event.At.Before(r.report.Since)
	}
	return !r.isInFlight(event) && event.Attempts < maxAttempts && r.now().Sub(event.AskedAt) >= r.delayAfter(event.Attempts)
}

// mayProbe reports whether one more event may be fetched while the provider's deliveries fail. Fetching them all would use up their
// attempts and the API's rate limit, and GitLab disables a webhook that fails too often.
func (r *run) mayProbe(outage *backfills.Outage) bool {
	return r.now().Sub(outage.ProbedAt) >= min(r.delayAfter(outage.Probes), max(maxProbeDelay, r.interval))
}

// rankOf orders the events that are due, by their attempts. An event that was too large comes after all others, because it will
// probably fail again, and would then look like an outage.
func rankOf(event *backfills.MissingEvent) int {
	if event.Status == http.StatusRequestEntityTooLarge {
		return maxAttempts + 1 + event.Attempts
	}
	return event.Attempts
}

// fetchDue fetches the events that are due, one at a time. It starts with the oldest of the events that have the lowest rank.
func (r *run) fetchDue(ctx context.Context) error {
	p := r.progress
	var due []*backfills.MissingEvent
	for i, event := range p.Missing {
		if r.isDue(event) {
			due = append(due, &p.Missing[i])
		}
	}
	slices.SortStableFunc(due, func(a, b *backfills.MissingEvent) int { return cmp.Compare(rankOf(a), rankOf(b)) })
	results := map[string]backfills.Result{} // by event id
	defer r.recordResults(results)

	began, ignoresOutage := time.Now(), r.request != nil
	for i, event := range due {
		if time.Since(began) > fetchTime || p.Outage != nil && !ignoresOutage && !r.mayProbe(p.Outage) {
			break
		}
		if i > 0 && !natsio.Sleep(ctx, r.traits.Pause) {
			return context.Cause(ctx)
		}
		result, err := r.fetch(ctx, event)
		if result != "" {
			results[event.EventID] = result
			r.metrics.countFetch(result)
			r.updateOutage(result)
		}
		if err != nil {
			return err
		}
		ignoresOutage = ignoresOutage && result != backfills.Failed
	}
	return nil
}

// fetch makes one attempt. The result is empty if the attempt does not count. An error means that the run must end.
func (r *run) fetch(ctx context.Context, event *backfills.MissingEvent) (backfills.Result, error) {
	event.Refusal = 0
	result, err := r.hook.Fetch(ctx, event.Delivery, r.ledger.store)
	if err != nil {
		switch failure, isOfAPI := errors.AsType[*providerapi.Error](err); {
		case isOfAPI && failure.ConcernsOneEvent():
			err, event.Refusal = nil, failure.Status
		case errors.Is(err, errOverBodyLimit):
			err, event.Status = nil, http.StatusRequestEntityTooLarge
		case ctx.Err() != nil || slices.Contains(uncountedFailures, reasonOf(err)):
			return "", err
		}
		result = backfills.Failed
	} else if result != backfills.Failed {
		r.fetched++
	}
	event.Attempts, event.AskedAt, event.IsInFlight = min(event.Attempts+1, maxAttempts), r.now(), result == backfills.Requested
	return result, err
}

// updateOutage ends an outage after a successful redelivery, and otherwise counts a redelivery that may have failed.
func (r *run) updateOutage(result backfills.Result) {
	switch p := r.progress; {
	case result == backfills.Fetched:
		p.Outage = nil
	case p.Outage != nil && !p.Outage.ProbedAt.Before(r.started): // The redeliveries of one run count as one probe.
	case result == backfills.Failed && r.traits.ListsSuccesses, result == backfills.Requested && p.Outage != nil:
		p.Outage = &backfills.Outage{Probes: cmp.Or(p.Outage, &backfills.Outage{}).Probes + 1, ProbedAt: r.now()}
	}
}

// recordResults removes the events that are no longer missing from the Progress, and adds the results to the report.
func (r *run) recordResults(results map[string]backfills.Result) {
	p := r.progress
	p.Missing = slices.DeleteFunc(p.Missing, func(event backfills.MissingEvent) bool {
		result := results[event.EventID]
		if result == backfills.Skipped && !event.At.Before(p.Checked) {
			p.Skipped = append(p.Skipped, backfills.SkippedEvent{EventID: event.EventID, At: event.At})
		}
		return result == backfills.Fetched || result == backfills.Skipped
	})
	p.Skipped = p.Skipped[max(len(p.Skipped)-maxSkipped, 0):]
	for i, event := range r.report.Events {
		r.report.Events[i].Result = cmp.Or(results[event.ID], event.Result)
	}
}

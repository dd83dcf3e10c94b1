package backfill

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

const (
	// followUpDelay is the time until a run looks for the results of redeliveries.
	followUpDelay = 5 * time.Second
	// After a failed run, the delay doubles from minBackoff to maxBackoff. A shorter interval replaces minBackoff.
	minBackoff, maxBackoff = time.Minute, 15 * time.Minute
)

// status describes the finished run, and schedules the next one.
func (r *run) status(previous backfills.Status) backfills.Status {
	p := r.progress
	status := backfills.Status{Revision: r.revision, Missing: len(p.Missing) + p.Backlog}
	givenUp, keepsFailing := 0, p.Outage != nil && p.Outage.Probes > 1 && status.Missing > 0
	for _, event := range p.Missing {
		keepsFailing = keepsFailing || event.Attempts > 1
		if event.Attempts == maxAttempts && !r.isInFlight(event) {
			givenUp++
		}
	}
	var facts []string
	switch {
	case r.failure != nil:
		status.Reason, facts = reasonOf(r.failure), append(facts, r.failure.Error())
		if r.fetched == 0 {
			status.Failures = 1
			if previous.Revision == r.revision {
				status.Failures += previous.Failures
			}
		}
	case givenUp > 0:
		status.Reason = v1alpha1.ReasonGaveUp
	case status.Missing > 0:
		status.Reason = v1alpha1.ReasonFetching
	}
	status.Message = strings.Join(append(facts, r.describeProgress(givenUp)...), "; ")
	status.IsFailing, status.NextRun = status.Failures > 0 || keepsFailing, r.now().Add(r.nextDelay(status.Failures))
	return status
}

// describeProgress returns the parts of the condition's message that say what is missing, and for which period that is known.
func (r *run) describeProgress(givenUp int) (facts []string) {
	p := r.progress
	until := p.Checked
	if len(p.Missing)+p.Backlog > 0 {
		facts = append(facts, fmt.Sprint("missing events: ", len(p.Missing)+p.Backlog))
	}
	if len(p.Missing) > 0 {
		until = earlier(until, p.Missing[0].At)
	}
	if givenUp > 0 {
		facts = append(facts, fmt.Sprintf("%d of them failed %d times, and only hookjet backfill asks for those again", givenUp, maxAttempts))
	} else if len(p.Missing) > 0 && p.Outage != nil && p.Outage.Probes > 1 {
		facts = append(facts, "the provider's deliveries still fail, so one event at a time is tried")
	}
	if i := slices.IndexFunc(p.Missing, func(event backfills.MissingEvent) bool { return event.Refusal != 0 }); i >= 0 {
		facts = append(facts, fmt.Sprint("the API responded to a request for one of them with ", p.Missing[i].Refusal))
	}
	// The end is rounded down to a minute, so that a short interval does not rewrite the endpoint's status all the time.
	from := p.From.Add(time.Second - 1).Truncate(time.Second)
	if until = until.Truncate(time.Minute); until.After(from) {
		facts = append(facts, fmt.Sprintf("nothing is missing from %s up to %s", from.UTC().Format(time.RFC3339), until.UTC().Format(time.RFC3339)))
	} else if r.failure == nil && len(facts) == 0 {
		facts = append(facts, "no missing event has been found so far")
	}
	if p.Lost > 0 {
		facts = append(facts, fmt.Sprint("earlier events that could not be fetched: ", p.Lost))
	}
	if r.traits.Caveat != "" && r.failure == nil {
		facts = append(facts, r.traits.Caveat)
	}
	return facts
}

// nextDelay returns the time until the next run.
func (r *run) nextDelay(failures int) time.Duration {
	if r.failure != nil {
		delay := min(min(r.interval, minBackoff)<<min(max(failures-1, 0), 10), maxBackoff)
		if failure, is := errors.AsType[*providerapi.Error](r.failure); is {
			return max(delay, failure.RetryAfter)
		}
		return delay
	}
	p, delay := r.progress, r.interval
	for _, event := range p.Missing {
		switch {
		case event.Attempts == 0 && p.Outage == nil:
			delay = min(delay, max(r.traits.Pause, retryInterval))
		case event.Attempts == 0 && !p.Outage.ProbedAt.Before(r.started): // The next listing shows whether the outage is real.
			delay = min(delay, followUpDelay)
		case r.isInFlight(event): // The longer the result takes, the less often it is looked for.
			delay = min(delay, max(followUpDelay, r.now().Sub(event.AskedAt)))
		}
	}
	if p.Backlog > 0 && r.fetched > 0 {
		delay = min(delay, followUpDelay)
	}
	return delay
}

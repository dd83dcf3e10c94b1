package backfill

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

// These are variables so that the tests can lower them.
var (
	// maxMissing limits the missing events in a Progress, which must fit into one NATS message. Later events are listed again.
	maxMissing = 1000
	// maxListed limits the deliveries that one run reads. Older deliveries are never checked.
	maxListed = 100_000
)

// maxRepeatedPages is how many consecutive pages may have no new delivery. One such page is normal for an API that pages by offset.
const maxRepeatedPages = 5

// idPattern limits the ids that are stored and put into URLs.
var idPattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,99}$`)

// listing reads a webhook's deliveries from the newest back to Progress.Checked.
type listing struct {
	*run
	// seen has the Ref of each delivery. known has the ids of the events that were found before, or were skipped.
	seen, known map[string]bool
	// tracked has the index of each event in Progress.Missing whose newest delivery has not been listed yet.
	tracked map[string]int
	// arrived has the ids of the events that have a successful delivery.
	arrived map[string]bool
	// found has the oldest new missing events, newest first. dropped counts the newer ones.
	found   []backfills.MissingEvent
	dropped int
	newest  *providerapi.Delivery
	oldest  time.Time
}

// needsListing reports whether the run lists deliveries. A run that only continues to fetch does not, because a long backlog makes
// the listing long.
func (r *run) needsListing() bool {
	p := r.progress
	hasUntried := slices.ContainsFunc(p.Missing, func(event backfills.MissingEvent) bool { return event.Attempts == 0 })
	return r.request != nil || !hasUntried || p.Outage != nil || r.started.Sub(p.ListedAt) >= r.interval
}

// list updates the Progress from the provider's deliveries. After an error, it keeps the events that it has found, but does not move
// the place.
func (r *run) list(ctx context.Context) error {
	p := r.progress
	l := &listing{run: r, seen: map[string]bool{}, known: map[string]bool{}, tracked: map[string]int{}, arrived: map[string]bool{}}
	for i, event := range p.Missing {
		l.tracked[event.EventID], l.known[event.EventID] = i, true
	}
	for _, event := range p.Skipped {
		l.known[event.EventID] = true
	}
	isComplete, err := l.readPages(ctx)
	l.noteOutage()
	firstLeftOut := l.admit()
	if err != nil {
		return err
	}
	if !isComplete {
		r.log.Warn("backfill skips the oldest deliveries, because there are too many to list", "from", p.Checked, "until", l.oldest)
		p.From, p.Checked = later(p.From, l.oldest), later(p.Checked, l.oldest)
		r.report.Since = later(r.report.Since, l.oldest)
	}
	p.Checked, p.ListedAt = later(p.Checked, earlier(r.started.Add(-listingLag), firstLeftOut)), r.started
	p.Skipped = slices.DeleteFunc(p.Skipped, func(event backfills.SkippedEvent) bool { return event.At.Before(p.Checked) })
	return nil
}

// readPages reports whether it has read every delivery since Progress.Checked.
func (l *listing) readPages(ctx context.Context) (isComplete bool, _ error) {
	since, repeats := l.progress.Checked, 0
	for cursor := ""; len(l.seen) < maxListed; {
		page, err := l.hook.List(ctx, since, cursor)
		if err != nil {
			return false, err
		}
		before := len(l.seen)
		if err := l.readPage(ctx, page.Deliveries); err != nil {
			return false, err
		}
		if page.Next == "" || len(page.Deliveries) > 0 && l.oldest.Before(since) {
			return true, nil
		}
		if repeats++; len(l.seen) > before {
			repeats = 0
		}
		if cursor = page.Next; repeats == maxRepeatedPages {
			return false, providerapi.Invalidf("the API's pages repeat, so its list of deliveries has no end")
		}
	}
	return false, nil
}

func (l *listing) readPage(ctx context.Context, deliveries []providerapi.Delivery) error {
	var failed []backfills.MissingEvent
	for _, d := range deliveries {
		if !idPattern.MatchString(d.EventID) || !idPattern.MatchString(d.Ref) || d.At.Unix() <= 0 || d.At.After(l.started.AddDate(1, 0, 0)) {
			return providerapi.Invalidf("the API lists a delivery without a valid id or time; check spec.backfill.apiURL")
		}
		if l.seen[d.Ref] {
			continue
		}
		l.seen[d.Ref], l.oldest = true, d.At
		if l.newest == nil {
			l.newest = &d
		}
		l.updateTracked(d)
		switch {
		case d.HasArrived:
			l.arrived[d.EventID] = true
		case l.arrived[d.EventID], l.known[d.EventID], d.IsRedelivery, d.IsForOtherHook, l.isIgnored(d):
		case !d.At.Before(l.progress.Checked) && !d.At.After(l.report.Until):
			l.known[d.EventID] = true
			failed = append(failed, backfills.MissingEvent{Delivery: d.Delivery})
		}
	}
	missing, err := l.ledger.withoutStored(ctx, failed)
	if err != nil {
		return err
	}
	l.found = append(l.found, missing...)
	// One more event than can be admitted is kept, because its time is where the next listing must end.
	if excess := len(l.found) - maxMissing - 1; excess > 0 {
		l.found, l.dropped = slices.Delete(l.found, 0, excess), l.dropped+excess
	}
	return nil
}

// updateTracked records the newest delivery of an event that is already known to be missing.
func (l *listing) updateTracked(d providerapi.Delivery) {
	i, isTracked := l.tracked[d.EventID]
	if !isTracked {
		return
	}
	delete(l.tracked, d.EventID)
	if event := &l.progress.Missing[i]; d.Ref != event.Ref {
		event.Ref, event.Status, event.IsInFlight = d.Ref, d.Status, false
	}
}

// isIgnored reports whether spec.eventTypes excludes a delivery. The other rules need the payload.
func (l *listing) isIgnored(d providerapi.Delivery) bool {
	rules := l.Endpoint.Rules
	covers := func(wanted string) bool { return wire.CoversType(wanted, d.Type) }
	return len(rules.EventTypes) > 0 && rules.Event.Type == "" && !slices.ContainsFunc(rules.EventTypes, covers)
}

// noteOutage records whether the provider's newest delivery has failed.
func (l *listing) noteOutage() {
	switch p := l.progress; {
	case l.newest == nil:
	case l.newest.HasArrived || !l.traits.ListsSuccesses:
		p.Outage = nil
	case p.Outage == nil:
		p.Outage = &backfills.Outage{}
	}
}

// admit moves the oldest new events into the Progress. It returns the time of the first event that does not fit, or else the time of
// the run.
func (l *listing) admit() (firstLeftOut time.Time) {
	p := l.progress
	p.Missing = slices.DeleteFunc(p.Missing, func(event backfills.MissingEvent) bool { return l.arrived[event.EventID] })
	if len(p.Missing)+len(l.found) > maxMissing {
		l.giveUp(l.canMakeRoom)
	}
	byTime := func(a, b backfills.MissingEvent) int { return a.At.Compare(b.At) }
	slices.Reverse(l.found)
	slices.SortStableFunc(l.found, byTime)
	room := min(max(maxMissing-len(p.Missing), 0), len(l.found))
	p.Missing, p.Backlog = append(p.Missing, l.found[:room]...), len(l.found)-room+l.dropped
	slices.SortStableFunc(p.Missing, byTime)
	if room < len(l.found) {
		return l.found[room].At
	}
	return l.started
}

// canMakeRoom reports whether an event may be given up early, so that events that keep failing do not hold up newer events.
// No delivery of the event may be listed again as a first delivery, because its attempts would then start over.
func (l *listing) canMakeRoom(event backfills.MissingEvent) bool {
	lastListed := event.At
	if l.traits.HidesRedeliveries {
		lastListed = event.AskedAt.Add(listingLag)
	}
	return event.Attempts >= maxAttempts/2 && lastListed.Before(l.progress.Checked)
}

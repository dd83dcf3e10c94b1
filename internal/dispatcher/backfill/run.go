package backfill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

const (
	// listingLag is how long a provider may take to list a delivery. Each run lists that time again.
	listingLag = 5 * time.Minute
	// minAge is how old a delivery must be before its event counts as missing. Until then, the event may be on its way.
	minAge = 30 * time.Second
	// ttlMargin is the time that a redelivery has to arrive before the ledger could forget the event's id.
	ttlMargin = 10 * time.Minute
)

// run is one run of an endpoint's backfill.
type run struct {
	*worker
	store backfills.Store
	// request is nil for a scheduled run.
	request *backfills.BackfillRequest

	hook     providerapi.Hook
	traits   providerapi.Traits
	ledger   *ledger
	progress *backfills.Progress
	started  time.Time
	// interval is the route's interval, shortened if a delivery could otherwise become too old between two runs.
	interval time.Duration

	report backfills.BackfillReport
	// fetched counts the calls of Fetch that did not fail. failure is the error with which the run ended.
	fetched int
	failure error
}

func (w *worker) newRun(store backfills.Store) *run {
	return &run{worker: w, store: store, interval: w.Interval, report: backfills.BackfillReport{Events: []backfills.BackfillEvent{}}}
}

func (r *run) now() time.Time { return r.backfiller.now() }

// executeAndSave makes the run, and saves its progress and its status. It returns an error only if it cannot record the result.
func (r *run) executeAndSave(ctx context.Context, previous backfills.Status) (backfills.Status, error) {
	r.failure = r.execute(ctx)
	if r.progress == nil {
		return previous, r.failure
	}
	// The progress is also saved for a run that was stopped, so that its attempts count.
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := errors.Join(r.store.SaveProgress(saving, r.Key(), r.progress), context.Cause(ctx)); err != nil {
		r.failure = nil
		return previous, err
	}
	status := r.status(previous)
	r.metrics.countRun(r.failure)
	if status.IsFailing && (!previous.IsFailing || status.Reason != previous.Reason) {
		r.log.Warn("backfill is failing", "reason", status.Reason, "detail", status.Message)
	} else if r.fetched > 0 {
		r.log.Info("backfill has asked for missing events", "count", r.fetched)
	}
	return status, r.store.SaveStatus(ctx, r.Key(), status)
}

// execute finds the missing events, and fetches those that are due. It leaves r.progress nil if it cannot read it.
func (r *run) execute(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // This also closes the ledger.
	progress, err := r.store.Progress(ctx, r.Key())
	if err != nil {
		return err
	}
	r.progress, r.started = progress, r.now()
	r.resume()
	transport := r.backfiller.newTransport(r.worker)
	defer transport.CloseIdleConnections()
	if r.hook, err = providerapi.Open(r.Backfill, transport); err != nil {
		return err
	}
	r.traits, r.ledger = r.hook.Traits(), &ledger{open: r.backfiller.openRecoverer, endpoint: r.Endpoint, hook: r.hook}
	r.limitWindow()
	if err := r.hook.Check(ctx); err != nil {
		return err
	}
	listErr := r.findMissing(ctx)
	r.startReport()
	// A listing that meets an invalid page has still found events, which are then fetched.
	if r.request != nil && r.request.DryRun || listErr != nil && reasonOf(listErr) != v1alpha1.ReasonAPIResponseInvalid {
		return listErr
	}
	if err := r.fetchDue(ctx); listErr == nil {
		return err
	}
	return listErr
}

// resume starts afresh unless the stored progress belongs to this route. An endpoint that is deleted and applied again keeps its
// place, and so gets the events that were sent in between. Another webhook is checked from the start.
func (r *run) resume() {
	destination := fmt.Sprint(r.NamespaceUID, " ", r.Endpoint.Subject, " ", r.Endpoint.Stream)
	source := fmt.Sprint(r.Endpoint.Provider, " ", r.APIURL, " ", r.Hook.OwnerKind, " ", r.Hook.Owner, " ", r.Hook.ID)
	if p := r.progress; p.Destination != destination {
		p.Reset(destination, source, r.Created.Truncate(time.Second)) // Providers list whole seconds.
	} else if p.Source != source {
		p.Reset(destination, source, p.Start)
	}
}

// limitWindow drops what is too old for the ledger or for the provider. For a user's request, it also goes back to the requested time.
func (r *run) limitWindow() {
	p, ttl := r.progress, r.Endpoint.DedupeTTL
	window := min(ttl-min(ttlMargin, ttl/4), r.traits.Retention)
	horizon := r.started.Add(-window)
	r.interval = min(r.Interval, window/2)
	r.giveUp(func(event backfills.MissingEvent) bool { return event.At.Before(horizon) })
	if p.Checked.Before(horizon) {
		p.From, p.Checked = horizon, horizon
	}
	r.report.Until = r.started.Add(-min(minAge, r.interval))
	if r.request == nil {
		return
	}
	r.report.Since = slices.MaxFunc([]time.Time{earlier(r.request.Since, r.report.Until), p.Start, horizon}, time.Time.Compare)
	r.report.Until = later(r.report.Since, r.report.Until)
	p.Checked = earlier(p.Checked, r.report.Since)
	if p.Checked.Before(p.From) {
		p.From, p.Lost = p.Checked, 0
	}
}

// giveUp removes missing events for good, and moves the start of the complete period behind them.
func (r *run) giveUp(isLost func(backfills.MissingEvent) bool) {
	p := r.progress
	p.Missing = slices.DeleteFunc(p.Missing, func(event backfills.MissingEvent) bool {
		if !isLost(event) {
			return false
		}
		p.Lost, p.From = p.Lost+1, later(p.From, event.At.Add(time.Second))
		return true
	})
}

// findMissing removes the missing events that have arrived in any way since the last run, and adds those that the provider lists.
func (r *run) findMissing(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // This frees the ids that were loaded for the lookups.
	if r.progress.Missing, err = r.ledger.withoutStored(ctx, r.progress.Missing); err != nil || !r.needsListing() {
		return err
	}
	return r.list(ctx)
}

// startReport lists the missing events for a user's request.
func (r *run) startReport() {
	if r.request == nil {
		return
	}
	result := backfills.Waiting
	if r.request.DryRun {
		result = backfills.Missing
	}
	for _, e := range r.progress.Missing {
		if !e.At.Before(r.report.Since) {
			r.report.Events = append(r.report.Events, backfills.BackfillEvent{ID: e.EventID, Type: e.Type, SentAt: e.At, Status: e.Status, Result: result})
		}
	}
	r.report.Missing = len(r.report.Events) + r.progress.Backlog
}

// reasonOf returns the reason for the condition. Every error that does not come from the provider's API comes from NATS.
func reasonOf(err error) v1alpha1.Reason {
	if failure, is := errors.AsType[*providerapi.Error](err); is {
		return failure.Reason
	}
	return v1alpha1.ReasonNATSUnavailable
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/store/streamwatch"
)

// idlePeriod is a time in which a sync or a sweep would find nothing to do, unless one of some streams changes.
type idlePeriod struct {
	until   time.Time
	streams []string
	// seen is a listing from before the last sync or sweep, or a later listing in which the streams are unchanged.
	// latest is the last listing that continuesIn has got.
	seen, latest *listing
}

// newIdlePeriod returns a period that lasts until the next full check of a stream, and that depends on that stream and on some others.
func newIdlePeriod(seen *listing, stream string, others []string) *idlePeriod {
	return &idlePeriod{streamwatch.NextFullCheck(stream, time.Now(), fullCheckInterval), append(others, stream), seen, seen}
}

// continuesIn reports whether the period has not ended and a listing shows no change. It is false for a nil period.
//
// It tolerates a single listing in which a stream is missing. A listing is incomplete when NATS is slow, and all workers would then
// add to the load at once.
func (p *idlePeriod) continuesIn(current *listing) bool {
	if p == nil || time.Now().After(p.until) {
		return false
	}
	isTolerated := p.latest == p.seen && current != p.seen && current.isMissingAny(p.streams)
	p.latest = current
	if current.isUnchangedSince(p.seen, p.streams) {
		p.seen = current
		return true
	}
	return isTolerated
}

// idlePeriodAfter returns the period that follows a successful sync, or nil if the worker must keep syncing.
//
// The stream must have been inactive for idleInterval. That gives NATS time to apply a change whose request the worker has observed,
// and it keeps a stream with occasional events from being synced for each event.
func (w *streamWorker) idlePeriodAfter(seen *listing, stream *dlq.Stream, consumers []*dlq.Consumer) *idlePeriod {
	lastSequence := stream.CachedInfo().State.LastSeq
	retirementDue, areConsumersIdle := w.retirer.NextWork(stream), w.finder.AreIdle(consumers)
	if w.activity.take() || lastSequence != w.lastSequence || !areConsumersIdle || time.Now().After(retirementDue) {
		w.activeAt, w.lastSequence = time.Now(), lastSequence
	}
	if time.Since(w.activeAt) < idleInterval {
		return nil
	}
	others := []string{wire.AdvisoryStream(stream.Namespace()), wire.DeadLetterStream(stream.Namespace())}
	for _, c := range consumers {
		if name := wire.DeadLetterStream(c.Owner.Namespace); !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	period := newIdlePeriod(seen, w.name, others)
	if retirementDue.Before(period.until) {
		period.until = retirementDue
	}
	return period
}

// waitIdle returns when the period is over, when the stream or its consumers are active again, or when ctx ends. It makes no call to NATS.
func (w *streamWorker) waitIdle(ctx context.Context, period *idlePeriod) {
	defer w.finder.EndIdle()
	// The receivers broadcast their PubAcks, which shows a new event sooner than the next listing does.
	if stored, err := w.js.Conn().Subscribe(wire.LedgerAcksSubject(w.name)+".*", func(*nats.Msg) { w.activity.send() }); err == nil {
		defer stored.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	}
	over := time.After(time.Until(period.until))
	for isIdle := true; isIdle; {
		select {
		case <-ctx.Done():
			return
		case <-over:
			return
		case <-period.latest.replaced:
			isIdle = period.continuesIn(w.listing.Load())
			w.advanceAges()
		case <-w.activity:
			isIdle = false
		case <-w.syncNow:
			isIdle = false
		}
	}
	w.activeAt = time.Now()
}

// handleConsumerChange makes the worker of a stream sync now, and again after idleInterval.
func (d *dispatcher) handleConsumerChange(stream string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if worker := d.workers[stream]; worker != nil {
		worker.activity.send()
		worker.syncNow.send()
	}
}

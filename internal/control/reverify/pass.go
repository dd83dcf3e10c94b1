package reverify

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/receiver"
)

// maxMended is how many mended requests are collected before their dead letters are removed.
const maxMended = 1 << 16

var errRouteChanged = errors.New("the endpoint or one of its secrets has changed meanwhile; hookjet verifies the rest by itself")

// Retry verifies the selected requests of an endpoint in an inclusive range of sequences, and reports the result of each.
// It returns quarantine.ErrNotServed if the endpoint does not exist or cannot store events.
func (v *Verifier) Retry(
	ctx context.Context, endpoint route.Key, from, through uint64,
	isSelected func(quarantine.Entry) bool, report func(quarantine.Entry, kept.Result),
) error {
	e, exists := v.currentRoutes()[endpoint]
	if !exists || e.Quarantine.Disabled {
		return quarantine.ErrNotServed
	}
	stream, err := v.open(ctx, e)
	if stream == nil {
		return err
	}
	requests := natsio.Range{From: from, Through: through, Filters: []string{quarantine.Requests(e.Namespace, e.Name)}}
	return v.sweep(ctx, e, stream, requests, isSelected, report)
}

// sweep verifies the selected requests of a range, and removes each request that is no longer needed.
func (v *Verifier) sweep(
	ctx context.Context, e route.Endpoint, stream jetstream.Stream, r natsio.Range,
	isSelected func(quarantine.Entry) bool, report func(quarantine.Entry, kept.Result),
) error {
	if !v.sealer.HasKey() {
		return kept.ErrNoKey
	}
	if err := v.sweeps.Acquire(ctx, 1); err != nil {
		return err
	}
	defer v.sweeps.Release(1)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	recoverer, err := receiver.NewRecoverer(ctx, v.js, e, receiver.RecovererOptions{Sealer: v.sealer})
	if err != nil {
		return err
	}
	p := &pass{Verifier: v, endpoint: e, revision: e.Revision(), recoverer: recoverer, report: report, mended: map[int64]bool{}}
	err = quarantine.Sweep(ctx, stream, r, func(items []quarantine.Item) error { return p.verify(ctx, items, isSelected) })
	return errors.Join(err, p.removeDeadLetters(ctx))
}

// pass is the state of one sweep.
type pass struct {
	*Verifier
	endpoint  route.Endpoint
	revision  string
	recoverer *receiver.Recoverer
	report    func(quarantine.Entry, kept.Result)
	// mended has the arrival times, in Unix nanoseconds, of the requests that had failed spec.require and are now stored.
	mended map[int64]bool
}

// verify verifies one batch. It first checks that the route is current, so that a secret verifies nothing once it is removed.
func (p *pass) verify(ctx context.Context, items []quarantine.Item, isSelected func(quarantine.Entry) bool) error {
	if p.currentRoutes()[p.endpoint.Key()].Revision() != p.revision {
		return errRouteChanged
	}
	var opened []*quarantine.Item
	var requests []*kept.Request
	for i := range items {
		if !isSelected(items[i].Entry) {
			continue
		}
		if request, err := p.sealer.Open(p.endpoint.Key(), items[i].Sealed); err != nil {
			p.finish(&items[i], kept.Result{Status: kept.Rejected, Reason: err.Error()})
		} else {
			opened, requests = append(opened, &items[i]), append(requests, request)
		}
	}
	results, err := p.recoverer.Recover(ctx, wire.RecoveredFromQuarantine, requests)
	for i, result := range results {
		p.finish(opened[i], result)
		if len(requests[i].DeadLettered) > 0 && (result.Status == kept.Stored || result.Status == kept.Duplicate) {
			p.mended[requests[i].ReceivedAt.UnixNano()] = true
		}
	}
	if err == nil && len(p.mended) >= maxMended {
		return p.removeDeadLetters(ctx)
	}
	return err
}

func (p *pass) finish(item *quarantine.Item, result kept.Result) {
	item.Remove = result.IsFinal()
	p.results.WithLabelValues(item.Namespace, item.Endpoint, string(result.Status)).Inc()
	p.report(item.Entry, result)
}

// removeDeadLetters removes the dead letters of the mended requests, because their events are now in the event stream.
// A dead letter has the arrival time of its request.
func (p *pass) removeDeadLetters(ctx context.Context) error {
	if len(p.mended) == 0 {
		return nil
	}
	defer clear(p.mended)
	stream, err := natsio.Open(ctx, p.js, wire.DeadLetterStream(p.endpoint.Namespace))
	if err != nil {
		return err
	}
	owner := deadletter.Owner{Namespace: p.endpoint.Namespace, Kind: deadletter.Endpoint, Name: p.endpoint.Name}
	all := natsio.Range{Through: stream.CachedInfo().State.LastSeq, Filters: []string{owner.Subject()}, HeadersOnly: true}
	for letters, err := range natsio.Batches(natsio.Scan(ctx, stream, all), 256) {
		if err == nil {
			err = natsio.Each(letters, func(_ int, letter *natsio.Message) error {
				receivedAt, _ := time.Parse(time.RFC3339, letter.Header.Get(wire.HeaderReceivedAt)) // The zero time matches no request.
				if !p.mended[receivedAt.UnixNano()] {
					return nil
				}
				return natsio.Delete(ctx, stream, letter.Sequence)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

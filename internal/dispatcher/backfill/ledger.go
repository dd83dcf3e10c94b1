package backfill

import (
	"context"
	"errors"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/internal/store/kept"
)

var errOverBodyLimit = errors.New("the event is larger than spec.maxBodySize")

// ledger finds out which events are stored, and stores events. It opens its Recoverers on first use, because each of them loads the
// ids of a whole stream, and most runs find no failed delivery. A Recoverer lasts as long as the context of its first use.
type ledger struct {
	open     OpenRecoverer
	endpoint route.Endpoint
	hook     providerapi.Hook
	// byID has none of the endpoint's rules, because they would misjudge a request that has no payload.
	byID, withRules Recoverer
}

// withoutStored returns the events whose ids are not in the ledger. After an error, it returns all events.
//
// If spec.event.id replaces the provider's id, no event is found. A stored event is then fetched once, and is a duplicate.
func (l *ledger) withoutStored(ctx context.Context, events []backfills.MissingEvent) (_ []backfills.MissingEvent, err error) {
	if len(events) == 0 {
		return nil, nil
	}
	if l.byID == nil {
		endpoint := l.endpoint
		endpoint.Rules = route.Rules{}
		if l.byID, err = l.open(ctx, endpoint); err != nil {
			return events, err
		}
	}
	requests := make([]*kept.Request, len(events))
	for i, event := range events {
		if requests[i], err = l.hook.Identity(ctx, event.Delivery); err != nil {
			return events, err
		}
		// With the current time, the lookup also works if the ledger has evicted older ids. The event then counts as missing.
		requests[i].Verified, requests[i].ReceivedAt = true, time.Now()
	}
	isMissing, err := l.byID.Missing(ctx, requests)
	if err != nil {
		return events, err
	}
	var missing []backfills.MissingEvent
	for i, event := range events {
		if isMissing[i] {
			missing = append(missing, event)
		}
	}
	return missing, nil
}

// store is a providerapi.StoreFunc.
func (l *ledger) store(ctx context.Context, request *kept.Request, dryRun bool) (wasMissing bool, err error) {
	if l.withRules == nil {
		if l.withRules, err = l.open(ctx, l.endpoint); err != nil {
			return false, err
		}
	}
	request.Verified = true // The event comes from the API that the endpoint's owner has named.
	requests, isTooLarge := []*kept.Request{request}, int64(len(request.Body)) > l.endpoint.MaxBodySize
	if dryRun || isTooLarge {
		isMissing, err := l.withRules.Missing(ctx, requests)
		if err != nil || !isMissing[0] {
			return false, err
		}
		if isTooLarge {
			return true, errOverBodyLimit
		}
		return true, nil
	}
	results, err := l.withRules.Recover(ctx, wire.RecoveredByBackfill, requests)
	if err == nil && !results[0].IsFinal() {
		err = errors.New(results[0].Reason)
	}
	return err == nil && results[0].Status == kept.Stored, err
}

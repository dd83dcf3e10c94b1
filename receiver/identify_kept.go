package receiver

import (
	"context"
	"crypto/sha256"
	"strings"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver/internal/bodybudget"
)

// NewIdentifier returns a function that lists all events of an endpoint's kept requests, including the events that the endpoint's
// rules would drop. The function verifies nothing and stores nothing.
func NewIdentifier(ctx context.Context, compiled route.Endpoint) kept.IdentifyFunc {
	compiled.Rules = route.Rules{Event: compiled.Rules.Event}
	e, r := newEndpoint(compiled, nil), &Receiver{budget: bodybudget.NewBudget(2 * DefaultBodyMemory)}
	run := &recovery{ingestion: ingestion{ctx: ctx, receiver: r, endpoint: e}}
	return func(request *kept.Request) (identities []kept.Identity) {
		if e.provider == nil {
			return nil
		}
		req := run.restore(request)
		defer req.release()
		req.original = nil // Otherwise classify would leave out the events that have been stored.
		req.signed.Credentials = &e.credentials
		if req.isCompressed() && req.decompress() != nil {
			return nil
		}
		if req.events, req.problem = e.provider.Identify(&req.signed, req.events); req.problem != nil {
			return nil
		}
		req.classify()
		for _, event := range req.allEvents() {
			identities = append(identities, kept.Identity{
				// The id points into the body, whose buffer is reused.
				ID: strings.Clone(wire.Bounded(req.stableID(&event))), Source: wire.EventSource(e.defaultPath, event.Scope),
				Payload: sha256.Sum256(event.Payload),
			})
		}
		return identities
	}
}

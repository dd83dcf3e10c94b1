package receiver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/ledger"
)

// Recoverer stores the events of one endpoint's kept requests, in a process that serves no webhooks. It runs the steps of the HTTP
// handler, so an event is stored once whichever way it arrives. The endpoint's rate limit does not apply.
type Recoverer struct {
	mu       sync.Mutex
	receiver *Receiver
	endpoint *endpoint
}

// RecovererOptions are the settings of a Recoverer. Each is optional.
type RecovererOptions struct {
	// Sealer lets the Recoverer quarantine a request that verifies, but fails spec.require.
	Sealer *kept.Sealer
	// Providers and Clock are as in Options.
	Providers http.RoundTripper
	Clock     func() time.Time
}

// NewRecoverer returns a Recoverer that works until ctx ends. It fails if the endpoint cannot store events.
//
// The Recoverer loads the ledger of the endpoint's stream when it first needs it, and keeps it in memory until ctx ends.
func NewRecoverer(ctx context.Context, js jetstream.JetStream, compiled route.Endpoint, options RecovererOptions) (*Recoverer, error) {
	e := newEndpoint(compiled, options.Providers)
	if outcome := e.checkReady(); outcome != nil {
		return nil, errors.New(outcome.explain(e.loadErr))
	}
	r, err := New(ctx, js, Options{
		LedgerMemory: recovererLedgerMemory, Sealer: options.Sealer, Clock: options.Clock,
		Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(), // The caller reports the results.
	})
	return &Recoverer{receiver: r, endpoint: e}, err
}

// Recover verifies the requests as of their arrival, applies the endpoint's rules, and stores the events that are new.
// It returns one result for each request, also with an error. An error means that the stream cannot store any event now.
// The caller must not change the requests' bodies afterwards, because a publish that has timed out may still read them.
func (r *Recoverer) Recover(ctx context.Context, source wire.RecoverySource, requests []*kept.Request) ([]kept.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.receiver.recover(ctx, r.endpoint, source, requests)
}

// Missing reports for each request whether it has an event that is not stored, and that the endpoint's rules would not drop.
// It is false for a request that is too old to be recovered, that does not verify, or whose events are malformed. It stores nothing.
func (r *Recoverer) Missing(ctx context.Context, requests []*kept.Request) ([]bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := &recovery{ingestion: ingestion{ctx: ctx, receiver: r.receiver, endpoint: r.endpoint, recovered: wire.RecoveredByBackfill}}
	var lookups []ledger.Lookup
	ends := make([]int, len(requests)) // where the lookups of each request end
	for i, request := range requests {
		req := run.restore(request)
		switch outcome := runSteps(req.checkAge, req.inspectKept, req.awaitLedger); {
		case outcome == nil:
			for j := range req.events {
				lookups = append(lookups, ledger.Lookup{Fingerprint: r.endpoint.fingerprintOf(&req.events[j], req.idOf(&req.events[j]))})
			}
		case outcome.Result == ResultRefused:
			run.err = errors.New(outcome.explain(req.problem))
		}
		req.release()
		if ends[i] = len(lookups); run.err != nil {
			return nil, run.err
		}
	}
	run.deadline = time.Now().Add(recoveryTimeout)
	if len(lookups) > 0 {
		if outcome := run.lookUpExactly(lookups); outcome != nil {
			return nil, errors.New(outcome.explain(run.problem))
		}
	}
	missing, start := make([]bool, len(requests)), 0
	for i, end := range ends {
		missing[i], start = slices.ContainsFunc(lookups[start:end], func(l ledger.Lookup) bool { return !l.Seen }), end
	}
	return missing, nil
}

// Package converge runs the reconcile pass. One pass compiles the endpoints, provisions their streams, gives each subscription
// its consumer, publishes the routes to the pods, and computes the status of every object.
//
// The package uses no Kubernetes client. The controller reads its input from the API server, and `hookjet dev` reads it from files.
//
// Start with Converger.Converge, which calls the steps in order. Each step records its problems, and the files conditions_*.go
// turn those problems into status conditions.
package converge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/route"
)

const (
	// repairInterval is the time until the next pass if nothing triggers a pass earlier.
	repairInterval = 10 * time.Second
	// retryInterval replaces repairInterval when a step has not finished.
	retryInterval = time.Second
	// stepTimeout limits each step that calls NATS, so that a slow NATS cannot delay new routes and revoked secrets for long.
	// The next pass continues the work.
	stepTimeout = 5 * time.Second
)

// Policy holds the settings of an installation.
type Policy struct {
	Endpoints compile.Policy
	Streams   provision.Policy
}

// Pools are the groups of pods that get routes.
type Pools struct {
	Receivers   Pool[route.Endpoint]
	Dispatchers Pool[route.Target]
	// Backfills gives the dispatchers the routes of spec.backfill. It may be nil.
	Backfills Publisher[route.Backfill]
	// StorageRefusals returns the requests that the receivers could not store. It may be nil.
	StorageRefusals func(context.Context) []route.StorageRefusal
}

// Pass is the result of a reconcile pass.
type Pass struct {
	// Changes lists the objects whose status must be updated.
	Changes []Change
	// Next is the time until the next pass is due.
	Next time.Duration
}

// Converger runs reconcile passes. It is not safe for concurrent use.
type Converger struct {
	// Access is nil if applications need no Secret and no account to connect to NATS.
	Access ClientAccess
	// ReadLive confirms that a stream is unused before it is deleted. It is nil if a Snapshot cannot be out of date.
	ReadLive func(ctx context.Context, namespace string) (reclaim.Namespaces, error)

	policy      Policy
	provisioner *provision.Provisioner
	reclaimer   *reclaim.Reclaimer
	pools       Pools
	holds       holdCache
	log         *slog.Logger
	warnings    rate.Sometimes
	// accessSynced is true once this process has updated the accounts of all subscriptions.
	accessSynced bool
	oldestEvents map[types.UID]oldestEvent
	// These maps record since when NATS has been unavailable for each object, as of the previous pass and of the current pass.
	wasUnavailableSince, unavailableSince map[types.UID]time.Time
}

// New returns a Converger that keeps its holds in record.
func New(js jetstream.JetStream, policy Policy, pools Pools, record holds.Store, log *slog.Logger) *Converger {
	// The margin is doubled because the clocks of the receivers may differ.
	policy.Streams.LedgerRetention = policy.Endpoints.DedupeTTL + 2*wire.MaxClockLead
	return &Converger{
		policy: policy, provisioner: &provision.Provisioner{JS: js, Policy: policy.Streams}, pools: pools,
		holds: holdCache{store: record}, log: log, warnings: rate.Sometimes{Interval: 10 * time.Minute},
		reclaimer: &reclaim.Reclaimer{JS: js, LedgerRetention: policy.Streams.LedgerRetention, Log: log},
	}
}

// WatchConsumers lets the passes skip the consumers of streams that have not changed, until ctx ends.
func (c *Converger) WatchConsumers(ctx context.Context) error {
	return c.provisioner.WatchConsumers(ctx)
}

// Converge runs one reconcile pass.
//
// A step that fails blocks only the work that depends on it. The Pass is therefore valid even if there is an error.
// If a route cannot be replaced, the pods keep the previous route.
func (c *Converger) Converge(ctx context.Context, snapshot Snapshot) (Pass, error) {
	routes, routesErr := c.pools.Receivers.Published(ctx)
	targets, targetsErr := c.pools.Dispatchers.Published(ctx)
	if err := errors.Join(routesErr, targetsErr); err != nil {
		return Pass{Next: retryInterval}, fmt.Errorf("reading the routes: %w", err)
	}
	c.wasUnavailableSince, c.unavailableSince = c.unavailableSince, map[types.UID]time.Time{}

	// The holds of a deleted endpoint are recorded before its route is removed. If the controller stops between
	// the two writes, the subject and the path stay reserved.
	holdsErr := c.holds.record(ctx, snapshot.Endpoints, routes)
	snapshot.Holds, snapshot.HoldsUnknown = c.holds.list, !c.holds.isLoaded
	var endpoints []*endpoint
	for _, result := range compile.Compile(snapshot.Objects, routes, c.policy.Endpoints) {
		endpoints = append(endpoints, &endpoint{Result: result, isStarting: !result.Route.Provisioned})
	}

	// A new route stores no event until NATS has confirmed that only the allowed namespaces can read its subject.
	c.provisionStreams(ctx, snapshot, endpoints)
	subscribers, readers, consumersPending := c.provisionConsumers(ctx, snapshot, endpoints)
	revocationPending := checkConsumersRevoked(endpoints, readers)
	hasPlaceholders, routesErr := c.publishRoutes(ctx, endpoints)
	backfillsErr := c.publishBackfills(ctx, snapshot, endpoints)

	accessPending := c.syncAccess(ctx, subscribers)
	dispatchersLag, targetsErr := c.publishTargets(ctx, snapshot, targets, subscribers)
	c.resumeConsumers(ctx, subscribers)
	removalPending := c.awaitRemovedTargets(ctx, subscribers)
	receiversLag, receiversErr := c.awaitReceivers(ctx, endpoints)
	c.checkStoring(ctx, endpoints)
	c.readBackfills(ctx, endpoints)
	if holdsErr == nil {
		holdsErr = c.reviewHolds(ctx, endpoints, routes)
	}
	if holdsErr == nil && routesErr == nil { // Otherwise the receivers may still serve a deleted endpoint.
		c.reclaimStreams(ctx, snapshot, readers)
	}

	pass := Pass{Changes: append(endpointChanges(endpoints), c.subscriptionChanges(subscribers)...), Next: repairInterval}
	isPending := consumersPending || revocationPending || accessPending || removalPending || hasPlaceholders
	if isPending || dispatchersLag || receiversLag || len(c.unavailableSince) > 0 {
		pass.Next = retryInterval
	}
	return pass, errors.Join(holdsErr, routesErr, backfillsErr, targetsErr, receiversErr)
}

// warn logs an error that is not nil. Such an error usually repeats in every pass, so the warnings are rate-limited.
func (c *Converger) warn(message string, err error) {
	if err != nil {
		c.warnings.Do(func() { c.log.Warn(message, "error", err) })
	}
}

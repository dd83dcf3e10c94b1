package converge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

// overdueAfter is how long a run of backfill may be late before the condition stops showing the result of the run before it.
const overdueAfter = 15 * time.Minute

// backfillState holds what a pass knows about an endpoint's backfill.
type backfillState struct {
	revision string
	problem  *compile.Problem
	// status is nil if it could not be read from NATS.
	status *backfills.Status
}

// publishBackfills publishes a route for each endpoint that has spec.backfill. It writes nothing in an installation without backfill.
func (c *Converger) publishBackfills(ctx context.Context, snapshot Snapshot, endpoints []*endpoint) error {
	if c.pools.Backfills == nil {
		return nil
	}
	var routes []route.Backfill
	for _, e := range endpoints {
		if e.Object.Spec.Backfill != nil {
			backfill, problem := compile.Backfill(e.Result, snapshot.Objects, c.policy.Endpoints)
			backfill.NamespaceUID = snapshot.Owners[e.Object.Namespace].UID
			routes, e.backfill = append(routes, backfill), &backfillState{revision: backfill.Revision(), problem: problem}
		}
	}
	published, err := c.pools.Backfills.Published(ctx)
	if err != nil || len(routes) == 0 && len(published) == 0 {
		return err
	}
	omitted, err := c.pools.Backfills.Publish(ctx, routes)
	for _, e := range endpoints {
		if e.backfill != nil {
			e.backfill.problem = cmp.Or(e.backfill.problem, publishProblem(omitted[e.Route.Key()], "endpoints with backfill"))
		}
	}
	return err
}

// readBackfills reads the result of each backfill's last run, which the dispatchers keep in NATS.
func (c *Converger) readBackfills(ctx context.Context, endpoints []*endpoint) {
	running := slices.DeleteFunc(slices.Clone(endpoints), func(e *endpoint) bool { return e.backfill == nil || e.backfill.problem != nil })
	if len(running) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	store, err := backfills.Open(ctx, c.provisioner.JS)
	if err != nil {
		return // The condition Programmed reports the failures of NATS.
	}
	_ = natsio.Each(running, func(_ int, e *endpoint) error {
		if status, err := store.Status(ctx, e.Route.Key()); err == nil {
			e.backfill.status = &status
		}
		return nil
	})
}

// setBackfilled sets or removes the condition Backfilled. While NATS cannot be read, the condition keeps its last message, which
// names its own times.
func (c *conditions) setBackfilled(backfill *backfillState) {
	const kind = v1alpha1.ConditionBackfilled
	setUnknown := func(message string) {
		meta.SetStatusCondition(&c.list, metav1.Condition{
			Type: kind, Status: metav1.ConditionUnknown, Reason: string(v1alpha1.ReasonNotChecked), Message: message, ObservedGeneration: c.generation,
		})
	}
	if backfill == nil {
		meta.RemoveStatusCondition(&c.list, kind)
		return
	}
	switch status, last := backfill.status, meta.FindStatusCondition(c.list, kind); {
	case backfill.problem != nil:
		c.set(kind, backfill.problem, "")
	case status == nil && last != nil && last.ObservedGeneration == c.generation:
	case status == nil:
		setUnknown("the result of the last run cannot be read from NATS")
	case status.Revision != backfill.revision:
		setUnknown("no dispatcher has finished a run with these settings yet; if this lasts, check the hookjet-dispatcher Deployment")
	case time.Since(status.NextRun) > overdueAfter:
		setUnknown(fmt.Sprintf("the run that was due at %s has not finished; check the hookjet-dispatcher Deployment; the run before it said: %s",
			status.NextRun.UTC().Format(time.RFC3339), status.Message))
	case status.Reason != "":
		c.set(kind, &compile.Problem{Reason: status.Reason, Message: status.Message}, "")
	default:
		c.set(kind, nil, status.Message)
	}
}

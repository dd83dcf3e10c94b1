package converge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// endpoint holds the state of one WebhookEndpoint during a pass.
type endpoint struct {
	compile.Result
	// isStarting is true if the receivers did not store the endpoint's events before this pass.
	isStarting bool
	// livePrefix is the subject prefix at which subscriptions watch the endpoint's events. It is empty if no subscription watches.
	livePrefix string
	// Each of these problems is nil unless a step has found it.
	notProgrammed, notWithdrawn, notLoaded, notStoring *compile.Problem
	// storage is nil unless the endpoint has a stream.
	storage *v1alpha1.StorageStatus
	// backfill is nil unless the endpoint has spec.backfill.
	backfill *backfillState
}

// provisionStreams creates or repairs the streams of the endpoints, and decides which routes may store events.
// A route that could store events before this pass keeps that right, unless its stream or subject belongs to someone else.
func (c *Converger) provisionStreams(ctx context.Context, snapshot Snapshot, endpoints []*endpoint) {
	watchers := c.watchers(snapshot)
	var requests []*provision.StreamRequest
	var accepted []*endpoint
	unaccepted := map[string][]string{} // subject filters by namespace
	for _, e := range endpoints {
		if !e.Route.Claimed {
			e.reject(e.NotAccepted)
			unaccepted[e.Object.Namespace] = append(unaccepted[e.Object.Namespace], wire.Below(e.Object.Spec.Target.Subject))
			continue
		}
		request := e.streamRequest(snapshot.Owners[e.Route.Namespace])
		request.Watched = slices.ContainsFunc(watchers[e.Route.Key()], e.allows)
		request.OnlyPushed = !request.Watched && watchers != nil // Without accounts, any program may create a consumer.
		requests, accepted = append(requests, request), append(accepted, e)
	}
	for _, request := range requests {
		request.Unaccepted = unaccepted[request.Owner.Namespace]
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	c.provisioner.Provision(ctx, requests)
	c.warn("NATS does not keep advisories, so an event that is terminated while no dispatcher runs gets no dead letter",
		c.provisioner.KeepAdvisories(ctx, requests))
	c.warn("a namespace has no log of its rejected requests", c.provisioner.KeepRequestLogs(ctx, requests))
	c.warn("a namespace has no quarantine, so the requests that match no secret are not kept", c.provisioner.KeepQuarantines(ctx, requests))

	for i, e := range accepted {
		err := requests[i].Err
		e.livePrefix, e.notProgrammed = requests[i].LivePrefix, problemOf(err)
		switch {
		case err == nil, errors.Is(err, provision.ErrNoBodyStore) && e.notProgrammed.Reason != v1alpha1.ReasonNATSUnavailable:
			e.Route.Provisioned = true
		case errors.Is(err, provision.ErrSubjectHeld):
			e.reject(compile.SubjectHeld(e.Route.Subject))
			c.holds.nextScan = time.Time{} // The record lacks this hold, and a scan of the streams adds it.
		case e.notProgrammed.Reason == v1alpha1.ReasonStreamConflict:
			e.Route.Provisioned = false
		case c.withinGracePeriod(e.Object.UID, e.notProgrammed) && e.Route.Provisioned && e.conditions().isTrue(v1alpha1.ConditionProgrammed):
			e.notProgrammed = nil
		}
	}
	c.readStorage(ctx, accepted)
}

// reject marks the endpoint as not Accepted. The endpoint gets neither its subject nor a stream.
func (e *endpoint) reject(notAccepted *compile.Problem) {
	e.NotAccepted, e.Route.Claimed, e.Route.Provisioned = notAccepted, false, false
	e.notProgrammed = compile.Problemf(v1alpha1.ReasonNotAccepted, "no stream is created for an endpoint that is not Accepted")
}

// watchers returns, for each endpoint, the namespaces of the subscriptions that have their own NATS credentials.
func (c *Converger) watchers(snapshot Snapshot) map[route.Key][]string {
	if c.Access == nil || !c.Access.HasAccounts() {
		return nil
	}
	watchers := map[route.Key][]string{}
	for i := range snapshot.Subscriptions {
		if object := &snapshot.Subscriptions[i]; object.Spec.HTTP == nil {
			key := route.KeyOf(compile.EndpointOf(object))
			watchers[key] = append(watchers[key], object.Namespace)
		}
	}
	return watchers
}

func (e *endpoint) streamRequest(owner streammeta.Owner) *provision.StreamRequest {
	r := e.Route
	request := &provision.StreamRequest{
		Owner: owner, Endpoint: r.Name, Stream: r.Stream, Subject: r.Subject, AllowedNamespaces: e.allowedNamespaces(),
		Limits: provision.Limits{MaxAge: r.MaxAge, MaxBytes: r.MaxBytes}, MaxBodySize: r.MaxBodySize,
	}
	if p := provider.Lookup(r.Provider); p != nil && p.UsesNonces(r.Tolerance) {
		request.NonceAge = r.Tolerance + wire.MaxClockLead + r.NonceGrace()
	}
	if !r.Quarantine.Disabled {
		request.QuarantineAge = r.QuarantineAge()
	}
	return request
}

package converge

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
)

// endpointChanges returns a Change for each endpoint whose status is out of date.
func endpointChanges(endpoints []*endpoint) (changes []Change) {
	for _, e := range endpoints {
		if status := e.status(); !equality.Semantic.DeepEqual(status, e.Object.Status) {
			updated := e.Object.DeepCopy()
			updated.Status = status
			changes = append(changes, newChange(updated, e.Object.Status.Conditions, status.Conditions))
		}
	}
	return changes
}

// conditions returns the conditions that the endpoint had before this pass.
func (e *endpoint) conditions() *conditions {
	return &conditions{slices.Clone(e.Object.Status.Conditions), e.Object.Generation}
}

// status computes the status of the endpoint from the problems that the steps of the pass have found.
func (e *endpoint) status() v1alpha1.WebhookEndpointStatus {
	c := e.conditions()
	c.set(v1alpha1.ConditionAccepted, e.NotAccepted, e.acceptedMessage())
	c.set(v1alpha1.ConditionResolvedRefs, e.Unresolved, "the secrets are usable")
	c.set(v1alpha1.ConditionProgrammed, e.notProgrammed, "the streams exist and the route is published")
	c.set(v1alpha1.ConditionStoring, e.notStoring, "no request is being refused for lack of storage")
	c.set(v1alpha1.ConditionReady, cmp.Or(e.NotAccepted, e.Unresolved, e.notProgrammed, e.notWithdrawn, e.notStoring, e.notLoaded),
		"every ready receiver serves this generation and these secrets")
	c.setBackfilled(e.backfill)

	status := v1alpha1.WebhookEndpointStatus{ObservedGeneration: e.Object.Generation, URL: e.Route.URL(), Conditions: c.list}
	if e.Route.Provisioned {
		status.Subject, status.Stream, status.Storage = wire.Below(e.Route.Subject), e.Route.Stream, e.storage
	}
	secrets := slices.Clip(e.Route.Secrets)
	if e.Route.HandshakeSecret != nil {
		secrets = append(secrets, *e.Route.HandshakeSecret)
	}
	status.Secrets = secretVersions(secrets)
	return status
}

func (e *endpoint) acceptedMessage() string {
	if p, err := provider.For(e.Route.Settings); e.Object.Spec.Tolerance != nil && err == nil && p.Tolerance == 0 {
		return "the spec is valid, but spec.tolerance has no effect: " + p.Name + " signs no timestamp"
	}
	return "the spec is valid"
}

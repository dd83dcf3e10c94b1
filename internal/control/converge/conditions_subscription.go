package converge

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/provision"
)

// subscriptionChanges returns a Change for each subscription whose status is out of date.
func (c *Converger) subscriptionChanges(subscribers []*subscriber) (changes []Change) {
	for _, s := range subscribers {
		notProgrammed := cmp.Or(problemOf(cmp.Or(s.request.Err, s.client.Err)), s.client.Problem, s.targetNotPublished)
		if c.withinGracePeriod(s.Object.UID, notProgrammed) && s.conditions().isTrue(v1alpha1.ConditionProgrammed) {
			continue
		}
		status := s.status(notProgrammed)
		if c.Access != nil && s.client.Stream != "" && notProgrammed == nil {
			status.Secret = wire.ConnectionSecret(s.Object.Name)
		}
		if !equality.Semantic.DeepEqual(status, s.Object.Status) {
			updated := s.Object.DeepCopy()
			updated.Status = status
			changes = append(changes, newChange(updated, s.Object.Status.Conditions, status.Conditions))
		}
	}
	return changes
}

// conditions returns the conditions that the subscription had before this pass.
func (s *subscriber) conditions() *conditions {
	return &conditions{slices.Clone(s.Object.Status.Conditions), s.Object.Generation}
}

// status computes the status of the subscription from the problems that the steps of the pass have found.
func (s *subscriber) status(notProgrammed *compile.Problem) v1alpha1.WebhookSubscriptionStatus {
	request := s.request
	status := v1alpha1.WebhookSubscriptionStatus{ObservedGeneration: s.Object.Generation, SigningSecrets: secretVersions(s.signingSecrets)}
	status.RequestSecrets, status.Credentials = secretVersions(s.requestSecrets), s.client.Credentials
	if request.Err == nil || errors.Is(request.Err, provision.ErrEndpointChanged) {
		status.DeadLetters = new(int64(request.DeadLetters))
	}
	status.Stream = s.consumerStream()
	// Clients bind to the consumer by name. While the consumer is missing, only the status records a name that is not the default.
	if name := s.Subscription.Consumer(); status.Stream != "" || name != wire.Consumer(s.Object.Namespace, s.Object.Name) {
		status.Consumer = name
	}
	if status.Stream != "" && request.Found != nil {
		status.Pending = new(int64(subscription.Pending(request.Found)))
	} else if notProgrammed == nil {
		notProgrammed = compile.Problemf(v1alpha1.ReasonUnresolved, "there is nothing to read until the endpoint can be used")
	}

	ifProgrammed, ifReady := "the consumer matches this generation", "clients can bind to the consumer"
	if request.ResumeFrom != "" && request.FormerName != request.ResumeFrom {
		ifProgrammed += "; subscription " + request.ResumeFrom + " had left no consumer, so this subscription started as spec.startFrom says"
	}
	if s.Subscription.Pushed {
		ifReady = "every ready dispatcher has this generation and these secrets"
	}
	c, unresolved := s.conditions(), cmp.Or(s.Unresolved, s.targetUnresolved)
	c.set(v1alpha1.ConditionResolvedRefs, unresolved, "all references can be used")
	c.set(v1alpha1.ConditionProgrammed, notProgrammed, ifProgrammed)
	c.set(v1alpha1.ConditionReady, cmp.Or(unresolved, notProgrammed, s.targetNotLoaded), ifReady)
	if request.Paused && c.isTrue(v1alpha1.ConditionReady) {
		ready := meta.FindStatusCondition(c.list, v1alpha1.ConditionReady)
		ready.Reason, ready.Message = string(v1alpha1.ReasonPaused), "events wait until spec.paused is unset"
	}
	status.Conditions = c.list
	return status
}

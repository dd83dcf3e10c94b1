package dev

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/converge"
)

// printEndpointChange prints the new state of an endpoint, and its condition Backfilled if the reason has changed. It prints nothing
// if only the message of that condition has changed, which happens after most runs.
func (l *loop) printEndpointChange(change converge.Change, endpoint *v1alpha1.WebhookEndpoint, before []v1alpha1.WebhookEndpoint) {
	const kind = v1alpha1.ConditionBackfilled
	i := slices.IndexFunc(before, func(e v1alpha1.WebhookEndpoint) bool { return e.UID == endpoint.UID })
	oldStatus, newStatus := before[i].Status.DeepCopy(), endpoint.Status.DeepCopy()
	was, is := meta.FindStatusCondition(before[i].Status.Conditions, kind), meta.FindStatusCondition(endpoint.Status.Conditions, kind)
	meta.RemoveStatusCondition(&oldStatus.Conditions, kind)
	meta.RemoveStatusCondition(&newStatus.Conditions, kind)
	oldStatus.Storage, newStatus.Storage = nil, nil // It changes with the traffic.
	if !equality.Semantic.DeepEqual(oldStatus, newStatus) {
		l.printChange(change)
	}
	if is != nil && is.Reason != string(v1alpha1.ReasonNotChecked) && (was == nil || was.Reason != is.Reason) {
		fmt.Fprintf(l.Out, "Backfill of %s/%s: %s: %s\n", endpoint.Namespace, endpoint.Name, is.Reason, is.Message)
	}
}

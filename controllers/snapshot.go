package controllers

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// +kubebuilder:rbac:groups=hookjet.dev,resources=webhookendpoints;webhooksubscriptions,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

// readSnapshot reads the input of a pass. It omits the objects that remain after their namespace was removed by force.
func (r *reconciler) readSnapshot(ctx context.Context) (converge.Snapshot, error) {
	snapshot := converge.Snapshot{Owners: map[string]streammeta.Owner{}}
	var endpoints v1alpha1.WebhookEndpointList
	var subscriptions v1alpha1.WebhookSubscriptionList
	namespaces := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NamespaceList"}}
	err := errors.Join(r.client.List(ctx, &endpoints), r.client.List(ctx, &subscriptions), r.client.List(ctx, &namespaces))
	if err != nil {
		return snapshot, err
	}
	for _, namespace := range namespaces.Items {
		snapshot.Owners[namespace.Name] = ownerOf(&namespace)
	}
	var secrets []types.NamespacedName
	addSecrets := func(namespace string, names []string) {
		for _, name := range names {
			secrets = append(secrets, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	for _, subscription := range subscriptions.Items {
		if _, exists := snapshot.Owners[subscription.Namespace]; exists {
			snapshot.Subscriptions = append(snapshot.Subscriptions, subscription)
			addSecrets(subscription.Namespace, subscription.SecretNames())
		}
	}
	for _, endpoint := range endpoints.Items {
		if _, exists := snapshot.Owners[endpoint.Namespace]; exists {
			snapshot.Endpoints = append(snapshot.Endpoints, endpoint)
			addSecrets(endpoint.Namespace, endpoint.Spec.SecretNames())
		}
	}
	snapshot.Network, err = r.readNetwork(ctx, snapshot.OutboundURLs())
	if err == nil {
		snapshot.Secrets, err = r.secrets.read(ctx, secrets...)
	}
	return snapshot, err
}

func ownerOf(namespace *metav1.PartialObjectMetadata) streammeta.Owner {
	adopts := namespace.Annotations[v1alpha1.AdoptStreamsAnnotation] == "true"
	return streammeta.Owner{Namespace: namespace.Name, UID: string(namespace.UID), Created: namespace.CreationTimestamp.Time, Adopts: adopts}
}

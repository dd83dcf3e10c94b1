package controllers

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// liveReader reads from the API server, and never from the cache.
type liveReader struct{ client.Reader }

// readNamespace returns one namespace with its objects. The result is empty if the namespace does not exist.
func (r liveReader) readNamespace(ctx context.Context, name string) (reclaim.Namespaces, error) {
	namespace := metadataOf("Namespace")
	if err := r.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var endpoints v1alpha1.WebhookEndpointList
	var subscriptions v1alpha1.WebhookSubscriptionList
	err := errors.Join(r.List(ctx, &endpoints, client.InNamespace(name)), r.List(ctx, &subscriptions, client.InNamespace(name)))
	return reclaim.NewNamespaces(map[string]streammeta.Owner{name: ownerOf(namespace)}, endpoints.Items, subscriptions.Items), err
}

package controllers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// secretIndex is the cache index that finds the endpoints and subscriptions that refer to a Secret.
const secretIndex = "secrets"

// everything enqueues the same request for every change.
var everything = handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
	return []reconcile.Request{{}}
})

// quickRetries repeats a failed request after at most ten seconds.
func quickRetries() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, 10*time.Second)
}

// streamChangeDelay returns how long a pass waits after a stream has changed. The dispatchers change the reservations of busy streams
// often, and the delay keeps the passes that follow to a small share of the time.
func (r *reconciler) streamChangeDelay() time.Duration {
	return min(10*time.Duration(r.lastPassTime.Load()), 2*time.Second)
}

// watch registers the watches that trigger a reconcile pass. Every change enqueues the same request, because endpoints share
// subjects, streams and shards and must be reconciled together. A burst of changes therefore causes only one pass.
func (r *reconciler) watch(ctx context.Context, manager ctrl.Manager, conn *nats.Conn) error {
	index := manager.GetFieldIndexer()
	endpointSecrets := func(object client.Object) []string { return object.(*v1alpha1.WebhookEndpoint).Spec.SecretNames() }
	subscriptionSecrets := func(object client.Object) []string { return object.(*v1alpha1.WebhookSubscription).SecretNames() }
	err := errors.Join(
		index.IndexField(ctx, &v1alpha1.WebhookEndpoint{}, secretIndex, endpointSecrets),
		index.IndexField(ctx, &v1alpha1.WebhookSubscription{}, secretIndex, subscriptionSecrets),
		index.IndexField(ctx, metadataOf("Secret"), generatedIndex, indexGenerated),
	)
	if err != nil {
		return err
	}
	inUse := predicate.NewPredicateFuncs(func(secret client.Object) bool {
		isUsedBy := func(users client.ObjectList) bool {
			byName := client.MatchingFields{secretIndex: secret.GetName()}
			err := r.client.List(ctx, users, client.InNamespace(secret.GetNamespace()), byName, client.Limit(1))
			return err != nil || meta.LenList(users) > 0
		}
		return isUsedBy(&v1alpha1.WebhookEndpointList{}) || isUsedBy(&v1alpha1.WebhookSubscriptionList{}) ||
			secret.GetNamespace() == r.ownNamespace || strings.HasSuffix(secret.GetName(), wire.ConnectionSecret(""))
	})
	// A Service triggers a pass only if its namespace has an HTTP subscription. Any other Service can only widen the forbidden
	// range of Service addresses, and that can wait for the next pass.
	mayBeTarget := predicate.NewPredicateFuncs(func(service client.Object) bool {
		var list v1alpha1.WebhookSubscriptionList
		err := r.client.List(ctx, &list, client.InNamespace(service.GetNamespace()), client.UnsafeDisableDeepCopy)
		return err != nil || slices.ContainsFunc(list.Items, func(s v1alpha1.WebhookSubscription) bool { return s.Spec.HTTP != nil })
	})
	fromNATS := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{}) // The receivers need their shards even if there are no endpoints.
		return errors.Join(
			r.converger.WatchConsumers(ctx),
			streammeta.OnChange(ctx, conn, func() { queue.AddAfter(reconcile.Request{}, r.streamChangeDelay()) }),
			converge.OnHandshakeToken(ctx, conn, func(token converge.HandshakeToken) {
				if err := r.storeHandshakeToken(ctx, token); err != nil {
					manager.GetLogger().Error(err, "cannot keep an offered secret", "endpoint", token.Endpoint)
				}
			}),
		)
	})
	return ctrl.NewControllerManagedBy(manager).
		Named("webhookendpoint").
		Watches(&v1alpha1.WebhookEndpoint{}, everything, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.WebhookSubscription{}, everything, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&corev1.Secret{}, everything, builder.WithPredicates(inUse)).
		WatchesMetadata(&corev1.Namespace{}, everything).
		Watches(&corev1.Service{}, everything, builder.WithPredicates(mayBeTarget)).
		Watches(&corev1.Pod{}, everything).
		WatchesRawSource(fromNATS).
		WatchesRawSource(r.addresses).
		WatchesRawSource(r.access).
		WithOptions(controller.Options{RateLimiter: quickRetries()}).
		Complete(r)
}

package kube

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// WatchRoutes calls apply with all routes after each change, until ctx ends. It watches the Secrets that carry the routes,
// because a mounted Secret can be a minute out of date.
//
// The first call waits until every shard is loaded, because otherwise existing endpoints would return 404.
// While the API server is down or a shard is deleted, the last routes stay in force.
func WatchRoutes[R route.Route[R]](ctx context.Context, config *rest.Config, namespace string, log *slog.Logger, apply func([]R)) error {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	shards := map[string]map[route.Key]R{}
	load := func(secret *corev1.Secret) {
		mu.Lock()
		defer mu.Unlock()
		routes, err := route.Unpack(secret.Data, shards[secret.Name])
		if err != nil {
			log.Error("cannot read some routes; each keeps its last good version if that is safe, and otherwise is not served",
				"secret", secret.Name, "error", err)
		}
		shards[secret.Name] = routes
		if len(shards) < route.ShardCount {
			return
		}
		var all []R
		for _, shard := range shards {
			all = slices.AppendSeq(all, maps.Values(shard))
		}
		apply(all)
		log.Info("loaded routes", "count", len(all))
	}
	for i := range route.ShardCount {
		watchSecret(ctx, client, namespace, route.ShardName[R](i), load)
	}
	return nil
}

// watchSecret calls load with each version of one Secret. Each Secret needs its own watch, because the pod's Role lists the
// Secrets by name, and such a Role allows only watches of a single name.
func watchSecret(ctx context.Context, client corev1client.CoreV1Interface, namespace, name string, load func(*corev1.Secret)) {
	byName := fields.OneTermEqualSelector("metadata.name", name)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), "secrets", namespace, byName),
		ObjectType:    &corev1.Secret{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(secret any) { load(secret.(*corev1.Secret)) },
			UpdateFunc: func(_, secret any) { load(secret.(*corev1.Secret)) },
		},
	})
	go informer.RunWithContext(ctx)
}

// WatchAddresses calls apply with the cluster's addresses after each change, until ctx ends. Before it returns, it calls apply once
// to say that the addresses are unknown. While the API server is down or the Secret is deleted, the last addresses stay in force.
func WatchAddresses(ctx context.Context, config *rest.Config, namespace string, apply func(*route.ClusterAddresses)) error {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	const notRead = "the dispatcher has not yet read Secret " + route.AddressesSecret + ", which the controller writes"
	apply(&route.ClusterAddresses{Unknown: notRead})
	watchSecret(ctx, client, namespace, route.AddressesSecret, func(s *corev1.Secret) { apply(route.DecodeClusterAddresses(s.Data)) })
	return nil
}

// WatchSealingKey keeps a sealer's key current until ctx ends. While the API server is down or the Secret is deleted, the last key
// stays in force.
func WatchSealingKey(ctx context.Context, config *rest.Config, namespace string, sealer *kept.Sealer) error {
	client, err := corev1client.NewForConfig(config)
	if err == nil {
		watchSecret(ctx, client, namespace, kept.KeySecret, func(s *corev1.Secret) { sealer.SetKey(s.Data[kept.KeyName]) })
	}
	return err
}

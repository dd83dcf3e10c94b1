//go:build chaos && linux

package chaos

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/test/testkit"
)

// The subscribers. Each starts with a subscription of its own name. The workers pull billing's events, and the others use HTTP.
const (
	billing = "billing"
	web     = "web"
	chat    = "chat"
	ordered = "ordered"
	builds  = "builds"
)

var (
	subscribers = []string{billing, web, chat, ordered, builds}
	// subscribersOf lists the subscribers of each endpoint.
	subscribersOf = map[string][]string{"github": {billing, web}, "sendgrid": {chat, ordered}, onceEndpoint: {builds}}
	// eventSubjects match what the senders send, and no filler.
	eventSubjects = []string{"shop.github.pull_request.>", "shop.sendgrid.>", "shop." + onceEndpoint + ".>"}
)

// providersSecret has the secret of each provider, under the provider's name.
const providersSecret = "providers"

// consumerOf names a subscriber's consumer, which keeps its name when the subscription is renamed.
func consumerOf(subscriber string) string { return wire.Consumer(namespace, subscriber) }

// objects are the manifests as they were last applied.
type objects struct {
	// client is the test's own Kubernetes client. No fault affects its connection.
	client    client.Client
	endpoints map[string]*v1alpha1.WebhookEndpoint
	// subscriptions are by subscriber.
	subscriptions map[string]*v1alpha1.WebhookSubscription
}

func init() { log.SetLogger(logr.Discard()) }

func (in *installation) startKubernetes() (kubeconfig string) {
	cluster := &envtest.Environment{
		CRDDirectoryPaths: []string{repository + "charts/hookjet/files/crds"}, UseExistingCluster: new(false), ControlPlaneStartTimeout: time.Minute,
	}
	cluster.ControlPlane.GetAPIServer().Configure().Set("shutdown-watch-termination-grace-period", "1s")
	direct := testkit.Must(cluster.Start())
	in.Cleanup(func() { _ = cluster.Stop() })
	scheme := runtime.NewScheme()
	testkit.Check(in, corev1.AddToScheme(scheme))
	testkit.Check(in, v1alpha1.AddToScheme(scheme))
	in.client = testkit.Must(client.New(direct, client.Options{Scheme: scheme}))

	config := testkit.Must(clientcmd.Load(cluster.KubeConfig))
	for _, server := range config.Clusters {
		server.InsecureSkipTLSVerify, server.CertificateAuthorityData = true, nil // Its certificate is too new for a clock that is behind.
		server.Server = "https://" + in.connect("all to Kubernetes", strings.Trim(strings.TrimPrefix(server.Server, "https:"), "/"))[0]
	}
	in.kubernetes, in.links = in.links[len(in.links)-1], in.links[:len(in.links)-1]
	kubeconfig = filepath.Join(in.TempDir(), "kubeconfig")
	testkit.Check(in, clientcmd.WriteToFile(*config, kubeconfig))
	return kubeconfig
}

func (in *installation) createObjects(applicationURL, apiURL string) {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	in.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	in.create(&corev1.Secret{ObjectMeta: named(providersSecret), StringData: map[string]string{
		"github":   githubSecret,
		"sendgrid": base64.StdEncoding.EncodeToString(testkit.Must(x509.MarshalPKIXPublicKey(sendGridKey.Public()))),
	}})
	in.endpoints, in.subscriptions = map[string]*v1alpha1.WebhookEndpoint{}, map[string]*v1alpha1.WebhookSubscription{}
	for endpoint, subscribers := range subscribersOf {
		in.endpoints[endpoint] = &v1alpha1.WebhookEndpoint{ObjectMeta: named(endpoint), Spec: v1alpha1.WebhookEndpointSpec{
			Provider:       providerOf(endpoint),
			SecretRefs:     []v1alpha1.SecretKeyRef{{Name: providersSecret, Key: providerOf(endpoint)}},
			Target:         v1alpha1.Target{Subject: namespace + "." + endpoint},
			ForwardHeaders: []v1alpha1.HeaderName{startHeader},
		}}
		if endpoint == onceEndpoint {
			in.endpoints[endpoint].Spec.Backfill = in.createBackfill(apiURL)
		}
		in.create(in.endpoints[endpoint])
		for _, subscriber := range subscribers {
			spec := v1alpha1.WebhookSubscriptionSpec{
				EndpointRef: v1alpha1.EndpointRef{Name: v1alpha1.DNSLabel(endpoint)},
				EventTypes:  []v1alpha1.EventType{"pull_request", "delivered"},
				Retry:       v1alpha1.Retry{Schedule: []metav1.Duration{{Duration: 2 * time.Second}, {Duration: 2 * time.Second}}},
			}
			if subscriber != billing {
				spec.HTTP = &v1alpha1.HTTPDelivery{URL: applicationURL + "/" + subscriber, Timeout: &metav1.Duration{Duration: 3 * time.Second}}
			}
			if subscriber == ordered {
				spec.HTTP.Ordering = &v1alpha1.Ordering{Key: v1alpha1.Expression(in.history.keys.expression())}
			}
			in.subscriptions[subscriber] = &v1alpha1.WebhookSubscription{ObjectMeta: named(subscriber), Spec: spec}
			in.create(in.subscriptions[subscriber])
		}
	}
}

// create leaves the manifest unchanged, so that it can be applied again. It waits while an earlier object of that name is being deleted.
func (in *installation) create(manifest client.Object) {
	testkit.Eventually(in, func() error { return in.client.Create(in.Context(), manifest.DeepCopyObject().(client.Object)) })
}

func (in *installation) remove(manifest client.Object) {
	testkit.Check(in, in.client.Delete(in.Context(), manifest))
}

// checkObjects returns an error unless every object is Programmed, and each subscription names its subscriber's consumer.
func (in *installation) checkObjects(ctx context.Context) error {
	for name, manifest := range in.endpoints {
		var endpoint v1alpha1.WebhookEndpoint
		if err := in.client.Get(ctx, client.ObjectKeyFromObject(manifest), &endpoint); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(endpoint.Status.Conditions, "Programmed") {
			return fmt.Errorf("endpoint %s has the status %+v", name, endpoint.Status)
		}
	}
	for subscriber, manifest := range in.subscriptions {
		var subscription v1alpha1.WebhookSubscription
		if err := in.client.Get(ctx, client.ObjectKeyFromObject(manifest), &subscription); err != nil {
			return err
		}
		if status := subscription.Status; !meta.IsStatusConditionTrue(status.Conditions, "Programmed") || status.Consumer != consumerOf(subscriber) {
			return fmt.Errorf("subscription %s has the status %+v", manifest.Name, status)
		}
	}
	return nil
}

// objectFaults delete objects and apply them again, as GitOps tools do, or rename them. One fault puts a wrong secret in place.
func (in *installation) objectFaults() []fault {
	resources := []string{"objects"}
	anyEndpoint := func() string { return slices.Sorted(maps.Keys(in.endpoints))[in.random.IntN(len(in.endpoints))] }
	anySubscriber := func() string { return subscribers[in.random.IntN(len(subscribers))] }
	return []fault{
		{"reapply an endpoint", resources, func() (string, func()) {
			name := anyEndpoint()
			return name, in.reapply(in.endpoints[name])
		}},
		{"reapply a subscription", resources, func() (string, func()) {
			manifest := in.subscriptions[anySubscriber()]
			return manifest.Name, in.reapply(manifest)
		}},
		{"reapply an endpoint and its subscriptions", resources, func() (string, func()) {
			name := anyEndpoint()
			manifests := []client.Object{in.endpoints[name]}
			for _, subscriber := range subscribersOf[name] {
				manifests = append(manifests, in.subscriptions[subscriber])
			}
			in.random.Shuffle(len(manifests), reflect.Swapper(manifests))
			return name, in.reapply(manifests...)
		}},
		{"rename a subscription", resources, func() (string, func()) { return in.rename(anySubscriber()) }},
		{"use a wrong secret", []string{"secret"}, func() (string, func()) {
			in.setGitHubSecret("wrong")
			return "for GitHub", func() { in.setGitHubSecret(githubSecret) }
		}},
	}
}

func (in *installation) setGitHubSecret(value string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: providersSecret}}
	patch := client.MergeFrom(secret.DeepCopy())
	secret.StringData = map[string]string{"github": value}
	testkit.Check(in, in.client.Patch(in.Context(), secret, patch))
}

// rename applies a subscriber's subscription under a new name and deletes the old one, in either order.
// The second step is the healing. The new name starts with the subscriber's, by which its dead letters are found.
func (in *installation) rename(subscriber string) (what string, heal func()) {
	in.noteConsumers()
	old := in.subscriptions[subscriber]
	renamed := old.DeepCopy()
	renamed.Name, renamed.Spec.ResumeFrom = fmt.Sprint(subscriber, "-", in.injected), v1alpha1.DNSLabel(old.Name)
	in.subscriptions[subscriber] = renamed
	steps := []func(){func() { in.create(renamed) }, func() { in.remove(old) }}
	in.random.Shuffle(len(steps), reflect.Swapper(steps))
	steps[0]()
	return old.Name + " to " + renamed.Name, func() {
		steps[1]()
		if subscriber == billing {
			in.redeployWorkers(renamed.Name)
		}
	}
}

// reapply deletes objects. Healing applies them again.
func (in *installation) reapply(manifests ...client.Object) (heal func()) {
	in.noteConsumers()
	for _, manifest := range manifests {
		in.remove(manifest)
	}
	return func() {
		for _, manifest := range manifests {
			in.create(manifest)
		}
	}
}

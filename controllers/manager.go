// Package controllers connects the reconcile pass to Kubernetes. It watches the cluster, passes the objects to package converge,
// and writes the resulting statuses, Events and Secrets. The decisions, including all conditions, are made in internal/control.
//
// Start with Run, and then read reconciler.Reconcile.
package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/kube"
	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/process"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// Options are the controller's settings.
type Options struct {
	// Namespace is the namespace of hookjet's pods, of the Secrets with their routes, and of the leader's lease.
	Namespace     string
	Policy        converge.Policy
	LeaderElect   bool
	ProbeListen   string
	MetricsListen string
	// APIListen is the address of the management API, or "0" to disable the API.
	APIListen      string
	APICertificate tls.Certificate
	Connection     Connection
	Log            *slog.Logger
}

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=hookjet-system,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups="",namespace=hookjet-system,resources=events,verbs=create;patch

// Run runs the controller and the management API until ctx ends.
func Run(ctx context.Context, config *rest.Config, js jetstream.JetStream, options Options) error {
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                        Scheme(),
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              "hookjet-controller",
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
		RetryPeriod:                   new(time.Second),
		HealthProbeBindAddress:        options.ProbeListen,
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsListen},
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}:  {Transform: trimSecret},
				&corev1.Service{}: {Transform: trimService},
				&corev1.Pod{}: {
					Namespaces: map[string]cache.Config{options.Namespace: {}},
					Label:      labels.SelectorFromSet(labels.Set{kube.NameLabel: "hookjet"}),
				},
			},
		},
	})
	if err != nil {
		return err
	}
	own := metadataOf("Namespace")
	if err := manager.GetAPIReader().Get(ctx, client.ObjectKey{Name: options.Namespace}, own); err != nil {
		return fmt.Errorf("reading the controller's own namespace: %w", err)
	}
	options.Policy.Streams.Installation = string(own.UID)
	liveOptions := client.Options{Scheme: manager.GetScheme(), HTTPClient: manager.GetHTTPClient(), Mapper: manager.GetRESTMapper()}
	live, err := client.New(config, liveOptions)
	if err != nil {
		return err
	}
	sealer := new(kept.Sealer)
	verifier, err := addVerifier(ctx, manager, js, sealer, options)
	if err != nil {
		return err
	}
	rotator, err := newRotator(manager, live, options)
	if err != nil {
		return err
	}
	record := holdStore{live, options.Namespace}
	passes := newReconciler(manager, js, record, options)
	api := &management.Server{
		JS: js, Holds: record, Sealer: sealer, Verifier: verifier, Rotator: rotator, Installation: passes.converger.Installation(),
	}
	conns := []*nats.Conn{js.Conn()}
	if issuer := options.Connection.Issuer; issuer != nil {
		conns = append(conns, issuer.System)
	}
	// A replica is ready even if it is not the leader and cannot reach NATS.
	err = errors.Join(
		manager.AddHealthzCheck("connection", func(*http.Request) error { return process.Liveness(conns...)() }),
		manager.AddReadyzCheck("ping", healthz.Ping),
		passes.watch(ctx, manager, js.Conn()),
		addManagementAPI(manager, live, api, options),
	)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

// Scheme returns a scheme with all kinds that the controller uses.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	return scheme
}

// trimSecret removes the annotations and labels that the controller does not need before a Secret's metadata is cached.
// This matters because `kubectl apply` stores a copy of the Secret's data in an annotation.
func trimSecret(object any) (any, error) {
	if secret, ok := object.(*metav1.PartialObjectMetadata); ok {
		secret.ManagedFields = nil
		if isGenerated(secret) {
			secret.Annotations = map[string]string{unusedSinceAnnotation: secret.Annotations[unusedSinceAnnotation]}
		} else {
			secret.Annotations, secret.Labels = nil, nil
		}
	}
	return object, nil
}

package controllers

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/route"
)

// parallelCalls limits the number of concurrent requests to the API server.
const parallelCalls = 8

// +kubebuilder:rbac:groups=hookjet.dev,resources=webhookendpoints/status;webhooksubscriptions/status,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// reconciler reads the objects from Kubernetes, runs a reconcile pass, and writes the statuses and Events.
type reconciler struct {
	client    client.Client
	secrets   *secretCache
	addresses *addressTracker
	access    *clientAccess
	converger *converge.Converger
	events    events.EventRecorder
	// ownNamespace is the namespace in which hookjet runs. apiServer is the URL at which the controller reaches Kubernetes.
	ownNamespace, apiServer string
	// lastPassTime is how long the last pass took, as a time.Duration.
	lastPassTime atomic.Int64
}

func newReconciler(manager ctrl.Manager, js jetstream.JetStream, record holds.Store, options Options) *reconciler {
	receivers := &pool[route.Endpoint]{component: "receiver", namespace: options.Namespace, secrets: newSecretCache(manager)}
	dispatchers := &pool[route.Target]{component: "dispatcher", namespace: options.Namespace, secrets: newSecretCache(manager)}
	pools := converge.Pools{Receivers: receivers, Dispatchers: dispatchers, StorageRefusals: receivers.storageRefusals}
	pools.Backfills = &pool[route.Backfill]{component: "dispatcher", namespace: options.Namespace, secrets: newSecretCache(manager)}
	converger := converge.New(js, options.Policy, pools, record, options.Log)
	access := &clientAccess{Connection: options.Connection, secrets: newSecretCache(manager)}
	converger.Access = access
	converger.ReadLive = liveReader{manager.GetAPIReader()}.readNamespace
	return &reconciler{
		client:       manager.GetClient(),
		secrets:      newSecretCache(manager),
		addresses:    &addressTracker{config: manager.GetConfig(), secrets: newSecretCache(manager), namespace: options.Namespace},
		access:       access,
		converger:    converger,
		events:       manager.GetEventRecorder("hookjet-controller"),
		ownNamespace: options.Namespace, apiServer: manager.GetConfig().Host,
	}
}

// Reconcile runs one pass over all objects.
func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	started := time.Now()
	defer func() { r.lastPassTime.Store(int64(time.Since(started))) }()
	snapshot, err := r.readSnapshot(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	r.generateSigningSecrets(ctx, snapshot)
	pass, passErr := r.converger.Converge(ctx, snapshot)
	outdated, err := r.writeStatuses(ctx, pass.Changes)
	if err := r.expireSigningSecrets(ctx, snapshot); err != nil { // Nothing depends on this step, and the next pass retries.
		ctrl.LoggerFrom(ctx).Error(err, "cannot keep or delete a generated signing secret")
	}
	switch {
	case err != nil:
		return ctrl.Result{}, errors.Join(passErr, fmt.Errorf("writing status: %w", err))
	case passErr != nil:
		return ctrl.Result{}, passErr
	case outdated:
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	default:
		return ctrl.Result{RequeueAfter: pass.Next}, nil
	}
}

// writeStatuses writes the statuses and records their Events. It reports whether some object was modified during the pass.
func (r *reconciler) writeStatuses(ctx context.Context, changes []converge.Change) (bool, error) {
	var outdated atomic.Bool
	var writes errgroup.Group
	writes.SetLimit(parallelCalls)
	for _, change := range changes {
		writes.Go(func() error {
			err := r.client.Status().Update(ctx, change.Object)
			if apierrors.IsConflict(err) {
				outdated.Store(true)
				return nil
			}
			if err == nil && change.EmitEvent {
				r.recordEvent(change)
			}
			return client.IgnoreNotFound(err)
		})
	}
	err := writes.Wait()
	return outdated.Load(), err
}

// recordEvent records an Event with the reason and the message of an object's Ready condition.
func (r *reconciler) recordEvent(change converge.Change) {
	kind := corev1.EventTypeWarning
	if change.Ready.Status == metav1.ConditionTrue {
		kind = corev1.EventTypeNormal
	}
	r.events.Eventf(change.Object, nil, kind, change.Ready.Reason, "Reconcile", "%s", change.Ready.Message)
}

// metadataOf returns an empty object into which only the metadata of a core object is read.
func metadataOf(coreKind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: coreKind}}
}

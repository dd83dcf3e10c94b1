package dev

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/dev/manifest"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ownerUID is the UID of every namespace. Files have no Namespace objects that could supply a real UID.
const ownerUID = "dev"

// loop is the control loop of `hookjet dev`. It reconciles the objects in the manifest files, as the controller reconciles the
// objects in a cluster.
type loop struct {
	Options
	// current holds the objects of the last reconcile pass. The management API reads it without waiting for mu.
	current atomic.Pointer[compile.Objects]

	// mu must be held to load the manifests or to run a reconcile pass.
	mu        sync.Mutex
	store     manifest.Store
	converger *converge.Converger
	changed   chan struct{}
	network   compile.Network
	forwards  map[types.NamespacedName]*v1alpha1.WebhookSubscription
}

// run reconciles after each edit, after each change in NATS, and when the next pass is due. It returns when ctx ends.
func (l *loop) run(ctx context.Context, edited <-chan struct{}, next time.Duration) {
	for {
		isEdited := false
		select {
		case <-ctx.Done():
			return
		case <-edited:
			isEdited = true
		case <-l.changed:
		case <-time.After(next):
		}
		l.mu.Lock()
		if isEdited {
			l.reload()
		}
		next = l.reconcile(ctx)
		l.mu.Unlock()
	}
}

// load reads the user's manifests, and the manifests of the webhooks that were registered through the API.
func (l *loop) load() error {
	paths, registered := slices.Clip(l.Manifests), filepath.Join(l.DataDir, webhooksDir)
	if _, err := os.Stat(registered); err == nil {
		paths = append(paths, registered)
	}
	return l.store.Load(paths)
}

// reload loads the manifests again, and prints any errors. An invalid object keeps its last valid version.
func (l *loop) reload() {
	if err := l.load(); err != nil {
		fmt.Fprintf(l.Out, "Not applied, so the last valid version stays:\n%v\n", err)
	}
}

// reconcile runs one reconcile pass, stores the new statuses, and returns the time until the next pass is due.
func (l *loop) reconcile(ctx context.Context) time.Duration {
	snapshot := converge.Snapshot{Objects: l.store.Objects(), Owners: map[string]streammeta.Owner{}}
	snapshot.Network = l.network
	l.addForwards(&snapshot)
	l.addSigningSecrets(snapshot)
	for _, namespace := range snapshot.Namespaces() {
		snapshot.Owners[namespace] = streammeta.Owner{Namespace: namespace, UID: ownerUID}
	}
	pass, _ := l.converger.Converge(ctx, snapshot) // Only the pools and the hold store can fail, and they are in memory here.
	for _, change := range pass.Changes {
		if forward, is := change.Object.(*v1alpha1.WebhookSubscription); is && isForward(forward) {
			l.forwards[types.NamespacedName{Namespace: forward.Namespace, Name: forward.Name}] = forward
		} else {
			l.store.UpdateStatus(change.Object)
		}
		if endpoint, is := change.Object.(*v1alpha1.WebhookEndpoint); is {
			l.printEndpointChange(change, endpoint, snapshot.Endpoints)
		} else {
			l.printChange(change)
		}
	}
	after := converge.Snapshot{Objects: l.store.Objects()}
	l.addForwards(&after)
	l.current.Store(&after.Objects)
	return pass.Next
}

// printChange prints the new state of an endpoint or a subscription.
func (l *loop) printChange(change converge.Change) {
	name, state := change.Object.GetNamespace()+"/"+change.Object.GetName(), ""
	switch object := change.Object.(type) {
	case *v1alpha1.WebhookEndpoint:
		name, state = "Endpoint "+name, "POST "+object.Status.URL+" -> "+object.Status.Subject
	case *v1alpha1.WebhookSubscription:
		if !change.EmitEvent {
			return // Only the subscription's counts have changed.
		}
		name, state = "Subscription "+name, "consumer "+object.Status.Consumer+" on stream "+object.Status.Stream
		if object.Spec.HTTP != nil {
			state = "POST " + wire.Printable(object.Spec.HTTP.URL)
		}
		secret := types.NamespacedName{Namespace: object.Namespace, Name: object.GeneratedSecret()}
		if secret.Name != "" && l.store.Objects().Secrets[secret] == nil {
			state += ", signed with the secret in " + l.signingFile(object)
		} else if isForward(object) && l.ForwardAsProvider {
			state += ", signed as the provider with the endpoint's secret"
		}
	}
	if ready := change.Ready; ready.Status == metav1.ConditionTrue {
		fmt.Fprintf(l.Out, "%s is %s: %s\n", name, ready.Reason, state)
	} else {
		fmt.Fprintf(l.Out, "%s is not Ready: %s: %s (%s)\n", name, ready.Reason, ready.Message, l.originOf(change.Object))
	}
}

// originOf returns the file or the flag that defines an object.
func (l *loop) originOf(object metav1.Object) string {
	if isForward(object) {
		return "--forward"
	}
	return l.store.FileOf(object)
}

func (l *loop) printHandshakeToken(token converge.HandshakeToken) {
	fmt.Fprintf(l.Out, "Endpoint %s was offered a secret by an unverified request: %s\n", token.Endpoint, wire.Printable(token.Secret))
}

// trySend sends a value if the channel has capacity, and reports whether it did.
func trySend[T any](channel chan<- T, value T) bool {
	select {
	case channel <- value:
		return true
	default:
		return false
	}
}

// localPool is a converge pool with one member: the receiver or the HTTP pusher of this process.
type localPool[R route.Route[R]] struct {
	// member is nil if the pool is only used to publish.
	member interface {
		Apply([]R)
		Revisions() route.Revisions
	}
	// onPublish, if set, also gets the routes.
	onPublish func([]R)
	serving   map[route.Key]R
}

func (l *localPool[R]) Published(context.Context) (map[route.Key]R, error) { return l.serving, nil }

func (l *localPool[R]) Publish(_ context.Context, routes []R) (map[route.Key]error, error) {
	l.serving = make(map[route.Key]R, len(routes))
	for _, r := range routes {
		l.serving[r.Key()] = r
	}
	if l.member != nil {
		l.member.Apply(routes)
	}
	if l.onPublish != nil {
		l.onPublish(routes)
	}
	return nil, nil
}

func (l *localPool[R]) LoadedRevisions(context.Context) ([]converge.Report, error) {
	return []converge.Report{{Name: "dev", Revisions: l.member.Revisions()}}, nil
}

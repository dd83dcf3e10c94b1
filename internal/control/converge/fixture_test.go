package converge_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

// pool stands in for the route Secrets and for one pod, which loads each route at once unless it is frozen.
type pool[R route.Route[R]] struct {
	serving  map[route.Key]R
	loaded   route.Revisions
	isFrozen bool
}

func (p *pool[R]) Published(context.Context) (map[route.Key]R, error) { return p.serving, nil }

func (p *pool[R]) Publish(_ context.Context, routes []R) (map[route.Key]error, error) {
	p.serving = map[route.Key]R{}
	revisions := route.Revisions{}
	for _, r := range routes {
		p.serving[r.Key()], revisions[r.Key()] = r, r.Revision()
	}
	if !p.isFrozen {
		p.loaded = revisions
	}
	return nil, nil
}

func (p *pool[R]) LoadedRevisions(context.Context) ([]converge.Report, error) {
	return []converge.Report{{Name: "only", Revisions: p.loaded}}, nil
}

// record is a store of holds whose writes can fail.
type record struct {
	holds.InMemory
	err error
}

func (r *record) Update(ctx context.Context, edit func([]holds.Hold) []holds.Hold) ([]holds.Hold, error) {
	if r.err != nil {
		return nil, r.err
	}
	return r.InMemory.Update(ctx, edit)
}

// applications stands in for the accounts and the subscriptions' Secrets.
type applications struct {
	err     error
	problem *compile.Problem
}

func (*applications) HasAccounts() bool { return true }

func (a *applications) Sync(_ context.Context, clients []*converge.Client) error {
	for _, client := range clients {
		client.Err, client.Problem = a.err, a.problem
	}
	return a.err
}

// fixture runs passes on a real NATS.
type fixture struct {
	*testing.T
	js           jetstream.JetStream
	world        converge.Snapshot
	receivers    pool[route.Endpoint]
	dispatchers  pool[route.Target]
	backfills    pool[route.Backfill]
	applications applications
	record       record
	converger    *converge.Converger
	refusals     []route.StorageRefusal
	maxBytes     int64
	installation string
	lastPass     converge.Pass
	created      int
}

func newFixture(t *testing.T, url string) *fixture {
	f := &fixture{T: t, js: testkit.Connect(t, url), installation: "test"}
	f.record.OnUpdate = func() {}
	f.world.Owners, f.world.Secrets = map[string]streammeta.Owner{}, map[types.NamespacedName]*corev1.Secret{}
	f.restartOn(f.js)
	return f
}

func (f *fixture) restartOn(js jetstream.JetStream) {
	policy := converge.Policy{Endpoints: compile.DefaultPolicy(), Streams: testkit.StreamPolicy()}
	policy.Streams.Installation, policy.Streams.Limits.MaxBytes = f.installation, f.maxBytes
	pools := converge.Pools{Receivers: &f.receivers, Dispatchers: &f.dispatchers, Backfills: &f.backfills}
	pools.StorageRefusals = func(context.Context) []route.StorageRefusal { return f.refusals }
	f.converger = converge.New(js, policy, pools, &f.record, testkit.NewLog(f, "controller").Logger())
	f.converger.Access = &f.applications
}

func (f *fixture) newObject(namespace string) metav1.ObjectMeta {
	f.created++
	f.world.Owners[namespace] = streammeta.Owner{Namespace: namespace, UID: "1"}
	return metav1.ObjectMeta{Namespace: namespace, Name: "main", UID: types.UID(fmt.Sprint(f.created)), Generation: 1}
}

// addEndpoint creates or replaces a namespace's only endpoint.
func (f *fixture) addEndpoint(namespace, subject string, allowed ...v1alpha1.DNSLabel) {
	f.deleteEndpoint(namespace)
	f.world.Secrets[types.NamespacedName{Namespace: namespace, Name: "github"}] = &corev1.Secret{Data: map[string][]byte{"current": []byte("one")}}
	f.world.Endpoints = append(f.world.Endpoints, v1alpha1.WebhookEndpoint{ObjectMeta: f.newObject(namespace), Spec: v1alpha1.WebhookEndpointSpec{
		Provider: "github", SecretRefs: []v1alpha1.SecretKeyRef{{Name: "github", Key: "current"}},
		Target: v1alpha1.Target{Subject: subject}, AllowedSubscriberNamespaces: allowed,
	}})
}

func (f *fixture) deleteEndpoint(namespace string) {
	f.world.Endpoints = slices.DeleteFunc(f.world.Endpoints, func(e v1alpha1.WebhookEndpoint) bool { return e.Namespace == namespace })
}

func (f *fixture) endpoint(namespace string) *v1alpha1.WebhookEndpoint {
	return &f.world.Endpoints[slices.IndexFunc(f.world.Endpoints, func(e v1alpha1.WebhookEndpoint) bool { return e.Namespace == namespace })]
}

func (f *fixture) addSubscription(namespace string, to v1alpha1.DNSLabel, http *v1alpha1.HTTPDelivery) {
	f.world.Subscriptions = append(f.world.Subscriptions, v1alpha1.WebhookSubscription{
		ObjectMeta: f.newObject(namespace),
		Spec:       v1alpha1.WebhookSubscriptionSpec{EndpointRef: v1alpha1.EndpointRef{Namespace: to, Name: "main"}, HTTP: http},
	})
	for _, secret := range f.world.MissingSigningSecrets {
		f.world.Secrets[types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name}] = secret
	}
}

func (f *fixture) pass() {
	var err error
	f.lastPass, err = f.converger.Converge(f.Context(), f.world)
	if !errors.Is(err, f.record.err) {
		f.Fatalf("the pass ended with %v, want %v", err, f.record.err)
	}
	for _, change := range f.lastPass.Changes {
		if changed, isEndpoint := change.Object.(*v1alpha1.WebhookEndpoint); isEndpoint {
			f.endpoint(changed.Namespace).Status = changed.Status
		}
	}
}

func (f *fixture) check(namespace string, reason v1alpha1.Reason, publishes bool) error {
	ready := meta.FindStatusCondition(f.endpoint(namespace).Status.Conditions, v1alpha1.ConditionReady)
	if provisioned := f.receivers.serving[route.KeyOf(namespace, "main")].Provisioned; ready.Reason != string(reason) || provisioned != publishes {
		return fmt.Errorf("%s is %s (%s), and whether it publishes is %t", namespace, ready.Reason, ready.Message, provisioned)
	}
	return nil
}

// awaitReady runs passes until the namespaces' endpoints are Ready.
func (f *fixture) awaitReady(namespaces ...string) {
	f.Helper()
	testkit.Eventually(f, func() (err error) {
		f.pass()
		for _, namespace := range namespaces {
			err = errors.Join(err, f.check(namespace, v1alpha1.ConditionReady, true))
		}
		return err
	})
}

// expectWaiting runs more passes than a hand-over takes, and demands that the endpoint waits in each.
func (f *fixture) expectWaiting(namespace string) {
	f.Helper()
	for range 3 {
		f.pass()
		testkit.Check(f, f.check(namespace, v1alpha1.ReasonSubjectConflict, false))
	}
}

func (f *fixture) editHolds(edit func(*holds.Hold)) {
	testkit.Must(f.record.Update(f.Context(), func(list []holds.Hold) []holds.Hold {
		for i := range list {
			edit(&list[i])
		}
		return list
	}))
}

package management_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/stats"
	"github.com/hookjet/hookjet/internal/store/attempts"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/internal/store/history"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

// fakeAuthorizer authenticates every request as the user alice.
type fakeAuthorizer struct {
	allows                     func(namespace string, needed management.Permission) bool
	authenticateErr, allowsErr error
}

func (a *fakeAuthorizer) Authenticate(*http.Request) (management.User, error) {
	return management.User{Username: "alice"}, a.authenticateErr
}

func (a *fakeAuthorizer) Allows(_ context.Context, _ management.User, namespace string, needed management.Permission) (bool, error) {
	return a.allowsErr == nil && (a.allows == nil || a.allows(namespace, needed)), a.allowsErr
}

// fakeObjects has objects in the namespace shop, and none in the namespace rival.
type fakeObjects struct {
	uid           string
	endpoints     map[string][]v1alpha1.WebhookEndpoint
	subscriptions map[string][]v1alpha1.WebhookSubscription
	secret        map[string][]byte
}

func (*fakeObjects) Namespaces(context.Context) ([]string, error) {
	return []string{"shop", "rival"}, nil
}

func (o *fakeObjects) Owner(_ context.Context, namespace string) (streammeta.Owner, error) {
	return streammeta.Owner{Namespace: namespace, UID: o.uid}, nil
}

func (o *fakeObjects) Endpoints(_ context.Context, namespace string) ([]v1alpha1.WebhookEndpoint, error) {
	return o.endpoints[namespace], nil
}

func (o *fakeObjects) Subscriptions(_ context.Context, namespace string) ([]v1alpha1.WebhookSubscription, error) {
	return o.subscriptions[namespace], nil
}

func (o *fakeObjects) Register(_ context.Context, s *v1alpha1.WebhookSubscription, secret *corev1.Secret) ([]byte, error) {
	s.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Ready"}}
	o.subscriptions[s.Namespace] = append(o.subscriptions[s.Namespace], *s)
	o.secret = maps.Clone(secret.Data)
	return secret.Data[v1alpha1.KeyCurrent], nil
}

func (o *fakeObjects) EditSecret(_ context.Context, _ *v1alpha1.WebhookSubscription, edit func(map[string][]byte)) error {
	edit(o.secret)
	return nil
}

func (o *fakeObjects) Unregister(_ context.Context, s *v1alpha1.WebhookSubscription) error {
	isTarget := func(other v1alpha1.WebhookSubscription) bool { return other.Name == s.Name }
	o.subscriptions[s.Namespace] = slices.DeleteFunc(o.subscriptions[s.Namespace], isTarget)
	return nil
}

type fixture struct {
	handler    http.Handler
	authorizer *fakeAuthorizer
	objects    *fakeObjects
	log        *testkit.Log
	env        *testenv.Installation
	sealer     *kept.Sealer
}

// setUp serves the API for the namespace shop, which has the endpoint stripe and the events evt_1 and evt_2. The subscription billing
// has a dead letter of each event. The webhook wh-1 has made one attempt. The namespace rival has a hold on the path /old.
// The stream OLD is unused. The quarantine is as startQuarantine describes it.
func setUp(t *testing.T) *fixture {
	env := testenv.New(t)
	unused := &provision.StreamRequest{Owner: streammeta.Owner{Namespace: "shop", UID: "1"}, Stream: "OLD", Subject: "shop.old"}
	env.Provisioner.Provision(t.Context(), []*provision.StreamRequest{unused})
	billing := env.Subscribe("billing")
	request := testenv.ConsumerRequest("shop", "wh-1")
	request.Pushed = true
	webhookConsumer := env.Add(request).CachedInfo().Name
	env.Publish("invoice.paid", "evt_1", "evt_2")
	stored := testkit.Messages(t, env.JS, testenv.EventStream)
	env.Store(len(stored), func(i int) *nats.Msg {
		owner := deadletter.Owner{Namespace: "shop", Kind: deadletter.Subscription, Name: "billing"}
		return deadletter.Of(stored[i], billing.CachedInfo(), owner, deadletter.Cause{Reason: deadletter.Exhausted, LastError: "timeout"})
	})
	attemptLog := &attempts.History{Conn: env.JS.Conn(), Subject: attempts.HistorySubject("shop", webhookConsumer), Delay: time.Millisecond}
	attemptLog.Add(attempts.Attempt{Time: time.Now(), ID: "evt_1", Sequence: 1, Number: 1, Result: "delivered", Status: http.StatusOK})
	requestSubject := history.RequestSubject("shop", "stripe", "duplicate")
	requestLog := &history.Writer[history.Request]{Conn: env.JS.Conn(), Subject: requestSubject, Delay: time.Millisecond}
	requestLog.Add(history.Request{Time: time.Now(), Endpoint: "stripe", Result: "duplicate", ID: "evt_1"})

	endpoint := v1alpha1.WebhookEndpoint{Status: v1alpha1.WebhookEndpointStatus{Stream: testenv.EventStream, Subject: testenv.Subject + ".>"}}
	endpoint.Namespace, endpoint.Name, endpoint.Spec.Provider = "shop", "stripe", "stripe"
	endpoint.Spec.Backfill = &v1alpha1.Backfill{}
	// In place of a dispatcher, this responder returns the request as the report.
	testkit.Must(env.JS.Conn().Subscribe(backfills.RequestSubject+"shop_stripe", func(request *nats.Msg) { _ = request.Respond(request.Data) }))
	var subscription v1alpha1.WebhookSubscription
	subscription.Namespace, subscription.Name, subscription.Spec.EndpointRef.Name = "shop", "billing", "stripe"
	webhook := subscription
	webhook.Name, webhook.Labels = "wh-1", map[string]string{"hookjet.dev/registered": "true"}
	webhook.Spec.HTTP = &v1alpha1.HTTPDelivery{URL: "https://app.example/hook"}
	record := &holds.InMemory{OnUpdate: func() {}}
	testkit.Must(record.Update(t.Context(), func([]holds.Hold) []holds.Hold { return []holds.Hold{{Namespace: "rival", Path: "/old"}} }))

	f := &fixture{env: env, sealer: new(kept.Sealer), authorizer: new(fakeAuthorizer), log: testkit.NewLog(t, "API"), objects: &fakeObjects{
		uid:           "1",
		endpoints:     map[string][]v1alpha1.WebhookEndpoint{"shop": {endpoint}},
		subscriptions: map[string][]v1alpha1.WebhookSubscription{"shop": {subscription, webhook}},
		secret:        map[string][]byte{v1alpha1.KeyCurrent: []byte("first")},
	}}
	server := &management.Server{
		JS: env.JS, Objects: f.objects, Holds: record, Authorizer: f.authorizer, Stats: stats.NewRecorder(), Log: f.log.Logger(),
		Sealer: f.sealer, Verifier: f.startQuarantine(), Rotator: namingRotator{},
	}
	f.handler = server.Handler()
	testkit.Eventually(t, func() error {
		for _, list := range []string{"/requests", "/subscriptions/wh-1/attempts"} {
			response := f.send(t, "GET "+shop+list)
			if !strings.Contains(response.Body.String(), "evt_1") {
				return errors.New(list + ": " + response.Body.String())
			}
		}
		return nil
	})
	return f
}

const shop = "/namespaces/shop"

// disconnectOnFlush is a client that disconnects after the first line of a response.
type disconnectOnFlush struct {
	*httptest.ResponseRecorder
	disconnect func()
}

func (w disconnectOnFlush) Flush() { w.disconnect() }

// send serves a request that is written as "METHOD PATH" or "METHOD PATH BODY". The header is a list of names and values.
func (f *fixture) send(t *testing.T, request string, header ...string) *httptest.ResponseRecorder {
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := httptest.NewRequestWithContext(ctx, method, management.Path+path, strings.NewReader(body))
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response := httptest.NewRecorder()
	if strings.Contains(path, "/tail") {
		f.handler.ServeHTTP(disconnectOnFlush{response, cancel}, r)
	} else {
		f.handler.ServeHTTP(response, r)
	}
	return response
}

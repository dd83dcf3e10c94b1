// Package management serves the management API, which the hookjet commands and the web console call.
//
// Start with routes.go, which lists every route. The handlers are in the files named handlers_*.go. For each request, the Server
// authenticates the user, checks the route's permission, decodes the input (codec.go) and calls the handler. Package events does the
// work on NATS. The comments on the handlers' input and output types become the descriptions in openapi.json.
package management

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/management/stats"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Path is the prefix of every URL path of the API.
const Path = "/api/v1"

// indexInterval is how often the index of event ids is updated in the background.
const indexInterval = 30 * time.Second

// ObjectSource reads and writes hookjet's Kubernetes objects.
// The controller implements it with the API server, and `hookjet dev` implements it with manifest files.
type ObjectSource interface {
	// Namespaces returns the namespaces that have an endpoint or a subscription.
	Namespaces(context.Context) ([]string, error)
	// Owner returns the identity of a namespace, which decides the streams that the namespace may read.
	Owner(ctx context.Context, namespace string) (streammeta.Owner, error)
	Endpoints(ctx context.Context, namespace string) ([]v1alpha1.WebhookEndpoint, error)
	Subscriptions(ctx context.Context, namespace string) ([]v1alpha1.WebhookSubscription, error)

	// Register creates a subscription and its generated Secret. It returns the signing secret that is in effect.
	Register(context.Context, *v1alpha1.WebhookSubscription, *corev1.Secret) ([]byte, error)
	// EditSecret changes the data of a subscription's generated Secret.
	EditSecret(context.Context, *v1alpha1.WebhookSubscription, func(data map[string][]byte)) error
	// Unregister deletes a subscription that Register created.
	Unregister(context.Context, *v1alpha1.WebhookSubscription) error
}

// Server serves the management API of one installation.
type Server struct {
	JS         jetstream.JetStream
	Objects    ObjectSource
	Holds      holds.Store
	Authorizer Authorizer
	Stats      *stats.Recorder
	// Sealer opens quarantined requests.
	Sealer   *kept.Sealer
	Verifier events.QuarantineVerifier
	// Rotator is nil in `hookjet dev`.
	Rotator Rotator
	// Installation tells this installation's streams from those of another installation on the same NATS.
	Installation reclaim.Installation
	Log          *slog.Logger

	index locate.Index
}

// Run keeps the statistics and the index of event ids up to date, until ctx is canceled.
func (s *Server) Run(ctx context.Context, scrape stats.Scraper) {
	go s.Stats.Run(ctx, scrape)
	for running := true; running; running = natsio.Sleep(ctx, indexInterval) {
		_ = s.index.Keep(ctx, s.JS, wire.Below(wire.StreamSubject("*")), wire.Below(wire.DeadLetterSubject("*"))) // A search reports any error.
	}
}

// Handler returns the handler for every path below Path. It authenticates each request, even a request for an unknown path.
func (s *Server) Handler() http.Handler {
	mux, crossOrigin := http.NewServeMux(), http.NewCrossOriginProtection()
	for _, op := range Operations {
		mux.HandleFunc(op.Method+" "+Path+op.Path, func(w http.ResponseWriter, r *http.Request) {
			c := w.(*call)
			c.request, c.operation = r, op
			if err := c.serve(); err != nil {
				problemFor(err).ServeHTTP(w, r)
			}
		})
	}
	// ServeMux would send its 404 and 405 responses as plain text. This handler sends them as problems.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNotFound
		for _, method := range []string{get, post, del} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
				status = http.StatusMethodNotAllowed
				w.Header().Add("Allow", method)
			}
		}
		Problemf(status, "there is no %.10s %.200q; %s/openapi.json lists all operations", r.Method, r.URL.Path, Path).ServeHTTP(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
		switch user, err := s.Authorizer.Authenticate(r); {
		case err != nil:
			problemFor(err).ServeHTTP(w, r)
		case crossOrigin.Check(r) != nil:
			Problemf(http.StatusForbidden, "the API does not accept cross-origin requests").ServeHTTP(w, r)
		default:
			mux.ServeHTTP(&call{ResponseWriter: w, Context: r.Context(), Server: s, user: user}, r)
		}
	})
}

// call holds the state of one authenticated request. Handlers also use it as the request's context and as the response writer.
type call struct {
	http.ResponseWriter
	context.Context
	*Server
	user      User
	request   *http.Request
	operation Operation
	// namespace is the namespace in the path. If the path has no namespace, namespace and service are empty.
	namespace string
	service   events.Service
}

// Unwrap lets http.ResponseController flush the response and set deadlines.
func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// serve checks the namespace and the user's permission, and then runs the operation.
func (c *call) serve() error {
	c.namespace = c.request.PathValue("namespace")
	if err := events.CheckLabel("namespace", c.namespace); c.namespace != "" && err != nil {
		return err
	}
	if err := c.authorize(); err != nil {
		return err
	}
	if c.namespace != "" {
		owner, err := c.Objects.Owner(c, c.namespace)
		if err != nil {
			return err
		}
		c.service = events.Service{JS: c.JS, Owner: owner, Index: &c.index}
	}
	return c.operation.serve(c)
}

// Package dev implements `hookjet dev`. It runs the receiver, the dispatcher, the control loop, the management API and a NATS
// server in one process, and reads its objects from manifest files instead of Kubernetes. Start reading at Run.
package dev

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/control/holds"
	"github.com/hookjet/hookjet/internal/control/reverify"
	"github.com/hookjet/hookjet/internal/dispatcher"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill"
	"github.com/hookjet/hookjet/internal/dispatcher/push"
	"github.com/hookjet/hookjet/internal/egress"
	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/console"
	"github.com/hookjet/hookjet/internal/management/stats"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/process"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/receiver/service"
)

// Options are the settings of `hookjet dev`.
type Options struct {
	// Manifests lists the files and directories to load. If it is empty, Run serves the demo.
	Manifests []string
	DataDir   string
	// NATS selects an external server. If it has no URL, Run starts an embedded server on NATSListen.
	NATS       natsconn.Config
	NATSListen string
	Serve      service.Config
	Policy     converge.Policy
	// Forward, if set, is a URL to which every new event is posted.
	Forward string
	// ForwardAsProvider gives the requests to Forward the form of each endpoint's provider. ForwardSignedURL, if set, is then signed
	// instead of Forward.
	ForwardAsProvider bool
	ForwardSignedURL  string
	// Out receives the messages for the user: the addresses, and the state of each object.
	Out io.Writer
	Log *slog.Logger
}

// Run starts all components, and serves until ctx ends.
func Run(ctx context.Context, options Options) error {
	if !process.IsLoopback(options.Serve.AdminListen) {
		return fmt.Errorf("--admin-listen %s: the API has no authentication, so this must be a loopback address", options.Serve.AdminListen)
	}
	isDemo, embedsNATS := len(options.Manifests) == 0, options.NATS.URL == ""
	if isDemo || embedsNATS {
		unlock, err := openDataDir(options.DataDir)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if isDemo {
		file, err := writeDemoManifest(options.DataDir)
		if err != nil {
			return err
		}
		options.Manifests = []string{file}
	}
	l := &loop{Options: options, changed: make(chan struct{}, 1), forwards: map[types.NamespacedName]*v1alpha1.WebhookSubscription{}}
	// Start watching before the first load, so that no edit is missed.
	edited, watchErr := watchFiles(ctx, options.Manifests)
	if err := cmp.Or(l.load(), watchErr); err != nil {
		return err
	}
	if err := l.keepRequests(); err != nil { // With an external NATS, nothing else needs a data folder.
		l.Log.Warn("cannot use --data-dir, so no request is kept in the quarantine or the spool", "error", err)
	}
	if embedsNATS {
		server, err := startNATS(options.NATSListen, options.DataDir, options.Log)
		if err != nil {
			return err
		}
		defer server.Shutdown()
		l.NATS.URL, l.Serve.StorageHealth = server.url, server.Health
	}
	return l.serve(ctx, edited, isDemo, embedsNATS)
}

// serve connects to NATS, runs the first reconcile pass, and then runs all components until ctx ends.
func (l *loop) serve(ctx context.Context, edited <-chan struct{}, isDemo, embedsNATS bool) error {
	js, err := natsconn.Connect(l.NATS, "hookjet dev", l.Log)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	if err := streammeta.OnChange(ctx, js.Conn(), func() { trySend(l.changed, struct{}{}) }); err != nil {
		return err
	}
	if err := converge.OnHandshakeToken(ctx, js.Conn(), l.printHandshakeToken); err != nil {
		return err
	}
	service, err := service.Open(js, l.Serve, l.Log)
	if err != nil {
		return err
	}
	l.Policy.Endpoints.PublicURL = cmp.Or(l.Policy.Endpoints.PublicURL, service.URL)
	// The application usually runs on the same machine, so loopback targets are allowed.
	l.Policy.Endpoints.Egress = append(l.Policy.Endpoints.Egress, netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128"))
	l.network.Reserved = egress.Resolve(ctx, strings.TrimPrefix(service.AdminURL, "http://"))
	verifier := reverify.New(js, l.Serve.Sealer, l.Log)
	service.Metrics.MustRegister(verifier)
	pusher := push.New(js, service.Metrics, l.Log)
	backfiller := backfill.New(js, func(ctx context.Context, endpoint route.Endpoint) (backfill.Recoverer, error) {
		return receiver.NewRecoverer(ctx, js, endpoint, receiver.RecovererOptions{})
	}, service.Metrics, l.Log)
	// After a restart, the control loop finds the subjects that still have events in the streams, and holds them again.
	holdStore := &holds.InMemory{OnUpdate: func() { trySend(l.changed, struct{}{}) }}
	l.converger = converge.New(js, l.Policy, converge.Pools{
		Receivers:       &localPool[route.Endpoint]{member: service.Receiver, onPublish: verifier.Apply},
		Dispatchers:     &localPool[route.Target]{member: pusher},
		Backfills:       &localPool[route.Backfill]{onPublish: backfiller.Apply},
		StorageRefusals: func(context.Context) []route.StorageRefusal { return service.Receiver.StorageRefusals() },
	}, holdStore, l.Log)
	if err := l.converger.WatchConsumers(ctx); err != nil {
		return err
	}
	api := &management.Server{
		JS: js, Objects: objectSource{l}, Holds: holdStore, Authorizer: management.AllowAll{}, Stats: stats.NewRecorder(), Log: l.Log,
		Sealer: l.Serve.Sealer, Verifier: verifier, Installation: l.converger.Installation(),
	}
	service.Admin.Handle("GET /debug/pprof/profile", management.LoopbackOnly(http.HandlerFunc(pprof.Profile)))
	service.Admin.Handle("/", management.LoopbackOnly(console.Handler(api.Handler())))

	fmt.Fprintf(l.Out, "Webhooks  %s\nConsole   %s  (also /api/v1, /metrics, /readyz)\n", service.URL, service.AdminURL)
	if embedsNATS {
		fmt.Fprintf(l.Out, "NATS      %s  (data in %s)\n", l.NATS.URL, l.DataDir)
	}
	fmt.Fprintln(l.Out)
	// Until the first pass is done, connections wait to be accepted and are not refused.
	next := l.reconcile(ctx)
	objects := l.store.Objects()
	if len(objects.Endpoints) == 0 {
		fmt.Fprintln(l.Out, "The manifests have no WebhookEndpoint yet; waiting for one.")
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return service.Run(ctx) })
	group.Go(func() error { return dispatcher.Run(ctx, js, service.Metrics, l.Log) })
	group.Go(func() error { return verifier.Run(ctx) })
	group.Go(func() error { return pusher.Run(ctx) })
	group.Go(func() error { backfiller.Run(ctx); return nil })
	group.Go(func() error { l.run(ctx, edited, next); return nil })
	go api.Run(ctx, func(context.Context) map[string][]*dto.MetricFamily {
		families, _ := service.Metrics.Gather() // After an error, the result still has the other metrics.
		return map[string][]*dto.MetricFamily{"dev": families}
	})
	if isDemo {
		if err := runDemo(ctx, l.Out, js, objects, l.Manifests[0], service.URL); err != nil {
			l.Log.Warn("the demo did not finish", "error", err)
		}
	}
	return group.Wait()
}

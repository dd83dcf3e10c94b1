package controllers

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/hookjet/hookjet/internal/kube"
	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/auth"
	"github.com/hookjet/hookjet/internal/management/console"
	"github.com/hookjet/hookjet/internal/management/stats"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=extension-apiserver-authentication,verbs=get

// managementAPI serves the management API and the console. It runs on every controller replica, not only on the leader.
type managementAPI struct {
	*management.Server
	listener  net.Listener
	cached    client.Reader
	namespace string
}

// addManagementAPI gives a server the parts that need the cluster, and serves it.
func addManagementAPI(mgr ctrl.Manager, live client.Client, api *management.Server, options Options) error {
	if options.APIListen == "0" {
		return nil
	}
	listener, err := tls.Listen("tcp", options.APIListen, &tls.Config{Certificates: []tls.Certificate{options.APICertificate}})
	if err != nil {
		return fmt.Errorf("--api-listen: %w", err)
	}
	api.Objects, api.Authorizer, api.Stats, api.Log = objectSource{mgr.GetCache(), live}, auth.NewAuthorizer(live), stats.NewRecorder(), options.Log
	return mgr.Add(&managementAPI{api, listener, mgr.GetCache(), options.Namespace})
}

func (*managementAPI) NeedLeaderElection() bool { return false }

// Start serves until ctx ends. A bulk operation that is running then stops between two batches, and reports its progress.
func (m *managementAPI) Start(ctx context.Context) error {
	go m.Run(ctx, m.scrape)
	return (&manager.Server{Name: "management API", Listener: m.listener, ShutdownTimeout: new(10 * time.Second), Server: &http.Server{
		Handler: console.Handler(m.Handler()), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 256 << 10,
		ErrorLog: slog.NewLogLogger(m.Log.Handler(), slog.LevelDebug),
	}}).Start(ctx)
}

// scrape returns the metrics of each receiver and dispatcher, by pod name. It ignores errors: the cache fails only during shutdown,
// and the next scrape includes the counts that this scrape misses.
func (m *managementAPI) scrape(ctx context.Context) map[string][]*dto.MetricFamily {
	receivers, _ := kube.RunningPods(ctx, m.cached, m.namespace, "receiver")
	dispatchers, _ := kube.RunningPods(ctx, m.cached, m.namespace, "dispatcher")
	pods, metrics := slices.Concat(receivers, dispatchers), map[string][]*dto.MetricFamily{}
	results := queryPods(pods, func(pod corev1.Pod) []*dto.MetricFamily {
		families, _ := kube.NonZeroPodMetrics(ctx, pod)
		return slices.Collect(maps.Values(families))
	})
	for i, pod := range pods {
		metrics[pod.Name] = results[i]
	}
	return metrics
}

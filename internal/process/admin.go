// Package process has the code that hookjet's long-running processes share: the admin server with probes and metrics, tracing,
// and the tuning of the garbage collector. The admin server uses a port that senders cannot reach.
package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// RoutesPath is the admin path that returns the route.Revisions that the pod has loaded.
const RoutesPath = "/routes"

// RefusalsPath is the admin path that returns a receiver's list of route.StorageRefusal.
const RefusalsPath = "/refusals"

// NATSUserPath is the admin path that returns the public key with which the pod is connected to NATS.
const NATSUserPath = "/nats-user"

// NewRegistry returns a Prometheus registry that has the Go runtime's and the process's metrics.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// NewAdminMux returns a mux that serves /healthz, /readyz and /metrics.
func NewAdminMux(live, ready func() error, metrics *prometheus.Registry) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET "+MetricsPath, metricsHandler(metrics))
	mux.Handle("GET /healthz", probe(live))
	mux.Handle("GET /readyz", probe(ready))
	return mux
}

// Liveness returns a liveness check that fails when any of the NATS connections is permanently closed, because only a restart
// fixes that. The check passes during a NATS outage, because the client reconnects by itself.
func Liveness(conns ...*nats.Conn) func() error {
	return func() error {
		for _, conn := range conns {
			if conn.IsClosed() {
				return errors.Join(nats.ErrConnectionClosed, conn.LastError())
			}
		}
		return nil
	}
}

// JSONHandler returns a handler that responds with the result of value, encoded as JSON.
func JSONHandler[T any](value func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value()) // This fails only if the client has disconnected.
	}
}

// ServeAdmin serves mux until the listener is closed.
func ServeAdmin(listener net.Listener, mux *http.ServeMux) error {
	return (&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// IsLoopback reports whether a HOST or HOST:PORT is a loopback address, which only this machine can reach.
func IsLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

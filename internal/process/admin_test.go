package process_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/hookjet/hookjet/internal/process"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestLivenessFailsOnlyOnceTheConnectionIsClosedForGood(t *testing.T) {
	server := testkit.StartNATS(t)
	conn := testkit.Connect(t, server.URL).Conn()
	mux := process.NewAdminMux(process.Liveness(conn), func() error { return nil }, prometheus.NewRegistry())
	status := func() int {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/healthz", nil))
		return answer.Code
	}

	server.Stop()
	testkit.Eventually(t, func() error {
		if conn.IsConnected() {
			return errors.New("it is still connected")
		}
		return nil
	})
	if got := status(); got != http.StatusOK {
		t.Errorf("during an outage of NATS, got %d", got)
	}
	conn.Close()
	if got := status(); got != http.StatusServiceUnavailable {
		t.Errorf("with a closed connection, got %d", got)
	}
}

func TestOnlyTheNonZeroPathLeavesOutSeries(t *testing.T) {
	registry := process.NewRegistry()
	mux := process.NewAdminMux(nil, nil, registry)
	pending := promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: "pending"}, []string{"of"})
	latency := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: "latency"}, []string{"of"})
	pending.WithLabelValues("idle")
	latency.WithLabelValues("idle")
	pending.WithLabelValues("busy").Set(3)
	latency.WithLabelValues("busy").Observe(0)
	for path, wantsIdle := range map[string]bool{process.MetricsPath: true, process.NonZeroMetricsPath: false} {
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		has := func(text string) bool { return strings.Contains(response.Body.String(), text) }
		if !has(`pending{of="busy"} 3`) || !has(`latency_count{of="busy"} 1`) || has(`of="idle"`) != wantsIdle {
			t.Errorf("%s returns:\n%s", path, response.Body)
		}
	}
}

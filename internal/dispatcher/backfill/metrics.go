package backfill

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

type metrics struct {
	runs, fetches    *prometheus.CounterVec
	missing, failing *prometheus.GaugeVec
}

// endpointMetrics holds the series of one endpoint. Its counters have the label "result".
type endpointMetrics struct {
	runs, fetches    *prometheus.CounterVec
	missing, failing prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory, labels := promauto.With(registry), []string{"namespace", "endpoint"}
	return &metrics{
		runs: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "hookjet_backfill_runs_total", Help: "Runs of backfill, by result: ok, or the reason for the failure.",
		}, append(labels, "result")),
		fetches: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "hookjet_backfill_fetches_total", Help: "Attempts to fetch a missing event, by result.",
		}, append(labels, "result")),
		missing: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "hookjet_backfill_missing_events", Help: "Events that the provider has failed to deliver and that have not arrived since.",
		}, labels),
		failing: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "hookjet_backfill_failing", Help: "1 while a backfill cannot run, or while an event that it fetches keeps failing.",
		}, labels),
	}
}

func labelsOf(e route.Endpoint) prometheus.Labels {
	return prometheus.Labels{"namespace": e.Namespace, "endpoint": e.Name}
}

func (m *metrics) of(e route.Endpoint) endpointMetrics {
	labels := labelsOf(e)
	return endpointMetrics{m.runs.MustCurryWith(labels), m.fetches.MustCurryWith(labels), m.missing.With(labels), m.failing.With(labels)}
}

func (m *metrics) forget(e route.Endpoint) {
	for _, vector := range []*prometheus.MetricVec{m.runs.MetricVec, m.fetches.MetricVec, m.missing.MetricVec, m.failing.MetricVec} {
		vector.DeletePartialMatch(labelsOf(e))
	}
}

func (m endpointMetrics) countRun(failure error) {
	result := "ok"
	if failure != nil {
		result = string(reasonOf(failure))
	}
	m.runs.WithLabelValues(result).Inc()
}

func (m endpointMetrics) countFetch(result backfills.Result) {
	m.fetches.WithLabelValues(string(result)).Inc()
}

// show sets the gauges. Every dispatcher shows the same stored status, whichever of them made the run.
func (m endpointMetrics) show(status backfills.Status) {
	m.missing.Set(float64(status.Missing))
	m.failing.Set(map[bool]float64{true: 1}[status.IsFailing])
}

package process

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

const (
	// MetricsPath is the admin path that returns all metrics.
	MetricsPath = "/metrics"
	// NonZeroMetricsPath leaves out the series whose value is 0, which are most series of an idle installation.
	NonZeroMetricsPath = MetricsPath + "?omit=zero"
)

func metricsHandler(registry *prometheus.Registry) http.HandlerFunc {
	filtered := prometheus.NewRegistry()
	filtered.MustRegister(nonZeroCollector{registry})
	all, nonZero := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), promhttp.HandlerFor(filtered, promhttp.HandlerOpts{DisableCompression: true})
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() == NonZeroMetricsPath {
			nonZero.ServeHTTP(w, r)
		} else {
			all.ServeHTTP(w, r)
		}
	}
}

// nonZeroCollector passes on the counters, gauges and histograms of another collector that are not 0. It drops the other series before
// they are checked and sorted, which is most of the cost of gathering.
type nonZeroCollector struct{ source prometheus.Collector }

// Describe sends nothing, so that the source may get more metrics later.
func (nonZeroCollector) Describe(chan<- *prometheus.Desc) {}

func (c nonZeroCollector) Collect(kept chan<- prometheus.Metric) {
	all := make(chan prometheus.Metric, 1024)
	go func() { c.source.Collect(all); close(all) }()
	var value dto.Metric
	for metric := range all {
		value.Reset()
		err := metric.Write(&value)
		if err != nil || value.GetCounter().GetValue() != 0 || value.GetGauge().GetValue() != 0 || value.GetHistogram().GetSampleCount() != 0 {
			kept <- metric
		}
	}
}

package spool

import "github.com/prometheus/client_golang/prometheus"

var (
	requestsMetric = prometheus.NewDesc("hookjet_spool_requests", "Requests that wait in this receiver's spool.", []string{"namespace"}, nil)
	bytesMetric    = prometheus.NewDesc("hookjet_spool_bytes", "Space that the requests in this receiver's spool use.", []string{"namespace"}, nil)
)

// Describe implements prometheus.Collector.
func (s *Spool) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- requestsMetric
	descriptions <- bytesMetric
}

// Collect implements prometheus.Collector.
func (s *Spool) Collect(metrics chan<- prometheus.Metric) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for namespace, usage := range s.usage {
		metrics <- prometheus.MustNewConstMetric(requestsMetric, prometheus.GaugeValue, float64(usage.Requests), namespace)
		metrics <- prometheus.MustNewConstMetric(bytesMetric, prometheus.GaugeValue, float64(usage.Bytes), namespace)
	}
}

package allocator

import "github.com/prometheus/client_golang/prometheus"

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("hookjet_storage_"+name+"_bytes", help, nil, nil)
}

var (
	capacityBytes   = gauge("capacity", "What the streams on one NATS server may reserve, if that is known.")
	reservedBytes   = gauge("reserved", "What the streams reserve on the fullest NATS server.")
	guaranteedBytes = gauge("guaranteed", "The part of the reserved bytes that is guaranteed, and that no stream gives back.")
	usedBytes       = gauge("used", "The part of the reserved bytes that holds messages.")
)

// collector reports the state of the pool to Prometheus.
type collector struct{ state *state }

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{capacityBytes, reservedBytes, guaranteedBytes, usedBytes} {
		descriptions <- description
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	c.state.mu.Lock()
	capacity, usage := c.state.capacity(), c.state.pool.Fullest()
	c.state.mu.Unlock()
	if capacity > 0 {
		metrics <- prometheus.MustNewConstMetric(capacityBytes, prometheus.GaugeValue, float64(capacity))
	}
	metrics <- prometheus.MustNewConstMetric(reservedBytes, prometheus.GaugeValue, float64(usage.Reserved))
	metrics <- prometheus.MustNewConstMetric(guaranteedBytes, prometheus.GaugeValue, float64(usage.Guaranteed))
	metrics <- prometheus.MustNewConstMetric(usedBytes, prometheus.GaugeValue, float64(usage.Used))
}

package receiver

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

// observer records the outcome of each request in the metrics and the logs.
type observer struct {
	log                                                *slog.Logger
	requests, secretMatches, batchEvents, ruleFailures *prometheus.CounterVec
	kept, unspooled                                    *prometheus.CounterVec
	duration                                           *prometheus.HistogramVec
	evictions                                          prometheus.Counter
	// These limit the rate of log lines about unverified requests, which anyone can cause, and about accepted requests.
	unverifiedLines, acceptedLines *rate.Limiter
	// unverifiedEntries limits the rate of entries about unverified requests in the request log.
	unverifiedEntries *rate.Limiter
}

// endpointMetrics caches the series that most requests of an endpoint use, so that a request does not have to look them up.
type endpointMetrics struct {
	stored, duplicate prometheus.Counter
	duration          prometheus.Observer
	secretMatches     []prometheus.Counter // one for each secret
}

func newObserver(log *slog.Logger, registry prometheus.Registerer) *observer {
	metrics := promauto.With(registry)
	byEndpoint := func(name, help string, labels ...string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"namespace", "endpoint"}, labels...))
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hookjet_clock_seconds",
		Help: "This receiver's clock, against which signed timestamps are checked.",
	}, func() float64 { return float64(time.Now().UnixMilli()) / 1000 })
	return &observer{
		log:           log,
		requests:      byEndpoint("hookjet_requests_total", "Webhook requests, by result and reason.", "result", "reason"),
		secretMatches: byEndpoint("hookjet_secret_matches_total", "Verified requests, by the first secret that matched.", "secret", "key"),
		batchEvents:   byEndpoint("hookjet_batch_events_total", "Events in requests that had several events, by result.", "result"),
		ruleFailures:  byEndpoint("hookjet_expression_failures_total", "Events that were kept although an expression failed.", "field"),
		kept: byEndpoint("hookjet_kept_requests_total",
			"Requests that were offered to the quarantine or the spool, by result and by class of sender.", "store", "result", "sender"),
		unspooled: byEndpoint("hookjet_spool_finished_total", "Requests that have left the spool, by result.", "result"),
		duration: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "hookjet_request_duration_seconds",
			Help:    "Time from the headers of a verified request to its response.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .1, .25, 1, 2.5, 10},
		}, []string{"namespace", "endpoint"}),
		evictions: metrics.NewCounter(prometheus.CounterOpts{
			Name: "hookjet_connections_evicted_total",
			Help: "Connections that were closed because the receiver was at its connection limit.",
		}),
		unverifiedLines:   rate.NewLimiter(10, 50),
		acceptedLines:     rate.NewLimiter(10, 50),
		unverifiedEntries: rate.NewLimiter(unverifiedPerSecond, loggedBurst),
	}
}

func (o *observer) metricsOf(e *endpoint) endpointMetrics {
	metrics := endpointMetrics{
		stored:    o.counter(e.Namespace, e.Name, stored),
		duplicate: o.counter(e.Namespace, e.Name, duplicate),
		duration:  o.duration.WithLabelValues(e.Namespace, e.Name),
	}
	for _, secret := range e.Secrets {
		metrics.secretMatches = append(metrics.secretMatches, o.secretMatches.WithLabelValues(e.Namespace, e.Name, secret.Name, secret.Key))
	}
	return metrics
}

func (o *observer) counter(namespace, name string, outcome *Outcome) prometheus.Counter {
	return o.requests.WithLabelValues(namespace, name, string(outcome.Result), outcome.Reason)
}

// deleteSeries removes the metrics of a deleted endpoint.
func (o *observer) deleteSeries(e *endpoint) {
	for _, series := range []*prometheus.CounterVec{o.requests, o.secretMatches, o.batchEvents, o.ruleFailures, o.kept, o.unspooled} {
		series.DeletePartialMatch(prometheus.Labels{"namespace": e.Namespace, "endpoint": e.Name})
	}
	o.duration.DeleteLabelValues(e.Namespace, e.Name)
}

// record counts and logs a finished request.
func (o *observer) record(req *requestState, outcome *Outcome) {
	e := req.endpoint
	switch {
	case e == nil:
		o.counter("", "", outcome).Inc() // The path is not a label, because anyone can invent paths.
	case outcome == stored:
		e.metrics.stored.Inc()
	case outcome == duplicate:
		e.metrics.duplicate.Inc()
	default:
		o.counter(e.Namespace, e.Name, outcome).Inc()
	}
	if req.verified {
		if e.metrics.secretMatches != nil && e.provider.VerifyRemotely == nil {
			e.metrics.secretMatches[req.match.Key].Inc()
		}
		e.metrics.duration.Observe(time.Since(req.started).Seconds())
	}
	if len(req.events)+len(req.malformed)+req.ignored > 1 && req.verified {
		for result, events := range map[Result]int{
			ResultStored: req.counts.Stored, ResultDuplicate: req.counts.Duplicates,
			ResultIgnored: req.ignored, ResultMalformed: len(req.malformed),
		} {
			o.batchEvents.WithLabelValues(e.Namespace, e.Name, string(result)).Add(float64(events))
		}
	}
	for _, failure := range req.ruleFailures {
		o.ruleFailures.WithLabelValues(e.Namespace, e.Name, failure.Field).Add(float64(failure.Events))
	}
	if k := req.keeping; k.in != "" {
		o.kept.WithLabelValues(e.Namespace, e.Name, string(k.in), k.result(), string(k.sender)).Inc()
	}
	o.logOutcome(req, outcome)
	if e != nil && (outcome != stored || len(req.skipped)+len(req.malformed) > 0) {
		req.logUnstored(outcome)
	}
}

package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/dlq"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// metrics holds the dispatcher's Prometheus metrics. The gauges show the state of NATS, so they have the same values on every
// dispatcher. The counters count only the work of this dispatcher.
type metrics struct {
	pending, unacknowledged, retrying, oldestAge, deadLetters, missed *prometheus.GaugeVec
	bytes, maxBytes, reservedBytes, guaranteedBytes                   *prometheus.GaugeVec
	written, lost, failures                                           *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: "hookjet_" + name, Help: help}, labels)
	}
	subscriptionGauge := func(name, help string) *prometheus.GaugeVec {
		return gauge("subscription_"+name, help, "namespace", "subscription")
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "hookjet_dispatcher_" + name, Help: help}, labels)
	}
	return &metrics{
		pending:        subscriptionGauge("pending_events", "Events that are stored and not yet acknowledged."),
		unacknowledged: subscriptionGauge("unacknowledged_events", "Events that are being processed or are waiting for a retry."),
		retrying:       subscriptionGauge("retrying_events", "Unacknowledged events that were delivered more than once."),
		oldestAge:      subscriptionGauge("oldest_pending_age_seconds", "Age of the oldest pending event, or 0."),
		deadLetters:    subscriptionGauge("dead_letters", "Events in the dead-letter stream."),
		missed: gauge("consumer_missed_dead_letters",
			"At least this many events reached the MaxDeliver of a team's own consumer and have no dead letter.", "stream", "consumer"),
		bytes:           gauge("stream_bytes", "Bytes in an event stream, a dead-letter stream or a body store.", "namespace", "stream", "kind"),
		maxBytes:        gauge("stream_max_bytes", "The size limit of a stream, if the stream has a limit.", "namespace", "stream", "kind"),
		reservedBytes:   gauge("stream_reserved_bytes", "What a stream can hold until it grows again.", "namespace", "stream", "kind"),
		guaranteedBytes: gauge("stream_guaranteed_bytes", "What a stream can always hold.", "namespace", "stream", "kind"),
		written:         counter("dead_letters_total", "Dead letters that this dispatcher wrote.", "namespace", "kind", "reason"),
		lost: counter("lost_events_total",
			"Events and large bodies that a deleted subscription or another namespace lost for lack of space.", "namespace", "subscription"),
		failures: counter("failures_total", "Times that events could not be dead-lettered or retired.", "stream"),
	}
}

// setUsage sets the gauges for the size and the size limit of a stream.
func (m *metrics) setUsage(kind string, info *jetstream.StreamInfo) {
	labels := []string{info.Config.Metadata[wire.MetaNamespace], info.Config.Name, kind}
	m.bytes.WithLabelValues(labels...).Set(float64(info.State.Bytes))
	if claim := pool.ClaimOf(info); claim.Limit > 0 {
		m.maxBytes.WithLabelValues(labels...).Set(float64(claim.Limit))
		m.guaranteedBytes.WithLabelValues(labels...).Set(float64(claim.Guaranteed))
		m.reservedBytes.WithLabelValues(labels...).Set(float64(claim.Reserved))
	}
}

func (m *metrics) deleteUsage(stream string) {
	for _, gauge := range []*prometheus.GaugeVec{m.bytes, m.maxBytes, m.reservedBytes, m.guaranteedBytes} {
		gauge.DeletePartialMatch(prometheus.Labels{"stream": stream})
	}
}

// measuredConsumers has an entry for each consumer that has gauges. The entry caches the consumer's oldest pending event.
type measuredConsumers map[deadletter.Owner]oldestEvent

// oldestEvent describes a consumer's first pending event at or after a sequence. It has the time at which that event was stored.
type oldestEvent struct {
	from                      uint64
	consumerCreated, storedAt time.Time
}

// deleteGaugesExcept deletes the gauges of deleted subscriptions, and of all consumers that are not in the list.
func (w *streamWorker) deleteGaugesExcept(consumers []*dlq.Consumer) {
	m := w.metrics
	for owner := range w.measured {
		if slices.ContainsFunc(consumers, func(c *dlq.Consumer) bool { return c.Owner == owner && !c.IsDeleted() }) {
			continue
		}
		delete(w.measured, owner)
		if owner.Kind == deadletter.Consumer {
			m.missed.DeleteLabelValues(w.name, owner.Name)
			continue
		}
		for _, gauge := range []*prometheus.GaugeVec{m.pending, m.unacknowledged, m.retrying, m.oldestAge, m.deadLetters} {
			gauge.DeleteLabelValues(owner.Namespace, owner.Name)
		}
	}
}

// updateGauges sets the gauges of a stream, of its consumers and of their dead-letter streams.
func (w *streamWorker) updateGauges(ctx context.Context, stream *dlq.Stream, consumers []*dlq.Consumer) error {
	m := w.metrics
	m.setUsage("events", stream.CachedInfo())
	var errs []error
	subscriptions := map[string][]deadletter.Owner{stream.Namespace(): nil} // by namespace
	for _, c := range consumers {
		switch owner := c.Owner; {
		case c.Subscription == nil && c.Config.AckPolicy == jetstream.AckExplicitPolicy:
			w.measured[owner] = oldestEvent{}
			// NATS counts a message that has reached MaxDeliver as redelivered until the dispatcher acknowledges it.
			m.missed.WithLabelValues(w.name, owner.Name).Set(float64(max(c.NumRedelivered-c.NumAckPending, 0)))
		case c.Subscription != nil && !c.IsDeleted():
			m.pending.WithLabelValues(owner.Namespace, owner.Name).Set(float64(subscription.Pending(c.ConsumerInfo)))
			m.unacknowledged.WithLabelValues(owner.Namespace, owner.Name).Set(float64(c.NumAckPending))
			m.retrying.WithLabelValues(owner.Namespace, owner.Name).Set(float64(c.NumRedelivered))
			age, err := w.measured.oldestAge(ctx, stream, c)
			if err == nil {
				m.oldestAge.WithLabelValues(owner.Namespace, owner.Name).Set(age.Seconds())
			}
			errs = append(errs, err)
			subscriptions[owner.Namespace] = append(subscriptions[owner.Namespace], owner)
		}
	}
	for namespace, owners := range subscriptions {
		errs = append(errs, w.updateDeadLetterGauges(ctx, namespace, owners))
	}
	return errors.Join(errs...)
}

// advanceAges updates the ages of the oldest pending events, which must be the same events as at the last sync.
func (w *streamWorker) advanceAges() {
	for owner, oldest := range w.measured {
		if !oldest.storedAt.IsZero() {
			w.metrics.oldestAge.WithLabelValues(owner.Namespace, owner.Name).Set(time.Since(oldest.storedAt).Seconds())
		}
	}
}

// updateDeadLetterGauges sets the size of a namespace's dead-letter stream, and the number of dead letters of each subscription.
func (w *streamWorker) updateDeadLetterGauges(ctx context.Context, namespace string, subscriptions []deadletter.Owner) error {
	var counts map[string]uint64
	stream, err := natsio.Open(ctx, w.js, wire.DeadLetterStream(namespace))
	if err == nil {
		w.metrics.setUsage("dead-letters", stream.CachedInfo())
		counts, err = natsio.CountsIn(ctx, stream, ">")
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) { // the controller creates it just after the event stream
		return err
	}
	for _, owner := range subscriptions {
		w.metrics.deadLetters.WithLabelValues(namespace, owner.Name).Set(float64(counts[owner.Subject()]))
	}
	return nil
}

// oldestAge returns the age of a consumer's oldest pending event, or 0. It fetches the event only when the event has changed.
func (m measuredConsumers) oldestAge(ctx context.Context, stream *dlq.Stream, c *dlq.Consumer) (time.Duration, error) {
	from, cached := max(c.AckedThrough()+1, stream.CachedInfo().State.FirstSeq), m[c.Owner]
	m[c.Owner] = oldestEvent{}
	if subscription.Pending(c.ConsumerInfo) == 0 {
		return 0, nil
	}
	if cached.from != from || !cached.consumerCreated.Equal(c.Created) {
		event, err := c.OldestPending(ctx)
		if event == nil {
			return 0, err
		}
		cached = oldestEvent{from, c.Created, event.Time}
	}
	m[c.Owner] = cached
	return time.Since(cached.storedAt), nil
}

package erase

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/attempts"
	"github.com/hookjet/hookjet/internal/store/history"
)

// findAttempts finds the pages of HTTP attempts that mention the events. It reads the histories of the namespace itself, and of
// the namespaces that have a consumer on its streams or a dead letter of the events.
func (r *run) findAttempts(ctx context.Context, found *copies) error {
	namespaces, consumers := []string{r.Namespace}, map[string]*jetstream.ConsumerInfo{}
	for _, consumer := range found.consumers {
		if sub := subscription.Of(consumer); sub != nil {
			namespaces, consumers[attempts.HistorySubject(sub.Namespace, consumer.Name)] = append(namespaces, sub.Namespace), consumer
		}
	}
	for _, m := range found.deadLetters {
		namespaces = append(namespaces, namespaceOf(m.stream))
	}
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		stream, err := r.open(ctx, wire.AttemptStream(namespace))
		if err != nil {
			return err
		}
		if stream == nil {
			continue
		}
		for page, err := range r.unread(ctx, stream, attempts.HistorySubject(namespace, ">")) {
			if err != nil {
				return fmt.Errorf("searching %s: %w", r.describe(nameOf(stream)), err)
			}
			if m := r.splitPage(removal{stream: stream, message: page}, consumers[page.Subject]); len(m.counts) > 0 {
				found.attempts = append(found.attempts, m)
			}
		}
	}
	return nil
}

// splitPage counts the attempts of the erased events in a page, and puts the other attempts into the remainder.
// The consumer is nil unless the page belongs to a subscription to one of the namespace's endpoints.
func (r *run) splitPage(m removal, consumer *jetstream.ConsumerInfo) removal {
	var entries, others []json.RawMessage
	_ = json.Unmarshal(m.message.Data, &entries) // A damaged page names no event.
	for _, entry := range entries {
		var attempt attempts.Attempt
		_ = json.Unmarshal(entry, &attempt)
		if e := r.eventOfAttempt(attempt, m, consumer); e != nil {
			m.counts = append(m.counts, &e.Attempts)
		} else {
			others = append(others, entry)
		}
	}
	if len(m.counts) > 0 && len(others) > 0 {
		data, _ := json.Marshal(others) // The entries were decoded from JSON.
		m.remainder = &nats.Msg{Subject: m.message.Subject, Data: data}
	}
	return m
}

// eventOfAttempt returns the erased event that an attempt in a page has posted, or nil. An attempt does not name its endpoint, and
// another endpoint can have an event with the same id and the same sequence. So the page's subscription must match too.
func (r *run) eventOfAttempt(attempt attempts.Attempt, page removal, consumer *jetstream.ConsumerInfo) *event {
	endpoint := r.endpointAt(attempt.Time, consumer)
	for _, e := range r.events {
		if e.providerID != attempt.ID || endpoint != "" && endpoint != e.Endpoint {
			continue
		}
		// Without a consumer, another namespace's history matches only beside a dead letter of the same subscription, and only that
		// dead letter's claim counts. Otherwise an application could choose which attempts of that namespace are removed.
		claimed, hasFailed := e.failedAt[page.message.Subject]
		if endpoint != "" || namespaceOf(page.stream) == r.Namespace {
			claimed = e.positions
		} else if !hasFailed {
			continue
		}
		if slices.Contains(e.sequences, attempt.Sequence) || slices.Contains(claimed, attempt.Sequence) {
			return e
		}
	}
	source := wire.EndpointPath(r.Namespace, endpoint)
	if !r.ids[attempt.ID] || endpoint == "" || !r.selects(source) {
		return nil
	}
	e := r.eventFor(source, attempt.ID)
	e.wasStored = true
	return e
}

// endpointAt returns the name of the namespace's endpoint that a consumer read at a time. It returns "" if that is not known.
func (r *run) endpointAt(at time.Time, consumer *jetstream.ConsumerInfo) string {
	if consumer == nil || at.Before(consumer.Created.Add(-history.ClockSkew)) {
		return ""
	}
	if endpoint, isOwn := strings.CutPrefix(subscription.Of(consumer).Origin.Endpoint, string(route.KeyOf(r.Namespace, ""))); isOwn {
		return endpoint
	}
	return ""
}

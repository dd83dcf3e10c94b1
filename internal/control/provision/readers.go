package provision

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Readers records which namespaces may still get events from each stream through the consumer of a subscription.
type Readers struct {
	byStream map[string][]reader
	// unlisted is true if NATS did not list the streams. Any namespace may then be reading.
	unlisted bool
}

// reader is a consumer that is not known to be revoked or deleted. A field is empty if NATS did not report its value.
type reader struct{ namespace, subject string }

// OnlyFrom reports whether it is certain that only the given namespaces read a subject in a stream.
func (r Readers) OnlyFrom(namespaces []string, stream, subject string) bool {
	return !r.unlisted && !slices.ContainsFunc(r.byStream[stream], func(other reader) bool {
		mayOverlap := other.subject == "" || wire.Overlap(wire.Below(other.subject), wire.Below(subject))
		return mayOverlap && !slices.Contains(namespaces, other.namespace)
	})
}

// MayRead reports whether any namespace may still read a stream.
func (r Readers) MayRead(stream string) bool { return r.unlisted || len(r.byStream[stream]) > 0 }

// MayInclude reports whether a namespace may still read any stream.
func (r Readers) MayInclude(namespace string) bool {
	for _, readers := range r.byStream {
		if slices.ContainsFunc(readers, func(other reader) bool { return other.namespace == "" || other.namespace == namespace }) {
			return true
		}
	}
	return r.unlisted
}

// mayHaveUnlisted reports whether a stream may have a consumer of the namespace that NATS did not report.
func (r Readers) mayHaveUnlisted(stream, namespace string) bool {
	return r.unlisted || slices.ContainsFunc(r.byStream[stream], func(other reader) bool {
		return other.subject == "" && (other.namespace == "" || other.namespace == namespace)
	})
}

// add records a consumer as a reader, unless the consumer is nil or revoked.
func (r Readers) add(consumer *jetstream.ConsumerInfo) {
	if consumer == nil {
		return
	}
	if stored := subscription.Of(consumer); !stored.Revoked {
		r.byStream[consumer.Stream] = append(r.byStream[consumer.Stream], reader{stored.Namespace, stored.Subject})
	}
}

// subscriptionConsumers returns the consumers of subscriptions that respond, and an error if there may be more consumers.
// The returned Readers contain only the consumers that did not respond.
func (p *Provisioner) subscriptionConsumers(ctx context.Context) ([]*jetstream.ConsumerInfo, Readers, error) {
	names, err := natsio.EventStreams(ctx, p.JS)
	readers := Readers{byStream: map[string][]reader{}, unlisted: err != nil}
	if err != nil {
		return nil, readers, err
	}
	found, unresponsive := make([][]*jetstream.ConsumerInfo, len(names)), make([][]reader, len(names))
	err = natsio.Each(names, func(i int, name string) error {
		listed, err := p.consumersOf(ctx, name)
		found[i] = listed.infos
		if listed.stream == nil {
			unresponsive[i] = []reader{{}}
		} else if err != nil {
			unresponsive[i] = unresponsiveReaders(ctx, listed.stream, found[i])
		}
		return err
	})
	for i, name := range names {
		readers.byStream[name] = unresponsive[i]
	}
	isUnmanaged := func(c *jetstream.ConsumerInfo) bool { return subscription.Of(c) == nil }
	return slices.DeleteFunc(slices.Concat(found...), isUnmanaged), readers, err
}

// unresponsiveReaders returns a reader for each consumer that did not respond. It takes the namespace from the consumer's name.
func unresponsiveReaders(ctx context.Context, stream jetstream.Stream, responded []*jetstream.ConsumerInfo) []reader {
	var unresponsive []reader
	listing := stream.ConsumerNames(ctx)
	for name := range listing.Name() {
		namespace, _, mayBeSubscription := strings.Cut(name, "_")
		hasResponded := slices.ContainsFunc(responded, func(c *jetstream.ConsumerInfo) bool { return c.Name == name })
		if mayBeSubscription && !hasResponded && !natsio.IsScanner(name) {
			unresponsive = append(unresponsive, reader{namespace: namespace})
		}
	}
	if listing.Err() != nil {
		return []reader{{}}
	}
	return unresponsive
}

package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// These errors explain why a subscription has no consumer yet, although its endpoint can be used.
var (
	ErrResumePending = errors.New("spec.resumeFrom names a subscription that still exists")
	ErrResumeRefused = errors.New("spec.resumeFrom names a subscription that read another endpoint, subject or stream")
	ErrOrphaning     = errors.New("an earlier subscription of this name had another endpoint or startFrom")
)

// Permission reports whether the namespace of a deleted subscription may still subscribe to its endpoint.
type Permission func(*subscription.Subscription) bool

// leftover is a consumer that belongs to no existing subscription.
type leftover struct {
	*jetstream.ConsumerInfo
	// isSuperseded is true if a subscription of the same name exists, but cannot continue from this consumer's position.
	isSuperseded bool
}

// nameOf returns the default consumer name of a subscription, which identifies the subscription by its namespace and name.
func nameOf(s *subscription.Subscription) string { return wire.Consumer(s.Namespace, s.Name) }

// assignConsumers sets the field Found of each request. A request gets its own consumer if that consumer exists. Otherwise it can
// take over the consumer of a deleted subscription. assignConsumers returns the remaining consumers, except for the consumers of
// other installations on the same NATS.
func (p *Provisioner) assignConsumers(existing []*jetstream.ConsumerInfo, requests []*ConsumerRequest) []leftover {
	byName, isKnown := map[string]*ConsumerRequest{}, map[string]bool{}
	for _, request := range requests {
		name := nameOf(&request.Subscription)
		byName[name], isKnown[name] = request, true
	}
	for _, consumer := range existing {
		if stored := subscription.Of(consumer); !stored.Deletion.Orphaned {
			isKnown[nameOf(stored)] = true
		}
	}
	var unclaimed []*jetstream.ConsumerInfo
	continuable := map[*jetstream.ConsumerInfo]*ConsumerRequest{}
	for _, consumer := range existing {
		stored := subscription.Of(consumer)
		request := byName[nameOf(stored)]
		switch {
		case request == nil, request.hasNewResumeFrom(stored) && isKnown[wire.Consumer(request.Namespace, request.ResumeFrom)]:
			unclaimed = append(unclaimed, consumer)
			// The next case also adopts a consumer of another installation. If a cluster is restored from its manifests, each
			// subscription therefore keeps its position in the stream.
		case !stored.IsDeleted() && (request.UID == stored.UID || !p.manages(stored) && request.Stream != ""):
			request.Found = consumer
		default:
			continuable[consumer] = request
			unclaimed = append(unclaimed, consumer)
		}
	}
	// A request first takes a consumer that was left under its own name, and only then the consumer that ResumeFrom names.
	// Two loops make the result independent of the order in which NATS lists the consumers.
	unclaimed = slices.DeleteFunc(unclaimed, func(consumer *jetstream.ConsumerInfo) bool {
		sameName := continuable[consumer]
		return sameName != nil && sameName.isSuccessorOf(subscription.Of(consumer)) && sameName.takeOver(consumer)
	})
	unclaimed = slices.DeleteFunc(unclaimed, func(consumer *jetstream.ConsumerInfo) bool {
		stored := subscription.Of(consumer)
		isGone := byName[nameOf(stored)] == nil
		return isGone && (stored.Installation == p.Policy.Installation || stored.IsDeleted()) && resume(consumer, requests)
	})
	var leftovers []leftover
	for _, consumer := range unclaimed {
		if stored := subscription.Of(consumer); p.manages(stored) {
			sameName := byName[nameOf(stored)]
			leftovers = append(leftovers, leftover{consumer, sameName != nil && (sameName.Found != nil || !sameName.isSuccessorOf(stored))})
		}
	}
	for _, request := range requests {
		if request.Found == nil && request.ResumeFrom != "" && byName[wire.Consumer(request.Namespace, request.ResumeFrom)] != nil {
			request.Err = fmt.Errorf("%w; delete subscription %s, and this subscription takes over its consumer",
				ErrResumePending, request.ResumeFrom)
		}
	}
	return leftovers
}

// manages reports whether a consumer belongs to this installation. Outside a cluster, several processes with different manifests
// may share one NATS. Such a process manages a subscription only if the subscription has been in its own manifests, or is already
// marked as deleted.
func (p *Provisioner) manages(stored *subscription.Subscription) bool {
	return stored.Installation == p.Policy.Installation &&
		(stored.Installation != "" || stored.IsDeleted() || p.requested[nameOf(stored)])
}

// resume gives the consumer of a deleted subscription to a request that names that subscription in ResumeFrom.
// It reports whether a request took the consumer.
func resume(consumer *jetstream.ConsumerInfo, requests []*ConsumerRequest) bool {
	stored := subscription.Of(consumer)
	for _, request := range requests {
		switch {
		case !request.isInNamespaceOf(stored) || request.ResumeFrom != stored.Name || request.Found != nil || stored.Deletion.Orphaned:
		case !request.mayContinue(stored):
			request.Err = fmt.Errorf("%w; create this subscription again with that endpoint, or without resumeFrom", ErrResumeRefused)
		case request.takeOver(consumer):
			return true
		}
	}
	return false
}

// mayContinue reports whether the request may continue from the position of a deleted subscription. Both must have the same
// namespace and endpoint. The stream and the subject are compared only if the request's endpoint can be used.
func (r *ConsumerRequest) mayContinue(stored *subscription.Subscription) bool {
	return r.isInNamespaceOf(stored) && matchesRecorded(stored.Origin.Endpoint, r.Origin.Endpoint) &&
		(r.Stream == "" || r.Stream == stored.Stream && r.Subject == stored.Subject)
}

// isInNamespaceOf reports whether the request is in the same namespace as a stored subscription.
// A namespace that was created again counts as a different namespace, unless it adopts the streams of the earlier namespace.
func (r *ConsumerRequest) isInNamespaceOf(stored *subscription.Subscription) bool {
	return r.Namespace == stored.Namespace && (matchesRecorded(stored.Origin.NamespaceUID, r.Origin.NamespaceUID) || r.Owner.Adopts)
}

// isSuccessorOf reports whether the request may continue from the position of a deleted subscription that had the same name.
func (r *ConsumerRequest) isSuccessorOf(stored *subscription.Subscription) bool {
	return r.mayContinue(stored) && matchesRecorded(stored.Origin.StartFrom, r.Origin.StartFrom)
}

// hasNewResumeFrom reports whether the subscription was created again with a different ResumeFrom, for example to correct a typo.
func (r *ConsumerRequest) hasNewResumeFrom(stored *subscription.Subscription) bool {
	return r.ResumeFrom != "" && r.ResumeFrom != stored.ResumeFrom && r.ResumeFrom != stored.FormerName
}

// matchesRecorded reports whether a value equals the value that a consumer has recorded. If nothing is recorded, any value matches.
func matchesRecorded(recorded, value string) bool { return recorded == "" || recorded == value }

// takeOver assigns a consumer to the request if possible, and reports whether it did. A request takes no consumer while its
// endpoint cannot be used, because the endpoint may return with another stream or subject.
func (r *ConsumerRequest) takeOver(consumer *jetstream.ConsumerInfo) bool {
	if r.Found != nil || r.Stream == "" || subscription.Of(consumer).Deletion.Orphaned {
		return false
	}
	r.Found, r.Err = consumer, nil
	return true
}

// retain pauses the consumer of a deleted subscription and records the deletion. When no subscription can take the consumer over
// any more, retain waits until the dispatchers have dead-lettered the pending events, and then deletes the consumer.
// It returns the current state of the consumer, or nil if the consumer is deleted.
func (p *Provisioner) retain(ctx context.Context, left leftover, mayStillRead Permission) (*jetstream.ConsumerInfo, error) {
	stored := subscription.Of(left.ConsumerInfo)
	deletion, isRevoked := stored.Deletion, !mayStillRead(stored)
	if !stored.IsDeleted() {
		stream, err := natsio.Open(ctx, p.JS, left.Stream)
		if err != nil {
			return left.ConsumerInfo, err
		}
		deletion = subscription.Deletion{At: time.Now(), Through: stream.CachedInfo().State.LastSeq}
	}
	deletion.Orphaned = deletion.Orphaned || left.isSuperseded || time.Since(deletion.At) > cmp.Or(p.KeepDeletedFor, subscription.KeptFor)
	// A consumer that is still starting also shows no pending events. A consumer therefore counts as caught up only if it has also
	// delivered an event.
	isCaughtUp := subscription.Pending(left.ConsumerInfo) == 0 && left.Delivered.Stream > 0
	// A dispatcher sets Through to 0 when it has written the dead letters. Only the controller deletes the consumer, so that it never
	// creates a consumer of the same name during the deletion. A single NATS server frees the name before it removes the files, and
	// the new consumer would inherit the old state.
	if deletion.Orphaned && (isRevoked || isCaughtUp || deletion.Through == 0) {
		p.consumers.forget(left.Stream)
		if err := p.JS.DeleteConsumer(ctx, left.Stream, left.Name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return left.ConsumerInfo, err
		}
		return nil, nil
	}
	config := left.Config
	config.Metadata = maps.Clone(config.Metadata)
	config.Metadata[wire.MetaRevoked] = fmt.Sprint(isRevoked)
	deletion.Record(config.Metadata)
	return p.updateConsumer(ctx, left.ConsumerInfo, config, true)
}

// updateConsumer changes the configuration and the paused state of a consumer if they differ, and returns its current state.
func (p *Provisioner) updateConsumer(
	ctx context.Context, current *jetstream.ConsumerInfo, config jetstream.ConsumerConfig, paused bool,
) (*jetstream.ConsumerInfo, error) {
	isOutdated := !reflect.DeepEqual(config, current.Config)
	if isOutdated || paused != current.Paused {
		p.consumers.forget(current.Stream)
	}
	// Pausing comes before the update and resuming after it, so that the consumer never delivers under an outdated configuration.
	if paused && !current.Paused {
		if _, err := p.JS.PauseConsumer(ctx, current.Stream, current.Name, forever); err != nil {
			return current, err
		}
	}
	if isOutdated {
		updated, err := p.JS.UpdateConsumer(ctx, current.Stream, config)
		if err != nil {
			return current, err
		}
		current = updated.CachedInfo()
	}
	if !paused && current.Paused {
		if _, err := p.JS.ResumeConsumer(ctx, current.Stream, current.Name); err != nil {
			return current, err
		}
	}
	return current, nil
}

// freeName returns the name for a new consumer. This is the default name, unless a renamed subscription still uses that name.
// The name counts as used even if the renamed subscription is on another stream, because the log of attempts identifies a consumer
// only by its name.
//
// If an orphaned consumer has the name, freeName returns ErrOrphaning, and the request waits until that consumer is deleted.
// The request does not wait if the dead-letter stream is nearly full. The orphaned consumer may then need free space that only
// a replay can create, and a replay needs the new consumer.
func (p *Provisioner) freeName(ctx context.Context, r *ConsumerRequest, existing []*jetstream.ConsumerInfo) (string, error) {
	name := r.Consumer()
	for number := 2; ; number++ {
		i := slices.IndexFunc(existing, func(c *jetstream.ConsumerInfo) bool {
			return c.Name == name && (c.Stream == r.Stream || subscription.Of(c).Name != r.Name)
		})
		if i < 0 {
			return name, nil
		}
		if subscription.Of(existing[i]).Name == r.Name && !p.isDLQNearlyFull(ctx, r.Namespace) {
			return "", fmt.Errorf("%w, and its pending events are becoming dead letters; if this lasts, check the dispatchers", ErrOrphaning)
		}
		name = fmt.Sprint(wire.Consumer(r.Namespace, r.Name), "_", number)
	}
}

// isDLQNearlyFull reports whether a namespace's dead-letter stream is known to be over three quarters full.
func (p *Provisioner) isDLQNearlyFull(ctx context.Context, namespace string) bool {
	dlq, err := natsio.Open(ctx, p.JS, wire.DeadLetterStream(namespace))
	if err != nil {
		return false
	}
	info := dlq.CachedInfo()
	return info.Config.MaxBytes > 0 && info.State.Bytes > uint64(info.Config.MaxBytes)/4*3
}

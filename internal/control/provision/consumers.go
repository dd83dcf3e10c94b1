package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ErrEndpointChanged means that the subscription's endpoint was created again with another subject or stream.
var ErrEndpointChanged = errors.New("the endpoint now has another subject or stream")

// ErrRequeueing means that the clients of a subscription must wait for a moment after its spec.http was removed.
var ErrRequeueing = errors.New("the events that waited for an HTTP retry are being stored again, " +
	"so that clients get the whole schedule for them; if this lasts, check the dispatchers, and check that the stream has free space")

// forever is the end of an indefinite pause. NATS needs an end time for each pause.
var forever = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// ConsumerRequest asks for the consumer of one subscription.
type ConsumerRequest struct {
	// Subscription has no stream or subject while its endpoint cannot be used.
	// In that case an existing consumer stays, but no consumer is created.
	subscription.Subscription
	Owner streammeta.Owner
	// Foreign is true if the endpoint is in another namespace.
	Foreign    bool
	EventTypes []string
	Paused     bool
	// DefersResume keeps a paused consumer paused until the caller calls Resume.
	DefersResume bool
	// Since is the time of the first event that a new consumer gets, or zero for all events.
	Since time.Time

	// Subscribe sets the remaining fields. Found is nil if there is no consumer.
	Found       *jetstream.ConsumerInfo
	DeadLetters uint64
	Err         error
	// awaitsResume is true if the consumer is still paused only because of DefersResume.
	awaitsResume bool
}

// MatchesEndpoint reports whether the consumer in Found reads the endpoint's current stream and subject.
func (r *ConsumerRequest) MatchesEndpoint() bool {
	stored := subscription.Of(r.Found)
	return r.Stream == stored.Stream && r.Subject == stored.Subject
}

// Subscribe creates or updates the consumer of each request, and sets the field Err of each request that fails. It also pauses the
// consumers of deleted subscriptions, and deletes them later.
//
// It returns the namespaces that can still read each stream. It returns an error if it could not list or change some consumer.
func (p *Provisioner) Subscribe(ctx context.Context, requests []*ConsumerRequest, mayStillRead Permission) (Readers, error) {
	if p.requested == nil {
		p.requested = map[string]bool{}
	}
	for _, request := range requests {
		request.Installation, request.Origin.NamespaceUID = p.Policy.Installation, request.Owner.UID
	}
	p.consumers.keepOnly(p.listing)
	p.deadLetters.keepOnly(p.listing)
	existing, readers, listErr := p.subscriptionConsumers(ctx)
	leftovers := p.assignConsumers(existing, requests)
	retained := make([]*jetstream.ConsumerInfo, len(leftovers))
	retainErr := natsio.Each(leftovers, func(i int, left leftover) (err error) {
		retained[i], err = p.retain(ctx, left, mayStillRead)
		return err
	})
	for i, consumer := range retained {
		if consumer == nil {
			existing = slices.DeleteFunc(existing, func(c *jetstream.ConsumerInfo) bool { return c == leftovers[i].ConsumerInfo })
		}
	}
	// Each request records its own error.
	_ = eachGroup(requests, func(r *ConsumerRequest) string { return r.Namespace }, func(ofNamespace []*ConsumerRequest) error {
		counts, dlqErr := p.deadLetterCounts(ctx, ofNamespace)
		var attemptsErr error
		if slices.ContainsFunc(ofNamespace, func(r *ConsumerRequest) bool { return r.Pushed && (r.Stream != "" || r.Found != nil) }) {
			attemptsErr = p.ensure(ctx, p.attemptStream(ofNamespace[0].Owner))
		}
		return natsio.Each(ofNamespace, func(_ int, r *ConsumerRequest) error {
			r.DeadLetters = counts[deadletter.Owner{Namespace: r.Namespace, Kind: deadletter.Subscription, Name: r.Name}.Subject()]
			// No consumer is created without a dead-letter stream. An existing consumer is still updated, so that it can be revoked.
			switch {
			case r.Found != nil:
				r.Err = p.ensureConsumer(ctx, r)
			case dlqErr != nil || r.Err != nil || r.Stream == "":
			case readers.mayHaveUnlisted(r.Stream, r.Namespace): // That consumer could belong to this subscription, whatever its name.
				r.Err = cmp.Or(listErr, errors.New("a consumer does not respond"))
			default:
				r.Err = p.createConsumer(ctx, r, existing)
			}
			r.Err = cmp.Or(dlqErr, r.Err)
			if r.Pushed {
				r.Err = cmp.Or(r.Err, attemptsErr)
			}
			return nil
		})
	})
	for _, request := range requests {
		p.requested[nameOf(&request.Subscription)] = true
		readers.add(request.Found)
	}
	for _, consumer := range retained {
		readers.add(consumer)
	}
	return readers, cmp.Or(listErr, retainErr)
}

// deadLetterCounts returns the number of dead letters on each subject of a namespace's dead-letter stream.
// It first creates that stream if some request has a usable endpoint.
func (p *Provisioner) deadLetterCounts(ctx context.Context, ofNamespace []*ConsumerRequest) (map[string]uint64, error) {
	owner := ofNamespace[0].Owner
	if slices.ContainsFunc(ofNamespace, func(r *ConsumerRequest) bool { return r.Stream != "" }) {
		if err := p.ensure(ctx, p.deadLetterStream(owner)); err != nil {
			return nil, err
		}
	}
	name := wire.DeadLetterStream(owner.Namespace)
	counts, _, err := p.deadLetters.get(p, name, func() (map[string]uint64, error) { return natsio.Counts(ctx, p.JS, name, ">") })
	return counts, err
}

// ensureConsumer updates the consumer in request.Found.
func (p *Provisioner) ensureConsumer(ctx context.Context, request *ConsumerRequest) (err error) {
	stored := subscription.Of(request.Found)
	request.ConsumerName, request.FormerName = stored.ConsumerName, stored.FormerName
	if stored.Name != request.Name {
		request.FormerName = stored.Name
	}
	// If the endpoint has moved, the consumer stays on its old subject, because events there may be unread. A consumer of another
	// namespace is revoked instead, because the old subject may now belong to an endpoint that does not allow that namespace.
	desired, moved := request.Subscription, !request.MatchesEndpoint()
	desired.Stream, desired.Subject, desired.Revoked = stored.Stream, stored.Subject, moved && request.Foreign
	if stored.Pushed && !request.Pushed && request.Found.NumAckPending > 0 {
		desired.Pushed, desired.Requeueing = true, true
	}
	config := desired.Configure(request.Found.Config, request.EventTypes)
	paused := request.Paused || desired.Revoked || desired.Requeueing
	isDeferred := !paused && request.Found.Paused && request.DefersResume
	request.Found, err = p.updateConsumer(ctx, request.Found, config, paused || isDeferred)
	request.awaitsResume = isDeferred && err == nil
	switch {
	case err != nil:
		return err
	case moved && request.Stream != "":
		return fmt.Errorf("%w than %s in %s, which the consumer still reads; "+
			"once nothing is pending, delete this subscription and create it again", ErrEndpointChanged, stored.Subject, stored.Stream)
	case desired.Requeueing:
		return ErrRequeueing
	default:
		return nil
	}
}

// Resume resumes the consumers that Subscribe has left paused because of DefersResume. It sets the field Err of each request that fails.
func (p *Provisioner) Resume(ctx context.Context, requests []*ConsumerRequest) {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *ConsumerRequest) bool { return !r.awaitsResume })
	_ = natsio.Each(requests, func(_ int, r *ConsumerRequest) error { // Each request records its own error.
		p.consumers.forget(r.Found.Stream)
		_, err := p.JS.ResumeConsumer(ctx, r.Found.Stream, r.Found.Name)
		r.Err = cmp.Or(r.Err, err)
		return nil
	})
}

func (p *Provisioner) createConsumer(ctx context.Context, request *ConsumerRequest, existing []*jetstream.ConsumerInfo) error {
	name, err := p.freeName(ctx, request, existing)
	if err != nil {
		return err
	}
	request.ConsumerName = name
	config := request.Configure(jetstream.ConsumerConfig{}, request.EventTypes)
	if err := p.setStart(ctx, request, &config); err != nil {
		return err
	}
	if request.Paused {
		config.PauseUntil = &forever
	}
	p.consumers.forget(request.Stream)
	created, err := p.JS.CreateConsumer(ctx, request.Stream, config)
	if errors.Is(err, jetstream.ErrConsumerExists) {
		return p.explainExistingConsumer(ctx, request)
	}
	if err == nil {
		request.Found = created.CachedInfo()
	}
	return err
}

// explainExistingConsumer returns the error for a consumer that could not be created because its name is in use.
func (p *Provisioner) explainExistingConsumer(ctx context.Context, request *ConsumerRequest) error {
	stream, err := natsio.Open(ctx, p.JS, request.Stream)
	if err != nil {
		return err
	}
	consumer, err := natsio.Consumer(ctx, stream, request.Consumer())
	switch {
	case err != nil:
		return err
	case subscription.Of(consumer) == nil:
		return streammeta.Conflictf("stream %s has a consumer %s that hookjet did not create; "+
			"remove it, or give this subscription another name", request.Stream, consumer.Name)
	default:
		return errors.New("the consumer has only just appeared") // The next pass lists the consumer.
	}
}

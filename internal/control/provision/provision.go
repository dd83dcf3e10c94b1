// Package provision creates and repairs hookjet's streams, its KV bucket and the consumers of subscriptions.
// It never deletes a stream, and never changes a stream that hookjet did not create.
//
// Start with Provisioner.Provision for streams, and with Provisioner.Subscribe for consumers. The file streams.go defines
// each stream of a namespace.
package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ErrNoBodyStore means that a request got its streams but not its body store. The endpoint can store all but large bodies.
var ErrNoBodyStore = errors.New("bodies over NATS's max_payload get 503")

// StreamRequest asks for a stream that stores the events of one endpoint. The subjects of the requests must not overlap.
type StreamRequest struct {
	Owner    streammeta.Owner
	Endpoint string
	Stream   string
	Subject  string
	// A limit that is 0 is taken from the policy.
	Limits      Limits
	MaxBodySize int64
	// NonceAge is how long the nonce of a signature must be kept. It is 0 if the endpoint uses no nonces.
	NonceAge time.Duration
	// QuarantineAge is how long a request stays in quarantine. It is 0 if the endpoint has no quarantine.
	QuarantineAge time.Duration
	// AllowedNamespaces are the other namespaces that may subscribe.
	AllowedNamespaces []string
	// Watched is true if some subscription has credentials that allow it to watch the events live.
	Watched bool
	// OnlyPushed is true if no program other than the dispatchers can read the events.
	OnlyPushed bool
	// Unaccepted has the subject filters of the namespace's endpoints that exist but are not Accepted. Their events are kept.
	Unaccepted []string

	// LivePrefix is set by Provision. The stream republishes each event with this prefix before its subject, for the subscriptions
	// that watch. It is empty if no subscription watches the stream.
	LivePrefix string
	// Err is set by Provision if the streams may not match the request.
	Err error
}

// IsRefusal reports whether NATS responded with an API error that is not temporary. It is false if NATS did not respond.
func IsRefusal(err error) bool {
	const temporarilyUnavailable, streamOffline = 10008, 10118
	refusal, responded := errors.AsType[*jetstream.APIError](err)
	return responded && refusal.ErrorCode != temporarilyUnavailable && refusal.ErrorCode != streamOffline
}

// Provisioner changes the streams and consumers in NATS to match a list of requests.
type Provisioner struct {
	JS     jetstream.JetStream
	Policy Policy
	// KeepDeletedFor is how long the consumer of a deleted subscription is kept. If it is 0, subscription.KeptFor applies.
	KeepDeletedFor time.Duration

	// writeMu serializes the writes to streams, because each write is computed from the state of the streams before it.
	writeMu sync.Mutex
	// listing, pool and guarantees are read at the start of each pass.
	listing    natsio.Listing
	pool       pool.Pool
	guarantees *guarantees
	// requested has the names of all subscriptions that were ever passed to Subscribe.
	requested map[string]bool
	caches
}

// Provision creates or repairs the streams that the requests need, and sets the field Err of each request that fails.
// It writes only the streams whose configuration differs.
func (p *Provisioner) Provision(ctx context.Context, requests []*StreamRequest) {
	setLivePrefixes(requests)
	if err := p.startPass(ctx, len(requests) > 0); err != nil {
		setError(requests, err)
		return
	}
	p.guarantees.checkRaises(p.streamsSizedByPolicy(requests))
	_ = eachGroup(requests, namespaceOf, func(ofNamespace []*StreamRequest) error { // Each request records its own error.
		deadLetters := p.deadLetterStream(ofNamespace[0].Owner)
		deadLetters.deferred, deadLetters.admittedWith = []jetstream.StreamConfig{}, p.deferredStreams(ofNamespace)
		for _, spec := range deadLetters.admittedWith {
			deadLetters.deferred = append(deadLetters.deferred, spec.appliedTo(&jetstream.StreamInfo{}))
		}
		for _, ofStream := range groups(ofNamespace, func(r *StreamRequest) string { return r.Stream }) {
			p.ensureEventStream(ctx, ofStream, deadLetters)
		}
		// A namespace that has no space for its events must not use up what is left with its other streams.
		if slices.ContainsFunc(ofNamespace, func(r *StreamRequest) bool { return !errors.Is(r.Err, ErrOverCommitted) }) {
			setError(ofNamespace, p.ensure(ctx, deadLetters))
			p.ensureOptionalStreams(ctx, ofNamespace)
		}
		return nil
	})
}

// streamsSizedByPolicy returns the specs of the large streams whose guarantees an administrator sets.
func (p *Provisioner) streamsSizedByPolicy(requests []*StreamRequest) (specs []streamSpec) {
	for _, ofNamespace := range groups(requests, namespaceOf) {
		owner := ofNamespace[0].Owner
		specs = append(specs, p.deadLetterStream(owner), p.bodyStream(owner))
		if i := slices.IndexFunc(ofNamespace, usesPolicySize); i >= 0 {
			specs = append(specs, p.eventStream(ofNamespace[i:i+1]))
		}
	}
	return specs
}

// startPass lists the streams, and creates or repairs the ledger's bucket if it is needed.
func (p *Provisioner) startPass(ctx context.Context, needsBucket bool) (err error) {
	p.listing, p.guarantees = nil, &guarantees{}
	if err := natsconn.Check(p.JS.Conn()); err != nil {
		return err
	}
	if p.listing, err = natsio.Streams(ctx, p.JS); err != nil || !needsBucket {
		return err
	}
	p.pool = p.pool.Updated(p.listing)
	err = p.ensureBucket(ctx)
	p.guarantees = newGuarantees(p.pool, p.Policy.Replicas)
	return err
}

// Listed returns a stream as it was at the start of the last call of Provision, or as it is now if that call has created it.
// It returns nil if the stream does not exist or does not respond.
func (p *Provisioner) Listed(ctx context.Context, name string) *jetstream.StreamInfo {
	info, existed := p.listing[name]
	if !existed && p.listing != nil {
		info, _ = p.lookUp(ctx, name) // After an error, it is nil.
	}
	return info
}

func namespaceOf(r *StreamRequest) string { return r.Owner.Namespace }

// KeepAdvisories creates the streams that store the advisories about failed events, for the requests that succeeded.
// Without these streams, an advisory is lost if no dispatcher is running.
func (p *Provisioner) KeepAdvisories(ctx context.Context, requests []*StreamRequest) error {
	return eachGroup(requests, namespaceOf, func(ofNamespace []*StreamRequest) error {
		if spec := p.advisoryStream(ofNamespace); len(spec.subjects) > 0 {
			return p.ensure(ctx, spec)
		}
		return nil
	})
}

// KeepRequestLogs creates the request log of each namespace that has a successful request. Receivers also work without the log.
func (p *Provisioner) KeepRequestLogs(ctx context.Context, requests []*StreamRequest) error {
	return eachGroup(requests, namespaceOf, func(ofNamespace []*StreamRequest) error {
		if !slices.ContainsFunc(ofNamespace, func(r *StreamRequest) bool { return r.Err == nil }) {
			return nil
		}
		return p.ensure(ctx, p.requestStream(ofNamespace[0].Owner))
	})
}

// KeepQuarantines creates the quarantine of each namespace that needs one. Receivers also work without it. But if the stream belongs
// to an earlier namespace, the requests fail, because its events must not reach the new namespace.
func (p *Provisioner) KeepQuarantines(ctx context.Context, requests []*StreamRequest) error {
	needing := slices.DeleteFunc(slices.Clone(requests), func(r *StreamRequest) bool { return r.Err != nil || r.QuarantineAge == 0 })
	return eachGroup(needing, namespaceOf, func(ofNamespace []*StreamRequest) error {
		err := p.ensure(ctx, p.quarantineStream(ofNamespace))
		if errors.As(err, new(streammeta.ConflictError)) {
			setError(ofNamespace, err)
			return nil
		}
		return err
	})
}

// ensureOptionalStreams creates the nonce stream and the body store of a namespace, if some of its endpoints need them.
func (p *Provisioner) ensureOptionalStreams(ctx context.Context, requests []*StreamRequest) {
	only := func(needs func(*StreamRequest) bool) []*StreamRequest {
		return slices.DeleteFunc(slices.Clone(requests), func(r *StreamRequest) bool { return r.Err != nil || !needs(r) })
	}
	if withNonces := only(func(r *StreamRequest) bool { return r.NonceAge > 0 }); len(withNonces) > 0 {
		setError(withNonces, p.ensure(ctx, p.nonceStream(withNonces)))
	}
	large := only(p.needsBodyStore)
	if len(large) > 0 {
		if err := p.ensure(ctx, p.bodyStream(large[0].Owner)); err != nil {
			setError(large, fmt.Errorf("%w: %w", ErrNoBodyStore, err))
		}
	}
}

// ensureEventStream creates or repairs the stream that the requests share. If NATS reports that a subject overlaps another stream,
// each subject is checked separately, so that the conflict of one request does not block the other requests.
func (p *Provisioner) ensureEventStream(ctx context.Context, requests []*StreamRequest, deadLetters streamSpec) {
	const subjectsOverlap = 10065
	ensure := func() error {
		spec := p.eventStream(requests)
		spec.admittedWith = append(slices.Clone(deadLetters.admittedWith), deadLetters)
		return p.ensure(ctx, spec)
	}
	err := ensure()
	if errors.Is(err, &jetstream.APIError{ErrorCode: subjectsOverlap}) {
		for _, request := range requests {
			request.Err = p.freeSubject(ctx, request)
		}
		err = ensure()
	}
	setError(requests, err)
}

// setError sets the field Err of each request that has no error yet.
func setError(requests []*StreamRequest, err error) {
	for _, request := range requests {
		request.Err = cmp.Or(request.Err, err)
	}
}

// eachGroup groups the items by key and calls work for each group, with several calls in parallel.
func eachGroup[T any](items []T, key func(T) string, work func([]T) error) error {
	return natsio.Each(groups(items, key), func(_ int, group []T) error { return work(group) })
}

func groups[T any](items []T, key func(T) string) [][]T {
	byKey := map[string][]T{}
	for _, item := range items {
		byKey[key(item)] = append(byKey[key(item)], item)
	}
	return slices.Collect(maps.Values(byKey))
}

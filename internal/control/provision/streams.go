package provision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/history"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// deadLetterMaxAge is how long dead letters are kept. The advisories and the logs are kept equally long.
const deadLetterMaxAge = 30 * 24 * time.Hour

// namespaceStream returns a spec with the defaults of an auxiliary stream. The description has a %s for the namespace.
func (p *Provisioner) namespaceStream(owner streammeta.Owner, name, description string, subjects ...string) streamSpec {
	policy := p.Policy.Of(owner.Namespace)
	return streamSpec{
		name: name, description: "hookjet: " + fmt.Sprintf(description, owner.Namespace), owner: owner, subjects: subjects,
		policy: policy, maxAge: deadLetterMaxAge, size: policy.logSize(), duplicateWindow: time.Second,
	}
}

// eventStream returns the spec of the stream that the requests share. The stream gets the highest limits that any request has.
func (p *Provisioner) eventStream(requests []*StreamRequest) streamSpec {
	first := requests[0]
	spec := p.namespaceStream(first.Owner, first.Stream, "events of namespace %s", wire.Below(wire.StreamSubject(first.Stream)))
	spec.maxAge, spec.size, spec.duplicateWindow = 0, streammeta.Size{}, spec.policy.DuplicateWindow
	spec.isEventStream, spec.livePrefix = true, first.LivePrefix
	spec.inUse = slices.Concat(spec.subjects, first.Unaccepted)
	var maxBytes []int64
	for _, request := range requests {
		spec.endpoints = append(spec.endpoints, request.Endpoint)
		spec.inUse = append(spec.inUse, wire.Below(request.Subject))
		if request.Err == nil {
			spec.subjects = append(spec.subjects, wire.Below(request.Subject))
		}
		if maxAge := cmp.Or(request.Limits.MaxAge, spec.policy.Limits.MaxAge); maxAge > spec.maxAge {
			spec.maxAge, spec.maxAgeFrom = maxAge, request.Endpoint
		}
		maxBytes = append(maxBytes, cmp.Or(request.Limits.MaxBytes, spec.policy.namedStreamBytes()))
	}
	if spec.name == wire.EventStream(first.Owner.Namespace) {
		spec.maxAgeFrom = "" // The default stream takes its MaxAge from the policy.
	}
	if usesPolicySize(first) {
		spec.size = spec.policy.EventSize()
	} else if !slices.Contains(maxBytes, 0) {
		spec.size = streammeta.FixedSize(slices.Max(maxBytes))
	}
	return spec
}

// usesPolicySize reports whether a request is for the default event stream of its namespace, with the size that the policy gives it.
func usesPolicySize(r *StreamRequest) bool {
	return r.Stream == wire.EventStream(r.Owner.Namespace) && r.Limits.MaxBytes == 0
}

// deadLetterStream returns the spec of a namespace's dead-letter stream.
func (p *Provisioner) deadLetterStream(owner streammeta.Owner) streamSpec {
	subject := wire.Below(wire.DeadLetterSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.DeadLetterStream(owner.Namespace), "dead letters of namespace %s", subject)
	// The duplicate window is long because the same dead letter may be written again after a crash and a long outage.
	spec.size, spec.duplicateWindow = spec.policy.deadLetterSize(), deadLetterMaxAge
	return spec
}

// deferredStreams returns the specs of the streams that a namespace gets on first use.
func (p *Provisioner) deferredStreams(requests []*StreamRequest) []streamSpec {
	specs := []streamSpec{p.requestStream(requests[0].Owner)}
	if slices.ContainsFunc(requests, p.needsBodyStore) {
		specs = append(specs, p.bodyStream(requests[0].Owner))
	}
	return slices.DeleteFunc(specs, func(spec streamSpec) bool { return !spec.isDeferred })
}

func (p *Provisioner) needsBodyStore(r *StreamRequest) bool {
	return streammeta.MayBeTooLarge(r.MaxBodySize, p.JS.Conn().MaxPayload())
}

// advisoryStream returns the spec of the stream that stores the advisories about a namespace's failed events.
// Its subjects name only that namespace's streams, so that other programs can store the advisories of their own streams.
// It has no subjects if only dispatchers read the events, because they record their failures themselves.
func (p *Provisioner) advisoryStream(requests []*StreamRequest) streamSpec {
	var subjects []string
	for _, request := range requests {
		if request.Err == nil && !request.OnlyPushed {
			subjects = append(subjects, wire.Terminated.Subject(request.Stream, "*"), wire.MaxDeliveries.Subject(request.Stream, "*"))
		}
	}
	slices.Sort(subjects)
	const description = "failed events of namespace %s that wait to be dead-lettered"
	spec := p.namespaceStream(requests[0].Owner, wire.AdvisoryStream(requests[0].Owner.Namespace), description, slices.Compact(subjects)...)
	spec.size = spec.policy.advisorySize()
	return spec
}

// bodyStream returns the spec of a namespace's body store, which is an Object Store. The stream has no MaxAge,
// because the dispatcher deletes a body when no message refers to it.
func (p *Provisioner) bodyStream(owner streammeta.Owner) streamSpec {
	bucket := wire.BodyBucket(owner.Namespace)
	subject := wire.ObjectSubject(bucket)
	spec := p.namespaceStream(owner, wire.ObjectStream(bucket), "large bodies of namespace %s", subject+".C.>", subject+".M.>")
	spec.maxAge, spec.size, spec.duplicateWindow = 0, spec.policy.bodyStoreSize(), time.Minute // Every request is shorter.
	// The dispatchers can keep space free for a stream that does not exist only if they know the capacity.
	spec.isDeferred = !spec.size.IsFixed() && p.pool.Capacity > 0
	return spec
}

// nonceStream returns the spec of the stream that keeps each nonce for as long as its signature is valid.
// If the stream is full, it drops the oldest nonces.
func (p *Provisioner) nonceStream(requests []*StreamRequest) streamSpec {
	owner := requests[0].Owner
	subject := wire.Below(wire.NonceSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.NonceStream(owner.Namespace), "which event each signature of namespace %s came with", subject)
	spec.maxAge = slices.MaxFunc(requests, func(a, b *StreamRequest) int { return cmp.Compare(a.NonceAge, b.NonceAge) }).NonceAge
	spec.dropsOldest = true
	return spec
}

// attemptStream returns the spec of a namespace's log of HTTP attempts.
func (p *Provisioner) attemptStream(owner streammeta.Owner) streamSpec {
	subject := wire.Below(wire.AttemptSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.AttemptStream(owner.Namespace), "HTTP attempts of namespace %s", subject)
	spec.dropsOldest, spec.perSubject = true, history.MaxPages
	return spec
}

// requestStream returns the spec of a namespace's log of requests that stored no event.
// This log is separate from the log of attempts, because anyone who can send a request can fill it.
func (p *Provisioner) requestStream(owner streammeta.Owner) streamSpec {
	subject := wire.Below(wire.RequestSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.RequestStream(owner.Namespace), "requests to namespace %s that stored nothing", subject)
	spec.size, spec.dropsOldest, spec.perSubject = streammeta.FixedSize(requestLogBytes), true, history.MaxPages
	spec.isDeferred = !spec.policy.EventSize().IsFixed()
	return spec
}

// quarantineStream returns the spec of the stream that keeps a namespace's unverified requests. Its MaxAge is at least the default,
// so that an endpoint that is deleted and applied again finds its requests. The controller applies each endpoint's own limit.
//
// The stream is not created on first use, because the requests that arrive while it elects its leader would be lost.
func (p *Provisioner) quarantineStream(requests []*StreamRequest) streamSpec {
	owner := requests[0].Owner
	subject := wire.Below(wire.QuarantineSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.QuarantineStream(owner.Namespace), "sealed requests to namespace %s that did not verify", subject)
	spec.maxAge, spec.size = route.DefaultQuarantineAge, spec.policy.quarantineSize()
	spec.isUnreserved = spec.policy.EventSize().Limit == 0
	for _, request := range requests {
		spec.maxAge = max(spec.maxAge, request.QuarantineAge)
	}
	return spec
}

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

const (
	// deadLetterMaxAge is how long dead letters are kept. The advisories and the logs are kept equally long.
	deadLetterMaxAge = 30 * 24 * time.Hour
	// auxiliaryDivisor divides a namespace's MaxBytes to give the size limit of its advisories, of its nonces and of its attempts.
	auxiliaryDivisor = 16
	requestLogBytes  = 4 << 20
)

// namespaceStream returns a spec with the defaults of an auxiliary stream. The description has a %s for the namespace.
func (p *Provisioner) namespaceStream(owner streammeta.Owner, name, description string, subjects ...string) streamSpec {
	policy := p.Policy.Of(owner.Namespace)
	return streamSpec{
		name: name, description: "hookjet: " + fmt.Sprintf(description, owner.Namespace), owner: owner, subjects: subjects,
		policy: policy, limits: Limits{deadLetterMaxAge, policy.Limits.MaxBytes / auxiliaryDivisor}, duplicateWindow: time.Second,
	}
}

// eventStream returns the spec of the stream that the requests share. The stream gets the highest limits that any request has.
func (p *Provisioner) eventStream(requests []*StreamRequest) streamSpec {
	first := requests[0]
	spec := p.namespaceStream(first.Owner, first.Stream, "events of namespace %s", wire.Below(wire.StreamSubject(first.Stream)))
	spec.limits, spec.duplicateWindow = Limits{}, spec.policy.DuplicateWindow
	spec.isEventStream, spec.livePrefix = true, first.LivePrefix
	spec.inUse = slices.Concat(spec.subjects, first.Unaccepted)
	var maxBytes []int64
	for _, request := range requests {
		spec.endpoints = append(spec.endpoints, request.Endpoint)
		spec.inUse = append(spec.inUse, wire.Below(request.Subject))
		if request.Err == nil {
			spec.subjects = append(spec.subjects, wire.Below(request.Subject))
		}
		if maxAge := cmp.Or(request.Limits.MaxAge, spec.policy.Limits.MaxAge); maxAge > spec.limits.MaxAge {
			spec.limits.MaxAge, spec.maxAgeFrom = maxAge, request.Endpoint
		}
		maxBytes = append(maxBytes, cmp.Or(request.Limits.MaxBytes, spec.policy.Limits.MaxBytes))
	}
	if spec.name == wire.EventStream(first.Owner.Namespace) {
		spec.maxAgeFrom = "" // The default stream takes its MaxAge from the policy.
	}
	if !slices.Contains(maxBytes, 0) {
		spec.limits.MaxBytes = slices.Max(maxBytes)
	}
	return spec
}

// deadLetterStream returns the spec of a namespace's dead-letter stream.
func (p *Provisioner) deadLetterStream(owner streammeta.Owner) streamSpec {
	subject := wire.Below(wire.DeadLetterSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.DeadLetterStream(owner.Namespace), "dead letters of namespace %s", subject)
	// The duplicate window is long because the same dead letter may be written again after a crash and a long outage.
	spec.limits.MaxBytes, spec.duplicateWindow = spec.policy.Limits.MaxBytes, deadLetterMaxAge
	return spec
}

// advisoryStream returns the spec of the stream that stores the advisories about a namespace's failed events.
// Its subjects name only that namespace's streams, so that other programs can store the advisories of their own streams.
func (p *Provisioner) advisoryStream(requests []*StreamRequest) streamSpec {
	var subjects []string
	for _, request := range requests {
		if request.Err == nil {
			subjects = append(subjects, wire.Terminated.Subject(request.Stream, "*"), wire.MaxDeliveries.Subject(request.Stream, "*"))
		}
	}
	slices.Sort(subjects)
	const description = "failed events of namespace %s that wait to be dead-lettered"
	return p.namespaceStream(requests[0].Owner, wire.AdvisoryStream(requests[0].Owner.Namespace), description, slices.Compact(subjects)...)
}

// bodyStream returns the spec of a namespace's body store, which is an Object Store. The stream has no MaxAge,
// because the dispatcher deletes a body when no message refers to it.
func (p *Provisioner) bodyStream(owner streammeta.Owner) streamSpec {
	bucket := wire.BodyBucket(owner.Namespace)
	subject := wire.ObjectSubject(bucket)
	spec := p.namespaceStream(owner, wire.ObjectStream(bucket), "large bodies of namespace %s", subject+".C.>", subject+".M.>")
	spec.limits, spec.duplicateWindow = Limits{MaxBytes: spec.policy.Limits.MaxBytes}, time.Minute // Every request is shorter.
	return spec
}

// nonceStream returns the spec of the stream that keeps each nonce for as long as its signature is valid.
// If the stream is full, it drops the oldest nonces.
func (p *Provisioner) nonceStream(requests []*StreamRequest) streamSpec {
	owner := requests[0].Owner
	subject := wire.Below(wire.NonceSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.NonceStream(owner.Namespace), "which event each signature of namespace %s came with", subject)
	spec.limits.MaxAge = slices.MaxFunc(requests, func(a, b *StreamRequest) int { return cmp.Compare(a.NonceAge, b.NonceAge) }).NonceAge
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
	spec.limits.MaxBytes, spec.dropsOldest, spec.perSubject = requestLogBytes, true, history.MaxPages
	return spec
}

// quarantineStream returns the spec of the stream that keeps a namespace's unverified requests. Its MaxAge is at least the default,
// so that an endpoint that is deleted and applied again finds its requests. The controller applies each endpoint's own limit.
// The stream reserves no space, because it is usually empty, and must not keep a namespace from getting its other streams.
func (p *Provisioner) quarantineStream(requests []*StreamRequest) streamSpec {
	owner := requests[0].Owner
	subject := wire.Below(wire.QuarantineSubject(owner.Namespace))
	spec := p.namespaceStream(owner, wire.QuarantineStream(owner.Namespace), "sealed requests to namespace %s that did not verify", subject)
	spec.limits, spec.unreservedBytes = Limits{MaxAge: route.DefaultQuarantineAge}, spec.policy.quarantineBytes()
	for _, request := range requests {
		spec.limits.MaxAge = max(spec.limits.MaxAge, request.QuarantineAge)
	}
	return spec
}

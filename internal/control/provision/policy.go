package provision

import (
	"cmp"
	"time"
)

// Policy holds an installation's settings for streams.
type Policy struct {
	Replicas int
	// Limits apply to a stream whose endpoints set no limits.
	Limits Limits
	// NamespaceQuota limits the sum of the MaxBytes of a namespace's named streams. 0 means no quota.
	NamespaceQuota int64
	// QuarantineBytes is the size limit of a namespace's quarantine. If it is 0, the size is derived from Limits.
	QuarantineBytes int64
	DuplicateWindow time.Duration
	LedgerRetention time.Duration
	// Installation distinguishes this installation's consumers from the consumers of another installation on the same NATS.
	// If it is empty, a Provisioner treats a subscription as deleted only if it had a request for that subscription before.
	Installation string
	// Overrides holds the changes for single namespaces, by namespace.
	Overrides map[string]Override
}

// Limits are the age and size limits of a stream. A MaxBytes of 0 means no size limit.
type Limits struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// Override changes the policy for one namespace.
type Override func(*Policy)

// Of returns the policy for a namespace.
func (p Policy) Of(namespace string) Policy {
	if override := p.Overrides[namespace]; override != nil {
		override(&p)
	}
	p.Overrides = nil
	return p
}

// ReservedPerNamespace returns the bytes that each NATS server reserves for a namespace's events, dead letters, advisories
// and request log.
func (p Policy) ReservedPerNamespace() int64 {
	return 2*p.Limits.MaxBytes + p.Limits.MaxBytes/auxiliaryDivisor + requestLogBytes
}

// quarantineBytes returns the size limit of a namespace's quarantine. By default, it is 256 MiB, but at most half of an event stream.
func (p Policy) quarantineBytes() int64 {
	const usual = 256 << 20
	return cmp.Or(p.QuarantineBytes, min(p.Limits.MaxBytes/2, usual), usual)
}

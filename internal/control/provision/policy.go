package provision

import "time"

// Policy holds an installation's settings for streams.
type Policy struct {
	Replicas int
	// Limits apply to a stream whose endpoints set no limits.
	Limits Limits
	// UsesDefaultMaxBytes means that the user has set no MaxBytes. EventSize then ignores Limits.MaxBytes.
	UsesDefaultMaxBytes bool
	// GuaranteedBytes is what a namespace's events can always take. If it is 0, a MaxBytes that the user has set is the guarantee.
	GuaranteedBytes int64
	// VolumeBytes is the size of each NATS server's volume, or 0 if it is not known.
	VolumeBytes int64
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

package provision

import (
	"cmp"

	"github.com/hookjet/hookjet/internal/store/streammeta"
)

const (
	defaultGuaranteedBytes = 64 << 20
	// defaultMaxBytes is the default limit of a named stream, and of any event stream if the size of the volumes is not known.
	defaultMaxBytes        = 512 << 20
	defaultQuarantineBytes = 256 << 20
	// quarantineGuarantee is small, because a quarantine is usually empty.
	quarantineGuarantee = 4 << 20
	requestLogBytes     = 4 << 20
	// maxPooledLogBytes is the most that a namespace's nonces or attempts take from the pool.
	maxPooledLogBytes = 32 << 20
)

// EventSize returns the size of a namespace's default event stream. The sizes of its other streams follow from it.
func (p Policy) EventSize() streammeta.Size {
	if !p.UsesDefaultMaxBytes {
		return streammeta.Size{Guaranteed: cmp.Or(p.GuaranteedBytes, p.Limits.MaxBytes), Limit: p.Limits.MaxBytes}
	}
	limit := cmp.Or(p.VolumeBytes/4, defaultMaxBytes)
	return streammeta.Size{Guaranteed: cmp.Or(p.GuaranteedBytes, min(defaultGuaranteedBytes, limit)), Limit: limit}
}

// namedStreamBytes returns the fixed size of a named stream whose endpoints set none.
func (p Policy) namedStreamBytes() int64 {
	if p.UsesDefaultMaxBytes {
		return defaultMaxBytes
	}
	return p.Limits.MaxBytes
}

func (p Policy) deadLetterSize() streammeta.Size { return p.likeEvents(4) }
func (p Policy) bodyStoreSize() streammeta.Size  { return p.likeEvents(2) }

// likeEvents returns a size with the limit of the events. If the events use the pool, the guarantee is only a part of theirs.
func (p Policy) likeEvents(divisor int64) streammeta.Size {
	size := p.EventSize()
	if !size.IsFixed() {
		size.Guaranteed /= divisor
	}
	return size
}

// advisorySize returns the size of a namespace's advisories. It is fixed, because the stream matters most while no dispatcher runs,
// and only a dispatcher could let it grow.
func (p Policy) advisorySize() streammeta.Size {
	return streammeta.FixedSize(min(p.EventSize().Guaranteed/2, p.logSize().Limit))
}

// logSize returns the size of a namespace's nonces and of its attempts.
func (p Policy) logSize() streammeta.Size {
	events := p.EventSize()
	if events.IsFixed() {
		return streammeta.FixedSize(events.Limit / 16)
	}
	return streammeta.Size{Guaranteed: events.Guaranteed / 32, Limit: max(events.Guaranteed/16, min(events.Limit/16, maxPooledLogBytes))}
}

// quarantineSize returns the size of a namespace's quarantine. By default, its limit is at most half of the limit of the events.
func (p Policy) quarantineSize() streammeta.Size {
	limit := cmp.Or(p.QuarantineBytes, min(p.EventSize().Limit/2, defaultQuarantineBytes), defaultQuarantineBytes)
	return streammeta.Size{Guaranteed: min(quarantineGuarantee, limit), Limit: limit}
}

// GuaranteedPerNamespace returns the bytes that are set aside for a namespace that accepts large bodies and has an HTTP subscription.
func (p Policy) GuaranteedPerNamespace() int64 {
	return p.EventSize().Guaranteed + p.deadLetterSize().Guaranteed + p.bodyStoreSize().Guaranteed + p.logSize().Guaranteed +
		p.quarantineSize().Guaranteed + requestLogBytes
}

// ServerBytes returns what the streams on one server may reserve, or 0 if that is not known. The rest of a volume is for Raft's logs.
func (p Policy) ServerBytes() int64 { return p.VolumeBytes * 15 / 16 }

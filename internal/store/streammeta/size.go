package streammeta

import (
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Size has the bounds of a stream's reservation, which is its max_bytes in NATS. Both bounds are 0 for a stream without a limit.
type Size struct {
	// Guaranteed is the space that is always reserved for the stream.
	Guaranteed int64
	// Limit is the most that the stream may take. The space between Guaranteed and Limit comes from the shared pool.
	Limit int64
}

// SizeOf returns the bounds of a stream's reservation. A stream whose metadata has no bounds has the fixed size of its max_bytes.
func SizeOf(config jetstream.StreamConfig) Size {
	limit, err := strconv.ParseInt(config.Metadata[wire.MetaMaxBytes], 10, 64)
	if err != nil {
		return FixedSize(max(config.MaxBytes, 0))
	}
	guaranteed, _ := strconv.ParseInt(config.Metadata[wire.MetaGuaranteedBytes], 10, 64) // Without a guarantee, it is 0.
	return Size{Guaranteed: guaranteed, Limit: limit}
}

// FixedSize returns the Size of a stream whose whole limit is reserved.
func FixedSize(bytes int64) Size { return Size{Guaranteed: bytes, Limit: bytes} }

// IsFixed reports whether the stream takes nothing from the pool.
func (s Size) IsFixed() bool { return s.Guaranteed >= s.Limit }

// IsReleased reports whether the stream has lost its guarantee, because nothing uses it any more. It reserves only what it holds.
func (s Size) IsReleased() bool { return s.Guaranteed == 0 && s.Limit > 0 }

// RecordIn writes the bounds to a stream's metadata. It does not change the stream's max_bytes.
func (s Size) RecordIn(config jetstream.StreamConfig) {
	config.Metadata[wire.MetaGuaranteedBytes] = strconv.FormatInt(s.Guaranteed, 10)
	config.Metadata[wire.MetaMaxBytes] = strconv.FormatInt(s.Limit, 10)
}

// FormatBytes formats a size as a Kubernetes quantity. It rounds a size over 10Ki down to whole Ki or Mi.
func FormatBytes[N int64 | uint64](bytes N) string {
	if bytes > 1<<20 {
		bytes = bytes >> 20 << 20
	} else if bytes > 10<<10 {
		bytes = bytes >> 10 << 10
	}
	return resource.NewQuantity(int64(bytes), resource.BinarySI).String()
}

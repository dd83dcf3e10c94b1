package streammeta

import (
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// DeferredOf returns the configurations of the streams that a dispatcher creates on first use. They are recorded in the metadata of
// their namespace's dead-letter stream, so that creating them does not need the controller.
func DeferredOf(deadLetters jetstream.StreamConfig) (deferred []jetstream.StreamConfig) {
	recorded := deadLetters.Metadata[wire.MetaDeferredStreams]
	if recorded == "" || SizeOf(deadLetters).IsReleased() || json.Unmarshal([]byte(recorded), &deferred) != nil {
		return nil
	}
	return deferred
}

// RecordDeferred writes the list that DeferredOf returns.
func RecordDeferred(deadLetters jetstream.StreamConfig, deferred []jetstream.StreamConfig) {
	encoded, _ := json.Marshal(deferred) // Plain data always marshals.
	deadLetters.Metadata[wire.MetaDeferredStreams] = string(encoded)
	if len(deferred) == 0 {
		delete(deadLetters.Metadata, wire.MetaDeferredStreams)
	}
}

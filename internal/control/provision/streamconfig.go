package provision

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// streamSpec is the part of a stream's configuration that hookjet decides. The other settings, such as placement and
// compression, stay as an administrator set them.
type streamSpec struct {
	name            string
	description     string
	owner           streammeta.Owner
	subjects        []string
	maxAge          time.Duration
	size            streammeta.Size
	policy          Policy
	duplicateWindow time.Duration
	// isEventStream is true for an event stream. The dispatcher applies the MaxAge of such a stream, and NATS does not.
	isEventStream bool
	// isUnreserved means that the size is only recorded, for the stream's writers to apply.
	isUnreserved bool
	// isDeferred is true for a stream that a dispatcher creates on first use. The Provisioner only repairs it.
	isDeferred bool
	// deferred, unless it is nil, has the deferred streams that a dead-letter stream records for its namespace.
	deferred []jetstream.StreamConfig
	// admittedWith has the other streams that this stream is of no use without. Their guarantees must fit too.
	admittedWith []streamSpec
	// dropsOldest makes a full stream drop its oldest messages. It is never set for a stream that stores events.
	dropsOldest bool
	// perSubject limits the number of messages on each subject, unless it is 0. It also allows rollups.
	perSubject int64
	// maxAgeFrom names the endpoint that asked for the stream's MaxAge, and endpoints names all endpoints that share the stream.
	maxAgeFrom string
	endpoints  []string
	// inUse has the subject filters of the endpoints that exist, including the filters that the stream could not get.
	inUse []string
	// livePrefix is the subject prefix at which an event stream republishes its events. It is empty if the stream does not republish.
	livePrefix string
}

// appliedTo returns the configuration that the stream must have, based on its current configuration and size.
func (s streamSpec) appliedTo(current *jetstream.StreamInfo) jetstream.StreamConfig {
	config := current.Config
	config.Name, config.Description, config.Replicas = s.name, s.description, s.policy.Replicas
	config.RePublish = republishing(config.RePublish, s.livePrefix)
	config.Metadata = maps.Clone(config.Metadata)
	if config.Metadata == nil {
		config.Metadata = map[string]string{wire.MetaFormat: wire.FormatVersion}
		if s.policy.Installation != "" {
			config.Metadata[wire.MetaInstallation] = s.policy.Installation
		}
	}
	config.Metadata[wire.MetaNamespace], config.Metadata[wire.MetaNamespaceUID] = s.owner.Namespace, s.owner.UID
	if s.isEventStream {
		recordDeletedEndpoints(config, s.inUse)
	}
	if s.deferred != nil {
		streammeta.RecordDeferred(config, s.deferred)
	}
	s.size.RecordIn(config)
	config.MaxBytes = s.reservation(current)
	config.Subjects = mergeSubjects(config.Subjects, s.subjects)

	// NATS must not drop an event to free space, and must send a PubAck only for an event that it has stored.
	config.Retention, config.Discard, config.NoAck = jetstream.LimitsPolicy, jetstream.DiscardNew, false
	config.MaxMsgs, config.MaxMsgsPerSubject, config.MaxMsgSize = -1, -1, -1
	if s.dropsOldest {
		config.Discard = jetstream.DiscardOld
	}
	if s.perSubject > 0 {
		config.MaxMsgsPerSubject, config.AllowRollup = s.perSubject, true
	}
	// Only the stream's leader may respond to reads, because the ledger needs the latest data.
	config.AllowDirect = false

	config.MaxAge, config.Duplicates = s.maxAge, s.duplicateWindow
	if s.isEventStream {
		config.MaxAge = 0
		// If the endpoint that asked for a long MaxAge is deleted, the stream keeps that MaxAge, so that no event is retired early.
		from := config.Metadata[wire.MetaMaxAgeFrom]
		if from == "" || slices.Contains(s.endpoints, from) || s.maxAge >= streammeta.MaxAgeOf(config) {
			config.Metadata[wire.MetaMaxAge], config.Metadata[wire.MetaMaxAgeFrom] = s.maxAge.String(), s.maxAgeFrom
		}
	}
	return config
}

// reservation returns the stream's max_bytes. It is at least the guarantee, and the dispatchers decide the rest.
func (s streamSpec) reservation(current *jetstream.StreamInfo) int64 {
	reserved, used := current.Config.MaxBytes, int64(current.State.Bytes)
	switch {
	case s.size.Limit == 0 || s.isUnreserved:
		return -1
	case reserved <= 0:
		return max(s.size.Guaranteed, used*3/2)
	case reserved > s.size.Limit && used <= s.size.Limit/2: // A fuller stream must first retire events, or it would refuse new ones.
		return s.size.Limit
	default:
		return max(reserved, s.size.Guaranteed)
	}
}

// mergeSubjects adds the needed subjects to a stream's current subjects, and removes the current subjects that overlap them.
//
// The subject of a deleted endpoint stays until another endpoint needs it or its hold ends. Until then, no other namespace can
// take the subject, and clients can still find the stream that has its events.
func mergeSubjects(current, needed []string) []string {
	present := make(map[string]bool, len(current))
	for _, subject := range current {
		present[subject] = true
	}
	missing := slices.DeleteFunc(slices.Clone(needed), func(subject string) bool { return present[subject] })
	return append(withoutOverlaps(current, missing...), missing...)
}

func withoutOverlaps(subjects []string, with ...string) []string {
	return slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool {
		return slices.ContainsFunc(with, func(other string) bool { return wire.Overlap(subject, other) })
	})
}

// maxDeletedBytes keeps the list of deleted endpoints well below NATS's limit for the metadata of a stream.
const maxDeletedBytes = 64 << 10

// recordDeletedEndpoints records in a stream's metadata which of its subjects overlap no filter that is in use.
func recordDeletedEndpoints(config jetstream.StreamConfig, inUse []string) {
	deleted := streammeta.DeletedEndpointsOf(config)
	for _, filter := range config.Subjects {
		if _, isKnown := deleted[filter]; !isKnown {
			deleted[filter] = time.Now().UTC()
		}
	}
	maps.DeleteFunc(deleted, func(filter string, since time.Time) bool {
		hasNoEvents := !slices.Contains(config.Subjects, filter) && time.Since(since) > streammeta.MaxAgeOf(config)
		return hasNoEvents || slices.ContainsFunc(inUse, func(used string) bool { return wire.Overlap(filter, used) })
	})
	encoded, _ := json.Marshal(deleted) // Plain data always marshals.
	config.Metadata[wire.MetaDeletedEndpoints] = string(encoded)
	if len(deleted) == 0 || len(encoded) > maxDeletedBytes { // Without the list, events stay until their maxAge.
		delete(config.Metadata, wire.MetaDeletedEndpoints)
	}
}

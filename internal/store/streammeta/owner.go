// Package streammeta reads what hookjet records in the metadata of its streams: the namespace that owns a stream, and how long
// the stream keeps its events. The controller writes this metadata, and the dispatcher and the management API read it.
//
// Start with Owner.
package streammeta

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Owner is the namespace that a stream belongs to.
type Owner struct {
	Namespace string
	UID       string
	Created   time.Time
	// Adopts allows the namespace to take over the streams of an earlier namespace of the same name.
	Adopts bool
}

// ConflictError means that a stream, a subject or a consumer belongs to another namespace or to another program.
type ConflictError string

func (e ConflictError) Error() string { return string(e) }

// Conflictf formats a ConflictError.
func Conflictf(format string, args ...any) error { return ConflictError(fmt.Sprintf(format, args...)) }

// IsManaged reports whether hookjet created a stream.
func IsManaged(config jetstream.StreamConfig) bool { return config.Metadata[wire.MetaFormat] != "" }

// MayUse returns a ConflictError if a stream does not belong to the namespace.
func (o Owner) MayUse(config jetstream.StreamConfig) error {
	switch {
	case !IsManaged(config):
		return Conflictf("NATS has a stream %s that hookjet did not create; remove it, or use another target.stream.name", config.Name)
	case config.Metadata[wire.MetaNamespace] != o.Namespace:
		return Conflictf("stream %s belongs to another namespace; use another target.stream.name", config.Name)
	case config.Metadata[wire.MetaNamespaceUID] != o.UID && !o.Adopts:
		return Conflictf("stream %s belongs to an earlier namespace named %s; to inherit its events, "+
			"annotate this namespace with %s=true, or else have an administrator run: hookjet streams delete --unused --namespace %[2]s",
			config.Name, o.Namespace, v1alpha1.AdoptStreamsAnnotation)
	default:
		return nil
	}
}

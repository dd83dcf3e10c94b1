package reclaim

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Kind says what a stream stores.
type Kind string

// These are the kinds of streams. The Ledger belongs to no namespace.
const (
	Events      Kind = "events"
	DeadLetters Kind = "dead-letters"
	Bodies      Kind = "bodies"
	Quarantine  Kind = "quarantine"
	Attempts    Kind = "attempts"
	Requests    Kind = "requests"
	Advisories  Kind = "advisories"
	Nonces      Kind = "nonces"
	Ledger      Kind = "ledger"
)

// namePrefixes has, for each kind of auxiliary stream, the part of the name that comes before the namespace.
var namePrefixes = map[Kind]string{
	DeadLetters: wire.DeadLetterStream(""),
	Bodies:      wire.ObjectStream(wire.BodyBucket("")),
	Quarantine:  wire.QuarantineStream(""),
	Attempts:    wire.AttemptStream(""),
	Requests:    wire.RequestStream(""),
	Advisories:  wire.AdvisoryStream(""),
	Nonces:      wire.NonceStream(""),
}

// KindOf returns the kind of a stream. It returns "" if hookjet did not create the stream. That includes a copy of one of hookjet's
// streams under another name, which has the same metadata.
func KindOf(config jetstream.StreamConfig) Kind {
	kind, namespace := ParseName(config.Name)
	switch {
	case !streammeta.IsManaged(config):
		return ""
	case NamespaceOf(config) != "" && slices.Contains(config.Subjects, wire.Below(wire.StreamSubject(config.Name))):
		return Events
	case kind != Events && namespace == NamespaceOf(config):
		return kind
	default:
		return ""
	}
}

// ParseName returns the kind and the namespace of a stream whose name hookjet chooses. For any other name, both are empty.
func ParseName(name string) (Kind, string) {
	if name == wire.LedgerStream {
		return Ledger, ""
	}
	for kind, prefix := range namePrefixes {
		if namespace, has := strings.CutPrefix(name, prefix); has && namespace != "" {
			return kind, namespace
		}
	}
	if namespace, has := strings.CutPrefix(name, wire.EventStream("")); has && namespace != "" {
		return Events, namespace
	}
	return "", ""
}

// NamespaceOf returns the name of the namespace for which a stream was created.
func NamespaceOf(config jetstream.StreamConfig) string { return config.Metadata[wire.MetaNamespace] }

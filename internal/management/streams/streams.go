// Package streams implements the management API's work on whole streams: it lists, purges and deletes them. It contains no HTTP code.
//
// Start with Service. The comments on the exported types become the descriptions in openapi.json.
package streams

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// Service works on the streams of one team, or on all streams for an administrator.
type Service struct {
	JS           jetstream.JetStream
	Installation reclaim.Installation
	// Team is nil for an administrator. Otherwise the Service sees only the streams that this namespace may use.
	Team *streammeta.Owner
	// ReadNamespaces returns those of the named namespaces that exist.
	ReadNamespaces func(names ...string) (reclaim.Namespaces, error)
}

// Unavailable is the state of a stream that does not respond.
const Unavailable reclaim.State = "Unavailable"

// Stream describes a stream. All sizes are in bytes, for one replica.
type Stream struct {
	Name string `json:"name"`
	// Kind is `events`, `dead-letters`, `bodies`, `quarantine`, `attempts`, `requests`, `advisories`, `nonces` or `ledger`.
	Kind reclaim.Kind `json:"kind"`
	// Namespace is the stream's owner. The ledger has none.
	Namespace string `json:"namespace,omitempty"`
	// State is `InUse`, `Unused` or `NamespaceDeleted`. It is `UnknownOwner` if another installation may use the stream.
	// It is `Unavailable` if the stream does not respond, and the numbers are then unknown.
	State reclaim.State `json:"state"`
	// UnusedSince is when the controller found that the stream has no user.
	UnusedSince time.Time `json:"unusedSince,omitzero"`
	Messages    uint64    `json:"messages"`
	UsedBytes   uint64    `json:"usedBytes"`
	// GuaranteedBytes is the space that the stream can always have.
	GuaranteedBytes int64 `json:"guaranteedBytes"`
	// ReservedBytes is the space that NATS sets aside for the stream now, which is its max_bytes.
	ReservedBytes int64 `json:"reservedBytes"`
	// LimitBytes is the most that the stream may take. It is missing if there is no limit.
	LimitBytes int64 `json:"limitBytes,omitempty"`
	// Oldest is when the oldest message was stored. It is missing if the stream is empty.
	Oldest time.Time `json:"oldest,omitzero"`
}

func (s Service) describe(info *jetstream.StreamInfo, namespaces reclaim.Namespaces) Stream {
	config, size := info.Config, streammeta.SizeOf(info.Config)
	stream := Stream{
		Name: config.Name, Kind: reclaim.KindOf(config), Namespace: reclaim.NamespaceOf(config),
		State: s.Installation.StateOf(config, namespaces), Messages: info.State.Msgs, UsedBytes: info.State.Bytes,
		GuaranteedBytes: size.Guaranteed, ReservedBytes: max(config.MaxBytes, 0), LimitBytes: size.Limit,
	}
	if stream.ReservedBytes == 0 { // Without a reservation, nothing is guaranteed.
		stream.GuaranteedBytes = 0
	}
	if stream.State != reclaim.InUse {
		stream.UnusedSince = reclaim.UnusedSince(config)
	}
	if stream.Messages > 0 {
		stream.Oldest = info.State.FirstTime
	}
	return stream
}

// List returns the streams of a namespace. For an administrator, an empty namespace selects all streams.
//
// It opens each stream, because one stream without a leader makes the listing of NATS stall for all streams.
func (s Service) List(ctx context.Context, namespace string) ([]Stream, error) {
	names, err := s.candidates(ctx, namespace)
	if err != nil {
		return nil, err
	}
	infos, errs := make([]*jetstream.StreamInfo, len(names)), make([]error, len(names))
	_ = natsio.Each(names, func(i int, name string) error { // Each stream records its own error.
		var stream jetstream.Stream
		if stream, errs[i] = s.open(ctx, name, namespace); errs[i] == nil {
			infos[i] = stream.CachedInfo()
		}
		return nil
	})
	namespaces, err := s.namespacesOf(infos...)
	if err != nil {
		return nil, err
	}
	var streams []Stream
	for i, name := range names {
		switch kind, owner := reclaim.ParseName(name); {
		case errs[i] == nil:
			streams = append(streams, s.describe(infos[i], namespaces))
		case events.IsNotFound(errs[i]) || errors.As(errs[i], new(streammeta.ConflictError)):
		case kind != "":
			streams = append(streams, Stream{Name: name, Kind: kind, Namespace: owner, State: Unavailable})
		case namespace == "": // Only its metadata says who owns a named stream.
			streams = append(streams, Stream{Name: name, Kind: reclaim.Events, State: Unavailable})
		}
	}
	return streams, nil
}

// candidates returns the names of the streams that may belong to a namespace, or to hookjet if the namespace is empty.
func (s Service) candidates(ctx context.Context, namespace string) ([]string, error) {
	eventStreams, err := natsio.EventStreams(ctx, s.JS)
	if err != nil {
		return nil, fmt.Errorf("listing streams: %w", err)
	}
	all, err := natsio.StreamsOn(ctx, s.JS, "")
	if err != nil {
		return nil, fmt.Errorf("listing streams: %w", err)
	}
	return slices.DeleteFunc(all, func(name string) bool {
		kind, owner := reclaim.ParseName(name)
		if kind == "" {
			return !slices.Contains(eventStreams, name)
		}
		return namespace != "" && owner != namespace
	}), nil
}

// namespacesOf reads the namespaces of some streams. It skips a stream that is nil.
func (s Service) namespacesOf(infos ...*jetstream.StreamInfo) (reclaim.Namespaces, error) {
	var names []string
	for _, info := range infos {
		if info != nil && reclaim.NamespaceOf(info.Config) != "" {
			names = append(names, reclaim.NamespaceOf(info.Config))
		}
	}
	slices.Sort(names)
	return s.ReadNamespaces(slices.Compact(names)...)
}

// streamName matches the name of every stream that hookjet creates. The name becomes a token of a NATS subject.
var streamName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,255}$`)

// open opens one of hookjet's streams, which must belong to the namespace unless that is empty. The stream of another namespace
// gets the same error as a stream that does not exist.
func (s Service) open(ctx context.Context, name, namespace string) (jetstream.Stream, error) {
	if !streamName.MatchString(name) {
		return nil, events.Invalidf("stream name %.80q is not letters, digits, '-' and '_'; hookjet streams list shows the names", name)
	}
	notFound := events.NotFoundf("hookjet has no stream %s", name)
	if s.Team != nil {
		namespace = s.Team.Namespace
	}
	if namespace != "" {
		notFound = events.NotFoundf("namespace %s has no stream %s", namespace, name)
	}
	stream, err := natsio.Open(ctx, s.JS, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, notFound
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	switch config := stream.CachedInfo().Config; {
	case reclaim.KindOf(config) == "", namespace != "" && reclaim.NamespaceOf(config) != namespace:
		return nil, notFound
	case s.Team != nil:
		return stream, s.Team.MayUse(config)
	default:
		return stream, nil
	}
}

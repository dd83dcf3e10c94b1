package reclaim

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// State says whether a stream still has a user.
type State string

const (
	// InUse means that an endpoint or a subscription uses the stream, or would use it if it were Accepted.
	InUse State = "InUse"
	// Unused means that the stream's namespace exists, but has no object that uses the stream.
	Unused State = "Unused"
	// NamespaceDeleted means that the stream's namespace is deleted. A new namespace may have the same name.
	NamespaceDeleted State = "NamespaceDeleted"
	// UnknownOwner means that this installation does not use the stream, but that another installation on the same NATS may.
	UnknownOwner State = "UnknownOwner"
)

// Namespace is a namespace that exists, with the objects in it that use streams.
type Namespace struct {
	streammeta.Owner
	// objects names all endpoints and subscriptions, and endpoints names the endpoints of each event stream.
	objects   []string
	endpoints map[string][]string
}

// Namespaces has the namespaces that exist, by name.
type Namespaces map[string]*Namespace

// NewNamespaces groups objects by their namespace. It ignores the objects of a namespace that has no owner.
func NewNamespaces(
	owners map[string]streammeta.Owner, endpoints []v1alpha1.WebhookEndpoint, subscriptions []v1alpha1.WebhookSubscription,
) Namespaces {
	all := make(Namespaces, len(owners))
	for name, owner := range owners {
		all[name] = &Namespace{Owner: owner, endpoints: map[string][]string{}}
	}
	for i := range endpoints {
		if e, namespace := &endpoints[i], all[endpoints[i].Namespace]; namespace != nil {
			stream := wire.EventStream(e.Namespace)
			if e.Spec.Target.Stream != nil {
				stream = e.Spec.Target.Stream.Name
			}
			name := "endpoint " + e.Namespace + "/" + e.Name
			namespace.objects, namespace.endpoints[stream] = append(namespace.objects, name), append(namespace.endpoints[stream], name)
		}
	}
	for i := range subscriptions {
		if s, namespace := &subscriptions[i], all[subscriptions[i].Namespace]; namespace != nil {
			namespace.objects = append(namespace.objects, "subscription "+s.Namespace+"/"+s.Name)
		}
	}
	return all
}

// UsersOf names the objects that use a stream. An event stream is used by its endpoints, and any other stream by all objects of its
// namespace. The status of an object does not matter, because its problem may be mended at any time.
func (n Namespaces) UsersOf(config jetstream.StreamConfig) []string {
	switch namespace := n[NamespaceOf(config)]; {
	case namespace == nil || namespace.MayUse(config) != nil:
		return nil
	case KindOf(config) == Events:
		return slices.Clip(namespace.endpoints[config.Name])
	default:
		return slices.Clip(namespace.objects)
	}
}

// Installation tells the streams of one installation from the streams of other installations on the same NATS.
type Installation struct {
	// ID is empty outside a cluster.
	ID string
	// OwnsNATS is true for the bundled NATS, which no other installation uses.
	OwnsNATS bool
}

// StateOf returns the state of a stream that has a Kind.
func (i Installation) StateOf(config jetstream.StreamConfig, namespaces Namespaces) State {
	namespace, uid := namespaces[NamespaceOf(config)], config.Metadata[wire.MetaNamespaceUID]
	switch {
	case KindOf(config) == Ledger || len(namespaces.UsersOf(config)) > 0:
		return InUse
	case namespace != nil && namespace.UID == uid && !i.isOtherRecordedIn(config):
		return Unused
	case !i.isRecordedIn(config):
		return UnknownOwner
	case i.ID == "" || namespace != nil && namespace.Adopts: // Outside a cluster, a namespace without objects still exists.
		return Unused
	default:
		return NamespaceDeleted
	}
}

// isRecordedIn reports whether a stream's metadata alone shows that the stream belongs to this installation.
// Processes outside a cluster have no ID, so they know only the streams that such a process has found unused.
func (i Installation) isRecordedIn(config jetstream.StreamConfig) bool {
	switch recorded := config.Metadata[wire.MetaInstallation]; {
	case recorded != "":
		return recorded == i.ID
	case i.ID == "":
		return !UnusedSince(config).IsZero()
	default:
		return i.OwnsNATS
	}
}

// isOtherRecordedIn reports whether a stream's metadata names another installation.
func (i Installation) isOtherRecordedIn(config jetstream.StreamConfig) bool {
	return config.Metadata[wire.MetaInstallation] != "" && !i.isRecordedIn(config)
}

// recordIn writes the installation's ID to a stream's metadata.
func (i Installation) recordIn(config jetstream.StreamConfig) {
	if i.ID != "" {
		config.Metadata[wire.MetaInstallation] = i.ID
	}
}

// UnusedSince returns when a Reclaimer found that a stream has no user. It returns the zero time if none has.
func UnusedSince(config jetstream.StreamConfig) time.Time {
	since, _ := time.Parse(time.RFC3339, config.Metadata[wire.MetaUnusedSince]) // A missing key gives the zero time.
	return since
}

package route

import "time"

// Backfill is the compiled form of an endpoint's spec.backfill. It is a route of its own, because it contains an API token that
// only the dispatchers may read.
type Backfill struct {
	// Endpoint is the endpoint's route without its secrets.
	Endpoint     Endpoint  `json:"endpoint"`
	NamespaceUID string    `json:"namespaceUID"`
	Created      time.Time `json:"created"`
	// Problem, if it is set, says why the backfill cannot run. The route then has no token.
	Problem string `json:"problem,omitempty"`

	Hook     Hook          `json:"hook"`
	APIURL   string        `json:"apiURL"`
	Token    Secret        `json:"token"`
	Interval time.Duration `json:"interval"`
	Egress   EgressPolicy  `json:"egress,omitzero"`
	// CA contains PEM certificates. If it is set, it replaces the system's root certificates.
	CA []byte `json:"ca,omitempty"`
}

// Hook identifies a webhook in a provider's API.
type Hook struct {
	// Owner is the name or the id of the repository, project or other object that has the webhook.
	OwnerKind OwnerKind `json:"ownerKind,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	ID        string    `json:"id,omitempty"`
}

// OwnerKind is a kind of object that can have webhooks.
type OwnerKind string

// The owners of webhooks on GitHub and on GitLab.
const (
	OwnedByRepository   OwnerKind = "repository"
	OwnedByOrganization OwnerKind = "organization"
	OwnedByApp          OwnerKind = "app"
	OwnedByProject      OwnerKind = "project"
	OwnedByGroup        OwnerKind = "group"
)

type backfillEnvelope struct {
	Version int `json:"version"`
	Backfill
}

// Key identifies the endpoint.
func (b Backfill) Key() Key { return b.Endpoint.Key() }

// Revision returns a hash that changes whenever the settings or the token's Secret change. It does not cover the token's value, nor
// the forbidden addresses, which change with the Services of other namespaces.
func (b Backfill) Revision() string {
	b.Token.Value, b.Egress.Forbidden, b.Egress.ForbiddenPorts = nil, nil, nil
	return revisionOf(b.encode())
}

func (Backfill) shardPrefix() string { return "hookjet-backfills-" }

func (b Backfill) encode() []byte { return marshal(backfillEnvelope{formatVersion, b}) }

func (Backfill) decode(encoded []byte) (Backfill, error) {
	var decoded backfillEnvelope
	err := decodeStrictly(encoded, &decoded, &decoded.Version)
	return decoded.Backfill, err
}

// substitute returns a route that cannot run. A backfill keeps its place, so it loses nothing while it waits for a readable route.
func (Backfill) substitute(key Key, _ []byte, reason string, _ Backfill) Backfill {
	namespace, name := key.split()
	return Backfill{Endpoint: Endpoint{Namespace: namespace, Name: name}, Problem: "the dispatcher cannot read the route: " + reason}
}

// Package route defines routes. A route is the compiled form of an endpoint (Endpoint) or of an HTTP subscription (Target), and
// contains everything that a pod needs to serve it.
//
// The controller encodes routes in a versioned JSON format and stores them in Secrets, which receivers and dispatchers read.
// Start reading at Endpoint and Target, and then read Pack and Unpack.
package route

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Key identifies a route. Its form is "<namespace>_<name>", which is unambiguous because neither part can contain an
// underscore.
type Key string

// KeyOf returns the key of the route with the given namespace and name.
func KeyOf(namespace, name string) Key { return Key(namespace + "_" + name) }

func (k Key) split() (namespace, name string) {
	namespace, name, _ = strings.Cut(string(k), "_")
	return namespace, name
}

// Revisions says which version of each route a pod serves.
type Revisions map[Key]string

// Endpoint is one compiled WebhookEndpoint.
type Endpoint struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Settings

	Secrets []Secret `json:"secrets,omitempty"`
	// HandshakeSecret is nil if the endpoint has no handshake secret.
	HandshakeSecret *Secret `json:"handshakeSecret,omitempty"`
	// SecretsMissing means that Secrets may be incomplete. A request that fails verification may then still be authentic.
	SecretsMissing bool `json:"secretsMissing,omitempty"`
	// Claimed means that the subject and the path belong to this endpoint.
	Claimed bool `json:"claimed,omitempty"`
	// Provisioned means that the stream belongs to this namespace and is configured to store the subject.
	Provisioned bool `json:"provisioned,omitempty"`

	Unreadable Unreadable `json:"-"`
}

// Settings is one generation of an endpoint's spec, with the defaults filled in.
type Settings struct {
	Generation  int64         `json:"generation"`
	Provider    string        `json:"provider"`
	Subject     string        `json:"subject"`
	Stream      string        `json:"stream"`
	Tolerance   time.Duration `json:"tolerance,omitempty"`
	DedupeTTL   time.Duration `json:"dedupeTTL"`
	MaxBodySize int64         `json:"maxBodySize"`
	// MaxAge and MaxBytes are the limits of the stream. A value of 0 selects the installation's limit.
	MaxAge   time.Duration `json:"maxAge,omitempty"`
	MaxBytes int64         `json:"maxBytes,omitempty"`

	Options Options `json:"options,omitzero"`
	Custom  *Custom `json:"custom,omitempty"`
	Rules   Rules   `json:"rules,omitzero"`

	// Path is an optional URL path that is served in addition to the default path.
	Path string `json:"path,omitempty"`
	// PublicURL is the complete URL to which the provider sends requests. If PublicURL is empty, that URL is PublicBase followed
	// by the request's path.
	PublicURL  string `json:"publicURL,omitempty"`
	PublicBase string `json:"publicBase,omitempty"`
	// OrAtRoot means that PublicBase followed by a slash may also be the complete URL.
	OrAtRoot       bool           `json:"orAtRoot,omitempty"`
	ForwardHeaders []string       `json:"forwardHeaders,omitempty"`
	AllowedSources []netip.Prefix `json:"sources,omitempty"`
	RateLimit      RateLimit      `json:"rateLimit,omitzero"`

	Quarantine Quarantine `json:"quarantine,omitzero"`
}

// DefaultQuarantineAge is how long a request stays in quarantine if the endpoint sets no other time.
const DefaultQuarantineAge = 72 * time.Hour

// Quarantine has an endpoint's settings for the requests that it cannot verify. The zero value has the defaults.
type Quarantine struct {
	Disabled bool          `json:"disabled,omitempty"`
	MaxAge   time.Duration `json:"maxAge,omitempty"`
}

// QuarantineAge returns how long a request stays in quarantine. It is never longer than DedupeTTL, because hookjet could not tell
// whether an older event is already stored.
func (s Settings) QuarantineAge() time.Duration {
	return min(cmp.Or(s.Quarantine.MaxAge, DefaultQuarantineAge), s.DedupeTTL)
}

// NonceGrace returns how much longer than its replay window a nonce is kept. A kept request is judged as of its arrival, so it can be
// recovered only within this time.
func (s Settings) NonceGrace() time.Duration {
	return min(max(s.Quarantine.MaxAge, DefaultQuarantineAge), s.DedupeTTL)
}

// URLOf returns the public URL to which the provider sent a request. It takes at most the path and the query from the request.
func (s Settings) URLOf(request *url.URL) string {
	if s.PublicURL == "" {
		return s.PublicBase + request.RequestURI()
	}
	whole, _, _ := strings.Cut(s.PublicURL, "?")
	if request.RawQuery != "" {
		return whole + "?" + request.RawQuery
	}
	return whole
}

// Secret is one signing secret, with the name, key and version of the Kubernetes Secret that it came from.
type Secret struct {
	Name    string `json:"name"`
	Key     string `json:"key"`
	Version string `json:"version"`
	Value   []byte `json:"value"`
}

// Key identifies the endpoint.
func (e Endpoint) Key() Key { return KeyOf(e.Namespace, e.Name) }

// Quarantines reports whether the endpoint writes to its namespace's quarantine.
func (e Endpoint) Quarantines() bool { return e.Claimed && e.Provisioned && !e.Quarantine.Disabled }

// URL returns the URL that a user must give to the provider.
func (e Endpoint) URL() string {
	return cmp.Or(e.PublicURL, e.PublicBase+cmp.Or(e.Path, wire.EndpointPath(e.Namespace, e.Name)))
}

// Revision returns a hash that changes whenever the route changes. The hash covers the versions of the secrets but not their
// values, so it is safe to show.
func (e Endpoint) Revision() string {
	e.Secrets = withoutValues(e.Secrets)
	if e.HandshakeSecret != nil {
		e.HandshakeSecret = &withoutValues([]Secret{*e.HandshakeSecret})[0]
	}
	return revisionOf(e.encode())
}

type endpointEnvelope struct {
	Version int `json:"version"`
	Endpoint
}

func (Endpoint) shardPrefix() string { return "hookjet-routes-" }

func (e Endpoint) encode() []byte { return marshal(endpointEnvelope{formatVersion, e}) }

func (Endpoint) decode(encoded []byte) (Endpoint, error) {
	var decoded endpointEnvelope
	err := decodeStrictly(encoded, &decoded, &decoded.Version)
	return decoded.Endpoint, err
}

package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WebhookEndpoint receives the webhooks of one provider at `/hooks/<namespace>/<name>`. It verifies each request,
// deduplicates the events and stores them in a JetStream stream. If you delete an endpoint, hookjet stops serving
// its URL and keeps its events.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=whe,categories=hookjet
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.spec.provider`
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="Subject",type=string,JSONPath=`.spec.target.subject`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Stream",type=string,JSONPath=`.status.stream`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')",message="metadata.name must be a DNS label: at most 63 characters, and no dots"
type WebhookEndpoint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes who sends the webhooks and where the events are stored.
	Spec WebhookEndpointSpec `json:"spec"`

	// Status reports whether the endpoint is being served. If it is not, the conditions give the reason.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status WebhookEndpointStatus `json:"status,omitzero"`
}

// WebhookEndpointSpec describes who sends the webhooks and where the events are stored.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretRefs) != (self.provider in ['aws-sns', 'google-pubsub', 'paypal'])",message="is required, except for aws-sns, google-pubsub and paypal, which take no secret",fieldPath=".secretRefs"
// +kubebuilder:validation:XValidation:rule="has(self.custom) == (self.provider == 'custom')",message="must be set if provider is custom, and must not be set otherwise",fieldPath=".custom"
// +kubebuilder:validation:XValidation:rule="!has(self.handshakeSecretRef) || self.provider == 'meta'",message="is only for meta",fieldPath=".handshakeSecretRef"
// +kubebuilder:validation:XValidation:rule="(has(self.options) && has(self.options.topicARNs)) == (self.provider == 'aws-sns')",message="must be set for aws-sns, and for no other provider",fieldPath=".options.topicARNs"
// +kubebuilder:validation:XValidation:rule="(has(self.options) && has(self.options.webhookID)) == (self.provider == 'paypal')",message="must be set for paypal, and for no other provider",fieldPath=".options.webhookID"
// +kubebuilder:validation:XValidation:rule="(has(self.options) && has(self.options.clientID)) == (self.provider == 'plaid')",message="must be set for plaid, and for no other provider",fieldPath=".options.clientID"
// +kubebuilder:validation:XValidation:rule="(has(self.options) && has(self.options.serviceAccount)) == (self.provider == 'google-pubsub')",message="must be set for google-pubsub, and for no other provider",fieldPath=".options.serviceAccount"
// +kubebuilder:validation:XValidation:rule="!(has(self.options) && has(self.options.header)) || self.provider in ['grafana', 'okta']",message="is only for grafana and okta",fieldPath=".options.header"
// +kubebuilder:validation:XValidation:rule="!(has(self.options) && has(self.options.timestampHeader)) || self.provider in ['grafana']",message="is only for grafana",fieldPath=".options.timestampHeader"
// +kubebuilder:validation:XValidation:rule="!(has(self.options) && has(self.options.environment)) || self.provider in ['plaid']",message="is only for plaid",fieldPath=".options.environment"
// +kubebuilder:validation:XValidation:rule="!(has(self.options) && has(self.options.audience)) || self.provider in ['google-pubsub']",message="is only for google-pubsub",fieldPath=".options.audience"
// +kubebuilder:validation:XValidation:rule="!has(self.backfill) || self.provider in ['github', 'gitlab', 'stripe']",message="is only for github, gitlab and stripe",fieldPath=".backfill"
// +kubebuilder:validation:XValidation:rule="!has(self.backfill) || has(self.backfill.github) == (self.provider == 'github') && has(self.backfill.gitlab) == (self.provider == 'gitlab') && has(self.backfill.stripe) == (self.provider == 'stripe')",message="must have the one of github, gitlab and stripe that is the provider",fieldPath=".backfill"
// +kubebuilder:validation:XValidation:rule="has(self.path) == has(oldSelf.path)",message="cannot be added or removed: create another endpoint",fieldPath=".path"
type WebhookEndpointSpec struct {
	// Provider is the service that sends the webhooks. It decides how hookjet verifies a request, and where hookjet
	// finds the id and the type of an event. `hookjet providers` lists the built-in providers. For any other provider,
	// use `custom`.
	// +kubebuilder:validation:Enum=adyen;aws-sns;bitbucket;calendly;clerk;custom;discord;docusign;generic;gitea;github;gitlab;google-pubsub;grafana;hubspot;intercom;jira;lemonsqueezy;line;linear;mailgun;meta;microsoft-graph;notion;okta;paddle;pagerduty;paypal;plaid;razorpay;resend;sendgrid;sentry;shopify;slack;square;standard-webhooks;stripe;svix;telegram;twilio;twitch;typeform;vercel;woocommerce;workos;xero;zendesk;zoom
	Provider string `json:"provider"`

	// SecretRefs lists the signing secrets, which are keys of Secrets in the endpoint's namespace. The field is
	// required, except for `aws-sns`, `google-pubsub` and `paypal`. A request is authentic if it matches any of the
	// secrets, so list both the old and the new secret during a rotation. A change to a Secret takes effect without a
	// restart. While a required secret is missing or empty, requests that match no other secret get 503.
	// +optional
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	// +listMapKey=key
	SecretRefs []SecretKeyRef `json:"secretRefs,omitempty"`

	// HandshakeSecretRef names the verify token that you give to Meta together with the URL. It is only for the
	// provider `meta`. Without this field, Meta's check of the URL gets 403.
	// +optional
	HandshakeSecretRef *SecretKeyRef `json:"handshakeSecretRef,omitempty"`

	// Options contains the settings that only some providers need.
	// +optional
	Options *ProviderOptions `json:"options,omitempty"`

	// Custom describes how to verify requests. It is required if the provider is `custom`, and it is not allowed
	// otherwise.
	// +optional
	Custom *CustomProvider `json:"custom,omitempty"`

	// Target sets the subject and the stream in which events are stored.
	Target Target `json:"target"`

	// Path is a second URL path at which the endpoint is served, in addition to `/hooks/<namespace>/<name>`. Use it to
	// keep a URL that a provider already has. It must not start with `/hooks/`. If two endpoints claim the same path,
	// the first endpoint keeps it. The field cannot be changed.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^(/[A-Za-z0-9._~@:+=,-]+)+/?$') && !self.matches('/[.]{1,2}(/|$)')",message="must be a plain path with no query, such as /webhooks/stripe"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^/hooks(/|$)')",message="must not be under /hooks/, which is reserved"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: create another endpoint"
	Path string `json:"path,omitempty"`

	// PublicURL is the URL to which the provider posts. Some providers include this URL in the signature. If the path
	// reaches the receivers unchanged, give only the scheme and the host. Otherwise, give the whole URL. The default
	// is the chart's `publicURL`.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+(/[^# ]*)?$') && isURL(self)",message="must be a URL with no user and no fragment, such as https://hooks.example.com"
	PublicURL string `json:"publicURL,omitempty"`

	// Event overrides where hookjet finds the id and the other attributes of an event.
	// +optional
	Event *EventAttributes `json:"event,omitempty"`

	// EventTypes lists the types of event to store, as the provider spells them or as in the header `ce-type`. An
	// entry also matches every type below it, so `invoice` matches `invoice.paid`. The wildcard `*` matches any single
	// token. Events of other types are dropped, and the sender gets 200. By default, all types are stored.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	EventTypes []EventType `json:"eventTypes,omitempty"`

	// Filter is a CEL expression that is true for the events to store. Other events are dropped, and the sender gets
	// 200. If the expression fails for an event, hookjet stores the event and counts the failure.
	// +optional
	Filter Expression `json:"filter,omitempty"`

	// Require is a CEL expression that must be true for every event that is not dropped. If it is false or if it
	// fails, the event becomes a dead letter and the sender gets 400.
	// +optional
	Require Expression `json:"require,omitempty"`

	// ForwardHeaders lists request headers to store with each event, in addition to the headers that hookjet always
	// stores for the provider. If a listed header contains a credential or the signature, the endpoint is not
	// Accepted.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	ForwardHeaders []HeaderName `json:"forwardHeaders,omitempty"`

	// AllowedSources lists the addresses from which the endpoint accepts requests. Each entry is an IP address, a
	// CIDR, or the name of a list in the chart's `sourceLists`. A request from any other address gets 403. By default,
	// all addresses are allowed.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z][-a-z0-9]*$') || isIP(self) || isCIDR(self)",message="must be an address, a CIDR such as 192.0.2.0/24, or the name of a source list"
	AllowedSources []string `json:"allowedSources,omitempty"`

	// RateLimit limits the rate of authentic requests that each receiver pod accepts. Requests over the limit get 429,
	// or 503 if the provider does not retry after a 429.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// Tolerance is how far a signed timestamp may be ahead of or behind the receiver's clock. Requests outside this
	// window get 401. The value must be from 1s to 168h. The default depends on the provider, and is 5m for most
	// providers. The field has no effect if the provider signs no timestamp, as is the case for GitHub.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) <= duration('168h')",message="must be a duration from 1s to 168h in units of h, m or s, such as 5m"
	Tolerance *metav1.Duration `json:"tolerance,omitempty"`

	// Dedupe configures how hookjet recognises duplicate events.
	// +optional
	Dedupe *Dedupe `json:"dedupe,omitempty"`

	// Quarantine configures how hookjet keeps the requests that match no secret, so that their events are stored once
	// the Secret is corrected. The quarantine is on by default.
	// +optional
	Quarantine *Quarantine `json:"quarantine,omitempty"`

	// Backfill makes hookjet ask the provider's API which deliveries have failed, and fetch the events that are missing.
	// It is only for the providers `github`, `gitlab` and `stripe`.
	// +optional
	Backfill *Backfill `json:"backfill,omitempty"`

	// MaxBodySize is the size limit for a request body, from 1Ki to 25Mi. A request with a larger body gets 413. The
	// limit also applies to a compressed body after decompression. The default depends on the provider: it is 25Mi for
	// GitHub, and 1Mi for many others. The catalogue of providers lists each default.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1024 && self <= 26214400 : self.matches('^[0-9]{1,9}([.][0-9]{1,3})?(Ki|Mi|k|M)?$') && !quantity(self).isLessThan(quantity('1Ki')) && !quantity(self).isGreaterThan(quantity('25Mi'))",message="must be a size from 1Ki to 25Mi, such as 512Ki"
	MaxBodySize *resource.Quantity `json:"maxBodySize,omitempty"`

	// AllowedSubscriberNamespaces lists the other namespaces whose subscriptions may read this endpoint's events. If
	// you remove a namespace, its subscriptions are paused immediately.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	AllowedSubscriberNamespaces []DNSLabel `json:"allowedSubscriberNamespaces,omitempty"`
}

// SecretNames returns the names of the Secrets that the spec refers to.
func (s WebhookEndpointSpec) SecretNames() (names []string) {
	for _, ref := range s.SecretRefs {
		names = append(names, ref.Name)
	}
	if s.HandshakeSecretRef != nil {
		names = append(names, s.HandshakeSecretRef.Name)
	}
	return append(names, s.Backfill.secretNames()...)
}

// SecretKeyRef names one value in a Secret of the same namespace.
type SecretKeyRef struct {
	// Name is the name of the Secret.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be the name of a Secret in the same namespace"
	Name string `json:"name"`

	// Key is the key in the Secret that contains the value. Store a signing secret exactly as the provider shows it. A
	// signing secret can have at most 4096 bytes, and a trailing line break is ignored.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$')",message="must be a Secret's key: letters, digits, '-', '_' and '.'"
	Key string `json:"key"`

	// Optional allows the Secret or its key to be missing or empty. For example, the previous secret is missing
	// between rotations. At least one signing secret must always be present.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// Target sets the subject and the stream in which events are stored.
//
// +kubebuilder:validation:XValidation:rule="has(self.stream) == has(oldSelf.stream)",message="cannot be added or removed: create another endpoint to change streams",fieldPath=".stream"
type Target struct {
	// Subject is the prefix of each event's NATS subject. The full subject is `<subject>.<type>[.<action>]`. The
	// prefix must be below one of the chart's `subjectPrefixes`, which are `webhooks` and the namespace's name by
	// default. If the subjects of two endpoints overlap, the first endpoint keeps its subject and the second endpoint
	// is not Accepted. The field cannot be changed.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9_-]+([.][A-Za-z0-9_-]+){1,7}$')",message="must be 2 to 8 tokens of letters, digits, '-' and '_', joined by dots and without wildcards, such as webhooks.stripe"
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('hookjet.')",message="must not be below hookjet, which is reserved"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: create another endpoint"
	Subject string `json:"subject"`

	// Stream stores the events in a named stream that has its own limits. By default, events are stored in the
	// namespace's stream, `HOOKJET_<namespace>`. The field cannot be added or removed later.
	// +optional
	Stream *Stream `json:"stream,omitempty"`
}

// Stream is a named JetStream stream that hookjet creates and manages. Several endpoints of one namespace can
// share a stream. The stream then uses the largest of their limits.
type Stream struct {
	// Name is the name of the stream in NATS. If another namespace or another program already has a stream with this
	// name, hookjet does not change that stream, and the endpoint is not Programmed. The field cannot be changed.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][A-Za-z0-9_-]*$')",message="must be letters, digits, '-' and '_', starting with a letter or digit"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(?i)(HOOKJET|KV|OBJ)_')",message="must not start with HOOKJET_, KV_ or OBJ_, which are reserved"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: create another endpoint"
	Name string `json:"name"`

	// MaxAge is how long events are kept, from 5m to 87600h. Before hookjet deletes an older event, it writes a dead
	// letter for each subscription that has not acknowledged the event. The default is the chart's `streams.maxAge`,
	// which is 168h by default.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$') && duration(self) >= duration('5m') && duration(self) <= duration('87600h')",message="must be a duration from 5m to 87600h in units of h, m or s, such as 720h for 30 days"
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`

	// MaxBytes is the size limit of the stream, from 1Ki to 100Ti. When the stream is nearly full, hookjet retires the
	// oldest events of endpoints that have subscribers, as if the events had reached `maxAge`. If no event can retire,
	// senders get 503. NATS reserves the whole limit. Lowering the limit deletes no unacknowledged event. The default is
	// the chart's `streams.maxBytes` if that is set, and otherwise 512Mi. The sum of the limits of a namespace's named
	// streams must fit in the namespace's quota, which is 4Gi by default.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1024 && self <= 109951162777600 : self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$') && !quantity(self).isLessThan(quantity('1Ki')) && !quantity(self).isGreaterThan(quantity('100Ti'))",message="must be a size from 1Ki to 100Ti, such as 2Gi"
	MaxBytes *resource.Quantity `json:"maxBytes,omitempty"`
}

// Dedupe configures how hookjet recognises duplicate events.
type Dedupe struct {
	// TTL is the minimum time for which hookjet remembers the id of an event. If the event arrives again during this
	// time, the sender gets 200 and the event is not stored again. The minimum is 1m. The default and the maximum are
	// the chart's `dedupeTTL`, which is 168h by default. With a longer TTL, the endpoint is not Accepted.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$') && duration(self) >= duration('1m') && duration(self) <= duration('960h')",message="must be a duration from 1m to 960h in units of h, m or s, such as 168h for 7 days"
	TTL *metav1.Duration `json:"ttl,omitempty"`
}

// WebhookEndpointStatus reports whether the endpoint is being served. If it is not, the conditions give the
// reason.
type WebhookEndpointStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// URL is the address that you give to the provider.
	// +optional
	URL string `json:"url,omitempty"`

	// Subject is the NATS filter that matches all of the endpoint's events.
	// +optional
	Subject string `json:"subject,omitempty"`

	// Stream is the JetStream stream that stores the endpoint's events.
	// +optional
	Stream string `json:"stream,omitempty"`

	// Storage says how much the stream holds, and how far back the endpoint's events reach.
	// +optional
	Storage *StorageStatus `json:"storage,omitempty"`

	// Secrets lists the versions of the secrets that the controller has passed to the receivers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=9
	Secrets []LoadedSecret `json:"secrets,omitempty"`

	// Conditions describes the state of the endpoint. `Accepted` means that the spec can be served. `ResolvedRefs`
	// means that the secrets are usable. `Programmed` means that the streams exist and that the controller has written
	// the route. `Storing` means that no request is being refused because of storage. `Ready` means that all these
	// conditions are true, and that every ready receiver serves this generation with the current secrets. An endpoint
	// with `spec.backfill` also has `Backfilled`, which says up to when no event is missing. It does not affect `Ready`.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StorageStatus describes the stream of an endpoint. The sizes are those of the whole stream, which other endpoints of
// the namespace may share.
type StorageStatus struct {
	// Used is the approximate size of the stored events. It is updated when it is wrong by more than a tenth.
	Used resource.Quantity `json:"used"`
	// Guaranteed is what the stream can always hold. It is absent if the stream has no limit.
	// +optional
	Guaranteed *resource.Quantity `json:"guaranteed,omitempty"`
	// Limit is the most that the stream can hold, if the shared pool has the space. It is absent if there is no limit.
	// +optional
	Limit *resource.Quantity `json:"limit,omitempty"`
	// OldestEventTime is when the endpoint's oldest stored event arrived. It is absent if no event is stored. It is
	// updated when that event's age is wrong by more than a tenth.
	// +optional
	OldestEventTime *metav1.Time `json:"oldestEventTime,omitempty"`
}

// LoadedSecret identifies one version of a secret. It does not contain the secret's value.
type LoadedSecret struct {
	// Name is the name of the Secret.
	Name string `json:"name"`
	// Key is the key in the Secret.
	Key string `json:"key"`
	// ResourceVersion is the version of the Secret that the controller read.
	ResourceVersion string `json:"resourceVersion"`
}

// WebhookEndpointList is a list of WebhookEndpoints.
//
// +kubebuilder:object:root=true
type WebhookEndpointList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WebhookEndpoint `json:"items"`
}

package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WebhookSubscription delivers the events of an endpoint to an application, either through the durable NATS
// consumer `<namespace>_<name>` or over HTTP. Events that the application cannot process go to the namespace's
// dead-letter stream. If you delete a subscription and apply it again within 24 hours, it continues from its
// previous position. Otherwise, its pending events become dead letters.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=whs,categories=hookjet
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.endpointRef.name`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pending`
// +kubebuilder:printcolumn:name="Dead",type=integer,JSONPath=`.status.deadLetters`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Stream",type=string,JSONPath=`.status.stream`,priority=1
// +kubebuilder:printcolumn:name="Consumer",type=string,JSONPath=`.status.consumer`,priority=1
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.http.url`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')",message="metadata.name must be a DNS label: at most 63 characters, and no dots"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.resumeFrom) || self.spec.resumeFrom != self.metadata.name",message="spec.resumeFrom must name another subscription: a subscription with the same name resumes without it"
type WebhookSubscription struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes which events the application gets, and how they are retried.
	Spec WebhookSubscriptionSpec `json:"spec"`

	// Status reports where to read the events, and the numbers of pending events and dead letters.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status WebhookSubscriptionStatus `json:"status,omitzero"`
}

// WebhookSubscriptionSpec describes which events the application gets, and how they are retried.
//
// +kubebuilder:validation:XValidation:rule="!has(self.resumeFrom) || has(oldSelf.resumeFrom) && self.resumeFrom == oldSelf.resumeFrom",message="resumeFrom can be set only when the subscription is created"
type WebhookSubscriptionSpec struct {
	// EndpointRef names the WebhookEndpoint whose events the subscription gets. The field cannot be changed.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: create another subscription"
	EndpointRef EndpointRef `json:"endpointRef"`

	// EventTypes lists the types of event to deliver, as the provider spells them or as in the header `ce-type`. An
	// entry also matches every type below it, so `invoice` matches `invoice.paid`. The wildcard `*` matches any single
	// token. By default, all types are delivered. A change applies only to events that the consumer has not passed
	// yet.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	EventTypes []EventType `json:"eventTypes,omitempty"`

	// Retry configures how a failed delivery is retried.
	// +optional
	// +kubebuilder:default={}
	Retry Retry `json:"retry,omitzero"`

	// StartFrom selects the first event of the subscription. `All` delivers every event that is still in the stream.
	// `New` delivers only the events that arrive after the subscription is created. A time in RFC 3339 format,
	// such as `2027-01-02T15:00:00Z`, delivers the events that were stored at that time or later. If the time is in the
	// future, the subscription is not Ready until then. The field cannot be changed.
	// +optional
	// +kubebuilder:default=All
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: replay events, or create another subscription"
	StartFrom StartFrom `json:"startFrom,omitempty"`

	// ResumeFrom is the previous name of a subscription that you rename. The new subscription waits until the old
	// subscription is deleted, and then takes over its consumer. Both subscriptions must read the same endpoint. If
	// there is no such consumer, `startFrom` applies. You can set the field only when you create the subscription, and
	// you can remove it later.
	// +optional
	ResumeFrom DNSLabel `json:"resumeFrom,omitempty"`

	// Paused stops deliveries. Events wait in the stream, and they do not use up any attempts.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// HTTP configures a dispatcher to post the events to a URL. Without this field, the application pulls the events
	// from NATS.
	// +optional
	HTTP *HTTPDelivery `json:"http,omitempty"`
}

// EndpointRef names a WebhookEndpoint.
type EndpointRef struct {
	// Name is the name of the endpoint.
	Name DNSLabel `json:"name"`

	// Namespace is the namespace of the endpoint. The default is the subscription's namespace. An endpoint in another
	// namespace must list the subscription's namespace in `allowedSubscriberNamespaces`.
	// +optional
	Namespace DNSLabel `json:"namespace,omitempty"`
}

// DNSLabel is the name of a namespace, an endpoint or a subscription.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be one name that contains only lower-case letters, digits and '-'"
type DNSLabel string

// Retry configures how a failed delivery is retried.
type Retry struct {
	// Schedule lists the delays between attempts. Each delay must be from 100ms to 168h. Six delays give seven
	// attempts, for example. If the last attempt fails, the event is dead-lettered. For a NATS client, each delay is
	// also the time within which the client must acknowledge the attempt before that delay. An empty list means a
	// single attempt, with 1m to acknowledge it.
	// +optional
	// +listType=atomic
	// +kubebuilder:default={"1m","5m","30m","2h","8h","24h"}
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Type=string
	// +kubebuilder:validation:items:MaxLength=32
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(h|ms|m|s)){1,3}$') && duration(self) >= duration('100ms') && duration(self) <= duration('168h')",message="must be a duration from 100ms to 168h in units of h, m, s or ms, such as 24h for a day"
	Schedule []metav1.Duration `json:"schedule,omitzero"`
}

// StartFrom selects the first event that a subscription gets.
//
// +kubebuilder:validation:MaxLength=40
// +kubebuilder:validation:XValidation:rule="self in ['All', 'New'] || self.matches('^(19[7-9]|2[01][0-9])[0-9]-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$') && timestamp(self) > timestamp('1969-01-01T00:00:00Z')",message="must be All, New, or a time from 1970 to 2199 with seconds and a time zone, such as 2027-01-02T15:00:00Z"
type StartFrom string

// These are the values of StartFrom that are not times.
const (
	StartFromAll StartFrom = "All"
	StartFromNew StartFrom = "New"
)

// Time returns the start time in UTC. It reports false for StartFromAll and StartFromNew.
func (s StartFrom) Time() (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, string(s))
	return at.UTC(), err == nil
}

// Canonical returns the same text for all spellings of one time.
func (s StartFrom) Canonical() string {
	if at, isTime := s.Time(); isTime {
		return at.Format(time.RFC3339Nano)
	}
	return string(s)
}

// WebhookSubscriptionStatus reports where to read the events, and the numbers of pending events and dead letters.
type WebhookSubscriptionStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Stream is the JetStream stream that contains the consumer.
	// +optional
	Stream string `json:"stream,omitempty"`

	// Consumer is the durable consumer that the application binds to. Its name is normally `<namespace>_<name>`, but
	// it can differ, for example after a rename.
	// +optional
	Consumer string `json:"consumer,omitempty"`

	// Secret names the Secret that contains everything that a NATS client needs to connect.
	// +optional
	Secret string `json:"secret,omitempty"`

	// Credentials says which NATS credentials work. It is missing with your own NATS, and for credentials that an
	// earlier release has issued.
	// +optional
	Credentials *CredentialsStatus `json:"credentials,omitempty"`

	// SigningSecrets lists the versions of the signing secrets that the controller has passed to the dispatchers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	SigningSecrets []LoadedSecret `json:"signingSecrets,omitempty"`

	// RequestSecrets lists the versions of the header values and of the client certificate that the controller has
	// passed to the dispatchers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=17
	RequestSecrets []LoadedSecret `json:"requestSecrets,omitempty"`

	// Pending is the number of events that have not been acknowledged yet. It includes events that have not been
	// delivered yet. It is updated every 10 seconds.
	// +optional
	Pending *int64 `json:"pending,omitempty"`

	// DeadLetters is the number of the subscription's events in the dead-letter stream.
	// +optional
	DeadLetters *int64 `json:"deadLetters,omitempty"`

	// Conditions describes the state of the subscription. `ResolvedRefs` means that the endpoint exists, allows this
	// namespace and has a stream. With `http`, it also means that the URL and the Secrets can be used. `Programmed`
	// means that the consumer and the Secret match this generation. `Ready` means that both other conditions are true.
	// With `http`, it also means that every ready dispatcher has loaded this generation with the current secrets.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// WebhookSubscriptionList is a list of WebhookSubscriptions.
//
// +kubebuilder:object:root=true
type WebhookSubscriptionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WebhookSubscription `json:"items"`
}

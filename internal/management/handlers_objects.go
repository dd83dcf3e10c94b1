package management

import (
	"cmp"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/management/stats"
)

// Namespace is a namespace in which the user may see events.
type Namespace struct {
	Name string `json:"name"`
}

func listNamespaces(c *call) (map[string]Namespace, error) {
	names, err := c.Objects.Namespaces(c)
	if err != nil {
		return nil, err
	}
	// One check for the whole cluster saves a check for each namespace.
	clusterWide, err := c.Authorizer.Allows(c, c.user, "", viewEvents)
	if err == nil && !clusterWide {
		names, err = natsio.Filter(names, func(name string) (bool, error) { return c.Authorizer.Allows(c, c.user, name, viewEvents) })
	}
	return toMap(names, func(name string) (string, Namespace) { return name, Namespace{name} }), err
}

// Access lists the permissions that the user has in a namespace.
type Access struct {
	User        string       `json:"user"`
	Permissions []Permission `json:"permissions"`
}

func getAccess(c *call, _ none) (Access, error) {
	allows := func(p Permission) (bool, error) { return c.Authorizer.Allows(c, c.user, c.namespace, p) }
	granted, err := natsio.Filter(namespacedPermissions, allows)
	return Access{c.user.Username, granted}, err
}

func getStatistics(c *call, query stats.Query) (stats.Statistics, error) {
	return c.Stats.Statistics(c.namespace, c.service.Created, query)
}

// Readiness is the Ready condition of an object.
type Readiness struct {
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// reasonPending is the reason of an object whose current generation the controller has not reconciled.
const reasonPending = "Pending"

func newReadiness(generation int64, conditions []metav1.Condition) Readiness {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != generation {
		return Readiness{false, reasonPending, "the controller has not seen this generation yet"}
	}
	return Readiness{ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message}
}

// Endpoint summarizes a WebhookEndpoint.
type Endpoint struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	URL      string `json:"url"`
	Subject  string `json:"subject"`
	Stream   string `json:"stream"`
	// Storage is absent until the endpoint has a stream.
	Storage *Storage `json:"storage,omitempty"`
	events.ProviderSettings
	Readiness
}

// Storage is an endpoint's status.storage. The sizes are those of the whole stream, which other endpoints may share.
type Storage struct {
	// UsedBytes is approximate.
	UsedBytes int64 `json:"usedBytes"`
	// GuaranteedBytes and LimitBytes are absent if the stream has no limit.
	GuaranteedBytes int64 `json:"guaranteedBytes,omitempty"`
	LimitBytes      int64 `json:"limitBytes,omitempty"`
	// OldestEventTime is about when the endpoint's oldest stored event arrived. It is absent if no event is stored.
	OldestEventTime time.Time `json:"oldestEventTime,omitzero"`
}

func newStorage(status *v1alpha1.StorageStatus) *Storage {
	if status == nil {
		return nil
	}
	storage := &Storage{UsedBytes: status.Used.Value()}
	if status.Guaranteed != nil && status.Limit != nil {
		storage.GuaranteedBytes, storage.LimitBytes = status.Guaranteed.Value(), status.Limit.Value()
	}
	if status.OldestEventTime != nil {
		storage.OldestEventTime = status.OldestEventTime.UTC()
	}
	return storage
}

func listEndpoints(c *call) (map[string]Endpoint, error) {
	all, err := c.Objects.Endpoints(c, c.namespace)
	return toMap(all, func(e v1alpha1.WebhookEndpoint) (string, Endpoint) {
		settings, readiness := events.ProviderSettingsOf(e.Spec), newReadiness(e.Generation, e.Status.Conditions)
		return e.Name, Endpoint{e.Name, e.Spec.Provider, e.Status.URL, e.Status.Subject, e.Status.Stream, newStorage(e.Status.Storage), settings, readiness}
	}), err
}

func getEndpoint(c *call, _ none) (Endpoint, error) {
	return find(c, listEndpoints, "endpoint", c.request.PathValue("name"))
}

// Subscription summarizes a WebhookSubscription and its current backlog.
type Subscription struct {
	Name string `json:"name"`
	Target
	Paused bool `json:"paused"`
	Readiness
	events.Backlog
}

// Target says which events a subscription receives, and where they are delivered.
type Target struct {
	// Endpoint is the name of the endpoint. An endpoint in another namespace is written as NAMESPACE/NAME.
	Endpoint string `json:"endpoint"`
	// URL is where the events are posted. It is empty if the application pulls the events from NATS.
	URL string `json:"url,omitempty"`
	// Events lists the selected event types. A type such as `invoice` includes `invoice.paid`. The default is all types.
	Events []v1alpha1.EventType `json:"events,omitempty"`
}

func newTarget(s v1alpha1.WebhookSubscription) Target {
	target := Target{Endpoint: path.Join(string(s.Spec.EndpointRef.Namespace), string(s.Spec.EndpointRef.Name)), Events: s.Spec.EventTypes}
	if s.Spec.HTTP != nil {
		target.URL = s.Spec.HTTP.URL
	}
	return target
}

// loadSubscriptions returns the subscriptions of the request's namespace by name.
func loadSubscriptions(c *call) (map[string]v1alpha1.WebhookSubscription, error) {
	all, err := c.Objects.Subscriptions(c, c.namespace)
	return toMap(all, func(s v1alpha1.WebhookSubscription) (string, v1alpha1.WebhookSubscription) { return s.Name, s }), err
}

// summarize converts subscriptions to their summaries. It reads the backlog of each subscription from NATS.
func (c *call) summarize(subscriptions ...v1alpha1.WebhookSubscription) ([]Subscription, error) {
	backlogs, err := c.service.Backlogs(c, subscriptions)
	summaries := make([]Subscription, len(subscriptions))
	for i, s := range subscriptions {
		summaries[i] = Subscription{s.Name, newTarget(s), s.Spec.Paused, newReadiness(s.Generation, s.Status.Conditions), backlogs[i]}
	}
	return summaries, err
}

// listSubscriptions selects the page first, so that it reads only the backlogs of the subscriptions on that page.
func listSubscriptions(c *call, paging events.Paging) (events.Page[Subscription], error) {
	page, err := byName(loadSubscriptions)(c, paging)
	if err != nil {
		return events.Page[Subscription]{}, err
	}
	summaries, err := c.summarize(page.Items...)
	return events.Page[Subscription]{Items: summaries, Next: page.Next}, err
}

func getSubscription(c *call, _ none) (Subscription, error) {
	found, err := find(c, loadSubscriptions, "subscription", c.request.PathValue("name"))
	if err != nil {
		return Subscription{}, err
	}
	summaries, err := c.summarize(found)
	return summaries[0], err
}

// find returns the object that has the given name, or a NotFoundError that names the object's kind.
func find[T any](c *call, load func(*call) (map[string]T, error), kind, name string) (T, error) {
	all, err := load(c)
	found, exists := all[name]
	if !exists {
		return found, cmp.Or(err, events.NotFoundf("namespace %s has no %s %.80q", c.namespace, kind, name))
	}
	return found, nil
}

// toMap converts each item to a name and a value.
func toMap[T, V any](items []T, convert func(T) (string, V)) map[string]V {
	result := make(map[string]V, len(items))
	for _, item := range items {
		name, value := convert(item)
		result[name] = value
	}
	return result
}

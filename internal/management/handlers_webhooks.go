package management

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/management/events"
)

const (
	// registeredLabel marks the subscriptions that the API created. The API never changes a subscription without this label.
	registeredLabel = "hookjet.dev/registered"
	// reconcileTimeout is how long a request waits for the controller to reconcile a change that has just been made.
	reconcileTimeout = 3 * time.Second
	// pollInterval is how often the request checks for that change.
	pollInterval = 100 * time.Millisecond
)

// Registration asks hookjet to post the future events of an endpoint to a URL.
type Registration struct {
	// Endpoint is the name of the endpoint. Write an endpoint in another namespace as NAMESPACE/NAME.
	Endpoint string `json:"endpoint"`
	URL      string `json:"url"`
	// Events lists the event types to post. A type such as `invoice` includes `invoice.paid`. The default is all types.
	Events []v1alpha1.EventType `json:"events,omitempty"`
}

// Webhook is a registered URL. It is stored as a WebhookSubscription whose name is the webhook's id.
type Webhook struct {
	ID string `json:"id"`
	Target
	Readiness
	// Secret is the key that signs the deliveries. Only the responses to a registration and to a rotation contain it.
	Secret string `json:"secret,omitempty"`
}

func newWebhook(s v1alpha1.WebhookSubscription, secret []byte) Webhook {
	return Webhook{s.Name, newTarget(s), newReadiness(s.Generation, s.Status.Conditions), string(secret)}
}

// toRegistrationFields rewrites a validation error of a WebhookSubscription so that it names the fields of a Registration.
var toRegistrationFields = strings.NewReplacer("spec.http.url", "url", "spec.eventTypes", "events", "spec.endpointRef", "endpoint")

func registerWebhook(c *call, request Registration) (Webhook, error) {
	if request.Endpoint == "" || request.URL == "" {
		return Webhook{}, events.InvalidError("endpoint and url are required")
	}
	ref := v1alpha1.EndpointRef{Name: v1alpha1.DNSLabel(request.Endpoint)}
	if namespace, name, hasNamespace := strings.Cut(request.Endpoint, "/"); hasNamespace {
		ref = v1alpha1.EndpointRef{Namespace: v1alpha1.DNSLabel(namespace), Name: v1alpha1.DNSLabel(name)}
	} else if _, err := find(c, listEndpoints, "endpoint", request.Endpoint); events.IsNotFound(err) {
		return Webhook{}, events.InvalidError(err.Error())
	}
	s := v1alpha1.WebhookSubscription{Spec: v1alpha1.WebhookSubscriptionSpec{
		EndpointRef: ref, EventTypes: request.Events, StartFrom: v1alpha1.StartFromNew, HTTP: &v1alpha1.HTTPDelivery{URL: request.URL},
	}}
	s.Namespace, s.Name, s.Labels = c.namespace, "wh-"+strings.ToLower(rand.Text()[:16]), map[string]string{registeredLabel: "true"}
	secret, err := c.Objects.Register(c, &s, credentials.SigningSecretFor(&s))
	if problem, ok := errors.AsType[*Problem](err); ok && problem.Status == http.StatusBadRequest {
		// The caller does not know the generated name, so the message starts after that name.
		_, cause, _ := strings.Cut(problem.Detail, s.Name)
		problem.Detail = "the webhook" + toRegistrationFields.Replace(cmp.Or(strings.TrimPrefix(cause, `"`), ": "+problem.Detail))
	}
	if err != nil {
		return Webhook{}, err
	}
	c.audit("webhook", s.Name, "endpoint", request.Endpoint)
	// Wait for the Ready condition, so that the response can report a problem such as a forbidden URL.
	for deadline := time.Now().Add(reconcileTimeout); ; time.Sleep(pollInterval) {
		// A failed read is ignored, because the subscription exists and the caller must receive its secret.
		if current, err := find(c, loadSubscriptions, "webhook", s.Name); err == nil {
			s = current
		}
		if webhook := newWebhook(s, secret); webhook.Reason != reasonPending || time.Now().After(deadline) {
			return webhook, nil
		}
	}
}

// loadRegistered returns the subscriptions that the API created in the request's namespace, by name.
func loadRegistered(c *call) (map[string]v1alpha1.WebhookSubscription, error) {
	all, err := loadSubscriptions(c)
	maps.DeleteFunc(all, func(_ string, s v1alpha1.WebhookSubscription) bool { return s.Labels[registeredLabel] != "true" })
	return all, err
}

func listWebhooks(c *call) (map[string]Webhook, error) {
	registered, err := loadRegistered(c)
	webhooks := map[string]Webhook{}
	for name, s := range registered {
		webhooks[name] = newWebhook(s, nil)
	}
	return webhooks, err
}

// withWebhook passes the subscription of the webhook that the path names to a handler.
func withWebhook[In, Out any](handle func(*call, v1alpha1.WebhookSubscription, In) (Out, error)) handler[In, Out] {
	return func(c *call, input In) (output Out, err error) {
		s, err := find(c, loadRegistered, "webhook", c.request.PathValue("id"))
		if err != nil {
			return output, err
		}
		return handle(c, s, input)
	}
}

func getWebhook(_ *call, s v1alpha1.WebhookSubscription, _ none) (Webhook, error) {
	return newWebhook(s, nil), nil
}

func unregister(c *call, s v1alpha1.WebhookSubscription, _ none) (none, error) {
	err := c.Objects.Unregister(c, &s)
	if err == nil {
		c.audit()
	}
	return none{}, err
}

// Rotation says what happens to the old secret when a new secret is generated.
type Rotation struct {
	// Revoke stops the use of the old secret immediately. Otherwise both secrets sign each delivery until the next rotation.
	Revoke bool `json:"revoke,omitempty"`
}

func rotateWebhook(c *call, s v1alpha1.WebhookSubscription, request Rotation) (Webhook, error) {
	if s.GeneratedSecret() == "" {
		return Webhook{}, Problemf(http.StatusConflict, "webhook %s was edited and no longer has a generated secret", s.Name)
	}
	secret := credentials.SigningSecretFor(&s).Data[v1alpha1.KeyCurrent]
	err := c.Objects.EditSecret(c, &s, func(data map[string][]byte) {
		credentials.ReplaceSigningSecret(data, secret)
		if request.Revoke {
			delete(data, v1alpha1.KeyPrevious)
		}
	})
	if err == nil {
		c.audit("revoke", request.Revoke)
	}
	return newWebhook(s, secret), err
}

func listDeliveries(c *call, s v1alpha1.WebhookSubscription, query events.AttemptQuery) (events.Page[events.Delivery], error) {
	page, err := c.service.Attempts(c, s.Name, query)
	if events.IsNotFound(err) { // The controller has not created the webhook's consumer yet.
		return events.Page[events.Delivery]{Items: []events.Delivery{}}, nil
	}
	return page, err
}

func redeliver(c *call, s v1alpha1.WebhookSubscription, _ none) (events.Redelivery, error) {
	result, err := c.service.Redeliver(c, s.Name, c.request.PathValue("delivery"))
	if err == nil {
		c.audit("id", result.ID)
	}
	return result, err
}

package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	stripeRetention = 30 * 24 * time.Hour
	// StripeAccountVersion is the default API version of the stand-in's account. The API shows every event in this version.
	StripeAccountVersion = "2025-03-31.basil"
)

// Stripe stands in for an account with one webhook endpoint. Unlike Stripe, it never retries by itself.
type Stripe struct {
	Hook
	EndpointID string
	// EnabledEvents lists the types that the webhook endpoint gets, or is just "*".
	EnabledEvents []string
	// APIVersion is the version in which the webhook endpoint gets its events. The default is StripeAccountVersion.
	APIVersion string
	// IsDisabled makes the API report that the webhook endpoint is disabled.
	IsDisabled atomic.Bool
	// OtherEndpointFails keeps every event pending, as if the account had a second webhook endpoint that is down.
	OtherEndpointFails bool

	eventsMu sync.Mutex
	events   []stripeEvent
}

type stripeEvent struct {
	ID         string `json:"id"`
	Object     string `json:"object"`
	APIVersion string `json:"api_version"`
	Created    int64  `json:"created"`
	Data       struct {
		Object json.RawMessage `json:"object"`
	} `json:"data"`
	PendingWebhooks int    `json:"pending_webhooks"`
	Type            string `json:"type"`
}

// Send creates an event, and sends it once if the webhook endpoint has enabled its type. Otherwise the Delivery is zero.
func (s *Stripe) Send(ctx context.Context, event Event) Delivery {
	created := stripeEvent{ID: event.ID, Object: "event", APIVersion: StripeAccountVersion, Created: s.now().Unix(), Type: event.Type}
	created.Data.Object = event.Body
	if event.Body == nil {
		created.Data.Object = fmt.Appendf(nil, `{"id":%q}`, "obj_"+event.ID)
	}
	s.eventsMu.Lock()
	s.events = append(s.events, created)
	s.eventsMu.Unlock()
	if !s.isEnabled(event.Type) {
		return Delivery{}
	}
	return s.send(ctx, created, false)
}

func (s *Stripe) isEnabled(eventType string) bool {
	return slices.Contains(s.EnabledEvents, "*") || slices.Contains(s.EnabledEvents, eventType)
}

func (s *Stripe) send(ctx context.Context, event stripeEvent, isRedelivery bool) Delivery {
	event.APIVersion, event.PendingWebhooks = cmp.Or(s.APIVersion, event.APIVersion), 1
	body, _ := json.MarshalIndent(event, "", "  ")
	signedAt := time.Now().Unix()
	signature := fmt.Sprintf("t=%d,v1=%s", signedAt, s.sign(fmt.Appendf(nil, "%d.%s", signedAt, body)))
	return s.deliver(ctx, Event{event.ID, event.Type, body}, http.Header{"Stripe-Signature": {signature}}, body, isRedelivery)
}

// current returns the events within the retention, newest first, with their numbers of pending webhooks.
func (s *Stripe) current() (events []stripeEvent) {
	succeeded := map[string]bool{}
	for _, delivery := range s.Deliveries() {
		succeeded[delivery.ID] = succeeded[delivery.ID] || delivery.Succeeded()
	}
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	for _, event := range slices.Backward(s.events) {
		if s.isEnabled(event.Type) && !succeeded[event.ID] {
			event.PendingWebhooks++
		}
		if s.OtherEndpointFails {
			event.PendingWebhooks++
		}
		if s.now().Sub(time.Unix(event.Created, 0)) <= stripeRetention {
			events = append(events, event)
		}
	}
	return events
}

var stripeEventPath = regexp.MustCompile(`^/v1/events/([^/]+)(/retry)?$`)

// ServeHTTP serves the operations that get a webhook endpoint, list events, get an event, and resend an event.
func (s *Stripe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.isIntercepted(w, r) {
		return
	}
	switch path := stripeEventPath.FindStringSubmatch(r.URL.Path); {
	case r.Header.Get("Authorization") != "Bearer "+s.Token:
		refuse(w, http.StatusUnauthorized)
	case r.URL.Path == "/v1/webhook_endpoints/"+s.EndpointID:
		s.describeEndpoint(w)
	case r.URL.Path == "/v1/events":
		s.list(w, r)
	case path != nil && (r.Method == http.MethodPost) == (path[2] != ""):
		s.serveEvent(w, r, path[1])
	default:
		refuse(w, http.StatusNotFound)
	}
}

func (s *Stripe) describeEndpoint(w http.ResponseWriter) {
	endpoint := struct {
		ID            string   `json:"id"`
		APIVersion    *string  `json:"api_version"`
		EnabledEvents []string `json:"enabled_events"`
		Status        string   `json:"status"`
	}{s.EndpointID, nil, s.EnabledEvents, map[bool]string{false: "enabled", true: "disabled"}[s.IsDisabled.Load()]}
	if s.APIVersion != "" {
		endpoint.APIVersion = &s.APIVersion
	}
	respond(w, http.StatusOK, endpoint)
}

func (s *Stripe) list(w http.ResponseWriter, r *http.Request) {
	query, events, limit := r.URL.Query(), s.current(), numberIn(r, "limit", 10)
	types, since := query["types[]"], int64(numberIn(r, "created[gte]", 0))
	after := slices.IndexFunc(events, func(e stripeEvent) bool { return e.ID == query.Get("starting_after") })
	if limit < 1 || limit > 100 || len(types) > 20 || after < 0 && query.Has("starting_after") {
		refuse(w, http.StatusBadRequest)
		return
	}
	events = slices.DeleteFunc(events[after+1:], func(e stripeEvent) bool {
		return e.Created < since || len(types) > 0 && !slices.Contains(types, e.Type) ||
			query.Get("delivery_success") == "false" && e.PendingWebhooks == 0
	})
	respond(w, http.StatusOK, struct {
		Object  string        `json:"object"`
		Data    []stripeEvent `json:"data"`
		HasMore bool          `json:"has_more"`
	}{"list", append([]stripeEvent{}, events[:min(limit, len(events))]...), len(events) > limit})
}

func (s *Stripe) serveEvent(w http.ResponseWriter, r *http.Request, id string) {
	events := s.current()
	i := slices.IndexFunc(events, func(e stripeEvent) bool { return e.ID == id })
	switch {
	case i < 0:
		refuse(w, http.StatusNotFound)
	case r.Method == http.MethodPost && r.PostFormValue("webhook_endpoint") != s.EndpointID:
		refuse(w, http.StatusBadRequest)
	case r.Method == http.MethodPost:
		s.send(r.Context(), events[i], true)
		fallthrough
	default:
		respond(w, http.StatusOK, events[i])
	}
}

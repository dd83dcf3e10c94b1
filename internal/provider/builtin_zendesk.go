package provider

import (
	"net/http"
	"strings"
	"time"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var zendesk = &Provider{
	Name:    "zendesk",
	Secret:  "The signing secret",
	Checked: ByDocs,
	Scheme: sig.Scheme{
		Header: "X-Zendesk-Webhook-Signature", Methods: hmac("", sig.Base64),
		Timestamp: &sig.Timestamp{Header: "X-Zendesk-Webhook-Signature-Timestamp", Format: sig.RFC3339},
		Signed:    []sig.Part{sig.Time(), sig.Body()},
	},
	Tolerance:      time.Hour,
	Deadline:       10 * time.Second,
	Methods:        []string{http.MethodPut, http.MethodPatch, http.MethodDelete}, // GET is left out, because its query is not signed.
	ID:             inBody("id"),
	Type:           inBody("type"),
	Time:           inBody("time"),
	Resource:       inBody("subject"),
	Refine:         refineZendeskTrigger,
	ForwardHeaders: []string{"X-Zendesk-Account-Id", "X-Zendesk-Webhook-Id", zendeskInvocation},
	Restore:        func(event *Stored) { setDefault(event.Header, zendeskInvocation, event.ID) },
	Retries:        RetriesBriefly,
	Sample: Sample{
		Type: "zen:event-type:ticket.created", Body: `{"type":$type,"id":$id,"time":$rfc3339}`,
		TypePrefix: "zen:event-type:",
	},
	Behaviour: Behaviour{
		UniqueWithin: "Events have an `id`, and triggers have `X-Zendesk-Webhook-Invocation-Id`. " +
			"We could not confirm that these ids are unique across accounts.",
		NewContent: "We could not confirm this, and we found no report of it.",
		InRetry:    "Users rely on this, but we could not confirm it. We also could not confirm whether a retry keeps its first timestamp.",
		OtherRequests: "Triggers send any body that you write, with POST, PUT, PATCH, GET or DELETE. " +
			"A test before you save the webhook uses a public secret.",
		Retries: "Users report up to five retries after a timeout, and three after 409. " +
			"They report that 429 and 503 need a `Retry-After` below 60 seconds.",
		Disables: "Users report that Zendesk pauses a webhook briefly when 70% of requests, or more than 1,000, fail in five minutes.",
	},
}

// refineZendeskTrigger identifies a request from a trigger by its headers alone. The author of a trigger writes its body, so
// the members of that body can mean anything.
func refineZendeskTrigger(r *Request, _ *item, event *Event) {
	if !strings.HasPrefix(event.Type, "zen:event-type:") {
		*event = Event{
			ID: r.Header.Get(zendeskInvocation), Scope: r.Header.Get("X-Zendesk-Account-Id"),
			ContentType: event.ContentType, Payload: event.Payload,
		}
	}
}

const zendeskInvocation = "X-Zendesk-Webhook-Invocation-Id"

package provider

import (
	"net/http"
	"strconv"
	"time"
)

// Sentry uses one signature scheme with three headers: Sentry-Hook-Signature for the events of an integration,
// Sentry-App-Signature for requests from the integration's forms, and X-ServiceHook-Signature for the service hooks of a
// project.
var sentry = &Provider{
	Name:    "sentry",
	Secret:  "The integration's client secret",
	Checked: ByDocs,
	Scheme: withFallback(hexBodyHMAC("Sentry-Hook-Signature", ""),
		withFallback(hexBodyHMAC(sentryAppSignature, ""), hexBodyHMAC("X-ServiceHook-Signature", ""))),
	Deadline:          time.Second,
	MaxBodySize:       generousBodySize,
	ID:                inHeader("Request-ID"),
	Type:              inHeader("Sentry-Hook-Resource").or(inHeader("X-ServiceHook-GUID").means(sentryServiceHook)),
	Action:            inBody("action"),
	Refine:            refineSentryError,
	UnsignedHandshake: respondToSentrySelectOptions,
	Handshake:         respondToSentrySettings,
	Restore:           restoreSentryHeaders,
	Retries:           RetriesBriefly,
	Sample: Sample{
		Type: "issue.created", Actions: map[string]string{"issue": "created", "error": "created", "event_alert": "triggered"},
		Body: `{"action":$action,"installation":{"uuid":"sample"},"data":{$type:{"id":"1"}}}`,
		BodyOf: byType(map[string]string{
			"error":           `{"action":$action,"installation":{"uuid":"sample"},"data":{"error":{"event_id":$id,"project":1}}}`,
			"event_alert":     `{"action":$action,"installation":{"uuid":"sample"},"data":{"event":{"event_id":$id},"triggered_rule":"A sample"}}`,
			sentryServiceHook: `{"project":{"slug":"sample"},"event":{"eventID":$id}}`,
		}),
	},
	Behaviour: Behaviour{
		UniqueWithin: "`Request-ID` is random for each request. It does not name the event.",
		NewContent:   "`Request-ID` does not come again. An error's `event_id` comes again for each alert rule that the error triggers.",
		InRetry:      "No. Each attempt has a new `Request-ID`.",
		OtherRequests: "Alert settings, issue links and GETs for select options use `Sentry-App-Signature`. " +
			"Service hooks use `X-ServiceHook-Signature` and their own secret.",
		Retries: "Sentry never retries for internal or unpublished integrations. " +
			"According to its source code, a published integration gets about 3 attempts, 5 minutes apart.",
		Disables: "Sentry stops sending to an integration that times out too often. We could not confirm the present limit.",
	},
}

const (
	sentryAppSignature = "Sentry-App-Signature"
	sentryServiceHook  = "service_hook"
)

// refineSentryError uses the error's own id as the event id, because each retry has a new Request-ID. Only errors have such an
// id.
func refineSentryError(r *Request, _ *item, event *Event) {
	if event.Type != "error" {
		return
	}
	if id := r.text("data.error.event_id"); id != "" {
		event.ID, event.Scope = id, r.text("installation.uuid")+" "+r.text("data.error.project")
	}
}

// respondToSentrySelectOptions returns an empty list when Sentry asks for the options of a form's select field. The request is not
// verified, because its signature covers no data.
func respondToSentrySelectOptions(r *Request) *Response {
	if r.Method == http.MethodGet && r.Header.Get(sentryAppSignature) != "" {
		return jsonResponse("[]")
	}
	return nil
}

// respondToSentrySettings accepts the settings of an alert action. Sentry saves the settings only after a successful response.
func respondToSentrySettings(r *Request, event *Event) *Response {
	return emptyResponseIf(event.Type == "" && r.Header.Get(sentryAppSignature) != "")
}

// restoreSentryHeaders gives the event of a service hook the headers of a service hook.
func restoreSentryHeaders(event *Stored) {
	header := event.Header
	if header.Get("Sentry-Hook-Resource") == sentryServiceHook { // The first release did not store the hook's id.
		header.Del("Sentry-Hook-Resource")
		setDefault(header, "X-ServiceHook-GUID", "unknown")
	}
	now := strconv.FormatInt(event.sentAt.Unix(), 10)
	if header.Get("Sentry-Hook-Resource") == "" && header.Get("X-ServiceHook-GUID") != "" {
		event.signatureHeaders = []string{"X-ServiceHook-Signature"}
		header.Set("X-ServiceHook-Timestamp", now)
	} else {
		header.Set("Sentry-Hook-Timestamp", now)
	}
}

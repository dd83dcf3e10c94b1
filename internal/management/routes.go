package management

import (
	_ "embed"
	"encoding/json"
	"net/http"
)

// OpenAPI is the OpenAPI description of Operations. `make generate` writes the file.
//
//go:embed openapi.json
var OpenAPI json.RawMessage

// Operation is one API route: a method, a path, the permission that it needs, and its handler.
type Operation struct {
	// The field Path is relative to the API's prefix, which is the constant Path. ID and Summary are the operationId and the summary
	// in openapi.json.
	Method, Path, ID, Summary string
	// Needs is the permission that the caller must have in the path's namespace. If the path has no namespace, the caller must have
	// the permission for the whole cluster.
	// If Needs is empty, every authenticated user may call the operation.
	Needs Permission
	Codec
}

const (
	get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete

	ns           = "/namespaces/{namespace}"
	subscription = ns + "/subscriptions/{name}"
	event        = ns + "/events/{stream}/{sequence}"
	dlq          = ns + "/dead-letters"
	deadLetter   = dlq + "/{sequence}"
	quarantine   = ns + "/quarantine"
	quarantined  = quarantine + "/{sequence}"
	webhook      = ns + "/webhooks/{id}"
)

// Operations lists every route of the API. To add a route, add a line here, write its handler in the handlers file for its resource,
// and run `make generate`. The handler's input and output types become the schemas in openapi.json.
var Operations = []Operation{
	{get, "/openapi.json", "describe", "Get this OpenAPI description", "", asJSON(getOpenAPI)},

	// handlers_objects.go
	{get, "/namespaces", "listNamespaces", "List the namespaces whose events the user may see", "", asJSON(byName(listNamespaces))},
	{get, ns + "/access", "getAccess", "Get the user's permissions in the namespace", viewEvents, asJSON(getAccess)},
	{get, ns + "/statistics", "getStatistics", "Get traffic, latency and backlog over time", viewEvents, asJSON(getStatistics)},
	{get, ns + "/endpoints", "listEndpoints", "List endpoints by name", viewEndpoints, asJSON(byName(listEndpoints))},
	{get, ns + "/endpoints/{name}", "getEndpoint", "Get an endpoint", viewEndpoints, asJSON(getEndpoint)},
	{get, ns + "/subscriptions", "listSubscriptions", "List subscriptions by name", viewSubscriptions, asJSON(listSubscriptions)},
	{get, subscription, "getSubscription", "Get a subscription", viewSubscriptions, asJSON(getSubscription)},

	// handlers_events.go
	{get, ns + "/requests", "listRequests", "List requests that stored no event, newest first", viewEvents, asJSON(listRequests)},
	{get, subscription + "/attempts", "listAttempts", "List recent HTTP attempts, newest first", viewEvents, asJSON(listAttempts)},
	{get, ns + "/events", "listEvents", "List stored events, newest first", viewEvents, asJSON(listEvents)},
	{get, ns + "/events/tail", "tailEvents", "Stream new events as they are stored", viewEvents, asNDJSON(tailEvents)},
	{get, ns + "/events/export", "exportEvents", "List events with headers and payloads, oldest first", viewPayloads, asJSON(exportEvents)},
	{get, event, "getEvent", "Get an event and its delivery status", viewEvents, asJSON(withMessage(getEvent))},
	{get, event + "/content", "getEventContent", "Get the headers and a payload preview", viewPayloads, asJSON(withMessage(getContent))},
	{get, event + "/payload", "getEventPayload", "Download the whole payload", viewPayloads, asBytes(withMessage(getPayload))},
	{get, dlq, "listDeadLetters", "List dead letters, oldest first", viewEvents, asJSON(listDeadLetters)},
	{get, dlq + "/groups", "groupDeadLetters", "Count dead letters by error", viewEvents, asJSON(groupDeadLetters)},
	{get, deadLetter, "getDeadLetter", "Get a dead letter", viewEvents, asJSON(withMessage(getDeadLetter))},
	{get, deadLetter + "/content", "getDeadLetterContent", "Get the headers and a preview", viewPayloads, asJSON(withMessage(getContent))},
	{get, deadLetter + "/payload", "getDeadLetterPayload", "Download the whole payload", viewPayloads, asBytes(withMessage(getPayload))},

	// handlers_replay.go
	{post, subscription + "/replay", "replayEvents", "Replay stored events to a subscription", replay, asNDJSON(replayEvents)},
	{post, subscription + "/retry", "retryNow", "Retry a subscription's unacknowledged events now", replay, asJSON(retryNow)},
	{post, dlq + "/replay", "replayDeadLetters", "Replay dead letters to their subscriptions", replay, asNDJSON(replayDeadLetters)},
	{post, dlq + "/discard", "discardDeadLetters", "Delete dead letters permanently", discard, asNDJSON(discardDeadLetters)},

	// handlers_quarantine.go
	{get, quarantine, "listQuarantined", "List quarantined requests, newest first", viewEvents, asJSON(listQuarantined)},
	{get, quarantine + "/usage", "listQuarantineUsage", "List each endpoint's usage", viewEvents, asJSON(byName(listQuarantineUsage))},
	{get, quarantined, "getQuarantined", "Get a quarantined request", viewEvents, asJSON(withMessage(getQuarantined))},
	{get, quarantined + "/content", "getQuarantinedContent", "Get a redacted preview", viewPayloads, asJSON(withMessage(getRedactedContent))},
	{get, quarantined + "/payload", "getQuarantinedPayload", "Download the redacted body", viewPayloads, asBytes(withMessage(getRedactedBody))},
	{post, quarantine + "/retry", "retryQuarantined", "Verify quarantined requests again", replay, asNDJSON(retryQuarantined)},
	{post, quarantine + "/discard", "discardQuarantined", "Delete quarantined requests permanently", discard, asNDJSON(discardQuarantined)},

	// handlers_erase.go
	{post, ns + "/events/erase", "eraseEvents", "Erase every copy of some events", erasure, asJSON(eraseEvents)},

	// handlers_backfill.go
	{post, ns + "/endpoints/{name}/backfill", "runBackfill", "Fetch the events that never arrived", replay, asJSON(runBackfill)},

	// handlers_webhooks.go
	{post, ns + "/webhooks", "registerWebhook", "Register a URL to receive events", createWebhooks, withStatus(201, registerWebhook)},
	{get, ns + "/webhooks", "listWebhooks", "List registered webhooks", viewSubscriptions, asJSON(byName(listWebhooks))},
	{get, webhook, "getWebhook", "Get a webhook", viewSubscriptions, asJSON(withWebhook(getWebhook))},
	{del, webhook, "deleteWebhook", "Delete a webhook but not its dead letters", deleteWebhooks, withStatus(204, withWebhook(unregister))},
	{post, webhook + "/rotate", "rotateWebhook", "Generate a new signing secret", rotateWebhooks, asJSON(withWebhook(rotateWebhook))},
	{get, webhook + "/deliveries", "listDeliveries", "List recent attempts, newest first", viewEvents, asJSON(withWebhook(listDeliveries))},
	{post, webhook + "/deliveries/{delivery}/replay", "replayDelivery", "Resend an event", replay, withStatus(202, withWebhook(redeliver))},

	// handlers_streams.go
	{get, ns + "/streams", "listStreams", "List the namespace's streams with their storage", viewEvents, asJSON(listStreams)},
	{post, ns + "/streams/purge", "purgeStream", "Remove the messages of one of the namespace's streams", purge, asJSON(purgeStream)},
	{get, "/streams", "listAllStreams", "List all streams, also those of deleted namespaces", viewStreams, asJSON(listAllStreams)},
	{post, "/streams/purge", "purgeAnyStream", "Remove the messages of a stream of any namespace", removeStreams, asJSON(purgeStream)},
	{post, "/streams/delete", "deleteStreams", "Delete streams that are no longer used", removeStreams, asJSON(deleteStreams)},

	// handlers_credentials.go
	{post, subscription + "/credentials/rotate", "rotateSubscription", "Issue new credentials", rotateWebhooks, asJSON(rotateSubscription)},
	{post, "/components/{component}/credentials/rotate", "rotateComponent", "Issue new credentials", rotateComponents, asJSON(rotateComponent)},

	// handlers_claims.go
	{get, "/claims", "listClaims", "List which namespace owns each subject and path", viewClaims, asJSON(byName(listClaims))},
	{post, "/claims/release", "releaseClaims", "Release the holds of deleted endpoints", releaseClaims, asJSON(release)},
}

func getOpenAPI(*call, none) (json.RawMessage, error) { return OpenAPI, nil }

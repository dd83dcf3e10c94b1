package provider

import (
	"net/http"
	"time"
)

var intercom = &Provider{
	Name:              "intercom",
	Secret:            "The app's client secret",
	Checked:           Unconfirmed,
	Scheme:            hexBodyHMACSHA1("X-Hub-Signature", "sha1="),
	Deadline:          5 * time.Second,
	ID:                inBody("id"),
	Type:              inBody("topic"),
	Time:              inBody("created_at"),
	Resource:          inBody("data.item.id"),
	UnsignedHandshake: respondToIntercomCheck,
	Retries:           RetriesBriefly,
	Sample: Sample{
		IDPrefix: "notif_", Type: "conversation.user.created", Body: `{"type":"notification_event","id":$id,"topic":$type,"created_at":$unix}`,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "Each notification has its own `id`. We could not confirm that it is unique across workspaces.",
		NewContent:    "We found no report of this.",
		InRetry:       "We could not confirm this in the documentation. `delivery_attempts` counts the attempts.",
		OtherRequests: "A HEAD request checks the URL when you save it. A `ping` event can have a null `id`.",
		Retries:       "Intercom retries once, after 1 minute. After a 429 it delays events for up to 2 hours, and then drops them.",
		Disables: "A 410 response disables the webhook at once. More than 1,000 errors in a row within 15 minutes pause the " +
			"webhook for 15 minutes. After 7 days of errors, a private app's webhook stops.",
	},
}

// respondToIntercomCheck responds to the HEAD request that Intercom sends when a user saves the URL.
func respondToIntercomCheck(r *Request) *Response {
	return emptyResponseIf(r.Method == http.MethodHead)
}

package provider

import "time"

var standardWebhooks = &Provider{
	Name:                "standard-webhooks",
	Secret:              "The secret that starts with whsec_, or the public key that starts with whpk_",
	Checked:             ByLibrary,
	Scheme:              standardScheme("Webhook"),
	Deadline:            15 * time.Second,
	ID:                  inHeader("Webhook-Id"),
	Type:                inBody("type"),
	Time:                inBody("timestamp"),
	SignsWithEachSecret: true,
	Retries:             RetriesUnknown,
	Sample: Sample{
		IDPrefix: "msg_",
		Type:     "contact.created",
		Body:     `{"type":$type,"timestamp":$rfc3339,"data":{"id":$objectID}}`,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "The specification says that `webhook-id` is unique for each event. It does not forbid two senders to use one id.",
		NewContent:    "No. The specification says that one id belongs to one event.",
		InRetry:       "Yes. Each attempt has the same `webhook-id`, with a new timestamp and signature.",
		OtherRequests: "The specification defines no other requests. A sender may add its own requests.",
		Retries:       "This depends on the sender. The specification recommends retries for about three days.",
		Disables:      "This depends on the sender. The specification recommends disabling an endpoint that responds with 410.",
	},
}

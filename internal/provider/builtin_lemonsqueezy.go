package provider

var lemonSqueezy = &Provider{
	Name:      "lemonsqueezy",
	Secret:    "The signing secret",
	Checked:   ByDocs,
	Scheme:    hexBodyHMAC("X-Signature", ""),
	ByPayload: PayloadIdentity{InPlaceOfID: inBody("data.attributes.updated_at")},
	Type:      inBody("meta.event_name"),
	Resource:  inBody("data.id"),
	Restore:   func(event *Stored) { setDefault(event.Header, "X-Event-Name", event.Type) },
	Retries:   RetriesBriefly,
	Sample: Sample{
		Type: "order_created",
		Body: `{"meta":{"event_name":$type},"data":{"id":$id,"attributes":{"updated_at":"2027-01-01T00:00:00Z"}}}`,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "We found no documented event id. Users disagree about what `meta.webhook_id` names.",
		NewContent:    "Yes. `data.id` names the order or subscription, so each change has the same `data.id`.",
		InRetry:       "There is no documented id. We could not confirm that the body stays the same.",
		OtherRequests: "In test mode you can simulate events. We found no other kind of request.",
		Retries:       "Lemon Squeezy retries 3 times, after about 5, 25 and 125 seconds.",
		Disables:      "We found no rule for this.",
	},
}

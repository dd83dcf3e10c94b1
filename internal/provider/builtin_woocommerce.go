package provider

import (
	"regexp"
	"strings"
	"time"
)

// WooCommerce events have no usable id, because all requests of a webhook in the same second have the same delivery id.
var wooCommerce = &Provider{
	Name:              "woocommerce",
	Secret:            "The webhook's secret, with no quotes, & or angle brackets in it",
	Checked:           ByDocs,
	Scheme:            base64BodyHMAC("X-WC-Webhook-Signature", ""),
	Deadline:          30 * time.Second, // WooCommerce waits longer, but a receiver does not.
	MaxBodySize:       generousBodySize,
	Type:              inHeader("X-WC-Webhook-Topic"),
	Resource:          inBody("id"),
	UnsignedHandshake: respondToWooCommercePing,
	ForwardHeaders:    []string{"X-WC-Webhook-Source", "X-WC-Webhook-ID", "X-WC-Webhook-Delivery-ID"},
	Restore:           restoreWooCommerceHeaders,
	Retries:           RetriesBriefly,
	Sample: Sample{
		Type: "order.created", Body: `{"id":1001}`, BodyOf: byType(map[string]string{"order": `{"id":1001,"total":"42.00"}`}),
	},
	Behaviour: Behaviour{
		UniqueWithin:  "There is no event id. `id` in the body names an order, product or other object in one shop.",
		NewContent:    "Yes. All requests of one webhook in the same second share `X-WC-Webhook-Delivery-ID`.",
		InRetry:       "WooCommerce does not retry.",
		OtherRequests: "WooCommerce sends an unsigned form with only `webhook_id` to test a new webhook. It expects a 200 response.",
		Retries:       "WooCommerce never retries.",
		Disables:      "By default, WooCommerce disables a webhook at the seventh failure in a row.",
	},
}

var wooCommercePing = regexp.MustCompile(`^webhook_id=[0-9]{1,20}$`)

func respondToWooCommercePing(r *Request) *Response {
	return emptyResponseIf(wooCommercePing.Match(r.Body))
}

// restoreWooCommerceHeaders sets the headers in which WooCommerce repeats the two parts of the topic.
func restoreWooCommerceHeaders(event *Stored) {
	resource, action, _ := strings.Cut(event.Header.Get("X-WC-Webhook-Topic"), ".")
	setDefault(event.Header, "X-WC-Webhook-Resource", resource)
	setDefault(event.Header, "X-WC-Webhook-Event", action)
}

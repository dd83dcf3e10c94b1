package provider

import (
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

// Microsoft Graph signs nothing. Instead, each item of a batch contains the secret.
var microsoftGraph = &Provider{
	Name:    "microsoft-graph",
	Secret:  "The subscription's clientState",
	Checked: ByDocs,
	Scheme:  sharedToken(""),
	InBody: &InBody{
		Place: "each item's " + graphSecret,
		Read: func(from *item) sig.Proof {
			return sig.Proof{Signed: []byte{}, Signatures: []string{from.Short(graphSecret).Str}}
		},
		Write: func(p *Provider, r *Request) []byte { return p.signEach(r, graphSecret) },
	},
	CredentialFields: []string{graphSecret, "validationTokens"},
	ExtraFields:      inBody(graphSecret),
	Deadline:         3 * time.Second,
	MaxBodySize:      4 << 20, // An item can contain the resource that changed.
	Batch:            &Batch{Path: "value"},
	// Few items have an id, and Microsoft does not document where an id is unique.
	ByPayload:         PayloadIdentity{InPlaceOfID: inBody("id")},
	Type:              inBody("changeType", "lifecycleEvent"),
	Resource:          inBody("resource"),
	Refine:            func(_ *Request, _ *item, event *Event) { event.Payload = without(event.Payload, graphSecret) },
	UnsignedHandshake: respondToGraphValidation,
	Sample: Sample{
		Type: "updated", Body: `{"value":[{"id":$id,"subscriptionId":"sample","changeType":$type,"resource":"users/sample"}]}`,
		BodyOf: byType(map[string]string{
			"missed": graphLifecycle, "reauthorizationRequired": graphLifecycle, "subscriptionRemoved": graphLifecycle,
		}),
	},
	Behaviour: Behaviour{
		UniqueWithin: "An item may have an `id`, which Microsoft calls unique. It is optional, and its scope is not documented.",
		NewContent:   "This is not documented. Different changes can give items that look the same, for example in OneDrive.",
		InRetry:      "This is not documented.",
		OtherRequests: "A POST with `validationToken` in the query checks the URL. " +
			"Lifecycle items have `lifecycleEvent` instead of `changeType`.",
		Retries: "Microsoft Graph retries for up to 4 hours.",
		Disables: "Microsoft Graph drops notifications for up to 10 minutes if more than 15% of responses take more than 3 seconds. " +
			"A subscription ends unless you renew it.",
	},
}

const (
	graphSecret    = "clientState"
	graphLifecycle = `{"value":[{"id":$id,"subscriptionId":"sample","lifecycleEvent":$type}]}`
)

// respondToGraphValidation responds to the request with which Microsoft Graph validates the URL. The request must have no JSON
// body. Otherwise events would be lost if a webhook's URL had validationToken in its query.
func respondToGraphValidation(r *Request) *Response {
	if r.RawQuery != "" && !content.JSON(r.Body).Exists() && r.Query().Has("validationToken") {
		return Echo(r.Query().Get("validationToken"))
	}
	return nil
}

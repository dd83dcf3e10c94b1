package provider

import (
	"time"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var docusign = &Provider{
	Name:    "docusign",
	Secret:  "A Connect HMAC key",
	Checked: ByDocs,
	Scheme: sig.Scheme{
		Header: "X-DocuSign-Signature", Numbered: true, Methods: hmac("", sig.Base64), Signed: []sig.Part{sig.Body()},
	},
	Deadline:            30 * time.Second, // DocuSign waits longer, but a receiver does not.
	MaxBodySize:         25 << 20,         // A request can contain documents.
	ByPayload:           PayloadIdentity{InPlaceOfID: inBody("generatedDateTime"), Except: "retryCount"},
	Type:                inBody("event").or(searched("status")), // The legacy format uses "status".
	Time:                inBody("generatedDateTime"),
	Resource:            inBody("data.envelopeId").or(searched("envelopeId")),
	SignsWithEachSecret: true,
	Retries:             RetriesBriefly,
	Sample: Sample{
		Type: "envelope-completed", Body: `{"event":$type,"generatedDateTime":"2027-01-01T00:00:00Z","data":{"envelopeId":$id}}`,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "There is no event id. Many events share one `data.envelopeId`.",
		NewContent:    "Yes. The same `event` and `data.envelopeId` can come once for each recipient.",
		InRetry:       "There is no id. Users report that `retryCount` changes. We could not confirm that `generatedDateTime` stays the same.",
		OtherRequests: "Older configurations send the whole envelope as JSON or XML, with its state at the time of sending.",
		Retries:       "DocuSign retries only if Require Acknowledgement is on. Users report 7 to 15 days.",
		Disables:      "We could not confirm a rule for this.",
	},
}

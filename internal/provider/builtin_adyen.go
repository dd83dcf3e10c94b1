package provider

import (
	"crypto"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

// Adyen signs eight fields of each item in a standard webhook. In its other webhooks, it signs the whole body.
var adyen = &Provider{
	Name:    "adyen",
	Secret:  "The HMAC key, in hex",
	Checked: ByLibrary,
	Scheme: sig.Scheme{
		Header: "HmacSignature", Signed: []sig.Part{sig.Body()},
		Methods: []sig.Method{{Algorithm: sig.HMAC(crypto.SHA256), Encoding: sig.Base64, KeyEncoding: sig.Hex}},
	},
	InBody: &InBody{
		Place: "each item's " + adyenSignature, Read: readAdyenProof,
		Write: func(p *Provider, r *Request) []byte { return p.signEach(r, adyenSignature) },
	},
	CredentialFields: []string{"hmacSignature"},
	ExtraFields:      inBody(adyenSignature).or(inBody(adyenSigned...)),
	Deadline:         10 * time.Second,
	Batch: &Batch{
		Path: "notificationItems", Wrapper: "NotificationRequestItem", EnvelopeFields: []string{"live"}, ItemMember: "eventCode",
	},
	ID: joined("pspReference", "eventCode", "success").or(joined("data.id", "data.sequenceNumber")).
		or(searched("eventId", "pspReference")),
	ByPayload: PayloadIdentity{WithID: true, InPlaceOfID: searched("timestamp", "createdAt"), Except: adyenSignature},
	Type: inBody("eventCode", "type").or(searched("eventType")).
		or(searched("uniqueTerminalId").means("terminalAssignment.completed")),
	Time:     inBody("eventDate", "timestamp").or(searched("createdAt")),
	Resource: inBody("originalReference", "pspReference", "data.id").or(searched("data.storedPaymentMethodId")),
	Respond:  always(Echo("[accepted]")),
	Restore:  restoreAdyenProtocol,
	Sample: Sample{
		Type: "AUTHORISATION",
		Body: `{"live":"false","notificationItems":[{"NotificationRequestItem":{"amount":{"currency":"EUR","value":4200},"eventCode":$type,` +
			`"eventDate":"2027-01-01T00:00:00Z","merchantAccountCode":"Sample","merchantReference":"order_sample",` +
			`"pspReference":$id,"success":"true"}}]}`,
		BodyOf: adyenSample,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "`pspReference` and `eventCode` identify a payment event. Reports of two merchant accounts can share both values.",
		NewContent:    "Yes. The same `pspReference` and `eventCode` can come with other details, and the latest details are valid.",
		InRetry:       "Yes. Adyen says that `eventDate` and other fields can differ in a duplicate.",
		OtherRequests: "Token, platform and management webhooks are signed in a header. Most of them have no event id.",
		Retries:       "Adyen retries for 30 days, with up to 8 hours between attempts. Later events wait until the failing event succeeds.",
		Disables:      "We found no rule for this. Adyen shows a warning after the fifth retry.",
	},
}

const adyenSignature = "additionalData.hmacSignature"

// adyenSigned lists the signed fields, in the order in which Adyen joins them.
var adyenSigned = []string{
	"pspReference", "originalReference", "merchantAccountCode", "merchantReference", "amount.value", "amount.currency", "eventCode", "success",
}

// readAdyenProof returns the signature and the signed text of one item. It returns no signed text if an application could read
// values from the item that differ from the signed values.
func readAdyenProof(from *item) sig.Proof {
	proof, texts := sig.Proof{Signatures: []string{from.Short(adyenSignature).Str}}, make([]string, len(adyenSigned))
	for i, path := range adyenSigned {
		// Adyen joins the fields with colons and does not escape them. Only merchantReference may contain a colon. If a second field
		// could contain a colon, text could move between fields without a change to the signature.
		value := from.Short(path)
		texts[i] = content.Text(value)
		if value.Type == gjson.JSON || path != "merchantReference" && strings.Contains(texts[i], ":") {
			return proof
		}
	}
	proof.Signed = []byte(strings.Join(texts, ":"))
	return proof
}

// restoreAdyenProtocol names the algorithm of a webhook that is signed in a header.
func restoreAdyenProtocol(event *Stored) {
	if !content.JSON(event.Payload).Get("eventCode").Exists() {
		setDefault(event.Header, "Protocol", "HmacSHA256")
	}
}

// adyenSample returns the template of a webhook that is signed in a header. The types of those webhooks have dots.
func adyenSample(eventType string) string {
	if !strings.Contains(eventType, ".") {
		return ""
	}
	return `{"type":$type,"environment":"test","timestamp":"2027-01-01T00:00:00Z","data":{"id":$id}}`
}

package provider

import (
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/sjson"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

// Mailgun signs a timestamp and a random token. The signature does not cover the event.
var mailgun = &Provider{
	Name:               "mailgun",
	Secret:             "The HTTP webhook signing key",
	Checked:            ByDocs,
	Scheme:             sig.Scheme{Methods: hmac("", sig.Hex), Timestamp: &sig.Timestamp{}},
	InBody:             &InBody{Place: "the body's signature", Read: readMailgunProof, Write: signMailgunBody},
	CredentialFields:   []string{"token", "signature", "parent-signature"},
	SignatureOmitsBody: true,
	Tolerance:          24 * time.Hour, // Mailgun retries for 8 hours, reportedly with the first signature.
	MaxBodySize:        25 << 20,       // A Mailgun route posts the whole email.
	ID:                 inBody("event-data.id"),
	Type:               inBody("event-data.event").or(inForm("event")).or(inForm("sender").means("inbound")),
	Time:               inBody("event-data.timestamp"),
	ExtraFields: inBody("event-data.recipient", "signature.timestamp", "signature.token", "signature.signature").
		or(inBody("signature.parent-signature")).
		or(inForm("timestamp", "token", "signature", "parent-signature")),
	Refine:  refineMailgunEvent,
	Retries: RetriesBriefly,
	Sample: Sample{
		Type: "delivered", Body: `{"signature":{},"event-data":{"id":$id,"event":$type,"timestamp":$unix,"recipient":"user@example.com"}}`,
		BodyOf: byType(map[string]string{"inbound": "sender=user%40example.com&recipient=shop%40example.com&subject=A+sample"}),
	},
	Behaviour: Behaviour{
		UniqueWithin: "`event-data.id` is unique only within one day. Legacy forms and incoming mail have no event id.",
		NewContent:   "Yes, on another day. The dashboard's test events also share ids, even between event types.",
		InRetry:      "This is not documented. Users report that a retry also keeps its first `timestamp` and `token`.",
		OtherRequests: "Routes post incoming mail as forms, and legacy webhooks post forms too. " +
			"Alerts use `X-Sign` with another key, and check the URL with a GET.",
		Retries:  "Mailgun retries for 8 hours, but not after status 406. It does not retry `delivered` events.",
		Disables: "An alert is disabled when its last retry fails. For other webhooks this is not documented.",
	},
}

// mailgunProofPart returns one member of the signature. In a form, user-defined variables can have the same names. Mailgun's
// own value is then the last value.
func mailgunProofPart(from *item, name string) string {
	if values := from.form[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return content.Text(from.Short("signature." + name))
}

func readMailgunProof(from *item) sig.Proof {
	// The nonce is the whole signed text, so that moving a digit between the timestamp and the token does not create a new nonce.
	text := func(name string) string { return mailgunProofPart(from, name) }
	signed := text("timestamp") + text("token")
	signatures := []string{text("signature"), text("parent-signature")}
	return sig.Proof{Signed: []byte(signed), Timestamp: text("timestamp"), Nonce: signed, Signatures: signatures}
}

// signMailgunBody replaces the timestamp, the token and the signatures. The token is new each time, because Mailgun advises
// applications to reject a token that they have seen before.
func signMailgunBody(p *Provider, r *Request) []byte {
	timestamp, token := strconv.FormatInt(r.Now.Unix(), 10), rand.Text()
	signature := r.Key.SignText([]byte(timestamp + token))
	fields := []Attribute{{"timestamp", timestamp}, {"token", token}, {"signature", signature}}
	if mailgunProofPart(&p.read(r, nil).items[0], "parent-signature") != "" {
		fields = append(fields, Attribute{"parent-signature", signature})
	}
	body, members := r.Body, make([]string, len(fields))
	if !content.JSON(body).IsObject() {
		for _, field := range fields {
			body = content.SetField(r.ContentType(), body, field.Name, field.Value)
		}
		return body
	}
	for i, field := range fields {
		members[i] = jsonString(field.Name) + ":" + jsonString(field.Value)
	}
	body, _ = sjson.SetRawBytes(body, "signature", []byte("{"+strings.Join(members, ",")+"}")) // It fails only for an invalid path.
	return body
}

// refineMailgunEvent sets the time of an event that came as a form, and the scope of an event that has an id. The scope is
// needed because an id is unique only within one day, and because the dashboard's test events of several types share one id.
func refineMailgunEvent(_ *Request, from *item, event *Event) {
	if from.form != nil {
		event.Time = parseTime(mailgunProofPart(from, "timestamp"))
	}
	if event.ID != "" {
		event.Scope = event.Time.UTC().Format(time.DateOnly) + " " + event.Type + " " + from.Text("event-data.recipient")
	}
}

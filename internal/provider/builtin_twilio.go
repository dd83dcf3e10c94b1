package provider

import (
	"crypto"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var twilio = &Provider{
	Name:    "twilio",
	Secret:  "The auth token, or a shared key's secret",
	Checked: ByLibrary,
	Scheme: sig.Scheme{
		Header:      "X-Twilio-Signature",
		Methods:     []sig.Method{{Algorithm: sig.HMAC(crypto.SHA1, crypto.SHA256), Encoding: sig.Base64}},
		Signed:      []sig.Part{sig.URL(), sig.Body()},
		SignedBody:  twilioFields,
		SignedURLs:  twilioURLs,
		SigningHash: twilioHash,
	},
	Deadline:    15 * time.Second,
	MaxBodySize: generousBodySize,
	Methods:     []string{http.MethodGet},
	Batch:       &Batch{Path: wholeBody, ItemMember: "specversion"}, // Event Streams sends an array of events.
	// The id of a message or a call is not used, because all of its callbacks share that id.
	ID: inHeader("I-Twilio-Idempotency-Token"),
	Type: inForm(
		"MessageStatus", "SmsStatus", "CallStatus", "EventType", "StatusCallbackEvent", "RecordingStatus",
		"TranscriptionEvent", "TranscriptionStatus", "StreamEvent", "Level",
	).or(inBody("MessageStatus", "SmsStatus", "CallStatus", "EventType")),
	Resource: inForm("MessageSid", "CallSid", "ConversationSid", "ConferenceSid", "RoomSid", "ResourceSid").
		or(inBody("MessageSid", "CallSid")),
	Respond:        always(&Response{Status: http.StatusOK, ContentType: "text/xml", Body: "<Response/>"}),
	DropsOn429:     true,
	ExtraFields:    inBody("specversion", "id", "type", "time", "source"),
	Refine:         refineTwilioCloudEvent,
	ForwardHeaders: []string{twilioSettings},
	Retries:        RetriesBriefly,
	Sample: Sample{
		Type: "delivered", Body: "MessageSid=SMsample&MessageStatus=$type", BodyOf: twilioSample,
	},
	CompleteURL: addTwilioDigest,
	Behaviour: Behaviour{
		UniqueWithin: "We could not confirm this for `I-Twilio-Idempotency-Token`. In Event Streams, each event has its own `id`.",
		NewContent:   "Many callbacks share one `MessageSid` or `CallSid`. Event Streams tests reportedly use the account's id as `id`.",
		InRetry: "Twilio says to use the token, or `id` in Event Streams, to find duplicates. " +
			"We could not confirm that every product sends the token.",
		OtherRequests: "Conversations, Video, TaskRouter, recordings and the debugger send forms with their own fields. " +
			"Event Streams sends JSON arrays. Callbacks can use GET.",
		Retries:  "By default, Twilio retries a callback once, and only if it cannot connect. Event Streams retries for four hours.",
		Disables: "We found no rule for this. Twilio reports failures in its debugger.",
	},
}

const twilioDigest = "bodySHA256"

// twilioFields returns the text that Twilio signs instead of the body: the sorted names and values of the form fields. For a
// body that is not a form, the signed URL contains the body's digest.
func twilioFields(r *sig.Request) ([]byte, bool) {
	_, rawQuery, _ := strings.Cut(r.URL, "?")
	if query, _ := url.ParseQuery(rawQuery); query.Has(twilioDigest) {
		return nil, strings.EqualFold(query.Get(twilioDigest), hexSHA256(r.Body))
	}
	if !content.Is(r.Header.Get("Content-Type"), content.FormType) {
		return nil, len(r.Body) == 0
	}
	fields, err := content.EncodedForm(r.Body)
	text := make([]byte, 0, len(r.Body))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		slices.Sort(fields[name])
		for _, value := range slices.Compact(fields[name]) {
			text = append(append(text, name...), value...)
		}
	}
	return text, err == nil
}

// refineTwilioCloudEvent reads the attributes of a CloudEvent from Event Streams. It also sets a scope, because all test events
// use the account's id as their event id.
func refineTwilioCloudEvent(r *Request, from *item, event *Event) {
	if r.document.isBatch {
		event.ID = "" // The id in the header identifies the whole request, not one event.
	}
	if from.Text("specversion") != "" {
		event.ID, event.Type, event.Resource = from.Text("id"), from.Text("type"), from.Text("source")
		event.Time, event.Scope = parseTime(from.Text("time")), event.Type+" "+event.Resource+" "+from.Text("time")
	}
}

// addTwilioDigest adds the body's digest to the URL, unless the request has no body or its body is a form.
func addTwilioDigest(r *Request) {
	if len(r.Body) > 0 && !content.Is(r.ContentType(), content.FormType) {
		r.URL = withQuery(r.URL, twilioDigest+"="+hexSHA256(r.Body))
	}
}

// twilioSettings names the header with which Twilio says that it has signed with a shared key instead of the auth token.
const twilioSettings = "X-Twilio-Webhooks-Signature-Settings"

func twilioHash(header http.Header) crypto.Hash {
	if strings.Contains(strings.ToUpper(header.Get(twilioSettings)), "HMAC_SHA256") {
		return crypto.SHA256
	}
	return crypto.SHA1
}

// twilioSample returns the template for the Twilio product that sends the type.
func twilioSample(eventType string) string {
	switch {
	case strings.HasPrefix(eventType, "com.twilio."):
		return `[{"specversion":"1.0","type":$type,"source":"/sample","id":$id,"time":"2027-01-01T00:00:00Z","data":{}}]`
	case slices.Contains([]string{"initiated", "ringing", "in-progress", "completed", "busy", "no-answer"}, eventType):
		return "CallSid=CAsample&CallStatus=$type"
	case strings.HasPrefix(eventType, "on"):
		return "ConversationSid=CHsample&EventType=$type"
	case eventType == "received":
		return "MessageSid=SMsample&SmsStatus=$type&Body=A+sample"
	default:
		return ""
	}
}

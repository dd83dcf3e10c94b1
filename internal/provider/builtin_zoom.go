package provider

import (
	"time"
)

var zoom = &Provider{
	Name:             "zoom",
	Secret:           "The secret token",
	Checked:          ByLibrary,
	Scheme:           slackScheme("X-Zm-Signature", "X-Zm-Request-Timestamp"),
	Tolerance:        2 * time.Hour, // Zoom retries for 85 minutes, and may keep the first timestamp.
	Deadline:         3 * time.Second,
	ByPayload:        PayloadIdentity{InPlaceOfID: inBody("event_ts").or(searched("payload.timestamp"))},
	Type:             inBody("event"),
	Time:             inBody("event_ts"),
	Resource:         inBody("payload.object.id"),
	Handshake:        respondToZoomValidation,
	DropsOn429:       true,
	CredentialFields: []string{"download_token"},
	Sample:           Sample{Type: "meeting.ended", Body: `{"event":$type,"event_ts":1798761600000,"payload":{"object":{"id":$id}}}`},
	Behaviour: Behaviour{
		UniqueWithin: "The body has no event id. We could not confirm where the header `x-zm-request-id` is unique.",
		NewContent:   "Many events share `payload.object.id`, which names a meeting or another object.",
		InRetry: "We could not confirm this for `x-zm-request-id`, or for the timestamp. " +
			"One user reports a repeated recording event with a new download token.",
		OtherRequests: "Zoom sends a signed `endpoint.url_validation` challenge at the start, and again every 72 hours.",
		Retries:       "Zoom retries three times in 85 minutes after a server error or a timeout. It does not retry after 3xx or 4xx.",
		Disables:      "Zoom disables a subscription after six failed URL checks in a row.",
	},
}

func respondToZoomValidation(r *Request, event *Event) *Response {
	if event.Type != "endpoint.url_validation" {
		return nil
	}
	token := Echo(r.text("payload.plainToken")).Body
	return jsonResponse(`{"plainToken":` + jsonString(token) + `,"encryptedToken":` + jsonString(r.Key.SignText([]byte(token))) + `}`)
}

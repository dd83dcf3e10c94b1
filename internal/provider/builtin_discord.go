package provider

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

// Discord sends interactions and webhook events. The numbers in "type" have different meanings in these two kinds of request.
var discord = &Provider{
	Name:    "discord",
	Secret:  "The application's public key, in hex",
	Checked: ByLibrary,
	Scheme: sig.Scheme{
		Header:    "X-Signature-Ed25519",
		Methods:   []sig.Method{{Algorithm: sig.Ed25519, Encoding: sig.Hex, KeyEncoding: sig.Hex}},
		Timestamp: &sig.Timestamp{Header: "X-Signature-Timestamp"},
		Signed:    []sig.Part{sig.Time(), sig.Body()},
	},
	Tolerance:        15 * time.Minute, // Discord retries for 10 minutes.
	Deadline:         3 * time.Second,
	ID:               inBody("id"),
	ByPayload:        PayloadIdentity{InPlaceOfID: inBody("event.timestamp")},
	Type:             inBody("event.type"),
	ExtraFields:      inBody("type"),
	Refine:           refineDiscordInteraction,
	Handshake:        respondToDiscordPing,
	Respond:          respondToDiscordEvent,
	CredentialFields: []string{"token"},
	Retries:          RetriesBriefly,
	Sample:           Sample{Type: "APPLICATION_AUTHORIZED", Body: `{"type":1,"event":{"type":$type}}`},
	Behaviour: Behaviour{
		UniqueWithin:  "An interaction has an `id` that is unique in all of Discord. Webhook events have no id.",
		NewContent:    "We found no report of this.",
		InRetry:       "Webhook events have no id. We could not confirm that a retry keeps the event's time in `event.timestamp`.",
		OtherRequests: "Discord sends signed pings. It also sends wrong signatures on purpose, and expects 401.",
		Retries:       "Discord retries webhook events for up to 10 minutes. We found no sign that it retries interactions.",
		Disables:      "Discord stops sending webhook events if they fail too often, and sends you an email. It documents no exact limit.",
	},
}

var discordInteractions = map[string]string{
	"2": "APPLICATION_COMMAND", "3": "MESSAGE_COMPONENT", "4": "APPLICATION_COMMAND_AUTOCOMPLETE", "5": "MODAL_SUBMIT",
}

var discordNoContent = &Response{Status: http.StatusNoContent, ContentType: "application/json"}

func refineDiscordInteraction(_ *Request, from *item, event *Event) {
	event.Type = cmp.Or(event.Type, discordInteractions[from.Text("type")])
}

func respondToDiscordPing(r *Request, event *Event) *Response {
	if event.Type != "" {
		return nil
	}
	switch kind := r.text("type"); {
	case kind == "0":
		return discordNoContent
	case kind == "1" && !content.JSON(r.Body).Get("event").Exists():
		return jsonResponse(`{"type":1}`)
	default:
		return nil
	}
}

// respondToDiscordEvent returns a deferred response to an interaction. The application can then reply with the interaction's
// token.
func respondToDiscordEvent(event *Event) *Response {
	switch event.Type {
	case discordInteractions["2"], discordInteractions["5"]:
		return jsonResponse(`{"type":5}`)
	case discordInteractions["3"]:
		return jsonResponse(`{"type":6}`)
	case discordInteractions["4"]: // An autocomplete interaction cannot be deferred.
		return jsonResponse(`{"type":8,"data":{"choices":[]}}`)
	default:
		return discordNoContent
	}
}

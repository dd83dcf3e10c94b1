package provider

import (
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var twitch = &Provider{
	Name:    "twitch",
	Secret:  "The subscription's secret",
	Checked: ByDocs,
	Scheme: sig.Scheme{
		Header: "Twitch-Eventsub-Message-Signature", Methods: hmac("sha256=", sig.Hex),
		Timestamp: &sig.Timestamp{Header: "Twitch-Eventsub-Message-Timestamp", Format: sig.RFC3339},
		Signed:    []sig.Part{sig.Header("Twitch-Eventsub-Message-Id"), sig.Time(), sig.Body()},
	},
	Tolerance: 10 * time.Minute,
	Deadline:  3 * time.Second, // Twitch documents "a few seconds".
	ID:        inHeader("Twitch-Eventsub-Message-Id"),
	Type:      inBody("subscription.type"),
	Time:      inHeader("Twitch-Eventsub-Message-Timestamp"),
	Refine:    refineTwitchRevocation,
	Handshake: respondToTwitchChallenge,
	Restore:   restoreTwitchHeaders,
	Retries:   RetriesBriefly,
	Sample: Sample{
		Type: "channel.follow", Body: `{"subscription":{"type":$type},"event":{}}`,
		BodyOf: byType(map[string]string{"revocation": `{"subscription":{"type":"channel.follow","status":"authorization_revoked"}}`}),
	},
	Behaviour: Behaviour{
		UniqueWithin: "Twitch says that `Twitch-Eventsub-Message-Id` identifies one message. " +
			"We could not confirm that two subscriptions never share it.",
		NewContent: "We could not confirm this, and we found no report of it.",
		InRetry:    "Yes. We could not confirm whether a retry keeps its first timestamp.",
		OtherRequests: "Twitch sends a signed challenge for each new subscription, and a notice when it revokes a subscription. " +
			"Drop entitlements come in batches.",
		Retries:  "Twitch sends a message again if it is not sure that the message arrived. We found no schedule for this.",
		Disables: "Twitch revokes a subscription after too many failures. We found no exact number.",
	},
}

const twitchKind = "Twitch-Eventsub-Message-Type"

// refineTwitchRevocation gives a revocation notice its own type. Otherwise the notice would look like an event of the
// subscription.
func refineTwitchRevocation(r *Request, _ *item, event *Event) {
	if r.Header.Get(twitchKind) == "revocation" {
		event.Type = "revocation"
	}
}

func respondToTwitchChallenge(r *Request, _ *Event) *Response {
	if r.Header.Get(twitchKind) != "webhook_callback_verification" {
		return nil
	}
	if challenge := r.text("challenge"); challenge != "" { // The header is not signed, so the body must confirm it.
		return Echo(challenge)
	}
	return nil
}

// restoreTwitchHeaders sets the headers that say which kind of message a request is, and which subscription it belongs to.
func restoreTwitchHeaders(event *Stored) {
	kind := "notification"
	if event.Type == "revocation" {
		kind = "revocation"
	}
	event.Header.Set(twitchKind, kind)
	subscription := content.JSON(event.Payload).Get("subscription")
	setDefault(event.Header, "Twitch-Eventsub-Subscription-Type", subscription.Get("type").Str)
	setDefault(event.Header, "Twitch-Eventsub-Subscription-Version", subscription.Get("version").Str)
}

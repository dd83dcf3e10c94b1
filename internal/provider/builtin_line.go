package provider

import (
	"time"
)

var line = &Provider{
	Name:        "line",
	Secret:      "The channel secret",
	Checked:     ByLibrary,
	Scheme:      base64BodyHMAC("X-Line-Signature", ""),
	Deadline:    2 * time.Second,
	MaxBodySize: generousBodySize,
	Batch:       &Batch{Path: "events", EnvelopeFields: []string{"destination"}},
	ID:          inBody("webhookEventId"),
	Type:        inBody("type"),
	Time:        inBody("timestamp"),
	Retries:     RetriesBriefly,
	Sample:      Sample{Type: "message", Body: `{"destination":"Usample","events":[{"type":$type,"webhookEventId":$id,"timestamp":$millis}]}`},
	Behaviour: Behaviour{
		UniqueWithin:  "LINE says that `webhookEventId` identifies one event. It names no limit, such as one channel.",
		NewContent:    "No. Only `deliveryContext.isRedelivery` changes when an event is sent again.",
		InRetry:       "Yes. `webhookEventId`, `timestamp` and the reply token stay the same.",
		OtherRequests: "The console's check is a signed request with an empty `events` list. One request can contain events of several users.",
		Retries:       "LINE does not retry unless you turn on redelivery. The number and the times of the retries are not published.",
		Disables:      "LINE may stop sending if a server fails for a long time. It documents no exact limit.",
	},
}

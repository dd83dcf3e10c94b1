package provider

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hookjet/hookjet/internal/route"
)

var okta = &Provider{
	Name:    "okta",
	Secret:  "The whole value of the authentication header",
	Checked: ByDocs,
	Scheme:  sharedToken("Authorization"),
	Configure: func(p *Provider, options route.Options) error {
		p.Scheme.Header = cmp.Or(options.Header, p.Scheme.Header)
		return nil
	},
	Deadline:    3 * time.Second,
	MaxBodySize: generousBodySize,
	Batch: &Batch{
		Path: "data.events", EnvelopeFields: []string{"source"},
		OtherMembers: `"eventType":"com.okta.event_hook","eventTypeVersion":"1.0","cloudEventsVersion":"0.1",` +
			`"contentType":"application/json","eventId":$id,"eventTime":$rfc3339`,
	},
	ID:                inBody("uuid"),
	Type:              inBody("eventType"),
	Time:              inBody("published"),
	UnsignedHandshake: respondToOktaChallenge,
	DropsOn429:        true,
	Retries:           RetriesBriefly,
	Sample:            Sample{Type: "user.session.start", Body: `{"data":{"events":[{"uuid":$id,"published":$rfc3339,"eventType":$type}]}}`},
	Behaviour: Behaviour{
		UniqueWithin:  "Each event has its own `uuid`, which Okta recommends for finding duplicates. The outer `eventId` names the request.",
		NewContent:    "This is not documented, and we found no report of it.",
		InRetry:       "Yes, `uuid` stays the same. Okta does not document whether the outer `eventId` stays the same.",
		OtherRequests: "One GET with `X-Okta-Verification-Challenge` checks the URL. A POST can contain several events.",
		Retries:       "Okta retries at most once, and never after a 4xx status.",
		Disables:      "We could not confirm that Okta disables a failing webhook.",
	},
}

func respondToOktaChallenge(r *Request) *Response {
	if challenge := r.Header.Get("X-Okta-Verification-Challenge"); r.Method == http.MethodGet && challenge != "" {
		return jsonResponse(`{"verification":` + jsonString(Echo(challenge).Body) + `}`)
	}
	return nil
}

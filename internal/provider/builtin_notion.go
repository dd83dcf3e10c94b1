package provider

import (
	"net/http"
	"regexp"
	"time"
)

var notion = &Provider{
	Name:              "notion",
	Secret:            "The verification token",
	Checked:           ByLibrary,
	Scheme:            hexBodyHMAC("X-Notion-Signature", "sha256="),
	Deadline:          5 * time.Second, // This value is an assumption.
	ID:                inBody("id"),
	Type:              inBody("type"),
	Time:              inBody("timestamp"),
	Resource:          inBody("entity.id"),
	CredentialFields:  []string{"verification_token"},
	UnsignedHandshake: respondToNotionToken,
	Sample: Sample{
		Type: "page.created", Body: `{"id":$id,"timestamp":$rfc3339,"type":$type,"entity":{"id":"sample","type":$object}}`,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "`id` is a UUID for one event. It is not documented whether two subscriptions get the same `id`.",
		NewContent:    "This is not documented, and we found no report of it.",
		InRetry:       "Notion does not say so directly. `attempt_number` counts the attempts, so the body changes.",
		OtherRequests: "The first request contains only `verification_token`, which is the secret for later requests.",
		Retries:       "Notion retries up to 8 times in about 24 hours.",
		Disables:      "This is not documented.",
	},
}

var notionToken = regexp.MustCompile(`^[A-Za-z0-9_-]{1,256}$`)

// respondToNotionToken responds to Notion's first request. That request contains the secret, so it cannot be verified.
func respondToNotionToken(r *Request) *Response {
	if len(r.Body) > maxEcho {
		return nil
	}
	if token := r.text("verification_token"); notionToken.MatchString(token) {
		return &Response{Status: http.StatusOK, OfferedToken: token}
	}
	return nil
}

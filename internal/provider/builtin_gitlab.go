package provider

import (
	"net/http"
	"strings"
	"time"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var gitlab = &Provider{
	Name:        "gitlab",
	Secret:      "A signing token (whsec_), or else the secret token",
	Checked:     ByDocs,
	Scheme:      gitlabScheme(),
	Deadline:    10 * time.Second,
	MaxBodySize: 25 << 20,
	// GitLab's event UUID is not used, because all webhooks in a chain share it.
	ID:                  inHeader("Webhook-Id", "Idempotency-Key"),
	Type:                inBody("object_kind", "event_name").or(inHeader("X-Gitlab-Event")),
	Action:              inBody("object_attributes.action"),
	ForwardHeaders:      []string{"X-Gitlab-Event", "X-Gitlab-Instance"},
	SignsWithEachSecret: true,
	Restore:             restoreGitLabHeaders,
	Retries:             RetriesBriefly,
	Sample: Sample{
		Type:    "merge_request.open",
		Body:    `{"object_kind":$type,"object_attributes":{"action":$action,"id":1},` + gitlabProject,
		BodyOf:  byType(map[string]string{"push": gitlabPush, "tag_push": gitlabPush}),
		Actions: map[string]string{"merge_request": "open", "issue": "open"},
		Headers: gitlabSampleHeaders,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "Each request to each webhook gets a new UUID. Versions before 17.4 send no such id.",
		NewContent:    "No. A resend uses the stored data of the first request.",
		InRetry:       "There are no automatic retries. A manual resend has the same id.",
		OtherRequests: "System hooks and custom templates can have a body without `object_kind`. The test button sends a normal event.",
		Retries:       "GitLab does not retry. You can resend a request by hand or with the API.",
		Disables: "After 4 failures in a row, GitLab pauses the webhook for 1 minute at first, and later for up to 24 hours. " +
			"After 40 failures, GitLab disables the webhook.",
	},
}

// gitlabScheme returns a scheme in which the secret's prefix selects the method. A signing token is therefore never compared
// with the plain X-Gitlab-Token header.
func gitlabScheme() sig.Scheme {
	scheme := standardScheme("Webhook")
	scheme.Methods, scheme.ForOtherKeys = scheme.Methods[1:], new(sharedToken("X-Gitlab-Token"))
	return scheme
}

// restoreGitLabHeaders repeats the id under the name that versions before signing tokens use.
func restoreGitLabHeaders(event *Stored) {
	setDefault(event.Header, "Idempotency-Key", event.Header.Get("Webhook-Id"))
}

const (
	gitlabProject = `"project":{"id":1,"path_with_namespace":"example/shop"}}`
	gitlabPush    = `{"object_kind":$type,"event_name":$type,` + samplePush + `,` + gitlabProject
)

// gitlabSampleHeaders names the kind of hook. For example, the type "merge_request" belongs to the "Merge Request Hook".
func gitlabSampleHeaders(eventType string) map[string]string {
	if eventType == "build" {
		eventType = "job"
	}
	words := strings.ReplaceAll(http.CanonicalHeaderKey(strings.ReplaceAll(eventType, "_", "-")), "-", " ")
	return map[string]string{"X-Gitlab-Event": words + " Hook"}
}

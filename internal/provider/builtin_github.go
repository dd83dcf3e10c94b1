package provider

import (
	"time"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var github = &Provider{
	Name:        "github",
	Secret:      "The webhook's secret",
	Checked:     ByLibrary,
	Scheme:      hexBodyHMAC("X-Hub-Signature-256", "sha256="),
	Deadline:    10 * time.Second,
	MaxBodySize: 25 << 20,
	ID:          inHeader("X-GitHub-Delivery"),
	Scope:       inHeader("X-GitHub-Hook-ID"), // Two apps can receive one event with the same id.
	Type:        inHeader("X-GitHub-Event"),
	Action:      inBody("action"),
	FormField:   "payload",
	ForwardHeaders: []string{
		"X-GitHub-Event",
		"X-GitHub-Hook-ID",
		"X-GitHub-Hook-Installation-Target-ID",
		"X-GitHub-Hook-Installation-Target-Type",
		"X-GitHub-Enterprise-Host",
	},
	OtherSchemes: []*sig.Scheme{new(hexBodyHMACSHA1("X-Hub-Signature", "sha1="))},
	Headers:      map[string]string{"User-Agent": "GitHub-Hookshot/hookjet"},
	Retries:      RetriesBriefly,
	Sample: Sample{
		Type:    "pull_request.opened",
		Body:    `{"action":$action,` + githubRepository,
		BodyOf:  byType(githubSamples),
		Actions: githubActions,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "The id names the event, not the request. Two GitHub Apps, and possibly other webhooks, get one event with the same id.",
		NewContent:    "Yes. Users report that two GitHub Apps get the same id with different payloads.",
		InRetry:       "There are no automatic retries. A manual redelivery has the same id.",
		OtherRequests: "A new webhook sends a signed `ping` event. A webhook can send a form with the JSON in `payload`.",
		Retries:       "GitHub does not retry. You can redeliver recent events by hand or with the API.",
		Disables:      "We found no rule for this.",
	},
}

// githubRepository is the end of each sample from GitHub and Gitea.
const githubRepository = `"repository":{"full_name":"example/shop"},"sender":{"login":"example"}}`

var githubSamples = map[string]string{
	"pull_request":        `{"action":$action,"number":1,"pull_request":{"id":1,"title":"A sample"},` + githubRepository,
	"pull_request_review": `{"action":$action,"review":{"id":1,"state":"approved"},"pull_request":{"id":1},` + githubRepository,
	"issues":              `{"action":$action,"issue":{"id":1,"number":1,"title":"A sample"},` + githubRepository,
	"issue_comment":       `{"action":$action,"issue":{"id":1,"number":1},"comment":{"id":1,"body":"A sample"},` + githubRepository,
	"release":             `{"action":$action,"release":{"id":1,"tag_name":"v1.0.0"},` + githubRepository,
	"check_run":           `{"action":$action,"check_run":{"id":1,"name":"test"},` + githubRepository,
	"workflow_run":        `{"action":$action,"workflow_run":{"id":1,"name":"test"},` + githubRepository,
	"create":              `{"ref":"v1.0.0","ref_type":"tag",` + githubRepository,
	"delete":              `{"ref":"v1.0.0","ref_type":"tag",` + githubRepository,
	"fork":                `{"forkee":{"full_name":"other/shop"},` + githubRepository,
	"ping":                `{"zen":"A sample","hook_id":1,` + githubRepository,
	"push":                `{` + samplePush + `,` + githubRepository,
}

const samplePush = `"ref":"refs/heads/main","before":"1111111111111111111111111111111111111111",` +
	`"after":"2222222222222222222222222222222222222222","commits":[]`

var githubActions = map[string]string{
	"pull_request": "opened", "pull_request_review": "submitted", "issues": "opened", "issue_comment": "created",
	"release": "published", "check_run": "completed", "workflow_run": "completed", "star": "created",
}

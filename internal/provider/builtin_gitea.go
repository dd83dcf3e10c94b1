package provider

import (
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

var gitea = &Provider{
	Name:           "gitea",
	Secret:         "The webhook's secret",
	Checked:        ByDocs,
	Scheme:         giteaScheme("X-Gitea-Signature", ""),
	Deadline:       5 * time.Second,
	MaxBodySize:    generousBodySize,
	ID:             inHeader("X-Gitea-Delivery"),
	Type:           inHeader("X-Gitea-Event"),
	Action:         inBody("action"),
	FormField:      "payload",
	ForwardHeaders: []string{"X-Gitea-Event-Type"},
	OtherSchemes: []*sig.Scheme{
		new(giteaScheme("X-Gogs-Signature", "")), new(giteaScheme("X-Hub-Signature-256", "sha256=")), new(giteaScheme("X-Forgejo-Signature", "")),
	},
	Restore: restoreGiteaAliases,
	Retries: RetriesBriefly,
	Sample: Sample{
		Type: "issues.opened", Body: `{"action":$action,` + githubRepository, BodyOf: byType(githubSamples), Actions: githubActions,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "Each request to each webhook gets a new UUID.",
		NewContent:    "No. Each request has its own id.",
		InRetry:       "There are no retries. A request that you send again by hand gets a new id.",
		OtherRequests: "A webhook can send a form, or a GET with `payload` in the query. Forgejo sends the same headers as Gitea.",
		Retries:       "Gitea does not retry. You can send a request again by hand.",
		Disables:      "A failure does not disable a webhook.",
	},
}

// giteaPayload returns the JSON payload. Gitea signs only the JSON, even if it sends the JSON inside a form.
func giteaPayload(r *sig.Request) ([]byte, bool) {
	if payload, wrapped := content.Unwrap("payload", r.Header.Get("Content-Type"), r.Body); wrapped {
		return payload, true
	}
	return r.Body, true
}

func giteaScheme(header, label string) sig.Scheme {
	scheme := hexBodyHMAC(header, label)
	scheme.SignedBody = giteaPayload
	return scheme
}

// restoreGiteaAliases repeats the id and the type under the names that handlers for Gogs, GitHub and Forgejo read.
func restoreGiteaAliases(event *Stored) {
	for _, prefix := range []string{"X-Gogs-", "X-GitHub-", "X-Forgejo-"} {
		for _, name := range []string{"Delivery", "Event", "Event-Type"} {
			setDefault(event.Header, prefix+name, event.Header.Get("X-Gitea-"+name))
		}
	}
}

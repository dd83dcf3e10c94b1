package provider

import (
	"time"
)

var bitbucket = &Provider{
	Name:        "bitbucket",
	Secret:      "The webhook's secret",
	Checked:     ByDocs,
	Scheme:      hexBodyHMAC("X-Hub-Signature", "sha256="),
	Deadline:    10 * time.Second,
	MaxBodySize: generousBodySize,
	// Bitbucket Cloud sends the first header, and Data Center sends the second header.
	ID:                inHeader("X-Request-UUID", "X-Request-Id"),
	Type:              inHeader("X-Event-Key"),
	DropsOn429:        true,
	UnsignedHandshake: respondToBitbucketPing,
	TypeSeparator:     ":",
	Retries:           RetriesBriefly,
	Sample:            Sample{Type: "repo:push", Body: `{"repository":{"full_name":"example/shop"}}`},
	Behaviour: Behaviour{
		UniqueWithin:  "Each request has a UUID. We could not confirm whether two webhooks can share a UUID.",
		NewContent:    "We found no report of this.",
		InRetry:       "Users report that Bitbucket Cloud keeps the id. `X-Attempt-Number` counts the attempts.",
		OtherRequests: "The connection test of Data Center sends `diagnostics:ping`. Users report that it has no signature.",
		Retries:       "Bitbucket Cloud tries 2 more times after a 5xx. We found no sign that Data Center retries.",
		Disables:      "Data Center skips a webhook after 5 failures, for between 10 seconds and 10 hours. We found no rule for Cloud.",
	},
}

// respondToBitbucketPing responds to the connection test of Bitbucket Data Center, which has no signature.
func respondToBitbucketPing(r *Request) *Response {
	return emptyResponseIf(r.Header.Get("X-Event-Key") == "diagnostics:ping")
}

package provider

import (
	"cmp"
	"net/http"
	"time"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/route"
)

var grafana = &Provider{
	Name:        "grafana",
	Secret:      "The contact point's HMAC secret",
	Checked:     ByDocs,
	Scheme:      hexBodyHMAC("X-Grafana-Alerting-Signature", ""),
	Configure:   configureGrafana,
	Deadline:    30 * time.Second,
	Methods:     []string{http.MethodPut},
	MaxBodySize: generousBodySize,
	Type:        inBody("status"),
	Resource:    inBody("groupKey"),
	Retries:     RetriesBriefly,
	Sample:      Sample{Type: "firing", Body: `{"status":$type,"groupKey":"sample","alerts":[]}`},
	Behaviour: Behaviour{
		UniqueWithin:  "There is no event id. `groupKey` names a group of alerts.",
		NewContent:    "Yes. Each notification of a group has the same `groupKey`. A reminder can have exactly the same body.",
		InRetry:       "There is no id, and current versions do not retry.",
		OtherRequests: "A contact point can use PUT, or a custom body. The test button sends an alert named `TestAlert`.",
		Retries:       "Current versions do not retry a failed request. A later notification of the group can carry the same alerts.",
		Disables:      "We found no rule for this.",
	},
}

// configureGrafana applies the header names that the user has set in Grafana. Grafana signs a time only if it has a timestamp
// header.
func configureGrafana(p *Provider, options route.Options) error {
	p.Scheme.Header = cmp.Or(options.Header, p.Scheme.Header)
	if options.TimestampHeader != "" {
		p.Scheme.Timestamp, p.Tolerance = &sig.Timestamp{Header: options.TimestampHeader}, defaultTolerance
		p.Scheme.Signed = []sig.Part{sig.Time(), sig.Text(":"), sig.Body()}
	}
	return nil
}

package management

import (
	"bytes"
	"net/http"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/management/events"
)

// quarantine returns the quarantine of the request's namespace.
func (c *call) quarantine() (events.Quarantine, error) {
	all, err := c.Objects.Endpoints(c, c.namespace)
	endpoints := toMap(all, func(e v1alpha1.WebhookEndpoint) (string, v1alpha1.WebhookEndpoint) { return e.Name, e })
	return events.Quarantine{Service: c.service, Endpoints: endpoints, Sealer: c.Sealer, Verifier: c.Verifier}, err
}

func listQuarantineUsage(c *call) (map[string]events.QuarantineUsage, error) {
	q, err := c.quarantine()
	if err != nil {
		return nil, err
	}
	return q.Usage(c)
}

func listQuarantined(c *call, query events.QuarantineQuery) (page events.Page[events.QuarantinedRequest], _ error) {
	q, err := c.quarantine()
	if err != nil {
		return page, err
	}
	return q.Requests(c, query)
}

func getQuarantined(c *call, ref events.MessageRef) (events.QuarantinedRequest, error) {
	q, err := c.quarantine()
	if err != nil {
		return events.QuarantinedRequest{}, err
	}
	return q.Request(c, ref.Sequence)
}

// readQuarantined returns the content and the body of a quarantined request, with its credentials hidden.
func (c *call) readQuarantined(ref events.MessageRef) (events.Content, []byte, error) {
	q, err := c.quarantine()
	if err != nil {
		return events.Content{}, nil, err
	}
	return q.Content(c, ref.Sequence)
}

func getRedactedContent(c *call, ref events.MessageRef) (events.Content, error) {
	content, _, err := c.readQuarantined(ref)
	return content, err
}

func getRedactedBody(c *call, ref events.MessageRef) (none, error) {
	content, body, err := c.readQuarantined(ref)
	if content.Withheld != "" {
		return none{}, Problemf(http.StatusConflict, "the body is withheld: %s", content.Withheld)
	}
	if err == nil {
		c.sendPayload(ref.Sequence, bytes.NewReader(body), len(body))
	}
	return none{}, err
}

func retryQuarantined(c *call, job events.QuarantineJob, send func(events.BulkProgress)) error {
	q, err := c.quarantine()
	if err != nil {
		return err
	}
	return q.Retry(c, job, c.withAudit(job, send))
}

func discardQuarantined(c *call, job events.QuarantineJob, send func(events.BulkProgress)) error {
	q, err := c.quarantine()
	if err != nil {
		return err
	}
	return q.Discard(c, job, c.withAudit(job, send))
}

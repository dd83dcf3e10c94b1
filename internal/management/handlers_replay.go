package management

import (
	"encoding/json"
	"fmt"

	"github.com/hookjet/hookjet/internal/management/events"
)

func replayDeadLetters(c *call, request events.BulkRequest, send func(events.BulkProgress)) error {
	return c.service.ReplayDeadLetters(c, request, c.withAudit(request, send))
}

func discardDeadLetters(c *call, request events.BulkRequest, send func(events.BulkProgress)) error {
	return c.service.Discard(c, request, c.withAudit(request, send))
}

func replayEvents(c *call, request events.BulkRequest, send func(events.BulkProgress)) error {
	return c.service.ReplayEvents(c, c.request.PathValue("name"), request, c.withAudit(request, send))
}

// withAudit wraps send so that a bulk operation writes two audit records: before its first change, and at its end.
// A dry run and an operation that selects nothing write no record.
func (c *call) withAudit(request events.Job, send func(events.BulkProgress)) func(events.BulkProgress) {
	started := false
	return func(p events.BulkProgress) {
		switch {
		case request.IsDryRun() || p.Total == 0 && !started:
		case !started:
			encoded, _ := json.Marshal(request) // The request was decoded from JSON, so it can be encoded.
			c.audit("job", fmt.Sprintf("%.2000s", encoded), "total", p.Total)
		case p.Finished || p.Error != "":
			c.audit("done", p.Done, "total", p.Total, "finished", p.Finished)
		}
		started = true
		send(p)
	}
}

// RetryResult reports the result of a request to retry events now.
type RetryResult struct {
	// Events is the number of unacknowledged events that are delivered again.
	Events int `json:"events"`
}

func retryNow(c *call, _ none) (RetryResult, error) {
	count, err := c.service.RetryNow(c, c.request.PathValue("name"))
	if count > 0 {
		c.audit("total", count)
	}
	return RetryResult{count}, err
}

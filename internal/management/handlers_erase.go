package management

import (
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/erase"
)

// eraseEvents writes two audit records: the ids before the first change, and the result at the end.
// A dry run and an erasure that finds nothing write no record.
func eraseEvents(c *call, request erase.ErasureRequest) (erase.ErasureReport, error) {
	started := false
	report, err := erase.Eraser{Service: c.service, Sealer: c.Sealer, Verifier: c.Verifier}.Erase(c, request, func() {
		started = true
		ids := make([]string, len(request.IDs))
		for i, id := range request.IDs {
			ids[i] = wire.Bounded(id)
		}
		c.audit("ids", ids, "endpoint", request.Endpoint, "allowOffline", request.AllowOffline)
	})
	if started {
		copies := 0
		for _, event := range report.Events {
			copies += event.Copies()
		}
		c.audit("events", len(report.Events), "copies", copies, "warnings", report.Warnings, "finished", report.Error == "")
	}
	return report, err
}

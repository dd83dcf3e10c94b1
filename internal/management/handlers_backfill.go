package management

import (
	"net/http"
	"slices"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

// runBackfill has a dispatcher make the run, because only the dispatchers may use a provider's API.
func runBackfill(c *call, request backfills.BackfillRequest) (report backfills.BackfillReport, _ error) {
	name := c.request.PathValue("name")
	endpoints, err := c.Objects.Endpoints(c, c.namespace)
	switch i := slices.IndexFunc(endpoints, func(e v1alpha1.WebhookEndpoint) bool { return e.Name == name }); {
	case err != nil:
		return report, err
	case i < 0:
		return report, Problemf(http.StatusNotFound, "namespace %s has no endpoint %.80q", c.namespace, name)
	case endpoints[i].Spec.Backfill == nil:
		return report, Problemf(http.StatusConflict, "endpoint %s has no spec.backfill", name)
	}
	if !request.DryRun {
		c.audit("since", request.Since)
	}
	return backfills.Run(c, c.JS.Conn(), route.KeyOf(c.namespace, name), request)
}

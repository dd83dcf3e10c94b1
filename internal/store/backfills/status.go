package backfills

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/route"
)

// Status is the result of an endpoint's last run. It is separate from the much larger Progress, because the controller and all
// dispatchers read it often.
type Status struct {
	// Revision is the revision of the route that the run used.
	Revision string `json:"revision"`
	// Reason and Message are those of the condition Backfilled. Reason is empty if nothing is missing.
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message"`
	Missing int             `json:"missing,omitempty"`
	// IsFailing means that the backfill makes no progress, or that some event keeps failing.
	IsFailing bool `json:"failing,omitempty"`

	// Failures counts the consecutive runs that ended with an error and fetched nothing.
	Failures int       `json:"failures,omitempty"`
	NextRun  time.Time `json:"nextRun"`
}

// Status returns an endpoint's Status, which is empty before its first run.
func (s Store) Status(ctx context.Context, endpoint route.Key) (Status, error) {
	status, _, err := get[Status](ctx, s, keyOf(endpoint, "status"))
	return status, err
}

// SaveStatus replaces an endpoint's Status.
func (s Store) SaveStatus(ctx context.Context, endpoint route.Key, status Status) error {
	encoded, err := json.Marshal(status)
	if err == nil {
		_, err = s.bucket.Put(ctx, keyOf(endpoint, "status"), encoded)
	}
	return err
}

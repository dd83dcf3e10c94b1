package backfill

import (
	"context"
	"testing"
	"time"

	"github.com/hookjet/hookjet/internal/route"
)

// MaxAttempts is how often one event is fetched.
const MaxAttempts = maxAttempts

func (b *Backfiller) SetClock(now func() time.Time) { b.now = now }

// RunIfDue does what the route's worker does when it wakes up.
func (b *Backfiller) RunIfDue(ctx context.Context, backfill route.Backfill) error {
	_, err := newWorker(b, backfill, make(chan struct{}, 1), nil).runIfDue(ctx)
	return err
}

// LowerLimits changes two limits until the test ends. The test must not be parallel.
func LowerLimits(t *testing.T, missing, listed int) {
	oldMissing, oldListed := maxMissing, maxListed
	maxMissing, maxListed = missing, listed
	t.Cleanup(func() { maxMissing, maxListed = oldMissing, oldListed })
}

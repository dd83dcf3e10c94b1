package reverify

import (
	"context"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver"
)

// Identifier returns a function that lists the events of an endpoint's quarantined requests. It returns nil if the endpoint does
// not exist or cannot store events.
func (v *Verifier) Identifier(ctx context.Context, endpoint route.Key) kept.IdentifyFunc {
	e, exists := v.currentRoutes()[endpoint]
	if !exists {
		return nil
	}
	return receiver.NewIdentifier(ctx, e)
}

// Package providerapi has the clients of the providers' APIs that backfill uses.
//
// To add a provider, write a file that implements Hook, and list it in Open. The type client does the HTTP requests, so that every
// provider gets the same limits, the same errors and the same protection of its token. Start reading at Hook, and then read gitlab.go.
package providerapi

import (
	"context"
	"net/http"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// Hook is one webhook in a provider's API. It serves one run, and is not safe for concurrent use.
type Hook interface {
	// Traits describes the provider.
	Traits() Traits
	// Check reads the webhook's settings, and fails if the webhook is disabled. It is called before List and Fetch.
	Check(ctx context.Context) error
	// List returns one page of deliveries, newest first. The cursor of the first page is empty. A page may have deliveries from
	// before the time since.
	List(ctx context.Context, since time.Time, cursor string) (Page, error)
	// Identity returns a request that has only what hookjet needs to compute the id of a delivery's event.
	Identity(ctx context.Context, delivery backfills.Delivery) (*kept.Request, error)
	// Fetch asks the provider to send an event again, or stores the event itself. The result is Fetched, Requested, Skipped or
	// Failed. It has no meaning if there is an error.
	Fetch(ctx context.Context, delivery backfills.Delivery, store StoreFunc) (backfills.Result, error)
}

// StoreFunc reports whether an event is neither stored nor ignored by a rule. Unless dryRun is set, it stores such an event, and
// writes the dead letter of a malformed event.
type StoreFunc func(ctx context.Context, event *kept.Request, dryRun bool) (wasMissing bool, err error)

// Traits are the differences between providers that matter to a run.
type Traits struct {
	// Retention is how long the provider lists a delivery and can send it again.
	Retention time.Duration
	// Pause is the time between two calls of Fetch.
	Pause time.Duration
	// ListsSuccesses is false if List returns only the events that may be missing.
	ListsSuccesses bool
	// HidesRedeliveries is true if a redelivery looks like a first delivery.
	HidesRedeliveries bool
	// Caveat names the events that the provider does not list. It is added to the condition's message.
	Caveat string
}

// Page is a part of a webhook's deliveries.
type Page struct {
	Deliveries []Delivery
	// Next is the cursor of the next page. It is empty on the last page.
	Next string
}

// Delivery is a delivery as the provider lists it.
type Delivery struct {
	backfills.Delivery
	IsRedelivery bool
	// HasArrived means that hookjet has responded with 2xx, or has kept the request as a dead letter.
	HasArrived bool
	// IsForOtherHook means that the provider did not send the event to this webhook.
	IsForOtherHook bool
}

// Open returns the Hook of a backfill. It makes no request.
func Open(backfill route.Backfill, transport http.RoundTripper) (Hook, error) {
	api := newClient(backfill, transport)
	switch backfill.Endpoint.Provider {
	case "github":
		return openGitHub(api, backfill)
	case "gitlab":
		return openGitLab(api, backfill), nil
	case "stripe":
		return openStripe(api, backfill), nil
	default:
		return nil, errorf(v1alpha1.ReasonUnknownProvider, "this version of the dispatcher cannot backfill %s", backfill.Endpoint.Provider)
	}
}

package providerapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// stripe lists the events that some webhook endpoint of the account has not accepted, and stores those that are missing.
type stripe struct {
	api *client
	id  string
	// endpoint is set by Check.
	endpoint stripeEndpoint
}

type stripeEndpoint struct {
	// APIVersion is empty if the webhook endpoint uses the account's default version.
	APIVersion    string        `json:"api_version"`
	EnabledEvents array[string] `json:"enabled_events"`
	Created       int64         `json:"created"`
	Status        string        `json:"status"`
	// Application is set if the webhook endpoint gets the events of connected accounts.
	Application string `json:"application"`
}

type stripeEvent struct {
	ID, Type        string
	Created         int64  `json:"created"`
	APIVersion      string `json:"api_version"`
	PendingWebhooks int    `json:"pending_webhooks"`
}

func openStripe(api *client, backfill route.Backfill) Hook {
	return &stripe{api: api, id: backfill.Hook.ID}
}

func (*stripe) Traits() Traits { return Traits{Retention: 30 * 24 * time.Hour} }

func (s *stripe) Check(ctx context.Context) (err error) {
	s.endpoint, _, err = get[stripeEndpoint](ctx, s.api, "/v1/webhook_endpoints/"+s.id, nil)
	switch {
	case err != nil:
		return err
	case len(s.endpoint.EnabledEvents) == 0:
		return Invalidf("the API's response is not a webhook endpoint; check spec.backfill.apiURL")
	case s.endpoint.Application != "":
		return errorf(v1alpha1.ReasonInvalidSpec, "the webhook endpoint is for connected accounts, whose events hookjet cannot list")
	case s.endpoint.Status == "disabled":
		return errorf(v1alpha1.ReasonHookDisabled, "the webhook endpoint is disabled; enable it in Stripe's dashboard")
	default:
		return nil
	}
}

// stripeExplicitTypes are the types that a webhook endpoint gets only if it names them. The wildcard does not include them.
var stripeExplicitTypes = []string{"identity.verification_session.redacted", "issuing_authorization.request"}

func (s *stripe) List(ctx context.Context, since time.Time, cursor string) (page Page, _ error) {
	query := url.Values{
		"limit": {"100"}, "delivery_success": {"false"}, "created[gte]": {strconv.FormatInt(max(since.Unix(), s.endpoint.Created), 10)},
	}
	const maxTypes = 20 // of the parameter
	enabled, hasWildcard := s.endpoint.EnabledEvents, slices.Contains(s.endpoint.EnabledEvents, "*")
	if !hasWildcard && len(enabled) <= maxTypes {
		query["types[]"] = enabled
	}
	if cursor != "" {
		query.Set("starting_after", cursor)
	}
	list, _, err := get[struct {
		Data    array[stripeEvent]
		HasMore bool `json:"has_more"`
	}](ctx, s.api, "/v1/events", query)
	if err == nil && list.Data == nil {
		return page, Invalidf("the API's response is not a list of events; check spec.backfill.apiURL")
	}
	for _, e := range list.Data {
		isEnabled := slices.Contains(enabled, e.Type) || hasWildcard && !slices.Contains(stripeExplicitTypes, e.Type)
		page.Deliveries = append(page.Deliveries, Delivery{IsForOtherHook: !isEnabled, Delivery: backfills.Delivery{
			EventID: e.ID, Ref: e.ID, Type: wire.EventType(e.Type, ""), At: time.Unix(e.Created, 0),
		}})
		if list.HasMore {
			page.Next = e.ID
		}
	}
	return page, err
}

func (*stripe) Identity(_ context.Context, delivery backfills.Delivery) (*kept.Request, error) {
	return &kept.Request{Body: fmt.Appendf(nil, `{"id":%q}`, delivery.EventID)}, nil
}

// Fetch stores an event as the API shows it. The API shows an event only in the version that the account had when the event was
// created. If the webhook endpoint has another version, the application expects another form, so Fetch asks Stripe to resend.
func (s *stripe) Fetch(ctx context.Context, delivery backfills.Delivery, store StoreFunc) (backfills.Result, error) {
	path := "/v1/events/" + delivery.Ref
	body, _, err := get[json.RawMessage](ctx, s.api, path, nil)
	var event stripeEvent
	if err == nil && (json.Unmarshal(body, &event) != nil || event.ID != delivery.EventID) {
		err = Invalidf("the API's response is not the requested event")
	}
	if err != nil || event.PendingWebhooks == 0 {
		return backfills.Skipped, err
	}
	needsResend := s.endpoint.APIVersion != "" && s.endpoint.APIVersion != event.APIVersion
	request := &kept.Request{Header: http.Header{"Content-Type": {"application/json; charset=utf-8"}}, Body: body, ReceivedAt: delivery.At}
	switch wasMissing, err := store(ctx, request, needsResend); {
	case err != nil || !wasMissing:
		return backfills.Skipped, err
	case needsResend:
		_, err := post[struct{}](ctx, s.api, path+"/retry", url.Values{"webhook_endpoint": {s.id}})
		return backfills.Requested, err
	default:
		return backfills.Fetched, nil
	}
}

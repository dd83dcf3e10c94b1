package providerapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// gitlab asks GitLab to resend. GitLab sends the event first, and then responds with the result.
type gitlab struct {
	api *client
	// hook is the path of the webhook.
	hook string
}

func openGitLab(api *client, backfill route.Backfill) Hook {
	hook := backfill.Hook
	return &gitlab{api, fmt.Sprintf("/%ss/%s/hooks/%s", hook.OwnerKind, url.PathEscape(hook.Owner), hook.ID)}
}

func (*gitlab) Traits() Traits {
	return Traits{
		Retention: 7 * 24 * time.Hour, ListsSuccesses: true, HidesRedeliveries: true,
		Caveat: "GitLab does not list the events that occur while it has paused the webhook",
	}
}

func (g *gitlab) Check(ctx context.Context) error {
	hook, _, err := get[struct {
		AlertStatus string `json:"alert_status"`
	}](ctx, g.api, g.hook, nil)
	if hook.AlertStatus == "disabled" || hook.AlertStatus == "temporarily_disabled" {
		return errorf(v1alpha1.ReasonHookDisabled, "GitLab has paused or disabled the webhook after too many failures; "+
			"to enable it now, send a test request from its settings")
	}
	return err
}

type gitlabEvent struct {
	ID              int64        `json:"id"`
	CreatedAt       time.Time    `json:"created_at"`
	RequestHeaders  listedHeader `json:"request_headers"`
	ResponseHeaders listedHeader `json:"response_headers"`
	// ResponseStatus is a number, or "internal error" if there was no response.
	ResponseStatus string          `json:"response_status"`
	Payload        json.RawMessage `json:"request_data"`
}

// gitlabPageSize is the largest page that GitLab allows.
const gitlabPageSize = 20

// List uses the number of deliveries that were already listed as its cursor. A page contains whole payloads, so List reads a page
// that is too large one delivery at a time.
func (g *gitlab) List(ctx context.Context, _ time.Time, cursor string) (Page, error) {
	offset, _ := strconv.Atoi(cursor)
	if offset%gitlabPageSize == 0 {
		if page, err := g.list(ctx, offset, gitlabPageSize); !errors.Is(err, errTooLarge) {
			return page, err
		}
	}
	return g.list(ctx, offset, 1)
}

func (g *gitlab) list(ctx context.Context, offset, size int) (page Page, _ error) {
	query := url.Values{"per_page": {strconv.Itoa(size)}, "page": {strconv.Itoa(offset/size + 1)}}
	events, header, err := get[array[gitlabEvent]](ctx, g.api, g.hook+"/events", query)
	for _, e := range events {
		id := cmp.Or(e.RequestHeaders.get("Webhook-Id"), e.RequestHeaders.get("Idempotency-Key"))
		if id == "" || e.CreatedAt.IsZero() {
			return page, Invalidf("GitLab lists a delivery without created_at or Idempotency-Key; upgrade GitLab")
		}
		text := func(path string) string { return gjson.GetBytes(e.Payload, path).Str }
		eventType := cmp.Or(text("object_kind"), text("event_name"), e.RequestHeaders.get("X-Gitlab-Event"))
		status, _ := strconv.Atoi(e.ResponseStatus)
		page.Deliveries = append(page.Deliveries, Delivery{HasArrived: isSuccess(status) || e.ResponseHeaders.isDeadLettered(), Delivery: backfills.Delivery{
			EventID: id, Ref: strconv.FormatInt(e.ID, 10), Type: wire.EventType(eventType, text("object_attributes.action")), At: e.CreatedAt, Status: status,
		}})
	}
	if header.Get("X-Next-Page") != "" {
		page.Next = strconv.Itoa(offset + size)
	}
	return page, err
}

func (*gitlab) Identity(_ context.Context, delivery backfills.Delivery) (*kept.Request, error) {
	return &kept.Request{Header: http.Header{"Idempotency-Key": {delivery.EventID}}}, nil
}

func (g *gitlab) Fetch(ctx context.Context, delivery backfills.Delivery, _ StoreFunc) (backfills.Result, error) {
	resent, err := post[struct {
		Status int `json:"response_status"`
	}](ctx, g.api, g.hook+"/events/"+delivery.Ref+"/resend", nil)
	if isSuccess(resent.Status) {
		return backfills.Fetched, err
	}
	return backfills.Failed, err
}

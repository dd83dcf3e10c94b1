package providerapi

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// github asks GitHub to redeliver. GitHub accepts the request at once, and lists the result later as another delivery.
type github struct {
	api *client
	// deliveries is the path of the webhook's deliveries.
	deliveries string
	// hookID is empty for an App until Identity has read it from a delivery.
	hookID string
}

func openGitHub(api *client, backfill route.Backfill) (_ Hook, err error) {
	api.header.Set("Accept", "application/vnd.github+json")
	api.header.Set("X-GitHub-Api-Version", "2022-11-28")
	hook := backfill.Hook
	path := "/repos/" + hook.Owner + "/hooks/" + hook.ID
	switch hook.OwnerKind {
	case route.OwnedByOrganization:
		path = "/orgs/" + hook.Owner + "/hooks/" + hook.ID
	case route.OwnedByApp:
		path = "/app/hook"
		api.token, err = appTokens(hook.Owner, backfill.Token.Value)
	}
	return &github{api: api, deliveries: path + "/deliveries", hookID: hook.ID}, err
}

// appTokens returns a function that signs a JWT for a GitHub App.
func appTokens(appID string, privateKey []byte) (func() (string, error), error) {
	invalid := errorf(v1alpha1.ReasonSecretInvalid, "the secret is not an RSA private key in PEM format; use the file that GitHub generates for the App")
	block, _ := pem.Decode(privateKey)
	if block == nil {
		return nil, invalid
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	}
	if err != nil {
		return nil, invalid
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, invalid
	}
	return func() (string, error) {
		// GitHub allows ten minutes at most. The margins are for a clock that differs from GitHub's.
		issued, expires := jwt.NewNumericDate(time.Now().Add(-time.Minute)), jwt.NewNumericDate(time.Now().Add(5*time.Minute))
		token, err := jwt.Signed(signer).Claims(jwt.Claims{Issuer: appID, IssuedAt: issued, Expiry: expires}).Serialize()
		if err != nil {
			return "", invalid
		}
		return token, nil
	}, nil
}

// Traits distinguishes Enterprise Server, which keeps deliveries for longer and has no rate limits by default. GitHub's own
// servers ask for a second between two POSTs.
func (g *github) Traits() Traits {
	if strings.HasSuffix(g.api.base, "/api/v3") {
		return Traits{Retention: 7 * 24 * time.Hour, ListsSuccesses: true}
	}
	return Traits{Retention: 3 * 24 * time.Hour, Pause: time.Second, ListsSuccesses: true}
}

func (*github) Check(context.Context) error { return nil }

// githubDelivery is a delivery in the API. The items of a list have no request and no response.
type githubDelivery struct {
	ID                int64     `json:"id"`
	GUID              string    `json:"guid"`
	DeliveredAt       time.Time `json:"delivered_at"`
	Redelivery        bool      `json:"redelivery"`
	StatusCode        int       `json:"status_code"`
	Event, Action     string
	Request, Response struct{ Headers listedHeader }
}

var nextLink = regexp.MustCompile(`<[^>?]*\?([^>]*)>\s*;\s*rel="next"`)

func (g *github) List(ctx context.Context, _ time.Time, cursor string) (page Page, _ error) {
	query := url.Values{"per_page": {"100"}}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	items, header, err := get[array[githubDelivery]](ctx, g.api, g.deliveries, query)
	for _, d := range items {
		page.Deliveries = append(page.Deliveries, Delivery{IsRedelivery: d.Redelivery, HasArrived: isSuccess(d.StatusCode), Delivery: backfills.Delivery{
			EventID: d.GUID, Ref: strconv.FormatInt(d.ID, 10), Type: wire.EventType(d.Event, d.Action), At: d.DeliveredAt, Status: d.StatusCode,
		}})
	}
	// Only the cursor is taken from the link, because the link could name another host.
	if link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); link != nil {
		next, _ := url.ParseQuery(link[1])
		if page.Next = next.Get("cursor"); page.Next == "" {
			return page, Invalidf("the API links to a next page that has no cursor")
		}
	}
	return page, err
}

func (g *github) Identity(ctx context.Context, delivery backfills.Delivery) (*kept.Request, error) {
	if g.hookID == "" {
		detail, _, err := get[githubDelivery](ctx, g.api, g.deliveries+"/"+delivery.Ref, nil)
		// Without the hook's id, the event is not found in the ledger. It is then redelivered, and is a duplicate at worst.
		if failure, is := errors.AsType[*Error](err); err != nil && (!is || !failure.ConcernsOneEvent()) {
			return nil, err
		}
		g.hookID = detail.Request.Headers.get("X-GitHub-Hook-ID")
	}
	return &kept.Request{Header: http.Header{"X-Github-Delivery": {delivery.EventID}, "X-Github-Hook-Id": {g.hookID}}}, nil
}

func (g *github) Fetch(ctx context.Context, delivery backfills.Delivery, _ StoreFunc) (backfills.Result, error) {
	path := g.deliveries + "/" + delivery.Ref
	if delivery.Status == http.StatusBadRequest {
		if detail, _, err := get[githubDelivery](ctx, g.api, path, nil); err != nil || detail.Response.Headers.isDeadLettered() {
			return backfills.Skipped, err
		}
	}
	_, err := post[struct{}](ctx, g.api, path+"/attempts", nil)
	return backfills.Requested, err
}

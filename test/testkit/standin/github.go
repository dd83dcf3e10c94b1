package standin

import (
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/tidwall/gjson"
)

const githubRetention = 3 * 24 * time.Hour

// GitHub stands in for one webhook of a repository, an organization or an App. It serves the API both at the root and below /api/v3,
// as Enterprise Server does.
type GitHub struct {
	Hook
	// Set one of Repository, Organization and AppID. An App authenticates with a JWT that AppKey verifies, and not with Token.
	Repository, Organization string
	AppID                    int
	AppKey                   *rsa.PublicKey
	HookID                   int

	redeliveries sync.WaitGroup
}

// Send signs an event and sends it once.
func (g *GitHub) Send(ctx context.Context, event Event) Delivery {
	if event.Body == nil {
		event.Body = fmt.Appendf(nil, `{"id":%q}`, event.ID)
	}
	return g.send(ctx, event, false)
}

func (g *GitHub) send(ctx context.Context, event Event, isRedelivery bool) Delivery {
	return g.deliver(ctx, event, http.Header{
		"User-Agent": {"GitHub-Hookshot/standin"}, "X-Github-Delivery": {event.ID}, "X-Github-Event": {event.Type},
		"X-Github-Hook-Id": {strconv.Itoa(g.HookID)}, "X-Hub-Signature-256": {"sha256=" + g.sign(event.Body)},
	}, event.Body, isRedelivery)
}

// Wait waits for the redeliveries that the API has accepted. As on GitHub, they are sent after the API has responded.
func (g *GitHub) Wait() { g.redeliveries.Wait() }

// githubDelivery has the schemas hook-delivery-item and hook-delivery. Only the second schema has a request and a response.
type githubDelivery struct {
	ID          int            `json:"id"`
	GUID        string         `json:"guid"`
	DeliveredAt time.Time      `json:"delivered_at"`
	Redelivery  bool           `json:"redelivery"`
	Status      string         `json:"status"`
	StatusCode  int            `json:"status_code"`
	Event       string         `json:"event"`
	Action      *string        `json:"action"`
	Request     *githubMessage `json:"request,omitempty"`
	Response    *githubMessage `json:"response,omitempty"`
}

type githubMessage struct {
	Headers map[string]string `json:"headers"`
	Payload json.RawMessage   `json:"payload"`
}

func newGitHubDelivery(d Delivery) githubDelivery {
	item := githubDelivery{
		ID: d.Number, GUID: d.ID, DeliveredAt: d.At.UTC().Truncate(time.Second), Redelivery: d.IsRedelivery,
		Status: "OK", StatusCode: cmp.Or(d.Status, http.StatusBadGateway), Event: d.Type,
	}
	if action := gjson.GetBytes(d.Body, "action"); action.Exists() {
		item.Action = new(action.String())
	}
	if d.Status == 0 {
		item.Status = "failed to connect to host"
	} else if !d.Succeeded() {
		item.Status = fmt.Sprint("Invalid HTTP Response: ", d.Status)
	}
	return item
}

var githubPath = regexp.MustCompile(`^(?:/api/v3)?/(.+)/deliveries(?:/(\d+)(/attempts)?)?$`)

// ServeHTTP serves the operations that list deliveries, get a delivery, and redeliver.
func (g *GitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.isIntercepted(w, r) {
		return
	}
	path := githubPath.FindStringSubmatch(r.URL.Path)
	switch {
	case !g.isAuthentic(r):
		refuse(w, http.StatusUnauthorized)
	case path == nil || path[1] != g.hookPath() || (r.Method == http.MethodPost) != (path[3] != ""):
		refuse(w, http.StatusNotFound)
	case path[2] == "":
		g.list(w, r)
	default:
		g.serveDelivery(w, r, path[2])
	}
}

func (g *GitHub) hookPath() string {
	switch {
	case g.AppID != 0:
		return "app/hook"
	case g.Organization != "":
		return fmt.Sprintf("orgs/%s/hooks/%d", g.Organization, g.HookID)
	default:
		return fmt.Sprintf("repos/%s/hooks/%d", g.Repository, g.HookID)
	}
}

// isAuthentic checks the token, or an App's JWT. GitHub refuses a JWT that expires more than ten minutes from now.
func (g *GitHub) isAuthentic(r *http.Request) bool {
	bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if g.AppID == 0 {
		return isBearer && bearer == g.Token
	}
	var claims jwt.Claims
	token, err := jwt.ParseSigned(bearer, []jose.SignatureAlgorithm{jose.RS256})
	return err == nil && token.Claims(g.AppKey, &claims) == nil && claims.IssuedAt != nil && claims.Expiry != nil &&
		claims.ValidateWithLeeway(jwt.Expected{Issuer: strconv.Itoa(g.AppID)}, 0) == nil && time.Until(claims.Expiry.Time()) <= 10*time.Minute
}

func (g *GitHub) list(w http.ResponseWriter, r *http.Request) {
	from, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Query().Get("cursor"), "v1_"))
	size := min(max(numberIn(r, "per_page", 30), 1), 100)
	page, hasMore := g.newest(from, size, githubRetention)
	if hasMore {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?per_page=%d&cursor=v1_%d>; rel="next"`, r.Host, r.URL.Path, size, page[size-1].Number-1))
	}
	items := []githubDelivery{}
	for _, delivery := range page {
		items = append(items, newGitHubDelivery(delivery))
	}
	respond(w, http.StatusOK, items)
}

func (g *GitHub) serveDelivery(w http.ResponseWriter, r *http.Request, number string) {
	delivery, exists := g.find(number, githubRetention)
	switch {
	case !exists:
		refuse(w, http.StatusNotFound)
	case r.Method == http.MethodPost:
		g.redeliveries.Go(func() { g.send(context.WithoutCancel(r.Context()), delivery.Event, true) })
		respond(w, http.StatusAccepted, struct{}{})
	default:
		item := newGitHubDelivery(delivery)
		item.Request = &githubMessage{firstValues(delivery.requestHeader), delivery.Body}
		item.Response = &githubMessage{firstValues(delivery.responseHeader), json.RawMessage(`""`)}
		respond(w, http.StatusOK, item)
	}
}

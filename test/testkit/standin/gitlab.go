package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	gitlabRetention = 7 * 24 * time.Hour
	gitlabPageSize  = 20
)

// GitLab stands in for one webhook of a project or a group. It sends Secret as the secret token, and serves the API below /api/v4.
type GitLab struct {
	Hook
	// Set one of Project and Group to a full path.
	Project, Group string
	HookID         int
	// ResendsPerMinute is the rate limit for resending. It is 5 on GitLab.com, and 0 means no limit.
	ResendsPerMinute int
	// IsPaused makes the API report that the webhook is disabled after too many failures.
	IsPaused atomic.Bool
}

// Send sends an event once.
func (g *GitLab) Send(ctx context.Context, event Event) Delivery {
	if event.Body == nil {
		event.Body = fmt.Appendf(nil, `{"object_kind":%q,"id":%q}`, event.Type, event.ID)
	}
	return g.send(ctx, event, false)
}

func (g *GitLab) send(ctx context.Context, event Event, isRedelivery bool) Delivery {
	return g.deliver(ctx, event, http.Header{
		"User-Agent": {"GitLab/standin"}, "Idempotency-Key": {event.ID}, "X-Gitlab-Event": {event.Type + " Hook"}, "X-Gitlab-Token": {g.Secret},
	}, event.Body, isRedelivery)
}

type gitlabEvent struct {
	ID              int               `json:"id"`
	RequestHeaders  map[string]string `json:"request_headers"`
	RequestData     json.RawMessage   `json:"request_data"`
	ResponseHeaders map[string]string `json:"response_headers"`
	ResponseStatus  string            `json:"response_status"`
	CreatedAt       time.Time         `json:"created_at"`
}

var gitlabPath = regexp.MustCompile(`^/api/v4/(\w+/[^/]+/hooks/\d+)(/events(?:/(\d+)/resend)?)?$`)

// ServeHTTP serves the operations that get a webhook, list its events, and resend an event.
func (g *GitLab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.isIntercepted(w, r) {
		return
	}
	hookPath := fmt.Sprintf("projects/%s/hooks/%d", url.PathEscape(g.Project), g.HookID)
	if g.Group != "" {
		hookPath = fmt.Sprintf("groups/%s/hooks/%d", url.PathEscape(g.Group), g.HookID)
	}
	path := gitlabPath.FindStringSubmatch(r.URL.EscapedPath())
	switch {
	case r.Header.Get("Private-Token") != g.Token && r.Header.Get("Authorization") != "Bearer "+g.Token:
		refuse(w, http.StatusUnauthorized)
	case path == nil || path[1] != hookPath || (r.Method == http.MethodPost) != (path[3] != ""):
		refuse(w, http.StatusNotFound)
	case path[2] == "":
		respond(w, http.StatusOK, struct {
			ID          int    `json:"id"`
			AlertStatus string `json:"alert_status"`
		}{g.HookID, map[bool]string{false: "executable", true: "temporarily_disabled"}[g.IsPaused.Load()]})
	case path[3] == "":
		g.list(w, r)
	default:
		g.resend(w, r, path[3])
	}
}

// list pages by offset, so a new delivery moves older deliveries to later pages.
func (g *GitLab) list(w http.ResponseWriter, r *http.Request) {
	number, size := numberIn(r, "page", 1), numberIn(r, "per_page", gitlabPageSize)
	if number < 1 || size < 1 || size > gitlabPageSize {
		refuse(w, http.StatusBadRequest)
		return
	}
	deliveries, hasMore := g.newest(0, number*size, gitlabRetention)
	w.Header().Set("X-Next-Page", "")
	if hasMore {
		w.Header().Set("X-Next-Page", strconv.Itoa(number+1))
	}
	events := []gitlabEvent{}
	for _, d := range deliveries[min((number-1)*size, len(deliveries)):] {
		event := gitlabEvent{d.Number, firstValues(d.requestHeader), d.Body, firstValues(d.responseHeader), strconv.Itoa(d.Status), d.At.UTC()}
		event.RequestHeaders["X-Gitlab-Token"] = "[REDACTED]"
		if d.Status == 0 {
			event.ResponseStatus = "internal error"
		}
		events = append(events, event)
	}
	respond(w, http.StatusOK, events)
}

// resend sends the event before it responds. The response has the status of that delivery, or is 422 if there was no response.
func (g *GitLab) resend(w http.ResponseWriter, r *http.Request, number string) {
	lastMinute, _ := g.newest(0, -1, time.Minute)
	resent := slices.DeleteFunc(lastMinute, func(d Delivery) bool { return !d.IsRedelivery })
	delivery, exists := g.find(number, gitlabRetention)
	switch {
	case g.ResendsPerMinute > 0 && len(resent) >= g.ResendsPerMinute:
		refuse(w, http.StatusTooManyRequests)
	case !exists:
		refuse(w, http.StatusNotFound)
	case g.IsPaused.Load():
		refuse(w, http.StatusUnprocessableEntity)
	default:
		status := g.send(r.Context(), delivery.Event, true).Status
		if status == 0 {
			refuse(w, http.StatusUnprocessableEntity)
			return
		}
		respond(w, http.StatusCreated, struct {
			Status int `json:"response_status"`
		}{status})
	}
}

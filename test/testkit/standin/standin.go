// Package standin has stand-ins for the webhook senders and the REST APIs of GitHub, GitLab and Stripe. Each stand-in signs an event,
// sends it once, and records the result. It is also the http.Handler of the API that lists those results and sends events again.
//
// The stand-ins follow the providers' API descriptions, and use none of hookjet's own code. They do not depend on package testing, so
// a program in a pod can serve them too. Start reading at Hook.
package standin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// sendTimeout is how long GitHub and GitLab wait for a response.
const sendTimeout = 10 * time.Second

// Event is one event of a provider.
type Event struct {
	// ID is GitHub's delivery GUID, GitLab's idempotency key, or Stripe's event id.
	ID string
	// Type is the provider's name for the event, such as "push" or "invoice.paid".
	Type string
	// Body is a JSON object. For Stripe, it is the event's data.object. The default is a small object that contains ID.
	Body json.RawMessage
}

// Delivery is the record of one attempt to send an event.
type Delivery struct {
	Event
	// Number counts the deliveries of a hook from 1.
	Number int
	At     time.Time
	// Status is 0 if there was no response.
	Status       int
	IsRedelivery bool

	requestHeader, responseHeader http.Header
}

// Succeeded reports whether the response had a 2xx status.
func (d Delivery) Succeeded() bool { return d.Status/100 == 2 }

// Hook is the part that all stand-ins share: the settings of one webhook, and its log of deliveries. Set the fields before first use.
type Hook struct {
	// URL is where events are sent, and Secret signs them.
	URL, Secret string
	// Token is the credential that the API accepts.
	Token string
	// Client sends the events. The default is http.DefaultClient.
	Client *http.Client
	// Now returns the time for the log. The default is time.Now.
	Now func() time.Time

	intercept atomic.Pointer[Interceptor]
	calls     atomic.Int64
	mu        sync.Mutex
	log       []Delivery
}

// Interceptor sees each API request first, and returns true if it has responded. Tests use it to inject faults.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// Intercept replaces the API's Interceptor. Nil removes it.
func (h *Hook) Intercept(interceptor Interceptor) { h.intercept.Store(&interceptor) }

// Calls returns the number of requests that the API has received.
func (h *Hook) Calls() int { return int(h.calls.Load()) }

// Deliveries returns the log, oldest first.
func (h *Hook) Deliveries() []Delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.log) // The log only grows, so the caller can share it.
}

// Redelivered returns the id of the event of each redelivery, sorted.
func (h *Hook) Redelivered() (ids []string) {
	for _, delivery := range h.Deliveries() {
		if delivery.IsRedelivery {
			ids = append(ids, delivery.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (h *Hook) now() time.Time {
	if h.Now != nil {
		return h.Now()
	}
	return time.Now()
}

// isIntercepted counts an API request, and reports whether the Interceptor has responded to it.
func (h *Hook) isIntercepted(w http.ResponseWriter, r *http.Request) bool {
	h.calls.Add(1)
	interceptor := h.intercept.Load()
	return interceptor != nil && *interceptor != nil && (*interceptor)(w, r)
}

// deliver posts a body once, and logs the result.
func (h *Hook) deliver(ctx context.Context, event Event, header http.Header, body []byte, isRedelivery bool) Delivery {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	header.Set("Content-Type", "application/json")
	delivery := Delivery{Event: event, IsRedelivery: isRedelivery, requestHeader: header}
	if request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body)); err == nil {
		request.Header = header.Clone()
		request.GetBody = nil // With GetBody and an Idempotency-Key, net/http could retry.
		if response, err := cmp.Or(h.Client, http.DefaultClient).Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
			delivery.Status, delivery.responseHeader = response.StatusCode, response.Header
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delivery.Number, delivery.At = len(h.log)+1, h.now()
	h.log = append(h.log, delivery)
	return delivery
}

// newest returns up to limit deliveries, newest first. It starts at a number, or at the newest delivery if that number is 0. It
// also reports whether there are more deliveries within the retention.
func (h *Hook) newest(from, limit int, retention time.Duration) (page []Delivery, hasMore bool) {
	log := h.Deliveries()
	for i := min(cmp.Or(from, len(log)), len(log)) - 1; i >= 0 && h.now().Sub(log[i].At) <= retention; i-- {
		if len(page) == limit {
			return page, true
		}
		page = append(page, log[i])
	}
	return page, false
}

// find returns the delivery with a number, unless it is older than the retention.
func (h *Hook) find(number string, retention time.Duration) (Delivery, bool) {
	log := h.Deliveries()
	n, err := strconv.Atoi(number)
	if err != nil || n < 1 || n > len(log) || h.now().Sub(log[n-1].At) > retention {
		return Delivery{}, false
	}
	return log[n-1], true
}

func (h *Hook) sign(text []byte) string {
	mac := hmac.New(sha256.New, []byte(h.Secret))
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil))
}

// numberIn returns a query parameter as a number, or a default.
func numberIn(r *http.Request, name string, ifMissing int) int {
	if number, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil {
		return number
	}
	return ifMissing
}

// firstValues returns headers in the form in which the APIs list them.
func firstValues(header http.Header) map[string]string {
	values := map[string]string{}
	for name := range header {
		values[name] = header.Get(name)
	}
	return values
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int) {
	respond(w, status, struct {
		Message string `json:"message"`
	}{http.StatusText(status)})
}

package backfill_test

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill/providerapi"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/test/testkit"
)

// count counts the API requests that match. If respond is not nil, it responds to them in place of the stand-in.
func (f *fixture) count(matches func(*http.Request) bool, respond http.HandlerFunc) *atomic.Int32 {
	var count atomic.Int32
	f.hook.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !matches(r) {
			return false
		}
		if count.Add(1); respond != nil {
			respond(w, r)
		}
		return respond != nil
	})
	return &count
}

func everyRequest(*http.Request) bool { return true }

func isPost(r *http.Request) bool { return r.Method == http.MethodPost }

func (f *fixture) acceptWithoutSending() *atomic.Int32 {
	return f.count(isPost, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
}

// echo responds with a status and pairs of headers. Its body repeats the token.
func echo(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message":%q}`, r.Header.Get("Authorization"))
	}
}

func text(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status); fmt.Fprint(w, body) }
}

func TestAFailingAPIIsReportedAndLeftAloneUntilItWorks(t *testing.T) {
	t.Parallel()
	var strayRequests atomic.Int32
	otherHost := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayRequests.Add(1) }))
	t.Cleanup(otherHost.Close)
	const delivery = `{"id":1,"guid":"a","delivered_at":"%s","status_code":200}`
	future := fmt.Sprintf(delivery, time.Now().Add(24*time.Hour).Format(time.RFC3339))
	for name, c := range map[string]struct {
		respond  http.HandlerFunc
		reason   v1alpha1.Reason
		message  string
		maxCalls int32
	}{
		"wrong token":   {echo(401), v1alpha1.ReasonAPIRefused, "wrong or has expired", 8},
		"no permission": {echo(403), v1alpha1.ReasonAPIRefused, "permission", 8},
		"no such hook":  {echo(404), v1alpha1.ReasonAPIRefused, "check the webhook's id", 8},
		"redirect":      {echo(307, "Location", otherHost.URL), v1alpha1.ReasonAPIRefused, "follows no redirect", 8},
		"server error":  {echo(500), v1alpha1.ReasonAPIUnavailable, "500", 8},
		"retry after":   {echo(429, "Retry-After", "1800"), v1alpha1.ReasonAPIThrottled, "rate limit", 3},
		"primary limit": {
			echo(403, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "99999999999"), v1alpha1.ReasonAPIThrottled, "rate limit", 2,
		},
		"secondary limit": {text(403, `{"message":"You have exceeded a secondary rate limit."}`), v1alpha1.ReasonAPIThrottled, "rate limit", 8},
		"other JSON":      {echo(200), v1alpha1.ReasonAPIResponseInvalid, "not the expected JSON", 8},
		"too many items":  {text(200, "["+strings.Repeat("{},", 5000)+"{}]"), v1alpha1.ReasonAPIResponseInvalid, "not the expected JSON", 8},
		"invalid id": {
			text(200, "["+strings.Replace(future, `"a"`, `"../\u001b"`, 1)+"]"), v1alpha1.ReasonAPIResponseInvalid, "without a valid id", 8,
		},
		"pages in a circle on another host": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "<"+otherHost.URL+`/next?cursor=again>; rel="next"`)
			fmt.Fprint(w, "["+future+"]")
		}, v1alpha1.ReasonAPIResponseInvalid, "pages repeat", 8 * 6},
		"not HTTP": {func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", r.Header.Get("Authorization"))
			conn.Close()
		}, v1alpha1.ReasonAPIUnavailable, "not HTTP", 8},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, "github")
			lost := f.lose("lost")
			calls := f.count(everyRequest, c.respond)
			status := f.runFor(time.Hour)
			expectStatus(t, status, c.reason, c.message)
			if !status.IsFailing || calls.Load() > c.maxCalls || strayRequests.Load() > 0 {
				t.Errorf("the API got %d requests, another host got %d, and the status is %+v", calls.Load(), strayRequests.Load(), status)
			}
			if shown := status.Message + f.log.String(); strings.Contains(shown, token) || !strings.Contains(shown, "backfill is failing") {
				t.Errorf("the status and the log must report the failure without the token:\n%s", shown)
			}
			f.hook.Intercept(nil)
			expectStatus(t, f.runFor(time.Hour+interval), "")
			f.expectStored(lost)
		})
	}
}

func TestAnAPIThatHangsIsReported(t *testing.T) {
	usual := providerapi.Timeout
	providerapi.Timeout = 50 * time.Millisecond
	defer func() { providerapi.Timeout = usual }()
	f := start(t, "github")
	for _, sendsHeader := range []bool{false, true} {
		f.count(everyRequest, func(w http.ResponseWriter, r *http.Request) {
			if sendsHeader {
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		})
		f.advance(time.Hour)
		expectStatus(t, f.wake(), v1alpha1.ReasonAPIUnavailable, "did not respond in time")
	}
}

func TestANewTokenIsTriedAtOnce(t *testing.T) {
	forEachProvider(t, providers, func(t *testing.T, f *fixture) {
		f.route.Token.Value = []byte("wrong")
		lost := f.lose("lost")
		expectStatus(t, f.runFor(time.Hour), v1alpha1.ReasonAPIRefused)
		f.route.Token = route.Secret{Version: "2", Value: []byte(token)}
		f.wake()
		f.expectStored(lost)
	})
}

func TestATokenThatMayOnlyReadUsesUpNoAttempts(t *testing.T) {
	forEachProvider(t, redelivering, func(t *testing.T, f *fixture) {
		lost, arrived := f.lose("lost"), f.send("arrived")
		f.count(isPost, echo(http.StatusForbidden))
		for range 10 {
			f.advance(6 * time.Hour)
			expectStatus(t, f.wake(), v1alpha1.ReasonAPIRefused, "permission", "missing events: 1")
		}
		f.hook.Intercept(nil)
		expectStatus(t, f.runFor(20*time.Minute), "")
		f.expectStored(lost, arrived)
	})
}

func TestAnEventThatTheAPIRefusesDoesNotHoldUpOthers(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	f.lose("refused")
	lost, arrived := f.lose("lost"), f.send("arrived")
	f.count(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/1/attempts") }, echo(http.StatusUnprocessableEntity))
	expectStatus(t, f.runFor(2*interval), v1alpha1.ReasonFetching, "missing events: 1", "with 422")
	f.expectStored(lost, arrived)
}

func TestTheOutboundGuardCoversTheAPI(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	allowed := f.route.Egress
	f.route.Egress = route.EgressPolicy{}
	if expectStatus(t, f.wake(), v1alpha1.ReasonURLForbidden, "is private"); f.hook.Calls() > 0 {
		t.Error("the API was called")
	}
	f.route.Egress, f.route.APIURL = allowed, "http://"+f.nats.Address
	expectStatus(t, f.wake(), v1alpha1.ReasonURLForbidden, "to NATS")
}

func TestAPrivateCertificateAuthorityIsTrustedOnlyIfItIsNamed(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	api := httptest.NewUnstartedServer(f.provider)
	api.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	api.StartTLS()
	defer api.Close()
	f.route.APIURL = api.URL + "/api/v3"
	expectStatus(t, f.wake(), v1alpha1.ReasonAPIUnavailable, "caSecretRef")
	f.route.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	expectStatus(t, f.wake(), "")
}

func TestADamagedProgressIsReplaced(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	lost := f.lose("lost")
	bucket := testkit.Must(f.js.KeyValue(t.Context(), wire.LedgerBucket))
	for _, part := range []string{"progress", "status", "lease"} {
		testkit.Must(bucket.PutString(t.Context(), "backfill.v1.shop_hook."+part, `{"checked":`))
	}
	expectStatus(t, f.runFor(2*interval), "")
	f.expectStored(lost)
}

func TestAProgressOfVersion1IsRead(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	f.lose("checked", "missing")
	f.advance(time.Hour)
	bucket, created, now := testkit.Must(f.js.KeyValue(t.Context(), wire.LedgerBucket)), f.route.Created.Format(time.RFC3339), f.now().Format(time.RFC3339)
	testkit.Must(bucket.Put(t.Context(), "backfill.v1.shop_hook.progress", fmt.Appendf(nil,
		`{"destination":"1 shop.hook HOOKJET_shop","source":"github %s repository acme/shop 7","start":%q,"from":%[2]q,"checked":%q,
		"missing":[{"id":"missing","ref":"2","type":"push","at":%[2]q,"status":502,"attempts":1,"askedAt":%[2]q}],"lost":3}`,
		f.route.APIURL, created, now)))
	expectStatus(t, f.runFor(interval), "", "could not be fetched: 3")
	f.expectStored([]string{"missing"})
}

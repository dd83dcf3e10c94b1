package management_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management"
)

const (
	event       = shop + "/events/HOOKJET_shop/1"
	dlq         = shop + "/dead-letters"
	quarantined = shop + "/quarantine"
	billing     = shop + "/subscriptions/billing"
	webhook     = shop + "/webhooks/wh-1"

	viewEvents        = "list webhookevents"
	viewPayloads      = "get webhookevents/payload"
	viewSubscriptions = "list webhooksubscriptions"
	replay            = "create webhookevents/replay"
)

// routes has a valid request for each operation, and the permission that the request needs.
// The field is a gjson path into the lines of the response, and want is its value.
var routes = map[string]struct {
	request     string
	needs       management.Permission
	status      int
	field, want string
}{
	"describe":              {"GET /openapi.json", "", 200, "0.paths./claims.get.operationId", "listClaims"},
	"listNamespaces":        {"GET /namespaces", "", 200, "0.items.#.name", `["rival","shop"]`},
	"getAccess":             {"GET " + shop + "/access", viewEvents, 200, "0.permissions", `["list webhookevents"]`},
	"getStatistics":         {"GET " + shop + "/statistics?window=1h", viewEvents, 200, "0.total.requests.count", "0"},
	"listEndpoints":         {"GET " + shop + "/endpoints", "list webhookendpoints", 200, "0.items.#.name", `["stripe"]`},
	"getEndpoint":           {"GET " + shop + "/endpoints/stripe", "list webhookendpoints", 200, "0.stream", "HOOKJET_shop"},
	"listSubscriptions":     {"GET " + shop + "/subscriptions?limit=1", viewSubscriptions, 200, "0.[items.#,next]", `[1,"billing"]`},
	"getSubscription":       {"GET " + billing, viewSubscriptions, 200, "0.endpoint", "stripe"},
	"listRequests":          {"GET " + shop + "/requests?result=duplicate", viewEvents, 200, "0.items.#.id", `["evt_1"]`},
	"listAttempts":          {"GET " + shop + "/subscriptions/wh-1/attempts", viewEvents, 200, "0.items.#.delivery", `["1-1"]`},
	"listEvents":            {"GET " + shop + "/events", viewEvents, 200, "0.items.#.id", `["evt_2","evt_1"]`},
	"tailEvents":            {"GET " + shop + "/events/tail", viewEvents, 200, "0.items", "[]"},
	"exportEvents":          {"GET " + shop + "/events/export", viewPayloads, 200, "0.items.#.id", `["evt_1","evt_2"]`},
	"getEvent":              {"GET " + event, viewEvents, 200, `0.subscriptions.#(subscription=="billing").state`, "dead"},
	"getEventContent":       {"GET " + event + "/content", viewPayloads, 200, "0.text", `{"id":"evt_1","padding":""}`},
	"getEventPayload":       {"GET " + event + "/payload", viewPayloads, 200, "0", `{"id":"evt_1","padding":""}`},
	"listDeadLetters":       {"GET " + dlq, viewEvents, 200, "0.items.#.id", `["evt_1","evt_2"]`},
	"groupDeadLetters":      {"GET " + dlq + "/groups", viewEvents, 200, "0.items.#.[error,count]", `[["timeout",2]]`},
	"getDeadLetter":         {"GET " + dlq + "/2", viewEvents, 200, "0.id", "evt_2"},
	"getDeadLetterContent":  {"GET " + dlq + "/2/content", viewPayloads, 200, "0.text", `{"id":"evt_2","padding":""}`},
	"getDeadLetterPayload":  {"GET " + dlq + "/2/payload", viewPayloads, 200, "0", `{"id":"evt_2","padding":""}`},
	"replayEvents":          {"POST " + billing + `/replay {"all":true,"dryRun":true}`, replay, 200, "0.done", "0"},
	"retryNow":              {"POST " + billing + "/retry", replay, 200, "0.events", "0"},
	"runBackfill":           {"POST " + shop + `/endpoints/stripe/backfill {"since":"2027-01-01T00:00:00Z"}`, replay, 200, "0.since", "2027-01-01T00:00:00Z"},
	"replayDeadLetters":     {"POST " + dlq + `/replay {"all":true}`, replay, 200, "#(finished==true).done", "2"},
	"discardDeadLetters":    {"POST " + dlq + `/discard {"ids":["evt_2"]}`, "delete webhookevents", 200, "#(finished==true).done", "1"},
	"listQuarantined":       {"GET " + quarantined, viewEvents, 200, "0.items.#.claimedID", `["evt_forged","evt_real"]`},
	"listQuarantineUsage":   {"GET " + quarantined + "/usage", viewEvents, 200, "0.items.#.[known.requests,strangers.requests]", "[[1,1]]"},
	"getQuarantined":        {"GET " + quarantined + "/2", viewEvents, 200, "0.[claimedID,sender]", `["evt_real","known"]`},
	"getQuarantinedContent": {"GET " + quarantined + "/2/content", viewPayloads, 200, "0.text", `{"id":"evt_real","padding":""}`},
	"getQuarantinedPayload": {"GET " + quarantined + "/2/payload", viewPayloads, 200, "0", `{"id":"evt_real","padding":""}`},
	"retryQuarantined":      {"POST " + quarantined + `/retry {"all":true}`, replay, 200, "#(finished==true).results", `{"stored":1,"rejected":1}`},
	"discardQuarantined":    {"POST " + quarantined + `/discard {"sequence":3}`, "delete webhookevents", 200, "#(finished==true).done", "1"},
	"eraseEvents": {
		"POST " + shop + `/events/erase {"ids":["evt_1"]}`, "create webhookevents/erase", 200, "0.events.0.[stored,deadLetters,attempts]", "[1,1,1]",
	},
	"registerWebhook": {
		"POST " + shop + `/webhooks {"endpoint":"stripe","url":"https://app.example"}`, "create webhooksubscriptions", 201, "0.ready", "true",
	},
	"listWebhooks":   {"GET " + shop + "/webhooks", viewSubscriptions, 200, "0.items.#.id", `["wh-1"]`},
	"getWebhook":     {"GET " + webhook, viewSubscriptions, 200, "0.[url,secret]", `["https://app.example/hook"]`},
	"deleteWebhook":  {"DELETE " + webhook, "delete webhooksubscriptions", 204, "#", "0"},
	"rotateWebhook":  {"POST " + webhook + "/rotate", "update webhooksubscriptions", 200, "0.id", "wh-1"},
	"listDeliveries": {"GET " + webhook + "/deliveries", viewEvents, 200, "0.items.#.id", `["evt_1"]`},
	"replayDelivery": {"POST " + webhook + "/deliveries/1-1/replay", replay, 202, "0.id", "evt_1"},
	"listStreams":    {"GET " + shop + "/streams", viewEvents, 200, `0.items.#(kind=="events").[name,state,messages]`, `["HOOKJET_shop","InUse",2]`},
	"purgeStream":    {"POST " + shop + `/streams/purge {"name":"HOOKJET_shop","through":1}`, "create webhookevents/purge", 200, "0.messages", "1"},
	"listAllStreams": {"GET /streams", "list webhookstreams", 200, "0.items.0.kind", "ledger"},
	"purgeAnyStream": {`POST /streams/purge {"name":"HOOKJET_DLQ_shop","through":2}`, "delete webhookstreams", 200, "0.messages", "2"},
	"deleteStreams":  {`POST /streams/delete {"streams":[{"name":"OLD"}]}`, "delete webhookstreams", 200, "0.streams.#.state", `["Unused"]`},
	"listClaims":     {"GET /claims", "list webhookclaims", 200, "0.items.#.[name,state]", `[["/old","Held"]]`},
	"releaseClaims":  {`POST /claims/release {"name":"/old"}`, "delete webhookclaims", 200, "0.claims.#.state", `["Releasing"]`},

	"rotateSubscription": {"POST " + billing + "/credentials/rotate", "update webhooksubscriptions", 200, "0.secret", "billing-nats"},
	"rotateComponent":    {"POST /components/receiver/credentials/rotate", "update webhookcredentials", 200, "0.secret", "receiver"},
}

// scopeOf returns the namespace in which a request's permission must be checked. An empty string means the whole cluster.
func scopeOf(request string) string {
	if strings.Contains(request, shop) {
		return "shop"
	}
	return ""
}

func expectField(t *testing.T, response *httptest.ResponseRecorder, status int, field, want string) {
	t.Helper()
	got := gjson.Get(response.Body.String(), ".."+field).String()
	if response.Code != status || got != want {
		t.Errorf("got status %d and %s = %s, want %d and %s; body: %.500s", response.Code, field, got, status, want, response.Body)
	}
}

func expectProblem(t *testing.T, response *httptest.ResponseRecorder, status int, detail string) {
	t.Helper()
	var problem management.Problem
	err := json.Unmarshal(response.Body.Bytes(), &problem)
	isProblem := err == nil && response.Header().Get("Content-Type") == management.ProblemJSON && problem.Title == http.StatusText(status)
	if !isProblem || response.Code != status || problem.Status != status || !strings.Contains(problem.Detail, detail) {
		t.Errorf("got status %d and %.500s, want a problem with status %d and %q", response.Code, response.Body, status, detail)
	}
}

func TestEachRouteWorksWithOnlyItsPermission(t *testing.T) {
	reads := setUp(t)
	for _, operation := range management.Operations {
		t.Run(operation.ID, func(t *testing.T) {
			route, exists := routes[operation.ID]
			if !exists {
				t.Fatal("add this operation to the table of routes")
			}
			f := reads
			if operation.Method != http.MethodGet {
				f = setUp(t)
			}
			f.authorizer.allows = func(namespace string, needed management.Permission) bool {
				return route.needs == "" || namespace == scopeOf(route.request) && needed == route.needs
			}
			response := f.send(t, route.request)
			expectField(t, response, route.status, route.field, route.want)
			if route.status != http.StatusNoContent && response.Header().Get("Content-Type") != operation.Media {
				t.Errorf("got the header %v, want the type %s", response.Header(), operation.Media)
			}
			if route.needs != viewPayloads && strings.Contains(response.Body.String(), "padding") {
				t.Errorf("a user without the payload permission sees a payload: %s", response.Body)
			}
			changesNothing := operation.Method == http.MethodGet || slices.Contains([]string{"replayEvents", "retryNow"}, operation.ID)
			if strings.Contains(f.log.String(), operation.ID) == changesNothing {
				t.Errorf("want an audit record for a change, and only for a change; the log is %q", f.log)
			}
		})
	}
}

func TestEachRouteIsForbiddenWithoutItsPermission(t *testing.T) {
	f := setUp(t)
	for id, route := range routes {
		t.Run(id, func(t *testing.T) {
			*f.authorizer = fakeAuthorizer{authenticateErr: management.Problemf(http.StatusUnauthorized, "no token")}
			expectProblem(t, f.send(t, route.request), 401, "no token")
			if route.needs == "" {
				return
			}
			*f.authorizer = fakeAuthorizer{allowsErr: errors.New("the API server is down")}
			expectProblem(t, f.send(t, route.request), 503, "the API server is down")
			// The user has every other permission in this scope, and every permission in the other scopes.
			*f.authorizer = fakeAuthorizer{allows: func(namespace string, needed management.Permission) bool {
				return namespace != scopeOf(route.request) || needed != route.needs
			}}
			expectProblem(t, f.send(t, route.request), 403, `"alice" may not `+string(route.needs))
		})
	}
}

func TestAUserSeesNothingOfAnotherNamespace(t *testing.T) {
	f := setUp(t)
	f.authorizer.allows = func(namespace string, _ management.Permission) bool { return namespace == "rival" }
	expectField(t, f.send(t, "GET /namespaces"), 200, "0.items.#.name", `["rival"]`)
	for id, route := range routes {
		if scopeOf(route.request) == "" {
			continue
		}
		response := f.send(t, strings.Replace(route.request, shop, "/namespaces/rival", 1))
		if id == "eraseEvents" { // It succeeds in a namespace without streams, and repeats the ids that it has not found.
			expectField(t, response, 200, "0", `{"events":[],"notFound":["evt_1"]}`)
			continue
		}
		body := response.Body.String()
		succeeded := response.Code < 300
		leaked := strings.Contains(body, "evt_") || succeeded && strings.Contains(body, "stripe")
		changed := succeeded && !strings.HasPrefix(route.request, "GET")
		if leaked || changed || response.Code >= 500 {
			t.Errorf("%s: got status %d and %s", id, response.Code, body)
		}
	}
}

func TestBadRequestsGetAProblem(t *testing.T) {
	f := setUp(t)
	discard := "POST " + dlq + "/discard"
	for _, test := range []struct {
		request string
		status  int
		detail  string
	}{
		{"GET /nothing", 404, "openapi.json"},
		{"DELETE " + event, 405, "there is no DELETE"},
		{"GET /namespaces/a.b/events", 400, "namespace"},
		{"GET " + shop + "/events?colour=red", 400, `unknown parameter "colour"`},
		{"GET " + shop + "/events?type=", 400, "is empty"},
		{"GET " + shop + "/events?type=%zz", 400, "query is not valid"},
		{"GET " + shop + "/events?type=%3E", 400, "type"},
		{"GET " + shop + "/events?since=yesterday", 400, "since"},
		{"GET " + shop + "/events?limit=5001", 400, "limit"},
		{"GET " + shop + "/events?after=nonsense", 400, "cursor"},
		{"GET " + shop + "/events/tail?limit=-1", 400, "limit"},
		{"GET " + shop + "/events/export?after=nonsense", 400, "cursor"},
		{"GET " + shop + "/events/export?follow=true&until=2027-01-01T12:00:00Z", 400, "only one of follow and until"},
		{"GET " + shop + "/endpoints?limit=-1", 400, "limit"},
		{"GET " + shop + "/statistics?window=2d", 400, "window"},
		{"GET " + shop + "/requests?result=stored", 400, "result must be"},
		{"GET " + billing + "/attempts", 400, "spec.http"},
		{"GET " + dlq + "/evt_1", 400, "sequence number"},
		{"GET " + dlq + "/99", 404, ""},
		{"GET " + event + "99/payload", 404, ""},
		{"GET " + quarantined + "?endpoint=%3E", 400, "endpoint"},
		{"GET " + quarantined + "?endpoint=github", 404, "no endpoint"},
		{"GET " + quarantined + "?reason=forged", 400, "bad_signature"},
		{"GET " + quarantined + "?sender=friend", 400, "known or stranger"},
		{"GET " + quarantined + "?after=nonsense", 400, "cursor"},
		{"GET " + quarantined + "?since=2027-01-02T00:00:00Z&until=2027-01-01T00:00:00Z", 400, "before until"},
		{"GET " + quarantined + "/0", 404, "no request 0"},
		{"GET " + quarantined + "/1", 404, "no request 1"},
		{"GET " + quarantined + "/1/content", 404, "no request 1"},
		{"GET " + quarantined + "/99/payload", 404, "no request 99"},
		{"GET " + shop + "/events/" + wire.QuarantineStream("shop") + "/2/payload", 404, "no event"},
		{"POST " + quarantined + `/discard {"endpoint":"stripe"}`, 400, "ask for all"},
		{"POST " + quarantined + `/retry {"all":true,"force":true}`, 400, "unknown field"},
		{"GET " + shop + "/endpoints/github", 404, "no endpoint"},
		{"GET " + shop + "/subscriptions/audit", 404, "no subscription"},
		{"DELETE " + shop + "/webhooks/billing", 404, "no webhook"},
		{"POST " + webhook + "/deliveries/9-9/replay", 404, "no delivery"},
		{"POST " + shop + `/webhooks {"endpoint":"stripe"}`, 400, "required"},
		{"POST " + shop + `/webhooks {"endpoint":"github","url":"https://app.example"}`, 400, "no endpoint"},
		{"POST /claims/release", 400, "name is missing"},
		{"POST " + shop + "/events/erase", 400, "give 1 to 1000 ids"},
		{"POST " + shop + `/events/erase {"ids":["evt_1"` + strings.Repeat(`,"a"`, 1000) + `]}`, 400, "not 1001"},
		{"POST " + shop + `/events/erase {"ids":["evt_1",""]}`, 400, "ids is empty"},
		{"POST " + shop + `/events/erase {"ids":["evt_1"],"endpoint":">"}`, 400, "endpoint"},
		{discard, 400, "ask for all"},
		{discard + `?id=evt_1 {"all":true}`, 400, "no parameters in the URL"},
		{discard + ` {"all":true`, 400, "body is not valid"},
		{discard + ` {"all":true} {}`, 400, "more data"},
		{discard + ` {"all":"yes"}`, 400, "all cannot be this string"},
		{discard + ` {"all":true,"id":"evt_1"}`, 400, "unknown field"},
		{discard + ` {"all":true,"ids":[]}`, 400, "ids is empty"},
		{discard + ` {"all":true,"subscription":""}`, 400, "subscription is empty"},
		{discard + ` {"all":true,"rate":-1}`, 400, "rate"},
		{discard + ` {"all":true,"except":["evt_9"]}`, 400, "nothing was done"},
		{discard + ` {"all":true}` + strings.Repeat(" ", 4<<20), 400, "too large"},
	} {
		t.Run(test.request[:min(len(test.request), 100)], func(t *testing.T) {
			expectProblem(t, f.send(t, test.request), test.status, test.detail)
		})
	}
	expectProblem(t, f.send(t, discard+` {"all":true}`, "Sec-Fetch-Site", "cross-site"), 403, "cross-origin")
	expectField(t, f.send(t, "GET "+dlq), 200, "0.items.#", "2")

	f.objects.uid = "a new namespace with the same name"
	expectProblem(t, f.send(t, "GET "+dlq), 409, "")
	for id, route := range routes {
		if strings.Contains(id, "Quarantine") {
			expectProblem(t, f.send(t, route.request), 409, "")
		}
	}
}

func TestRotationKeepsThePreviousSecretUnlessItIsRevoked(t *testing.T) {
	f := setUp(t)
	for _, test := range []struct{ body, previous string }{{`{}`, "first"}, {`{"revoke":true}`, ""}} {
		response := f.send(t, "POST "+webhook+"/rotate "+test.body)
		current, previous := string(f.objects.secret[v1alpha1.KeyCurrent]), string(f.objects.secret[v1alpha1.KeyPrevious])
		expectField(t, response, 200, "0.secret", current)
		if previous != test.previous || strings.Contains(f.log.String(), current) {
			t.Errorf("%s: the previous secret is %q, and the log is %q", test.body, previous, f.log)
		}
	}
}

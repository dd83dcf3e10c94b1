package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// specClient calls the management API, and validates each request and response against the API's own OpenAPI description.
type specClient struct {
	*testing.T
	base   string
	router routers.Router
	// untried are the operations that have not succeeded yet.
	untried map[string]bool
}

func describe(t *testing.T, server string) *specClient {
	d := &specClient{T: t, base: server + management.Path + "/", untried: map[string]bool{}}
	description := testkit.Must(openapi3.NewLoader().LoadFromData([]byte(testkit.Must(testkit.Get(d.base + "openapi.json")))))
	testkit.Check(t, description.Validate(t.Context()))
	d.router = testkit.Must(gorillamux.NewRouter(description))
	for _, op := range management.Operations {
		d.untried[op.ID] = true
	}
	return d
}

// try sends a request, given as "METHOD path". The path is below the namespace shop unless it starts with a slash. From a live
// tail, try reads only one line.
func (d *specClient) try(line, body string, status int, pattern string) (string, error) {
	method, path, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/namespaces/shop/" + path
	}
	request := testkit.Must(http.NewRequestWithContext(d.Context(), method, d.base+path[1:], strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var content []byte
	if strings.Contains(path, "/tail") {
		content, _ = bufio.NewReader(response.Body).ReadBytes('\n')
	} else {
		content = testkit.Must(io.ReadAll(response.Body))
	}
	if response.StatusCode != status || !regexp.MustCompile(pattern).Match(content) {
		return "", fmt.Errorf("%s: want %d and %s, got %s: %.2000s", line, status, pattern, response.Status, content)
	}
	request.Body = io.NopCloser(strings.NewReader(body))
	return string(content), d.check(request, response, content)
}

func (d *specClient) check(request *http.Request, response *http.Response, content []byte) error {
	route, parameters, err := d.router.FindRoute(request)
	if err != nil {
		return err
	}
	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	asked := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
	if response.StatusCode < http.StatusBadRequest {
		delete(d.untried, route.Operation.OperationID)
		if err := openapi3filter.ValidateRequest(d.Context(), asked); err != nil {
			return err
		}
	}
	if response.Header.Get("Content-Type") != management.NDJSON {
		return openapi3filter.ValidateResponse(d.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: asked, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(content)),
			Options: options,
		})
	}
	for line := range bytes.Lines(content) {
		var value any
		testkit.Check(d, json.Unmarshal(line, &value))
		if err := route.Operation.Responses.Status(http.StatusOK).Value.Content[management.NDJSON].Schema.Value.VisitJSON(value); err != nil {
			return err
		}
	}
	return nil
}

func (d *specClient) expect(line, body string, status int, pattern string) string {
	d.Helper()
	response, err := d.try(line, body, status, pattern)
	testkit.Check(d, err)
	return response
}

func (d *specClient) await(path, pattern string) (response string) {
	d.Helper()
	testkit.Eventually(d, func() (err error) {
		response, err = d.try("GET "+path, "", http.StatusOK, pattern)
		return err
	})
	return response
}

func TestTheAPIIsAsDescribed(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	api := describe(t, "http://"+s.admin)
	s.deployBadly(3)
	large := append([]byte{0}, bytes.Repeat([]byte("large "), 2<<20)...)
	s.send(provider.SampleRequest{ID: "large", Type: "issues", Body: large})
	s.send(provider.SampleRequest{ID: "long", Body: []byte("a" + strings.Repeat("é", 40_000))})
	s.send(provider.SampleRequest{ID: "long"})
	s.send(provider.SampleRequest{ID: "starred", Type: "star"})
	testkit.Check(t, s.post("forged", provider.SampleRequest{ID: "forged", Body: []byte(`{"private":"body"}`)}))

	for _, c := range [][2]string{
		{"/openapi.json", "3.1.0"},
		{"/namespaces", `^{"items":\[{"name":"shop"}]}`},
		{"access", "get webhookevents/payload"},
		{"endpoints", `"provider":"github".*"ready":true`},
		{"endpoints/github", "/hooks/shop/github"},
		{"subscriptions?limit=1", `"name":"audit".*"pending":1,.*"next":"audit"`},
		{"subscriptions?after=audit", `^{"items":\[{"name":"billing"[^{]*}]}`},
		{"subscriptions/billing", `"deadLetters":3`},
		{"subscriptions/billing/attempts?failed=true&id=evt_1&limit=1", `"result":"dead".*"next":"2`},
		{"events?limit=1", `"id":"long".*"next":"HOOKJET_shop.4"`},
		{"events?type=issues&endpoint=github&since=2020-01-01T00:00:00Z", `^{"items":\[{"id":"large"[^{]*}]}`},
		{"events?id=starred", `^{"items":\[]}`},
		{"events/export?type=issues", `^{"items":\[{"id":"large".*"ce-id":\["large"\].*"payloadOmitted":true}]}`},
		{"events/export?limit=1", `^{"items":\[{"id":"evt_.".*"payload":"{.*"next":"`},
		{"events/tail", `^{"items":\[]}`},
		{"events/HOOKJET_shop/4", `"subscription":"audit","state":"waiting".*"subscription":"billing","state":"acknowledged"`},
		{"events/HOOKJET_shop/5", `"requests":\[{[^}]*"result":"duplicate"`},
		{"events/HOOKJET_shop/4/content", `"size":12582913,"text":"00000000  00 6c.*"binary":true,"cut":true`},
		{"events/HOOKJET_shop/5/content", `"size":80001,"text":"aé+","cut":true`},
		{"requests?result=ignored", `"id":"starred","type":"star.created","verified":true`},
		{"requests?id=forged", `"status":401,"reason":"bad_signature".*"verified":false,"from":"127.0.0.1"`},
		{"quarantine?id=forged", `"reason":"bad_signature","claimedID":"forged"`},
		{"quarantine/usage", `"endpoint":"github","state":"active".*"known":{"requests":1,`},
		{"dead-letters?limit=2", `"next":"2"`},
		{"dead-letters/groups", `"count":3.*"total":3`},
		{"dead-letters/1", `"attempts":2`},
		{"dead-letters/1/content", "hookjet-last-error"},
		{"dead-letters/1/payload", "^{"},
		{
			"statistics?window=5m", `"total":.*"results":{"duplicate":1,"ignored":1,"rejected":1,"stored":5},"successRate":0.875,"latencyMs".*"deadLetters":3},"endpoints"`,
		},
	} {
		if response := api.await(c[0], c[1]); strings.Contains(response, "private") && c[0][0] != 'd' {
			t.Errorf("%s has a forgery's body", c[0])
		}
	}
	if api.await("events/HOOKJET_shop/4/payload", "") != string(large) {
		t.Error("the large payload is not whole")
	}
	api.expect("POST dead-letters/discard", `{"ids":["evt_0"]}`, 200, `"done":1.*"finished":true`)
	api.expect("POST dead-letters/replay", `{"all":true,"except":["evt_1"]}`, 200, `"done":1.*"finished":true`)
	api.expect("POST subscriptions/billing/replay", `{"ids":["long"]}`, 200, `"done":1.*"finished":true`)
	api.expect("POST subscriptions/audit/retry", "", 200, `"events":0`)
	api.expect("POST events/erase", `{"ids":["large"],"dryRun":true}`, 200, `"id":"large","endpoint":"github","stored":1,.*"largeBodies":1`)
	tryQuarantine(api)
	tryRegistration(s, api)
	tryRedelivery(s, api)
	tryMistakes(s, api)
	tryClaims(s, api)
	tryBackfill(s, api)
	tryCredentials(api)
	tryStreams(api)
	if len(api.untried) > 0 {
		t.Errorf("never tried: %v", api.untried)
	}
}

func tryQuarantine(api *specClient) {
	forged := "quarantine/" + gjson.Get(api.await("quarantine", "forged"), "items.0.sequence").String()
	api.await(forged, `"sender":"known"`)
	api.await(forged+"/content", `"requestLine":"POST /hooks/shop/github".*"X-Hub-Signature-256","value":"\[hidden]"`)
	api.await(forged+"/payload", `^{"private":"body"}$`)
	api.expect("POST quarantine/retry", `{"ids":["forged"]}`, 200, `"results":{"rejected":1},"staying":.*"finished":true`)
	api.expect("POST quarantine/discard", `{"all":true}`, 200, `"done":1.*"finished":true`)
}

func tryRegistration(s *shop, api *specClient) {
	url, deliveries := listen(s.t)
	expectSigned := func(id string, bySecret map[string]bool) {
		s.t.Helper()
		d := next(s.t, deliveries)
		for secret, signs := range bySecret {
			if err := verifyInGo(secret, d); (err == nil) != signs || d.header.Get("ce-id") != id {
				s.t.Errorf("want %s, got %s with the verdict %v", id, d.header.Get("ce-id"), err)
			}
		}
	}
	made := api.expect("POST webhooks", `{"endpoint":"github","url":"`+url+`","events":["push"]}`, 201, `"ready":true.*"secret":"whsec_`)
	webhook, first := "webhooks/"+gjson.Get(made, "id").String(), gjson.Get(made, "secret").String()
	s.send(provider.SampleRequest{ID: "unwanted"})
	s.send(provider.SampleRequest{ID: "one", Type: "push"})
	expectSigned("one", map[string]bool{first: true})
	delivery := gjson.Get(api.await(webhook+"/deliveries", `"id":"one".*"status":200,"latencyMs"`), "items.0.delivery").String()

	second := gjson.Get(api.expect("POST "+webhook+"/rotate", "", 200, "whsec_"), "secret").String()
	testkit.Check(s.t, s.Terminate())
	testkit.Check(s.t, s.Start())
	s.awaitReady(s.t)
	for range 2 {
		api.expect("POST "+webhook+"/deliveries/"+delivery+"/replay", "", 202, `"as":"event"`)
		expectSigned("one", map[string]bool{first: true, second: true})
	}
	if shown := api.await(webhook, "push") + api.await("webhooks", `^{"items":\[{"id":"wh-[^{]*}]}`); strings.Contains(shown, "whsec_") ||
		strings.Contains(s.Output.(*testkit.Log).String(), second) {
		s.t.Error("a secret is shown again")
	}
	third := gjson.Get(api.expect("POST "+webhook+"/rotate", `{"revoke":true}`, 200, "whsec_"), "secret").String()
	s.send(provider.SampleRequest{ID: "two", Type: "push"})
	expectSigned("two", map[string]bool{first: false, second: false, third: true})

	api.expect("POST "+webhook+"/deliveries/1-1/replay", "", 404, "has no delivery")
	api.expect("DELETE "+webhook, "", 204, "^$")
	api.expect("GET "+webhook, "", 404, "has no webhook")
	api.expect("DELETE webhooks/billing", "", 404, "has no webhook")
	api.expect("POST webhooks", `{"endpoint":"github","url":"http://10.0.0.1/"}`, 201, `"ready":false,"reason":"URLForbidden"`)
}

func tryRedelivery(s *shop, api *specClient) {
	statuses := make(chan int, 3)
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusBadRequest, http.StatusOK} {
		statuses <- status
	}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-statuses) }))
	defer app.Close()
	made := api.expect("POST webhooks", `{"endpoint":"github","url":"`+app.URL+`","events":["fork"]}`, 201, "")
	deliveries := "webhooks/" + gjson.Get(made, "id").String() + "/deliveries"
	s.send(provider.SampleRequest{Type: "fork"})
	replay := "POST " + deliveries + "/" + gjson.Get(api.await(deliveries, "retrying"), "items.0.delivery").String() + "/replay"
	api.expect(replay, "", 202, `"as":"retry"`)
	api.await("dead-letters", "400 Bad Request")
	api.expect(replay, "", 202, `"as":"dead-letter"`)
	api.await(deliveries, "delivered.*dead.*retrying")
}

func tryMistakes(s *shop, api *specClient) {
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{"POST dead-letters/discard", `{"all":true,"subscriptoin":"a"}`, 400, "unknown field"},
		{"POST dead-letters/discard", `{"all":true,"subscription":""}`, 400, "subscription is empty"},
		{"POST dead-letters/discard", `{"all":true,"ids":[]}`, 400, "ids is empty"},
		{"POST dead-letters/discard", `{"all":true} {"dryRun":true}`, 400, "there is more"},
		{"POST dead-letters/discard?dryRun=true", `{"all":true}`, 400, "takes no parameters"},
		{"POST dead-letters/discard", `{}`, 400, "ask for all"},
		{"POST dead-letters/replay", strings.Repeat("[", 5<<20), 400, "too large"},
		{"POST webhooks", `{"endpoint":"github"}`, 400, "url are required"},
		{"POST webhooks", `{"endpoint":"gitub","url":"https://example.com"}`, 400, "has no endpoint"},
		{"POST webhooks", `{"endpoint":"github","url":"ftp://example.com"}`, 400, "must be an http or https URL"},
		{"POST webhooks", `{"endpoint":"github","url":"https://example.com","events":["a,b"]}`, 400, `the webhook: events\[0\]`},
		{"POST webhooks", `{"events":"push"}`, 400, "events cannot be this string"},
		{"GET dead-letters?subscription=biling", "", 404, "does not exist"},
		{"GET dead-letters?typ=a", "", 400, "unknown parameter"},
		{"GET dead-letters?limit=5001", "", 400, "limit must be from 1"},
		{"GET dead-letters?id=", "", 400, "is empty"},
		{"GET dead-letters/99", "", 404, "no dead letter 99"},
		{"GET events?since=today", "", 400, "since cannot be"},
		{"GET events?after=x", "", 400, "after is not"},
		{"GET events/export?after=x", "", 400, "after is not"},
		{"GET events/tail?endpoint=gitub", "", 404, "has no endpoint"},
		{"GET events/" + strings.Repeat("a", 5000) + "/1", "", 404, "has no event"},
		{"GET events?type=a" + strings.Repeat("&type=a", 64), "", 400, "at most 64 types"},
		{"GET events/HOOKJET_DLQ_shop/2", "", 404, "has no event"},
		{"GET events/KV_HOOKJET_DEDUPE/1/payload", "", 404, "has no event"},
		{"GET /namespaces/other/events/HOOKJET_shop/1/payload", "", 404, "has no event"},
		{"GET /namespaces/a.*/dead-letters", "", 400, "is not lower-case"},
		{"GET requests?endpoint=*", "", 400, "is not lower-case"},
		{"GET statistics?window=2h", "", 400, "window must be"},
	} {
		api.expect(c.line, c.body, c.status, c.want)
	}
	discard := api.base + "namespaces/shop/dead-letters/discard"
	for _, c := range []struct {
		host, origin, body string
		status             int
	}{
		{s.admin, "", "\ufeff{\"all\":true,\"dryRun\":true}\r\n", 200},
		{"rebound.example", "", `{"all":true}`, 403},
		{s.admin, "https://page.example", `{"all":true}`, 403},
		{s.admin, "http://127.0.0.1:1", `{"all":true}`, 403},
		{s.admin, "https://page.example", "", 403},
	} {
		request := testkit.Must(http.NewRequest(http.MethodPost, discard, strings.NewReader(c.body)))
		if c.body == "" {
			request = testkit.Must(http.NewRequest(http.MethodGet, api.base+"namespaces", nil))
		}
		request.Host, request.Header["Origin"] = c.host, strings.Fields(c.origin)
		response, err := http.DefaultClient.Do(request)
		testkit.Check(s.t, err)
		response.Body.Close()
		if response.StatusCode != c.status {
			s.t.Errorf("%+v: got %s", c, response.Status)
		}
	}
	api.await("dead-letters", `"id":"evt_1"`)
}

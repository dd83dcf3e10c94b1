package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// devFromFile is a shop whose dev has the manifests in one file. It has no application.
func devFromFile(t *testing.T, manifests string, args ...string) (s *shop, file string) {
	file = filepath.Join(testkit.Files(t, map[string][]byte{"all.yaml": []byte(manifests)}), "all.yaml")
	args = append([]string{"dev", "-f", file, "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0"}, args...)
	s = &shop{t: t, replica: launchReplica(t, args...)}
	s.awaitReady(t)
	return s, file
}

func TestTheQuarantineShowsNoCredential(t *testing.T) {
	t.Parallel()
	const form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	slack := http.Header{"X-Slack-Signature": {"v0=abcd"}, "X-Slack-Request-Timestamp": {"1"}}
	part := func(name, value string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}
	// Each credential contains abcd, which is also valid hex and base64.
	requests := []struct {
		provider, contentType string
		header                http.Header
		body, want            string
	}{
		{"gitlab", "", http.Header{"X-Gitlab-Token": {"abcd"}}, `{"a":"shown"}`, `X-Gitlab-Token +\[hidden].*shown`},
		{"custom", "", http.Header{"X-Proof": {"abcd"}}, "shown", `X-Proof +\[hidden].*shown`},
		{"adyen", "", nil, `{"notificationItems":[{"NotificationRequestItem":{"additionalData":{"hmacSignature":"abcd"},"a":"shown"}}]}`, "shown"},
		{"mailgun", "", nil, `{"signature":{"timestamp":"1","token":"abcd","signature":"abcd"},"a":"shown"}`, "shown"},
		{"mailgun", form, nil, "timestamp=1&token=abcd&signature=abcd&a=shown", "shown"},
		{"mailgun", multipart, nil, part("timestamp", "1") + part("token", "abcd") + part("signature", "abcd") + part("a", "shown") + "--b--", "shown"},
		{"microsoft-graph", "", nil, `{"value":[{"clientState":"abcd","a":"shown"}]}`, "shown"},
		{"microsoft-graph", "", http.Header{"Content-Encoding": {"gzip"}}, `{"value":[{"clientState":"abcd","a":"shown"}]}`, "shown"},
		{"slack", "", slack, `{"token":"abcd","a":"shown"}`, "shown"},
		{"slack", form, slack, "payload=%7B%22token%22%3A%22abcd%22%2C%22a%22%3A%22shown%22%7D", "shown"},
		{"slack", "", slack, `{"token":"abcd","a":`, "withheld: the provider puts a signature or a token in the body"},
		// An endpoint for SNS has no secret, so only a request that fails spec.require or goes to another endpoint is quarantined.
		{"slack", "", slack, `{"Signature":"abcd","Token":"abcd","SubscribeURL":"https://a/?Token=abcd","a":"shown"}`, "shown"},
	}
	manifests := githubSecret("shop", "1234", "")
	for _, name := range []string{"gitlab", "custom", "adyen", "mailgun", "microsoft-graph", "slack"} {
		manifests += strings.NewReplacer("name: github, namespace", "name: "+name+", namespace", "provider: github", "provider: "+name).
			Replace(githubEndpoint("shop", "shop."+name))
		if name == provider.CustomName {
			manifests += "  custom: {algorithm: token, header: X-Proof}\n"
		}
	}
	s, _ := devFromFile(t, manifests)
	for i, r := range requests {
		body := bytes.NewBufferString(r.body)
		if r.header.Get("Content-Encoding") == "gzip" {
			body = new(bytes.Buffer)
			writer := gzip.NewWriter(body)
			testkit.Must(io.WriteString(writer, r.body))
			testkit.Check(t, writer.Close())
		}
		request := testkit.Must(http.NewRequest(http.MethodPost, s.url+"/hooks/shop/"+r.provider+"?code=abcd", body))
		maps.Copy(request.Header, r.header)
		request.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
		response, err := http.DefaultClient.Do(request)
		testkit.Check(t, err)
		testkit.Check(t, response.Body.Close())

		shown := s.expect(`(?s)Endpoint: +shop/`+r.provider+`.*code=\[hidden].*`+r.want, "quarantine", "show", "--sequence", fmt.Sprint(i+1))
		payload, _ := testkit.Get(fmt.Sprintf("http://%s/api/v1/namespaces/shop/quarantine/%d/payload", s.admin, i+1)) // It may be withheld.
		if strings.Contains(shown+payload, "abcd") || strings.Contains(payload, "shown") != strings.Contains(r.want, "shown") {
			t.Errorf("%s is shown as:\n%s\n%s", r.body, shown, payload)
		}
	}
}

func TestASubscriberSeesThatAnEventWasRecovered(t *testing.T) {
	t.Parallel()
	recovered := make(chan string, 10)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { recovered <- r.Header.Get(wire.HeaderRecovered) }))
	t.Cleanup(app.Close)
	objects := githubEndpoint("shop", "shop.github") + pushTo("shop", "billing", "http: {url: '"+app.URL+"'}")
	s, file := devFromFile(t, githubSecret("shop", "wrong", "")+objects)
	s.send(provider.SampleRequest{ID: "evt_1"})
	testkit.Check(t, os.WriteFile(file, []byte(githubSecret("shop", "one", "")+objects), 0o600))
	s.await("billing: acknowledged", "events", "get", "evt_1")
	if got := <-recovered; got != "quarantine" {
		t.Errorf("the application got %s: %q", wire.HeaderRecovered, got)
	}
}

func TestTheCommandsSayWhatIsKeptWhenStorageIsFull(t *testing.T) {
	t.Parallel()
	objects := githubSecret("shop", "one", "") + githubEndpoint("shop", "shop.github") + pushTo("shop", "idle", "paused: true")
	s, _ := devFromFile(t, objects, "--stream-max-bytes", "1Mi", "--quarantine-bytes", "256Ki")
	for i := range 200 {
		body := fmt.Appendf(nil, `{"padding":"%x"}`, randomBytes(5000)) // The quarantine would compress repeated text.
		testkit.Check(t, s.post("forged", provider.SampleRequest{ID: fmt.Sprint("forged_", i), Body: body}))
		s.send(provider.SampleRequest{ID: fmt.Sprint("evt_", i), Body: body})
	}
	s.expect("Endpoint shop/github has no room in the quarantine, so even the requests of known senders", "quarantine", "list")
	s.await("<none>: the quarantine did not take the request: it is full", "events", "requests", "--result", "rejected")
	s.await(`evt_199 +127.0.0.1 +spool`, "events", "requests", "--result", "refused")
	if output, err := s.try("", "events", "get", "evt_199"); err == nil || !strings.Contains(output, "A receiver put the event in its spool") {
		t.Errorf("got %v and %s", err, output)
	}
}

func randomBytes(size int) []byte {
	random := make([]byte, size)
	testkit.Must(rand.Read(random))
	return random
}

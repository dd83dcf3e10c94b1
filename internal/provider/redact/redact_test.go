package redact_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/provider/content"
	"github.com/hookjet/hookjet/internal/provider/redact"
	"github.com/hookjet/hookjet/test/testkit"
)

func forProviders(names ...string) redact.Redactor { return redact.Redactor{Providers: names} }

func gzipped(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return compressed.String()
}

// Two requests that differ only in their secret must look the same, or the difference says something about the secret.
func TestNothingThatDependsOnTheSecretIsShown(t *testing.T) {
	now := time.Now()
	for _, name := range provider.Names() {
		p := provider.Lookup(name)
		if p.InBody != nil && len(p.CredentialFields) == 0 {
			t.Errorf("%s has its signature in the body, and no CredentialFields", name)
		}
		if !p.CanSign() {
			for _, header := range p.Scheme.Headers() {
				if got := forProviders("github").Header(http.Header{header: {"value"}}); got[header][0] != redact.Hidden {
					t.Errorf("%s: the header %s is shown", name, header)
				}
			}
			continue
		}
		// The endpoint names github, as if spec.provider were wrong.
		shown := func(secret string) (raw, redacted string) {
			key := testkit.Must(p.Scheme.ParseKey([]byte(p.SecretPrefix + strings.Repeat(secret, 16))))
			r := testkit.Must(p.Compose(provider.SampleRequest{ID: "evt_1", URL: "https://example.com/hook"}, key, now))
			body := testkit.Must(forProviders("github").Body(r.Header.Get("Content-Type"), r.Body))
			return string(testkit.Must(json.Marshal(r.Header))) + string(r.Body),
				string(testkit.Must(json.Marshal(forProviders("github").Header(r.Header)))) + string(body)
		}
		firstRaw, first := shown("ab")
		secondRaw, second := shown("cd")
		if firstRaw == secondRaw || first != second {
			t.Errorf("%s: the secret shows:\n%s\n%s", name, first, second)
		}
	}
}

func TestHeader(t *testing.T) {
	custom := redact.Redactor{Providers: []string{"custom"}, SignatureHeaders: []string{"via"}}
	for _, test := range []struct {
		redactor redact.Redactor
		header   string
		isHidden bool
	}{
		{forProviders("github"), "X-Github-Delivery", false},
		{forProviders("github"), "X-Hub-Signature", true},
		{forProviders("github"), "Cookie", true},
		{forProviders("github"), "X-Original-Uri", true},
		{forProviders("github"), "X-Envoy-Original-Path", true},
		{forProviders("github", "custom"), "X-Shop-Proof", true},
		{forProviders("okta", "github"), "X-Shop-Proof", true},
		{forProviders("from-a-later-version"), "X-Shop-Proof", true},
		{custom, "User-Agent", false},
		{custom, "Via", true},
	} {
		header := http.Header{test.header: {"one", "two"}}
		got := strings.Join(test.redactor.Header(header)[test.header], " ")
		if want := map[bool]string{true: "[hidden] [hidden]", false: "one two"}[test.isHidden]; got != want || header[test.header][0] != "one" {
			t.Errorf("%s for %v is %q, want %q", test.header, test.redactor.Providers, got, want)
		}
	}
}

func TestURI(t *testing.T) {
	for uri, want := range map[string]string{
		"/hook":                   "/hook",
		"/hook?code=s3cret&a=1;b": "/hook?code=[hidden]&a=[hidden]",
		"/hook?s3cret&czNjcmV0==": "/hook?[hidden]&[hidden]",
	} {
		if got := redact.URI(uri); got != want {
			t.Errorf("%s is shown as %s, want %s", uri, got, want)
		}
	}
}

func TestBody(t *testing.T) {
	const form, multipart, withheld = content.FormType, "multipart/form-data; boundary=b", "withheld"
	part := func(name, value string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}
	for _, test := range []struct{ provider, contentType, body, want string }{
		{"adyen", "", `[{"additionalData": {"hmacSignature" : "s3cret"}, "n": 1e400}]`, `[{"additionalData": {"hmacSignature":"[hidden]"}, "n": 1e400}]`},
		{"adyen", form, "additionalData.hmacSignature=s3cret&a=b+c", "additionalData.hmacSignature=[hidden]&a=b+c"},
		{"adyen", "text/xml", "<hmacSignature>s3cret</hmacSignature>", withheld},
		{"aws-sns", "text/plain", `{"Signature":"s3cret","UnsubscribeURL":"s3cret"}`, `{"Signature":"[hidden]","UnsubscribeURL":"[hidden]"}`},
		{"mailgun", "", `{"signature":{"token":"s3cret","a":"}"},"b":"\"token\":1\\"}`, `{"signature":"[hidden]","b":"\"token\":1\\"}`},
		{"mailgun", form, "%74oken=s3cret&token=s3cret&to=a", "%74oken=[hidden]&token=[hidden]&to=a"},
		{"mailgun", form, "to=a;token=s3cret", withheld},
		{"mailgun", form, "to=%zz&token=s3cret", withheld},
		{"mailgun", multipart, part("to", "a") + part("token", "s3cret") + "--b--\r\n", part("to", "a") + part("token", "[hidden]") + "--b--\r\n"},
		{"mailgun", multipart, part("to", "a") + part("token", "s3cret"), withheld},
		{"mailgun", "multipart/form-data; boundary=c", part("token", "s3cret") + "--b--\r\n", withheld},
		{"microsoft-graph", form, `{"client\u0053tate":"s3cret","clientState":7}`, `{"client\u0053tate":"[hidden]","clientState":"[hidden]"}`},
		{"microsoft-graph", "", gzipped(`{"clientState":"s3cret"}`), `{"clientState":"[hidden]"}`},
		{"microsoft-graph", "", gzipped(`{"clientState":"s3cret"}`)[:30], withheld},
		{"microsoft-graph", "", gzipped(gzipped(`{"clientState":"s3cret"}`)), withheld},
		{"microsoft-graph", form, `{"clientState":"s3cret=="`, withheld},
		{"slack", form, "payload=%7B%22token%22%3A%22s3cret%22%7D", "payload=%7B%22token%22%3A%22%5Bhidden%5D%22%7D"},
		{"slack", form, "payload=%7B%22token%22%3A%22s3cret", "payload=[hidden]"},
		{"slack", "", "", ""},
		{"from-a-later-version", "", "s3cret", withheld},
		{"custom", "text/xml", "<a/>", "<a/>"},
		{"github", "", `{"a":`, `{"a":`},
		{"github", "", gzipped(strings.Repeat(" ", 8<<20+1)), withheld},
	} {
		body, err := forProviders("github", test.provider).Body(test.contentType, []byte(test.body))
		got := string(body)
		if err != nil {
			got += withheld
		}
		if got != test.want {
			t.Errorf("%s: %.200q is shown as %.200q, want %q", test.provider, test.body, got, test.want)
		}
	}
}

func FuzzBody(f *testing.F) {
	f.Add(`{"a":["\\",{"token":{"b":1}}]}`, "a=%7B%7D")
	f.Fuzz(func(t *testing.T, text, form string) {
		_, _ = forProviders("slack").Body(content.FormType, []byte(form))
		if !json.Valid([]byte("[["+text+"]]")) || !json.Valid([]byte(text)) {
			return
		}
		body, err := forProviders("slack").Body("", []byte(`[`+text+`,{"token":"s3cret"}]`))
		if err != nil || !json.Valid(body) || !bytes.HasSuffix(body, []byte(`,{"token":"[hidden]"}]`)) {
			t.Errorf("got %q and %v", body, err)
		}
	})
}

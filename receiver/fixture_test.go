package receiver_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/goleak"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/test/testkit"
)

const (
	secret     = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0"
	hexSecret  = "c2c1c0c2c1c0"
	namespace  = "shop"
	stream     = "HOOKJET_shop"
	publicBase = "https://hooks.example.com"
)

var sealer = new(kept.Sealer)

func TestMain(m *testing.M) {
	sealer.SetKey(kept.NewKey())
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/Shopify/toxiproxy/v2.(*ToxicLink).write"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),    // This goroutine runs for the life of the process.
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"), // This goroutine ends after its next sleep.
	)
}

// routeOf returns an endpoint that is named after its provider.
func routeOf(sender string, secrets ...string) route.Endpoint {
	e := route.Endpoint{Namespace: namespace, Name: sender, Claimed: true, Provisioned: true, Settings: route.Settings{
		Provider: sender, Subject: namespace + "." + sender, Stream: stream,
		DedupeTTL: 168 * time.Hour, MaxBodySize: 1 << 20, PublicBase: publicBase,
	}}
	if p := provider.Lookup(sender); p != nil {
		e.Tolerance = p.Tolerance
	}
	for _, value := range secrets {
		e.Secrets = append(e.Secrets, route.Secret{Version: strconv.Itoa(len(value)), Value: []byte(value)})
	}
	return e
}

// pod is a receiver that listens on a port and publishes to a real NATS server.
type pod struct {
	*receiver.Server
	t       testing.TB
	js      jetstream.JetStream
	address string
	// clientTLS is nil unless the pod serves TLS.
	clientTLS *tls.Config
	client    *http.Client
	log       *testkit.Log
	metrics   *prometheus.Registry
	// terminate starts draining, and stopped is closed when draining has finished.
	terminate func()
	stopped   chan struct{}
}

func start(t testing.TB, routes ...route.Endpoint) *pod {
	return startOn(t, provisioned(t).URL, routes...)
}

func provisioned(t testing.TB) *testkit.NATS {
	server := testkit.StartNATS(t)
	testkit.Provision(t, testkit.Connect(t, server.URL), testkit.StreamPolicy(), namespace, stream)
	return server
}

func startOn(t testing.TB, natsURL string, routes ...route.Endpoint) *pod {
	return startWith(t, natsURL, receiver.Options{}, routes...)
}

func startWith(t testing.TB, natsURL string, options receiver.Options, routes ...route.Endpoint) *pod {
	return startConnected(t, testkit.Connect(t, natsURL), options, routes...)
}

func startConnected(t testing.TB, js jetstream.JetStream, options receiver.Options, routes ...route.Endpoint) *pod {
	p := &pod{
		t: t, js: js, client: &http.Client{Transport: &http.Transport{}},
		log: testkit.NewLog(t, "receiver"), metrics: prometheus.NewRegistry(), stopped: make(chan struct{}),
	}
	options.LedgerMemory, options.Log, options.Metrics, options.Sealer = 64<<20, p.log.Logger(), p.metrics, sealer
	handler := testkit.Must(receiver.New(t.Context(), p.js, options))
	p.Server = &receiver.Server{Receiver: handler}
	if routes != nil {
		handler.Apply(routes)
		testkit.Eventually(t, p.Ready)
	}
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	var serving context.Context
	serving, p.terminate = context.WithCancel(t.Context())
	p.address = listener.Addr().String()
	go func() {
		defer close(p.stopped)
		if err := p.Serve(serving, listener); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { p.client.CloseIdleConnections(); <-p.stopped })
	return p
}

type webhook struct {
	endpoint string
	header   http.Header
	body     []byte
}

func secretOf(sender string) string {
	if sender == "adyen" {
		return hexSecret
	}
	return secret
}

func sign(sender string, sample provider.SampleRequest) webhook {
	return signWith(sender, secretOf(sender), time.Now(), sample)
}

func signWith(sender, secret string, at time.Time, sample provider.SampleRequest) webhook {
	p := provider.Lookup(sender)
	sample.URL = cmp.Or(sample.URL, publicBase+wire.EndpointPath(namespace, sender))
	signed, err := p.Compose(sample, testkit.Must(p.Scheme.ParseKey([]byte(secret))), at)
	if err != nil {
		panic(err)
	}
	return webhook{sender, signed.Header, signed.Body}
}

func (p *pod) request(w webhook) *http.Request {
	request := testkit.Must(http.NewRequest(http.MethodPost, "http://"+p.address+wire.EndpointPath(namespace, w.endpoint),
		bytes.NewReader(w.body)))
	if p.clientTLS != nil {
		request.URL.Scheme = "https"
	}
	request.Header = w.header.Clone()
	return request
}

// do sends a request, and returns a summary of the response such as "200 stored" or "401 bad_signature".
func (p *pod) do(request *http.Request) (string, http.Header) {
	response, err := p.client.Do(request)
	if err != nil {
		return err.Error(), nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	what, _, _ := strings.Cut(string(body), ":")
	if response.StatusCode == http.StatusOK {
		what += response.Header.Get(wire.ResultHeader)
	}
	return fmt.Sprint(response.StatusCode, " ", what), response.Header
}

func (p *pod) post(w webhook) string {
	summary, _ := p.do(p.request(w))
	return summary
}

func (p *pod) expect(want string, w webhook) {
	p.t.Helper()
	if got := p.post(w); got != want {
		p.t.Errorf("got %s, want %s", got, want)
	}
}

func (p *pod) expectStored(count int) []*jetstream.RawStreamMsg {
	p.t.Helper()
	messages := testkit.Messages(p.t, p.js, stream)
	if len(messages) != count {
		p.t.Fatalf("the stream has %d messages, want %d", len(messages), count)
	}
	return messages
}

func (p *pod) expectMetric(line string) {
	p.t.Helper()
	page := httptest.NewRecorder()
	promhttp.HandlerFor(p.metrics, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	if !strings.Contains(page.Body.String(), line+"\n") {
		p.t.Errorf("the metrics lack %s", line)
	}
}

func unix(at time.Time) string { return strconv.FormatInt(at.Unix(), 10) }

// overTLS serves the pod's receiver on a second port, with TLS, and returns a pod for that port.
func (p *pod) overTLS() *pod {
	pair, roots := testkit.Must(credentials.NewCertificate("localhost")), x509.NewCertPool()
	roots.AppendCertsFromPEM(pair["ca.crt"])
	own := testkit.Must(tls.X509KeyPair(pair["tls.crt"], pair["tls.key"]))
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	secure := *p
	secure.Server = &receiver.Server{Receiver: p.Receiver, TLS: &tls.Config{Certificates: []tls.Certificate{own}}}
	secure.address, secure.clientTLS = listener.Addr().String(), &tls.Config{RootCAs: roots, ServerName: "localhost"}
	testkit.Background(p.t, func(ctx context.Context) error { return secure.Serve(ctx, listener) })
	return &secure
}

// transport returns a client's transport that has no connection yet.
func (p *pod) transport(http2 bool) *http.Transport {
	transport := &http.Transport{TLSClientConfig: p.clientTLS.Clone(), ForceAttemptHTTP2: http2}
	p.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// large returns an endpoint that accepts bodies of the maximum size.
func large(sender string) route.Endpoint {
	e := routeOf(sender, secret)
	e.MaxBodySize = 25 << 20
	return e
}

func gzipped(plain []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	testkit.Must(w.Write(plain))
	w.Close()
	return compressed.Bytes()
}

func (w webhook) replacing(old, with string) webhook {
	w.body = []byte(strings.Replace(string(w.body), old, with, 1))
	return w
}

func (w webhook) with(header, value string) webhook {
	w.header = w.header.Clone()
	w.header.Set(header, value)
	return w
}

func withBody(sender, body string) webhook {
	return sign(sender, provider.SampleRequest{Body: []byte(body)})
}

func (p *pod) expectIDs(want ...string) {
	p.t.Helper()
	var got []string
	for _, message := range p.expectStored(len(want)) {
		got = append(got, message.Header.Get("ce-id"))
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

// Package receiver is the HTTP handler for webhooks. It admits a request, verifies its signature, identifies its events,
// deduplicates and publishes them, and responds only after NATS has stored them. It is configured with routes, and does
// not use Kubernetes.
//
// Start with ServeHTTP, which lists the steps of a request in order. The files keep.go and recover.go give a second
// chance to the requests whose events were not stored.
package receiver

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/realclientip/realclientip-go"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/receiver/internal/bodybudget"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
	"github.com/hookjet/hookjet/receiver/internal/spool"
)

// ServeHTTP handles one webhook request.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	req := newRequestState(r, w, request, r.options.Clock())
	defer req.release()
	outcome := runSteps(req.checkProxy, req.findEndpoint, req.inspect, req.store)
	if outcome == handshake {
		outcome = req.handleHandshake()
	}
	req.keep(outcome)
	req.respond(outcome)
	r.observer.record(req, outcome)
	req.endSpan(outcome)
}

// inspect reads the body, verifies the signature and finds the events. It does not use NATS.
func (req *requestState) inspect() *Outcome {
	return runSteps(req.admit, req.readBody, req.checkUnsignedHandshake, req.verify, req.identify)
}

// store writes the events of a verified request to NATS. It reports success only after every event is in a stream.
func (req *requestState) store() *Outcome {
	if outcome := runSteps(req.endpoint.checkReady, req.limitRate); outcome != nil {
		return outcome
	}
	req.prepareIngestion()
	outcome := runSteps(req.checkNonce, req.ingest, req.deadLetterMalformed, req.summarize)
	req.recordRefusal(outcome)
	return outcome
}

// runSteps calls the steps in order. A step returns nil to continue, or an outcome to end the request.
func runSteps(steps ...func() *Outcome) *Outcome {
	for _, step := range steps {
		if outcome := step(); outcome != nil {
			return outcome
		}
	}
	return nil
}

// Receiver is the http.Handler that serves all endpoints.
type Receiver struct {
	options   Options
	js        jetstream.JetStream
	publisher *publisher.Publisher
	ledger    *ledger.Ledger
	shortage  natsio.ShortageReporter
	room      pool.Requester
	observer  *observer
	clientIP  realclientip.Strategy
	budget    *bodybudget.Budget

	// These limit the memory of the requests that are being sealed and written.
	knownSendersMemory, strangersMemory *semaphore.Weighted
	// spool is nil if the receiver has no spool. spoolGrew tells drainSpool that a request is waiting.
	spool        *spool.Spool
	spoolGrew    chan struct{}
	spoolWarning *rate.Sometimes

	applyMu  sync.Mutex
	routes   atomic.Pointer[routeTable] // has nil maps until the first call of Apply
	startup  route.Startup
	wasReady atomic.Bool
}

// Options are a receiver's settings.
type Options struct {
	// LedgerMemory limits the memory of the event ids that are kept for deduplication, in bytes.
	LedgerMemory int64
	// BodyMemory limits the total memory of large request bodies, in bytes. If it is 0, DefaultBodyMemory applies.
	BodyMemory int64
	Proxies    Proxies
	// Sealer seals the requests in the quarantine and in the spool. If it is nil, the receiver keeps no requests.
	Sealer *kept.Sealer
	// SpoolDir is the folder of the spool, and SpoolSize is its size limit in bytes. If either is not set, there is no spool.
	SpoolDir  string
	SpoolSize int64
	// Providers is the transport for requests to providers, for example to fetch a key. If it is nil, the default is used.
	Providers http.RoundTripper
	// Clock returns the time against which signed timestamps are checked. If it is nil, time.Now is used.
	Clock func() time.Time
	// Tracer records a span for each verified request. If it is nil, tracing is off.
	Tracer  trace.Tracer
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// New starts a receiver that runs until ctx ends. The receiver responds with 503 until Apply is called.
func New(ctx context.Context, js jetstream.JetStream, options Options) (*Receiver, error) {
	pub, err := publisher.New(ctx, js.Conn(), deadletter.Overhead)
	if err != nil {
		return nil, err
	}
	clientIP, err := options.Proxies.clientIPStrategy()
	if err != nil {
		return nil, err
	}
	if options.Clock == nil {
		options.Clock = time.Now
	}
	r := &Receiver{
		options: options, js: js, publisher: pub, clientIP: clientIP,
		ledger:   ledger.New(ctx, js, options.LedgerMemory, options.Log),
		observer: newObserver(options.Log, options.Metrics),
		budget:   bodybudget.NewBudget(cmp.Or(options.BodyMemory, DefaultBodyMemory)),

		knownSendersMemory: semaphore.NewWeighted(knownSenderLimits.memory),
		strangersMemory:    semaphore.NewWeighted(strangerLimits.memory),
		spoolGrew:          make(chan struct{}, 1),
	}
	r.routes.Store(&routeTable{})
	if options.SpoolDir != "" && options.SpoolSize > 0 && options.Sealer != nil {
		r.spool, r.spoolWarning = spool.New(options.SpoolDir, options.SpoolSize), &rate.Sometimes{Interval: time.Minute}
		options.Metrics.MustRegister(r.spool)
	}
	return r, options.Metrics.Register(r.ledger)
}

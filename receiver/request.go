package receiver

import (
	"context"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hookjet/hookjet/internal/expr"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver/internal/bodybudget"
	"github.com/hookjet/hookjet/receiver/internal/spool"
)

// requestState is the state of one request. Each step of the request fills in some fields for the later steps.
type requestState struct {
	// ingestion has the endpoint, the events and all other state that does not depend on HTTP.
	ingestion

	request *http.Request
	writer  http.ResponseWriter
	// started is from the system's monotonic clock, for timeouts and durations. Signed timestamps are compared with signed.Now.
	started time.Time
	// sender is the address of the HTTP client, as reported by any trusted proxies.
	sender netip.Addr

	raw, decompressed bodybudget.Body
	// signed is the request as the provider's code sees it.
	signed provider.Request
	// verified is set when a signature has matched.
	verified bool
	match    signature.Match
	// undecodable means that the signature matched, but the body is not valid gzip.
	undecodable bool
	// exprRequest is the request as the endpoint's CEL expressions see it.
	exprRequest  *expr.Request
	ruleFailures []RuleFailure

	// malformed has the events that become dead letters, and ignored counts the events that the endpoint's rules drop.
	malformed []malformedEvent
	ignored   int

	// keeping says whether the request went to the quarantine or the spool. spooled is its entry in the spool, or nil.
	keeping keeping
	spooled *spool.Entry
	// original is nil unless the request is a kept request that is being recovered.
	original *kept.Request
	// idSeed is empty unless a kept request has an event without an id. It is the digest of the body.
	idSeed string

	// response replaces the default response, which is 200 with an empty body.
	response *provider.Response
	// span is nil unless tracing is on and the request is verified.
	span trace.Span
}

var requestPool = sync.Pool{New: func() any { return new(requestState) }}

func newRequestState(r *Receiver, w http.ResponseWriter, request *http.Request, now time.Time) *requestState {
	req := requestPool.Get().(*requestState)
	req.writer, req.request, req.started = w, request, time.Now()
	req.signed.Method, req.signed.Header, req.signed.RawQuery, req.signed.Now = request.Method, request.Header, request.URL.RawQuery, now
	// The events are stored even if the sender disconnects, because some providers never retry.
	req.ctx, req.receiver, req.receivedAt = context.Background(), r, now
	return req
}

// prepareIngestion starts the span and the deadline for NATS, and passes the request's attributes on to its events.
func (req *requestState) prepareIngestion() {
	req.rememberNetwork()
	req.startSpan()
	req.setDeadline()
	req.header, req.traceParent, req.onFailure = req.request.Header, req.currentTraceParent(), req
}

// release returns the state and its buffers to their pools. It does not reuse them if a publish has timed out,
// because the publisher may still read them.
func (req *requestState) release() {
	req.raw.Release(!req.timedOut)
	req.decompressed.Release(!req.timedOut)
	if req.timedOut || cap(req.events) > batchSize {
		return
	}
	clear(req.events)
	clear(req.skipped)
	req.batch.reset()
	*req = requestState{ingestion: ingestion{events: req.events[:0], skipped: req.skipped[:0], batch: req.batch}}
	requestPool.Put(req)
}

package receiver

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// recover handles kept requests again, with the same steps as ServeHTTP, and returns a result for each of them.
//
// The events of many requests are published together and in order. If the stream cannot store events at all, recover returns an error,
// and the requests that it has not finished are Refused. The call can be repeated, because every event has a stable id.
func (r *Receiver) recover(ctx context.Context, e *endpoint, source wire.RecoverySource, requests []*kept.Request) ([]kept.Result, error) {
	run := &recovery{ingestion: ingestion{ctx: ctx, receiver: r, endpoint: e, recovered: source}}
	results := make([]kept.Result, len(requests))
	for i, request := range requests {
		if run.err == nil {
			run.add(request, &results[i])
		} else {
			results[i] = kept.Result{Status: kept.Refused, Reason: run.err.Error()}
		}
		if len(run.batch.messages) >= batchSize || run.bodyBytes >= recoveryBatchBytes {
			run.flush()
		}
	}
	run.flush()
	return results, run.err
}

// recovery is the state of one call of recover. Its ingestion has the messages of the pending requests.
type recovery struct {
	ingestion
	pending   []pendingRequest
	bodyBytes int
	// err is the first failure that affects every request.
	err error
}

// pendingRequest is a request whose messages are in the batch.
type pendingRequest struct {
	*requestState
	messages int
	result   *kept.Result
}

// add runs the steps of a request up to the publish, and adds its messages to the batch.
func (run *recovery) add(request *kept.Request, result *kept.Result) {
	req := run.restore(request)
	outcome := runSteps(req.checkAge, req.inspectKept, req.awaitLedger, req.skipAttempted, req.checkNonce)
	if outcome != nil {
		*result = run.resultOf(req, outcome)
		req.release()
		return
	}
	req.appendMessages(&run.batch, req.events)
	run.pending, run.bodyBytes = append(run.pending, pendingRequest{req, len(req.events), result}), run.bodyBytes+len(req.signed.Body)
	// An event is a duplicate if it would have been one on arrival, or has been stored since.
	run.dedupeTTL = max(run.dedupeTTL, req.dedupeTTL+req.age())
}

// flush publishes the batch, and sets the results of the pending requests.
func (run *recovery) flush() {
	var failure *Outcome
	if len(run.batch.messages) > 0 {
		run.deadline, run.overdue = time.Now().Add(recoveryTimeout), false
		failure = run.retry(run.storeBatch)
	}
	messages := run.batch.messages
	for _, req := range run.pending {
		own := messages[:req.messages]
		messages = messages[req.messages:]
		req.problem, req.timedOut = run.problem, req.timedOut || run.timedOut
		*req.result = run.resultOf(req.requestState, req.outcomeOf(own, failure))
		req.release()
	}
	run.startBatch()
	run.pending, run.skipped, run.bodyBytes, run.dedupeTTL = run.pending[:0], run.skipped[:0], 0, 0
}

// restore returns the state that a kept request had after its body was read. Its clock is the time of arrival.
func (run *recovery) restore(request *kept.Request) *requestState {
	uri, err := url.ParseRequestURI(request.URI)
	if err != nil { // A request from a provider's API has no URI.
		uri = new(url.URL)
	}
	restored := &http.Request{Method: cmp.Or(request.Method, http.MethodPost), URL: uri, Header: request.Header}
	req := newRequestState(run.receiver, nil, restored.WithContext(run.ctx), request.ReceivedAt)
	req.ctx, req.endpoint, req.recovered, req.original, req.sender = run.ctx, run.endpoint, run.recovered, request, request.Sender
	req.header, req.traceParent, req.deadline = request.Header, req.currentTraceParent(), time.Now().Add(recoveryTimeout)
	req.raw.Bytes = request.Body
	req.signed.SetBody(request.Body)
	return req
}

// outcomeOf returns the outcome of a request whose messages have been published. failure is the outcome of their batch.
func (req *requestState) outcomeOf(messages []message, failure *Outcome) *Outcome {
	for i := range messages {
		switch m := &messages[i]; {
		case !m.done:
			return failure
		case m.isDuplicate:
			req.counts.Duplicates++
		default:
			req.counts.Stored++
		}
	}
	if len(messages)+len(req.malformed)+req.counts.Duplicates == 0 {
		return ignored
	}
	return runSteps(req.finishMalformed, req.summarize)
}

// resultOf converts an outcome to a result. It records a failure that would also affect the next requests.
func (run *recovery) resultOf(req *requestState, outcome *Outcome) kept.Result {
	switch {
	case outcome == stored:
		return kept.Result{Status: kept.Stored}
	case outcome == duplicate:
		return kept.Result{Status: kept.Duplicate}
	case outcome.Status == http.StatusOK:
		return kept.Result{Status: kept.Ignored}
	}
	result := kept.Result{Status: kept.Rejected, Reason: outcome.explain(req.problem)}
	switch {
	case outcome == tooOld:
		result.Status = kept.Expired
	case outcome == malformed:
		result.Status = kept.DeadLettered
	case outcome.Result == ResultRefused && outcome != secretMissing && outcome != ledgerIncomplete:
		result.Status = kept.Refused
	}
	// If not even a small event fits in the stream, then the next events will not fit either.
	isFull := outcome == streamFull && len(req.signed.Body) < smallBody && !errors.Is(req.problem, pool.ErrMalformedShareFull)
	if outcome == natsUnavailable || outcome == storageFull || isFull {
		run.err = cmp.Or(run.err, errors.New(result.Reason))
	}
	return result
}

package receiver

import (
	"cmp"
	"io"
	"net/http"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
)

// Result is the category of an outcome. It appears in metrics, in logs, and in the wire.ResultHeader of every response.
type Result string

// The possible results. A rejected request is the sender's fault. A refused request is hookjet's fault, or is over a limit.
const (
	ResultStored    Result = "stored"
	ResultDuplicate Result = "duplicate"
	ResultIgnored   Result = "ignored"
	ResultHandshake Result = "handshake"
	ResultMalformed Result = "malformed"
	ResultRejected  Result = "rejected"
	ResultRefused   Result = "refused"
)

// retryAfter is the value of the Retry-After header, in seconds. Some providers ignore values of 60 and more.
const retryAfter = "10"

// Outcome is one way in which a request can end. All outcomes are listed below, and are compared by pointer.
type Outcome struct {
	Status int
	Result Result
	// Reason is a label for metrics and logs.
	Reason      string
	explanation string
	// resultHeader is the Result as a header value. All responses share it, which saves an allocation for each response.
	resultHeader []string
}

func newOutcome(status int, result Result, reason, explanation string) *Outcome {
	return &Outcome{status, result, reason, explanation, []string{string(result)}}
}

func rejected(status int, reason, explanation string) *Outcome {
	return newOutcome(status, ResultRejected, reason, explanation)
}

func refused(reason, why string) *Outcome { return newOutcome(503, ResultRefused, reason, why) }

var (
	stored          = newOutcome(200, ResultStored, "", "")
	storedUnchecked = newOutcome(200, ResultStored, "ledger_behind", "")
	duplicate       = newOutcome(200, ResultDuplicate, "", "")
	ignored         = newOutcome(200, ResultIgnored, "", "")
	handshake       = newOutcome(200, ResultHandshake, "", "")

	malformed = newOutcome(400, ResultMalformed, "malformed_event", "the request is authentic but malformed, and is kept as a dead letter")

	unreadable     = rejected(400, "unreadable_request", "")
	incompleteBody = rejected(408, "incomplete_body", "the body ended early or came too slowly")
	brokenGzip     = rejected(401, "broken_gzip", "the signature does not match the body as it came, and the body does not decompress")
	badSignature   = rejected(401, "bad_signature", "the signature matches no secret: the secret differs, or the body was changed on the way")

	missingSignature = rejected(401, "missing_signature", "the request has no signature")
	missingTimestamp = rejected(401, "missing_timestamp", "the request has no timestamp in the provider's format")
	missingHeader    = rejected(401, "missing_header", "a header that the signature covers is missing")
	staleTimestamp   = rejected(401, "stale_timestamp", "the signature is good, but its time is outside the replay window")
	futureTimestamp  = rejected(401, "future_timestamp", "the signature is good, but its time is in the future")
	otherAccount     = rejected(401, "other_account", "the request is for another topic, account or audience than the endpoint's")
	foreignKey       = rejected(401, "foreign_key", "the request names a URL that is not on one of the provider's own hosts")
	unknownKey       = rejected(401, "unknown_key", "the provider has no such key, or it has expired")
	reusedSignature  = rejected(401, "reused_signature", "the signature has already come with another event")
	badHandshake     = rejected(403, "bad_handshake", "the handshake's token is not the endpoint's handshake secret")
	sourceNotAllowed = rejected(403, "source_not_allowed", "the sender's address is not among the endpoint's allowed sources")
	untrustedPeer    = rejected(403, "untrusted_peer", "only a trusted proxy may connect here")
	plainHTTP        = rejected(403, "plain_http", "webhooks must be sent over HTTPS")
	noSuchEndpoint   = rejected(404, "no_such_endpoint", "there is no endpoint at this path")
	wrongMethod      = rejected(405, "wrong_method", "webhooks are sent with POST")
	bodyTooLarge     = rejected(413, "body_too_large", "the body is over the endpoint's limit")
	batchTooLarge    = rejected(413, "batch_too_large", "the request has too many events")

	rateLimited      = newOutcome(429, ResultRefused, "rate_limited", "the endpoint's rate limit is reached")
	rateLimitedAs503 = refused(rateLimited.Reason, rateLimited.explanation)
	starting         = refused("starting", "the receiver has not loaded its routes yet")
	unreadableRoute  = refused("unreadable_route", "the receiver cannot read a route, which another version of hookjet may have written")
	notAccepted      = refused("not_accepted", "the endpoint's settings cannot be served; its status says why")
	notProgrammed    = refused("not_programmed", "the endpoint has no stream yet; its status says why")
	secretMissing    = refused("secret_missing", "a secret of the endpoint is missing or unusable; its status says which")
	natsUnavailable  = refused("nats_unavailable", "the event could not be stored in time")
	overloaded       = refused("overloaded", "too many requests are in progress")
	streamFull       = refused("stream_full", "the stream has no free space for the event")
	bodyStoreFull    = refused("body_store_full", "the body store has no free space for the event's body")
	storageFull      = refused("storage_full", "NATS has reached its storage limit")
	keyUnavailable   = refused("key_unavailable", "the provider's key could not be fetched")
	unconfirmed      = refused("not_confirmed", "the subscription could not be confirmed with the provider")
	overMaxPayload   = refused("over_max_payload", "the event's headers alone are larger than the NATS server's max_payload")

	// Only a kept request can have these outcomes.
	tooOld           = rejected(410, "too_old", "the request is too old to be stored safely")
	stillMalformed   = rejected(400, malformed.Reason, "the request is authentic, but is still malformed")
	ledgerIncomplete = refused("ledger_incomplete", "the ledger is at its memory limit, and cannot tell whether the event is stored")
)

// summarize returns the outcome of a request whose events have all been handled. The status is 400 only if every event
// was malformed. Otherwise one malformed event would make the provider send the rest of its batch again.
func (req *requestState) summarize() *Outcome {
	switch {
	case req.counts.Unchecked:
		return storedUnchecked
	case req.counts.Stored > 0:
		return stored
	case req.counts.Duplicates > 0:
		return duplicate
	case req.ignored > 0:
		return ignored
	default:
		req.problem = req.malformed[0].problem
		return malformed
	}
}

// respond writes the response for an outcome.
func (req *requestState) respond(outcome *Outcome) {
	header := req.writer.Header()
	header[wire.ResultHeader] = outcome.resultHeader
	if outcome.Status == http.StatusOK && req.response == nil {
		return
	}
	switch outcome.Status {
	case http.StatusMethodNotAllowed:
		header.Set("Allow", http.MethodPost)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		header.Set("Retry-After", retryAfter)
	}
	response := req.responseFor(outcome)
	header.Set("Content-Type", cmp.Or(response.ContentType, "text/plain; charset=utf-8"))
	header.Set("X-Content-Type-Options", "nosniff")
	req.writer.WriteHeader(response.Status)
	_, _ = io.WriteString(req.writer, response.Body) // The sender may have disconnected.
}

func (req *requestState) responseFor(outcome *Outcome) provider.Response {
	switch {
	case outcome.Status == http.StatusOK && req.response != nil:
		return *req.response
	case outcome.Status == http.StatusOK, outcome.Status == http.StatusUnauthorized && req.endpoint.provider.RequiresEmpty401:
		return provider.Response{Status: outcome.Status}
	case outcome.Result == ResultRefused: // The details of hookjet's own faults go to the log, and not to the sender.
		return provider.Response{Status: outcome.Status, Body: outcome.explain(nil) + "\n"}
	default:
		return provider.Response{Status: outcome.Status, Body: outcome.explain(req.problem) + "\n"}
	}
}

// explain returns the reason, followed by the detail.
func (o *Outcome) explain(problem error) string { return o.Reason + ": " + o.detail(problem) }

// detail returns the explanation, followed by the problem if there is a problem.
func (o *Outcome) detail(problem error) string {
	if problem == nil {
		return o.explanation
	}
	return o.explanation + " (" + problem.Error() + ")"
}

package receiver

import (
	"errors"
	"net/http"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/pool"
)

// keep gives a request whose events were not stored a second chance. An authentic request that hookjet has refused goes to the spool.
// A request that another secret or another rule might accept goes to the quarantine. The response is the same in either case.
func (req *requestState) keep(outcome *Outcome) {
	// A sender that has filled its part of the dead-letter stream with malformed events must not fill the spool as well.
	if isSpooled[outcome] && !errors.Is(req.problem, pool.ErrMalformedShareFull) {
		req.spool()
		req.releaseSpooled()
		return
	}
	req.removeSpooled()
	switch {
	case req.mayVerifyLater(outcome):
		req.quarantine(outcome)
	case len(req.malformed) > 0 && (outcome == malformed || outcome.Status == http.StatusOK):
		req.quarantineMalformed()
	}
}

// keeping is an attempt to keep a request. It is the zero value if there was no attempt.
type keeping struct {
	in     wire.RecoverySource
	sender senderClass
	// err is nil if the request is kept.
	err error
}

// senderClass says how far the sender of a request is trusted. It is a label in the metrics.
type senderClass string

const (
	stranger senderClass = "stranger"
	// A knownSender is probably the provider. Its event is lost if the request is not kept.
	knownSender senderClass = "known"
	// A verifiedSender has sent a request that failed spec.require. Its event is a dead letter in any case.
	verifiedSender senderClass = "verified"
)

// These errors say why a request was not kept.
var (
	errNoRoom   = errors.New("it is full")
	errTooFast  = errors.New("requests arrive faster than its rate limit allows")
	errTooLarge = errors.New("the request is too large for it")
)

// result returns the label of the attempt in the metrics.
func (k keeping) result() string {
	switch {
	case k.err == nil:
		return "kept"
	case errors.Is(k.err, errNoRoom):
		return "full"
	case errors.Is(k.err, errTooFast):
		return "rate_limited"
	case errors.Is(k.err, errTooLarge):
		return "too_large"
	default:
		return "failed"
	}
}

// describe returns where the request is kept, or why it is not kept. Both are empty if there was no attempt.
func (k keeping) describe() (keptIn, notKept string) {
	if k.err != nil {
		return "", "the " + string(k.in) + " did not take the request: " + k.err.Error()
	}
	return string(k.in), ""
}

// keptRequest returns the request as it arrived.
func (req *requestState) keptRequest() *kept.Request {
	return &kept.Request{
		EndpointUID: req.endpoint.UID, Provider: req.endpoint.Provider,
		Method: req.request.Method, URI: req.request.URL.RequestURI(), Header: req.request.Header, Body: req.raw.Bytes,
		Sender: req.sender, ReceivedAt: req.receivedAt,
	}
}

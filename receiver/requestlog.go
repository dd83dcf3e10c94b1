package receiver

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/history"
)

// The request log is kept in NATS, where the namespace's team can read it. It lists the requests and events that were not stored.
const (
	// loggedPerSecond limits the requests that an endpoint logs for each result. unverifiedPerSecond limits the unverified requests
	// that a receiver logs in total. Further requests appear only in the metrics.
	loggedPerSecond, unverifiedPerSecond, loggedBurst = 20, 50, 500
	// logDelay is how long entries are collected before they are written.
	logDelay = time.Second
	// maxClaimedBody is the largest body that is parsed only to log its id. maxClaimedID is the longest unverified id that is logged.
	maxClaimedBody, maxClaimedID = 256 << 10, 256
)

// requestLogKey selects one of an endpoint's request logs.
type requestLogKey struct {
	result   Result
	verified bool
}

type requestLog struct {
	history.Writer[history.Request]
	limiter *rate.Limiter
}

// skippedEvent is an event that did not need to be stored, because it was ignored or was a duplicate.
type skippedEvent struct {
	result        Result
	id, eventType string
	// source is the ce-source of a duplicate.
	source string
}

// requestLogFor returns the endpoint's log for a result. It creates the log on first use, because most logs are never needed.
func (req *requestState) requestLogFor(result Result) *requestLog {
	e, key := req.endpoint, requestLogKey{result, req.verified}
	found, exists := e.requestLogs.Load(key)
	if !exists {
		log := &requestLog{limiter: rate.NewLimiter(loggedPerSecond, loggedBurst)}
		log.Conn, log.Subject, log.Delay = req.receiver.js.Conn(), history.RequestSubject(e.Namespace, e.Name, string(result)), logDelay
		log.DeferredStream = wire.RequestStream(e.Namespace)
		if !req.verified {
			log.Subject, log.FullAt = history.UnverifiedSubject(e.Namespace), history.UnverifiedPageBytes
		}
		found, _ = e.requestLogs.LoadOrStore(key, log)
	}
	return found.(*requestLog)
}

// logUnstored adds an entry to the request log for each event of the request that was not stored.
// If the request has no verified events, it adds one entry for the request.
func (req *requestState) logUnstored(outcome *Outcome) {
	mayLog := func(result Result) bool { return req.requestLogFor(result).limiter.AllowN(req.started, 1) }
	add := func(result Result, entry history.Request) {
		entry.Time, entry.Endpoint, entry.Result, entry.Status = req.started.UTC(), req.endpoint.Name, string(result), outcome.Status
		entry.ID, entry.Verified, entry.From = wire.Bounded(entry.ID), req.verified, req.sender.String()
		if entry.Reason != "" {
			entry.KeptIn, entry.NotKept = req.keeping.describe()
		}
		req.requestLogFor(result).Add(entry)
	}
	for _, event := range req.skipped {
		if mayLog(event.result) {
			add(event.result, history.Request{ID: event.id, Type: event.eventType, Source: event.source})
		}
	}
	switch {
	case outcome.Status == http.StatusOK || outcome == malformed:
		for _, event := range req.malformed {
			if mayLog(ResultMalformed) {
				add(ResultMalformed, failureEntry(malformed, event.Event, event.problem))
			}
		}
	case req.verified && len(req.events) > 0:
		for _, event := range req.events {
			if mayLog(outcome.Result) {
				add(outcome.Result, failureEntry(outcome, event, req.problem))
			}
		}
	case mayLog(outcome.Result) && (req.verified || req.receiver.observer.unverifiedEntries.AllowN(req.started, 1)):
		add(outcome.Result, failureEntry(outcome, req.boundedClaim(), req.problem))
	}
}

func failureEntry(outcome *Outcome, event Event, problem error) history.Request {
	return history.Request{ID: event.ID, Type: typeOf(event), Reason: outcome.Reason, Detail: fmt.Sprintf("%.300s", outcome.detail(problem))}
}

// typeOf returns the ce-type of an event, or "" if the event has no type.
func typeOf(event Event) string {
	if event.Type == "" {
		return ""
	}
	return wire.EventType(event.Type, event.Action)
}

// boundedClaim is like claimedEvent, but limits the work and the text that an unverified request can cause.
func (req *requestState) boundedClaim() (claimed Event) {
	if len(req.signed.Body) <= maxClaimedBody {
		claimed = req.claimedEvent()
	}
	if len(claimed.ID) > maxClaimedID && !req.verified {
		claimed.ID = ""
	}
	return claimed
}

// claimedEvent returns the first event in the request, whether or not the request is verified.
func (req *requestState) claimedEvent() Event {
	if e := req.endpoint; e != nil && e.provider != nil {
		if claimed, _ := e.provider.Identify(&req.signed, nil); len(claimed) > 0 {
			return claimed[0]
		}
	}
	return Event{}
}

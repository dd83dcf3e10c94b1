package receiver

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// identify reads the events of a verified request, checks the request's timestamp, and applies the endpoint's rules.
// It ends the request if the request is a signed handshake.
func (req *requestState) identify() *Outcome {
	e := req.endpoint
	req.events, req.problem = e.provider.Identify(&req.signed, req.events)
	if req.problem != nil {
		return batchTooLarge
	}
	if outcome := req.checkTimestamp(); outcome != nil {
		return outcome
	}
	if e.rules.handshakes != nil {
		req.response = req.customHandshake(false)
	} else if e.provider.Handshake != nil {
		req.response = e.provider.Handshake(&req.signed, &req.events[0])
	}
	if req.response != nil || len(req.events) == 0 { // Some providers test a URL with an empty batch.
		return handshake
	}
	if e.provider.Respond != nil {
		req.response = e.provider.Respond(&req.events[0])
	}
	req.classify()
	return nil
}

var errUndecodable = errors.New("the body is not valid gzip")

// classify moves the ignored events to req.skipped and the malformed events to req.malformed.
// The events that remain in req.events are stored.
func (req *requestState) classify() {
	accepted, idRule := req.events[:0], req.endpoint.rules.id
	shareOneID := len(req.events) > 1 && idRule != nil && !idRule.ReadsBody()
	for i := range req.events {
		if req.original != nil && req.wasHandled(i) {
			continue
		}
		event, problem := &req.events[i], errUndecodable
		if !req.undecodable {
			problem = req.applyRules(event)
		}
		if shareOneID && event.ID != "" {
			// The id identifies the request, so the scope must tell its events apart. The position alone is not enough:
			// if a retry had the events in another order, then different events would be treated as duplicates.
			event.Scope = fmt.Sprintf("%d %x", i, sha256.Sum256(event.Payload))
		}
		if req.original != nil && req.lacksID(*event) {
			req.deriveID(event, i)
		}
		switch {
		case problem == nil:
			accepted = append(accepted, *event)
		case errors.Is(problem, errIgnored):
			req.ignored++
			eventType := wire.EventType(event.Type, event.Action)
			req.skipped = append(req.skipped, skippedEvent{result: ResultIgnored, id: event.ID, eventType: eventType})
		default:
			req.malformed = append(req.malformed, malformedEvent{*event, problem, i})
		}
	}
	clear(req.events[len(accepted):])
	req.events = accepted
}

// checkTimestamp rejects a request that is outside the replay window, and sets req.dedupeTTL.
func (req *requestState) checkTimestamp() *Outcome {
	e := req.endpoint
	req.dedupeTTL = e.DedupeTTL
	var first Event
	if len(req.events) > 0 {
		first = req.events[0]
	}
	req.match.SignedAt = cmp.Or(first.SentAt, req.match.SignedAt)
	switch signedAt := req.match.SignedAt; {
	case !signedAt.IsZero() && e.provider.UsesNonces(e.Tolerance):
		// A signature from further in the future would still be valid after its nonce has expired.
		return req.checkWindow(signedAt, e.Tolerance, min(e.Tolerance, wire.MaxClockLead))
	case !signedAt.IsZero():
		return req.checkWindow(signedAt, e.Tolerance, e.Tolerance)
	case e.provider.SentAt != nil:
		return missingTimestamp
	case e.provider.TimeBoundsReplay && !first.Time.IsZero():
		// The event's own time replaces a signed timestamp. A retry is accepted, and a captured request that is sent again is a
		// duplicate or is too old.
		req.dedupeTTL += wire.MaxClockLead
		return req.checkWindow(first.Time, e.DedupeTTL, wire.MaxClockLead)
	default:
		return nil
	}
}

// checkWindow rejects a time that is more than maxAge in the past or more than maxLead in the future.
func (req *requestState) checkWindow(sent time.Time, maxAge, maxLead time.Duration) *Outcome {
	// Most providers send whole seconds.
	now, sent := req.signed.Now.Truncate(time.Second), sent.Truncate(time.Second)
	if age := now.Sub(sent); age > maxAge {
		req.problem = fmt.Errorf("it is %s old, and %s is allowed", age.Round(time.Second), maxAge)
		return staleTimestamp
	}
	if lead := sent.Sub(now); lead > maxLead {
		req.problem = fmt.Errorf("it is %s ahead, and %s is allowed", lead.Round(time.Second), maxLead)
		return futureTimestamp
	}
	return nil
}

package receiver

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/store/ledger"
)

// age returns how long ago a kept request arrived.
func (req *requestState) age() time.Duration {
	return max(req.receiver.options.Clock().Sub(req.receivedAt), 0)
}

// checkAge ends a request if hookjet may have forgotten its events or its nonce, or if its time in quarantine is over.
func (req *requestState) checkAge() *Outcome {
	e := req.endpoint
	limit := e.DedupeTTL
	if req.recovered == wire.RecoveredFromQuarantine || e.provider.UsesNonces(e.Tolerance) {
		limit = e.QuarantineAge()
	}
	if req.age() > limit {
		req.problem = fmt.Errorf("the limit is %s", limit)
		return tooOld
	}
	return nil
}

// inspectKept verifies a kept request and finds its events. A request from the quarantine is always verified.
func (req *requestState) inspectKept() *Outcome {
	if r := req.original; r.Verified && req.recovered != wire.RecoveredFromQuarantine {
		req.verified, req.match, req.nonce = true, signature.Match{SignedAt: r.SignedAt}, r.Nonce
		req.signed.Credentials = &req.endpoint.credentials
		return req.identify()
	}
	return runSteps(req.admit, req.verify, req.identify)
}

// awaitLedger waits until the ledger can tell whether the request's events are stored.
func (req *requestState) awaitLedger() *Outcome {
	e := req.endpoint
	if e.ledger == nil { // A Recoverer loads its ledger only when a request has verified.
		e.ledger = req.receiver.ledger.ForStream(e.Namespace, e.Stream)
	}
	if !e.ledger.IsLoaded() {
		if outcome := req.catchUp(); outcome != nil {
			return outcome
		}
	}
	if !e.ledger.Covers(req.receivedAt) {
		return ledgerIncomplete
	}
	return nil
}

func (in *ingestion) catchUp() *Outcome {
	return in.retry(func() error { return in.endpoint.ledger.CatchUp(in.deadline) })
}

// skipAttempted gives each event that has no id an id from the request's body, so that equal requests are stored once.
// It leaves out such an event if a receiver has stored it after all, under the random id of an attempt that seemed to fail.
func (req *requestState) skipAttempted() *Outcome {
	if !slices.ContainsFunc(req.events, req.lacksID) {
		return nil
	}
	attempts := make([]ledger.Lookup, len(req.events))
	if ids := req.original.EventIDs; len(ids) == len(req.events) {
		for i, id := range ids {
			attempts[i].Fingerprint = req.endpoint.fingerprintOf(&req.events[i], id)
		}
		if outcome := req.lookUpExactly(attempts); outcome != nil {
			return outcome
		}
	}
	body, unstored := req.bodyDigest(), req.events[:0]
	for i, event := range req.events {
		if req.lacksID(event) {
			event.DerivedID = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d %s", body, i, event.Payload)))
		}
		if attempts[i].Seen {
			req.counts.Duplicates++
		} else {
			unstored = append(unstored, event)
		}
	}
	req.events = unstored
	return nil
}

// lookUpExactly sets Seen for every event that is stored. A usual lookup may miss an event that was stored a moment ago.
func (in *ingestion) lookUpExactly(lookups []ledger.Lookup) *Outcome {
	if outcome := in.catchUp(); outcome != nil {
		return outcome
	}
	return in.retry(func() error { return in.endpoint.ledger.LookUp(lookups, ledger.MaxRetention, in.deadline) })
}

// deadLetterOnce writes the dead letters of a request that has none yet, and keeps the request so that it can be judged again.
func (req *requestState) deadLetterOnce() *Outcome {
	if len(req.malformed) == 0 || req.original.DeadLettered {
		return nil
	}
	outcome := req.deadLetterMalformed()
	if outcome == nil && req.recovered != wire.RecoveredByBackfill { // A request from a provider's API has no signature to verify.
		req.quarantineMalformed()
	}
	return outcome
}

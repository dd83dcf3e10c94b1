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
	if req.recovered == wire.RecoveredFromQuarantine {
		limit = e.QuarantineAge()
	} else if e.provider.UsesNonces(e.Tolerance) {
		limit = e.NonceGrace()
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
	// The spool has the only copy of an event that NATS has refused, so storing it twice is the smaller risk.
	if !e.ledger.Covers(req.receivedAt) && req.recovered != wire.RecoveredFromSpool {
		return ledgerIncomplete
	}
	return nil
}

func (in *ingestion) catchUp() *Outcome {
	return in.retry(func() error { return in.endpoint.ledger.CatchUp(in.deadline) })
}

// wasHandled reports whether the event at a position was stored or dropped when its request was last judged.
func (req *requestState) wasHandled(position int) bool {
	_, isDeadLetter := slices.BinarySearch(req.original.DeadLettered, position)
	return len(req.original.DeadLettered) > 0 && !isDeadLetter
}

// deriveID gives an event that has no id an id from the request's body, so that equal requests are stored once.
func (req *requestState) deriveID(event *Event, position int) {
	if req.idSeed == "" {
		req.idSeed = req.bodyDigest()
	}
	event.DerivedID = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d %s", req.idSeed, position, event.Payload)))
}

// skipAttempted leaves out an event without an id if a receiver has stored it after all, under the random id of an attempt that
// seemed to fail.
func (req *requestState) skipAttempted() *Outcome {
	ids := req.original.EventIDs
	if req.idSeed == "" || len(ids) != len(req.events)+len(req.malformed) {
		return nil
	}
	attempts := make([]ledger.Lookup, len(req.events))
	for i := range attempts {
		attempts[i].Fingerprint = req.endpoint.fingerprintOf(&req.events[i], ids[i])
	}
	if outcome := req.lookUpExactly(attempts); outcome != nil {
		return outcome
	}
	unstored := req.events[:0]
	for i, event := range req.events {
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

// finishMalformed handles the malformed events of a request whose other events are stored. It writes their dead letters, unless they
// have some already, and quarantines the request with their positions, so that they can be judged again.
func (req *requestState) finishMalformed() *Outcome {
	switch before := len(req.original.DeadLettered); {
	case len(req.malformed) == 0:
		return nil
	case len(req.malformed) == before:
		req.problem = req.malformed[0].problem
		return stillMalformed
	case before == 0:
		req.deadline = time.Now().Add(recoveryTimeout)
		if outcome := req.deadLetterMalformed(); outcome != nil {
			return outcome
		}
	}
	if req.recovered != wire.RecoveredByBackfill { // A request from a provider's API has no signature to verify.
		req.quarantineMalformed()
	}
	req.problem = req.malformed[0].problem
	return malformed
}

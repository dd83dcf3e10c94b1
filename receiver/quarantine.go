package receiver

import (
	"context"
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// mayVerifyLater reports whether a rejected request could verify with another secret.
func (req *requestState) mayVerifyLater(outcome *Outcome) bool {
	switch outcome {
	case badSignature:
		return req.endpoint.provider.TakesSecret()
	case secretMissing:
		return req.endpoint.provider.InBody != nil || req.endpoint.provider.Scheme.HasSignature(req.request.Header)
	case missingSignature: // Some providers use another header for another kind of secret.
		return req.endpoint.provider.Scheme.HasSignature(req.request.Header)
	default:
		return false
	}
}

// quarantineMalformed keeps a request whose events may pass when spec.require has been mended. It does not keep a request of which
// an event without an id was stored, because that event would be stored again.
func (req *requestState) quarantineMalformed() {
	if req.endpoint.rules.require != nil && !slices.ContainsFunc(req.events, req.lacksID) {
		req.quarantine(malformed)
	}
}

// quarantine writes the request to the quarantine, if the endpoint's share has room for its sender.
func (req *requestState) quarantine(outcome *Outcome) {
	if e := req.endpoint; e.Quarantines() && req.receiver.options.Sealer != nil {
		req.keeping = keeping{in: wire.RecoveredFromQuarantine}
		req.keeping.err = req.writeToQuarantine(outcome)
	}
}

func (req *requestState) writeToQuarantine(outcome *Outcome) error {
	r, e, size := req.receiver, req.endpoint, req.unsealedSize()
	sender, err := e.quarantine.admit(req, size)
	memory := r.knownSendersMemory
	switch {
	case req.verified:
		req.keeping.sender = verifiedSender
	case sender == quarantine.KnownSender:
		req.keeping.sender = knownSender
	default:
		req.keeping.sender, memory = stranger, r.strangersMemory
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), quarantineTimeout)
	defer cancel()
	if memory.Acquire(ctx, size) != nil {
		return errTooFast
	}
	defer memory.Release(size)

	request, claimed := req.keptRequest(), req.boundedClaim()
	request.DeadLettered = outcome == malformed
	sealed, err := r.options.Sealer.Seal(e.Key(), request)
	if err != nil {
		return err
	}
	message := quarantine.Entry{
		Namespace: e.Namespace, Endpoint: e.Name, ReceivedAt: req.receivedAt, Reason: outcome.Reason, Revision: e.revision,
		From: req.sender.String(), Sender: sender, ID: wire.Bounded(claimed.ID), Type: typeOf(claimed), BodySize: len(request.Body),
	}.Message(sealed)
	switch _, err := r.publisher.Start(message, quarantineTimeout).Wait(); {
	case natsio.Full(err), natsio.OutOfStorage(err):
		return errNoRoom
	case natsio.TooLarge(err):
		return errTooLarge
	default:
		return err
	}
}

// unsealedSize returns about how many bytes the request would take in the quarantine if its body could not be compressed.
func (req *requestState) unsealedSize() int64 {
	size := len(req.raw.Bytes) + len(req.request.URL.RawQuery) + quarantineOverhead
	for name, values := range req.request.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return int64(size)
}

package receiver

import (
	"context"
	"strings"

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
	case bodyTooLarge, brokenGzip: // A verified body may decompress to a larger size, and is a dead letter if it is broken.
		return !req.verified && req.raw.Bytes != nil && req.endpoint.provider.Scheme.HasSignature(req.request.Header)
	default:
		return false
	}
}

// quarantineMalformed keeps a request whose malformed events may pass when spec.require has been mended.
func (req *requestState) quarantineMalformed() {
	if req.endpoint.rules.require != nil {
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
	for _, event := range req.malformed {
		request.DeadLettered = append(request.DeadLettered, event.position)
	}
	sealed, err := r.options.Sealer.Seal(e.Key(), request)
	if err != nil {
		return err
	}
	message := quarantine.Entry{
		Namespace: e.Namespace, Endpoint: e.Name, ReceivedAt: req.receivedAt, Reason: outcome.Reason, Revision: e.revision,
		From: req.sender.String(), Sender: sender, BodySize: len(request.Body), InflatedSize: len(req.decompressed.Bytes),
		// These texts point into the body, whose buffer may be reused while a publish that has timed out still reads them.
		ID: strings.Clone(wire.Bounded(claimed.ID)), Type: strings.Clone(typeOf(claimed)),
	}.Message(sealed)
	err = r.withRoom(wire.QuarantineStream(e.Namespace), message.Size(), func() error {
		_, err := r.publisher.Start(message, quarantineTimeout).Wait()
		return err
	})
	switch {
	case natsio.OutOfStorage(err), natsio.Full(err):
		return errNoRoom
	case natsio.TooLarge(err):
		return errTooLarge
	default:
		return err
	}
}

// unsealedSize returns about how many bytes the request would take in the quarantine if its body could not be compressed.
func (req *requestState) unsealedSize() int64 {
	size := max(len(req.raw.Bytes), len(req.decompressed.Bytes)) + len(req.request.URL.RawQuery) + quarantineOverhead
	for name, values := range req.request.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return int64(size)
}

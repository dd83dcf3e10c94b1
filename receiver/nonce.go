package receiver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
)

// checkNonce binds a signature to the first event that came with it, if the signature does not cover the body or the id.
// Without this step, an attacker could turn one captured request into other events until its replay window ends.
func (req *requestState) checkNonce() *Outcome {
	switch e := req.endpoint; {
	case !e.provider.UsesNonces(e.Tolerance):
		return nil
	case e.provider.IDIsUnsigned:
		return req.keepFirstID()
	default:
		return req.rejectOtherEvent()
	}
}

// keepFirstID handles a signature that covers the body but not the id. It gives the event the id that first came with
// this body, so a request that repeats the body with a new id is a duplicate. That request is not rejected, because the first request
// may have failed before its event was stored.
func (req *requestState) keepFirstID() *Outcome {
	if len(req.events) == 0 {
		return nil
	}
	event := &req.events[0]
	firstID, refusal := req.claimNonce(req.endpoint.Name+" "+req.bodyDigest(), wire.Bounded(req.idOf(event)))
	if refusal == nil {
		event.ID = firstID
	}
	return refusal
}

// rejectOtherEvent handles a signature that would match any body. It rejects the request if the signature first came with
// another event. The nonce is shared by the namespace, because several endpoints may use the key of one account.
// The nonce records both the body and the event, because a retry may encode the same event differently.
func (req *requestState) rejectOtherEvent() *Outcome {
	body, event := req.bodyDigest(), "-"
	if len(req.events) > 0 {
		event = req.endpoint.fingerprintOf(&req.events[0], req.idOf(&req.events[0])).String()
	}
	first, refusal := req.claimNonce(req.nonce, body+" "+event)
	firstBody, firstEvent, _ := strings.Cut(first, " ")
	if refusal == nil && firstBody != body && (firstEvent != event || len(req.events) == 0) {
		return reusedSignature
	}
	return refusal
}

func (req *requestState) bodyDigest() string {
	return fmt.Sprintf("%.12x", sha256.Sum256(req.signed.Body))
}

// claimNonce stores a value for a nonce unless the nonce already has a value. It returns the value that was stored first.
func (req *requestState) claimNonce(nonce, value string) (first string, refusal *Outcome) {
	e := req.endpoint
	req.dedupeTTL = max(req.dedupeTTL, e.Tolerance+wire.MaxClockLead)
	claim := &nats.Msg{
		Subject: wire.NonceSubject(e.Namespace) + "." + ledger.FingerprintOf(e.Namespace, "", e.Provider, "", nonce).String(),
		Header:  nats.Header{jetstream.ExpectedLastSubjSeqHeader: {"0"}},
		Data:    []byte(value),
	}
	e.nonceMeter.Add(req.receiver.js.Conn(), wire.NonceStream(e.Namespace), claim.Size())
	refusal = req.retry(func() error {
		first = value
		_, err := req.await(req.receiver.publisher.Start(claim, req.attemptTimeout()))
		if errors.Is(err, &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequence}) {
			first, err = req.readNonce(claim.Subject)
		}
		return err
	})
	return first, refusal
}

// readNonce returns the value that another request has stored on a nonce's subject.
func (req *requestState) readNonce(subject string) (string, error) {
	r, name := req.receiver, wire.NonceStream(req.endpoint.Namespace)
	return publisher.Call(r.publisher, req.attemptTimeout(), func(ctx context.Context) (string, error) {
		stream, err := r.js.Stream(ctx, name)
		if err != nil {
			return "", err
		}
		first, err := stream.GetLastMsgForSubject(ctx, subject)
		if err != nil {
			return "", err
		}
		return string(first.Data), nil
	})
}

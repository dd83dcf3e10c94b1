package receiver

import (
	"cmp"
	"context"
	"net/http"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/expr"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
)

// checkUnsignedHandshake ends the request if it is a provider's unsigned test of the endpoint's URL.
func (req *requestState) checkUnsignedHandshake() *Outcome {
	e := req.endpoint
	if e.provider.UnsignedHandshake != nil {
		req.response = e.provider.UnsignedHandshake(&req.signed)
	} else if e.rules.handshakes != nil && len(req.signed.Body) <= maxUnsignedHandshake {
		req.response = req.customHandshake(true)
	}
	switch {
	case req.response == nil:
		return nil
	case req.response.Status == http.StatusForbidden:
		return badHandshake
	default:
		return handshake
	}
}

type handshakeRule struct {
	when     *expr.Condition
	response *expr.Text
	unsigned bool
}

// customHandshake returns the response of the first rule in spec.custom.handshakes that applies, or nil if no rule applies.
// A rule whose condition cannot be evaluated does not apply.
func (req *requestState) customHandshake(unsigned bool) *provider.Response {
	input := req.exprInput(req.signed.ContentType(), req.signed.Body)
	for _, rule := range req.endpoint.rules.handshakes {
		if rule.unsigned != unsigned {
			continue
		}
		if applies, _ := rule.when.Eval(input); applies && rule.response == nil {
			return provider.EmptyResponse
		} else if applies {
			text, _ := req.evaluate("custom.handshakes", rule.response, input, "")
			return provider.Echo(text)
		}
	}
	return nil
}

// handleHandshake does the work that some handshakes need in addition to their response. It either visits a confirmation
// URL, or passes a token on to the controller.
func (req *requestState) handleHandshake() *Outcome {
	req.setDeadline()
	switch e := req.endpoint; {
	case req.response == nil:
	case req.response.ConfirmURL != "":
		ctx, cancel := context.WithDeadline(req.request.Context(), req.deadline)
		defer cancel()
		confirmation, err := e.credentials.Remote.Fetch(ctx, req.response.ConfirmURL, nil)
		req.problem = cmp.Or(err, confirmation.Err())
		if req.problem != nil {
			return unconfirmed
		}
	// Anyone can send a token, so a token is passed on only while a secret of the endpoint is missing.
	case req.response.OfferedToken != "" && e.SecretsMissing:
		if !e.tokenLimiter.Allow() {
			return overloaded
		}
		req.problem = req.publishHandshakeToken()
		if req.problem != nil {
			return natsUnavailable
		}
	}
	return handshake
}

// publishHandshakeToken returns nil when NATS has received the token. No stream stores messages with this subject.
func (req *requestState) publishHandshakeToken() error {
	subject, token := wire.HandshakeTokenSubject(req.endpoint.Namespace, req.endpoint.Name), []byte(req.response.OfferedToken)
	conn := req.receiver.js.Conn()
	_, err := publisher.Call(req.receiver.publisher, req.attemptTimeout(), func(ctx context.Context) (any, error) {
		if err := conn.Publish(subject, token); err != nil {
			return nil, err
		}
		return nil, conn.FlushWithContext(ctx)
	})
	return err
}

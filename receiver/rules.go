package receiver

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/expr"
)

// rules has an endpoint's compiled CEL expressions. An expression that the endpoint does not set is nil.
type rules struct {
	id, eventType, resource, sequence *expr.Text
	filter, require                   *expr.Condition
	handshakes                        []handshakeRule
	// hasCEL is false if the endpoint has no expression at all.
	hasCEL bool
}

// loadRules compiles the endpoint's expressions, and returns the first error.
func (e *endpoint) loadRules() (first error) {
	record := func(field, source string, err error) {
		e.rules.hasCEL = e.rules.hasCEL || source != ""
		if err != nil && first == nil {
			first = fmt.Errorf("spec.%s: %w", field, err)
		}
	}
	text := func(field, source string) *expr.Text {
		compiled, err := expr.NewText(source)
		record(field, source, err)
		return compiled
	}
	condition := func(field, source string) *expr.Condition {
		compiled, err := expr.NewCondition(source)
		record(field, source, err)
		return compiled
	}
	r, event := &e.rules, e.Rules.Event
	r.id, r.eventType = text("event.id", event.ID), text("event.type", event.Type)
	r.resource, r.sequence = text("event.resource", event.Resource), text("event.sequence", event.Sequence)
	r.filter, r.require = condition("filter", e.Rules.Filter), condition("require", e.Rules.Require)
	for i, h := range e.Rules.Handshakes {
		field := fmt.Sprintf("custom.handshakes[%d].", i)
		r.handshakes = append(r.handshakes, handshakeRule{condition(field+"when", h.When), text(field+"answer", h.Answer), h.Unsigned})
	}
	return first
}

// exprInput returns the input for the endpoint's expressions, or nil if the endpoint has no expressions.
func (req *requestState) exprInput(contentType string, payload []byte) *expr.Input {
	if !req.endpoint.rules.hasCEL {
		return nil
	}
	if req.exprRequest == nil {
		req.exprRequest = &expr.Request{Header: req.request.Header, RawQuery: req.signed.RawQuery, IsHidden: req.endpoint.provider.IsCredential}
	}
	return &expr.Input{Request: req.exprRequest, ContentType: contentType, Payload: payload}
}

// errIgnored means that spec.eventTypes or spec.filter excludes an event.
var errIgnored = errors.New("ignored")

// applyRules sets an event's attributes from the endpoint's rules, and decides whether the event is stored. It returns
// errIgnored for an event that is filtered out, and any other error for a malformed event.
// An expression that cannot be evaluated never causes an event to be dropped.
func (req *requestState) applyRules(event *Event) error {
	e, input, typeIsKnown := req.endpoint, req.exprInput(event.ContentType, event.Payload), true
	if e.rules.hasCEL {
		event.ID, _ = req.evaluate("event.id", e.rules.id, input, event.ID)
		event.Type, typeIsKnown = req.evaluate("event.type", e.rules.eventType, input, event.Type)
		event.Resource, _ = req.evaluate("event.resource", e.rules.resource, input, event.Resource)
		event.Sequence, _ = req.evaluate("event.sequence", e.rules.sequence, input, "")
		if e.rules.id != nil {
			event.Scope, event.DerivedID = "", ""
		}
		if e.rules.eventType != nil {
			event.Action = ""
		}
	}
	if e.provider.Require != nil {
		if err := e.provider.Require(&req.signed, event); err != nil {
			return err
		}
	}
	if wanted := e.Rules.EventTypes; len(wanted) > 0 && typeIsKnown {
		actual := wire.EventType(event.Type, event.Action)
		if !slices.ContainsFunc(wanted, func(wanted string) bool { return wire.CoversType(wanted, actual) }) {
			return errIgnored
		}
	}
	if e.rules.filter != nil {
		if keep, err := e.rules.filter.Eval(input); err != nil {
			req.recordRuleFailure("filter", err)
		} else if !keep {
			return errIgnored
		}
	}
	if e.rules.require != nil {
		if isTrue, err := e.rules.require.Eval(input); err != nil {
			return fmt.Errorf("spec.require fails: %w", err)
		} else if !isTrue {
			return errors.New("spec.require is false")
		}
	}
	return nil
}

// evaluate returns the value of an expression, or fromProvider if there is no expression. If the evaluation fails,
// it records the failure and returns false.
func (req *requestState) evaluate(field string, rule *expr.Text, input *expr.Input, fromProvider string) (string, bool) {
	if rule == nil {
		return fromProvider, true
	}
	value, err := rule.Eval(input)
	if err != nil {
		req.recordRuleFailure(field, err)
	}
	return value, err == nil
}

// RuleFailure is an expression that could not be evaluated for some of a request's events.
type RuleFailure struct {
	Field  string
	Err    error
	Events int
}

func (req *requestState) recordRuleFailure(field string, err error) {
	if i := slices.IndexFunc(req.ruleFailures, func(f RuleFailure) bool { return f.Field == field }); i >= 0 {
		req.ruleFailures[i].Events++
	} else {
		req.ruleFailures = append(req.ruleFailures, RuleFailure{field, err, 1})
	}
}

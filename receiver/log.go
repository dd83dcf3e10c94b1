package receiver

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

const idsPerLine = 100

// logOutcome writes a request's outcome to the process's log.
func (o *observer) logOutcome(req *requestState, outcome *Outcome) {
	for _, failure := range req.ruleFailures {
		if o.acceptedLines.AllowN(req.started, 1) {
			o.log.Warn("an expression failed, and the event is kept",
				"namespace", req.endpoint.Namespace, "endpoint", req.endpoint.Name, "field", failure.Field, "error", failure.Err)
		}
	}
	switch {
	case outcome.Status == http.StatusOK && outcome != storedUnchecked:
		if o.log.Enabled(context.Background(), slog.LevelDebug) && o.acceptedLines.AllowN(req.started, 1) {
			o.writeLine(slog.LevelDebug, req, outcome, req.events[:min(len(req.events), idsPerLine)])
		}
	case req.verified && outcome.Result != ResultRejected:
		// These lines are never rate-limited, because an operator needs the ids to have the refused events sent again.
		events := req.allEvents()
		for from := 0; from == 0 || from < len(events); from += idsPerLine {
			o.writeLine(slog.LevelWarn, req, outcome, events[from:min(from+idsPerLine, len(events))])
		}
	case o.unverifiedLines.AllowN(req.started, 1):
		o.writeLine(slog.LevelInfo, req, outcome, req.events[:min(len(req.events), 1)])
	}
}

func (o *observer) writeLine(level slog.Level, req *requestState, outcome *Outcome, events []Event) {
	var line []slog.Attr
	add := func(key, value string) {
		if value != "" {
			line = append(line, slog.String(key, strings.Clone(wire.Bounded(value))))
		}
	}
	e := req.endpoint
	if e != nil {
		add("namespace", e.Namespace)
		add("endpoint", e.Name)
	} else {
		add("path", req.request.URL.Path)
	}
	add("reason", outcome.Reason)
	if len(events) == 1 {
		add("id", events[0].ID)
		add("subject", e.subjectOf(&events[0]))
	} else if len(events) > 1 {
		ids := make([]string, len(events))
		for i, event := range events {
			ids[i] = wire.Bounded(event.ID)
		}
		line = append(line, slog.String("ids", strings.Join(ids, " ")))
	}
	if req.problem != nil {
		add("error", req.problem.Error())
	}
	keptIn, notKept := req.keeping.describe()
	add("keptIn", keptIn)
	add("notKept", notKept)
	if !req.verified && outcome.Result == ResultRefused {
		add("unverifiedID", req.claimedEvent().ID)
	}
	if !req.verified {
		add("from", req.sender.String())
	}
	o.log.LogAttrs(context.Background(), level, string(outcome.Result), line...)
}

package provider

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"

	"github.com/hookjet/hookjet/internal/provider/content"
)

// Slack sends events as JSON, interactions as JSON inside a form, and slash commands as a plain form.
var slack = &Provider{
	Name:              "slack",
	Secret:            "The signing secret",
	Checked:           ByLibrary,
	Scheme:            slackScheme("X-Slack-Signature", "X-Slack-Request-Timestamp"),
	CredentialFields:  []string{"token", "response_url", "response_urls"},
	Deadline:          3 * time.Second,
	ID:                inBody("event_id", "trigger_id"),
	Scope:             inBody("api_app_id"), // Two apps can receive one message with the same id.
	Type:              inBody("event.type", "type"),
	Time:              inBody("event_time"),
	FormField:         "payload",
	Refine:            refineSlashCommand,
	UnsignedHandshake: respondToSlackCertificateCheck,
	Handshake:         respondToSlackChallenge,
	Restore:           restoreSlackForm,
	Retries:           RetriesBriefly,
	Sample: Sample{
		IDPrefix: "Ev", Type: "app_mention", BodyOf: slackSample,
		Body: `{"type":"event_callback","team_id":"TSAMPLE","event_id":$id,"event_time":$unix,"event":{"type":$type}}`,
	},
	Behaviour: Behaviour{
		UniqueWithin: "`event_id` is unique for one app. Users report that two apps can get the same `event_id` for one message.",
		NewContent:   "We could not confirm this, and we found no report of it.",
		InRetry:      "Yes. A retry has the same `event_id`, and the header `X-Slack-Retry-Num`.",
		OtherRequests: "Slack sends a URL challenge, unsigned `ssl_check` forms and rate limit notices. " +
			"Commands and interactions come as forms, if you give them this URL.",
		Retries: "Slack retries events three times in about 6 minutes. " +
			"With the Delayed Events setting, it then retries every hour for 24 hours.",
		Disables: "Slack disables events when more than 95% of attempts fail in one hour. " +
			"This does not apply to apps with fewer than 1,000 events per hour.",
	},
}

func refineSlashCommand(r *Request, _ *item, event *Event) {
	if event.Type != "" {
		return
	}
	if form := content.Form(r.ContentType(), r.Body, "command", "trigger_id"); form.Has("command") {
		event.ID, event.Type, event.Action = form.Get("trigger_id"), "slash_command", form.Get("command")
	}
}

func respondToSlackCertificateCheck(r *Request) *Response {
	mayBeCheck := len(r.Body) <= maxEcho && bytes.Contains(r.Body, []byte("ssl_check="))
	return emptyResponseIf(mayBeCheck && content.Form(r.ContentType(), r.Body).Get("ssl_check") == "1")
}

func respondToSlackChallenge(r *Request, event *Event) *Response {
	if event.Type == "url_verification" {
		return Echo(r.text("challenge"))
	}
	return nil
}

// slackInteractions lists the types that Slack always sends inside a form.
var slackInteractions = []string{
	"block_actions", "block_suggestion", "dialog_cancellation", "dialog_submission", "dialog_suggestion", "interactive_message",
	"message_action", "shortcut", "view_closed", "view_submission",
}

// restoreSlackForm puts an interaction in a form, even if the packaging was not stored.
func restoreSlackForm(event *Stored) {
	if slices.Contains(slackInteractions, event.Type) && event.ContentType == content.JSONType {
		event.Packaging = InForm
	}
}

// slackSample returns the template of a slash command or an interaction.
func slackSample(eventType string) string {
	if command, isCommand := strings.CutPrefix(wire.EventType(eventType, ""), "slash_command"); isCommand {
		return "team_id=TSAMPLE&command=%2F" + cmp.Or(strings.TrimPrefix(command, "."), "sample") + "&text=&trigger_id=$id"
	}
	if slices.Contains(slackInteractions, eventType) {
		return `{"type":$type,"team":{"id":"TSAMPLE"},"user":{"id":"USAMPLE"},"trigger_id":$id,"actions":[{"action_id":"sample"}]}`
	}
	return ""
}

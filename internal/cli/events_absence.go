package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/history"
)

// explainAbsence prints where a namespace has seen the id, and whether the event can still be stored. It runs when no stored event
// has the id.
func (g *getCommand) explainAbsence(command *cobra.Command, client apiclient.Client) error {
	request := apiclient.Get("requests", events.RequestQuery{IDs: g.query.IDs, Endpoint: g.query.Endpoint})
	requests, err := apiclient.Call[events.Page[history.Request]](command.Context(), client, request)
	if len(requests.Items) > 0 {
		command.PrintErrf("Namespace %s received the id in requests that stored no event:\n", client.Namespace)
		printTable(command.ErrOrStderr(), requestColumns, requests.Items, requestRow)
	}
	wasKeptIn := func(store wire.RecoverySource) bool {
		return slices.ContainsFunc(requests.Items, func(r history.Request) bool { return r.KeptIn == string(store) })
	}
	if wasKeptIn(wire.RecoveredFromSpool) {
		command.PrintErrln("A receiver put the event in its spool, and stores it as soon as NATS accepts it.",
			"If the receiver has dropped the event instead, its log has the id.")
	}

	filter := events.QuarantineFilter{IDs: g.query.IDs, Endpoint: g.query.Endpoint}
	quarantined, quarantineErr := findQuarantined(command.Context(), client, filter)
	if len(quarantined.Items) > 0 {
		command.PrintErrf("These requests in the quarantine of namespace %s claim the id:\n", client.Namespace)
		printTable(command.ErrOrStderr(), quarantineColumns, quarantined.Items, quarantineRow)
		if quarantined.Next != "" {
			command.PrintErrln(olderClaimsNote)
		}
		command.PrintErrln("If one is authentic, hookjet stores its event when you correct the Secret or the rule; see hookjet quarantine show.")
	} else if quarantineErr == nil && wasKeptIn(wire.RecoveredFromQuarantine) {
		command.PrintErrln("No request in the quarantine claims the id any more.")
	}

	request = apiclient.Get("dead-letters", events.Selection{IDs: g.query.IDs})
	deadLetters, deadLetterErr := apiclient.Call[events.Page[events.DeadLetter]](command.Context(), client, request)
	if len(deadLetters.Items) > 0 {
		command.PrintErrf("The event has a dead letter in namespace %s; see hookjet dlq show.\n", client.Namespace)
	}
	return cmp.Or(err, quarantineErr, deadLetterErr)
}

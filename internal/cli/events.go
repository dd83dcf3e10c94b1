package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
)

func newEvents() *cobra.Command {
	command := &cobra.Command{Use: "events", Short: "Find events, see what happened to them, and replay or erase them"}
	return addAPIGroup(command,
		newEventsList, newEventsGet, newEventsTail, newEventsExport, newEventsRequests, newEventsAttempts, newEventsReplay, newEventsRetry,
		newEventsErase)
}

func addSubscriptionFlag(command *cobra.Command) *string {
	name := command.Flags().String("subscription", "", "`name` of the subscription")
	_ = command.MarkFlagRequired("subscription") // This fails only for an unknown flag.
	return name
}

func newEventsReplay(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "replay --subscription NAME (ID... | --type TYPE | --since TIME | --all)",
		Short: "Give acknowledged events to a subscription again",
		Long: `Give the selected events to a subscription again, for example after it has acknowledged them by mistake.
If a selected event is still pending or has a dead letter, the application can receive the event twice.
Events from before the subscription's startFrom are included only if --since selects them.`,
		Example: "  hookjet events replay --subscription billing --type invoice --since 2h",
	}
	resume := func(last events.BulkProgress) string { return fmt.Sprintf("add --after %d to continue", last.After) }
	bulk := &bulkCommand{apiFlags: api, verb: "replay", pastVerb: "Replayed", noun: "event", resume: resume}
	name := addSubscriptionFlag(command)
	addSelectionFlags(command, &bulk.addRequest(command).Selection, "received")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return bulk.run(command, subscriptionPath(*name)+"/replay")
	}
	return command
}

func newEventsRetry(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "retry --subscription NAME",
		Short: "Retry a subscription's pending events now",
		Long: `Start the next attempt of each unacknowledged event now, for example after you have fixed the application.
An event that the application is processing at this moment is also delivered again.`,
		Example: "  hookjet events retry --subscription billing",
		Args:    cobra.NoArgs,
	}
	name := addSubscriptionFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		request := apiclient.Post(subscriptionPath(*name)+"/retry", nil)
		result, err := apiclient.Call[management.RetryResult](command.Context(), api.client, request)
		if err != nil {
			return err
		}
		return printResult(command, *api.output, result, func(out io.Writer) {
			fmt.Fprintf(out, "Retrying %s now.\n", pluralize(result.Events, "event"))
		})
	}
	return command
}

package cli

import "github.com/spf13/cobra"

func newDLQ() *cobra.Command {
	command := &cobra.Command{Use: "dlq", Short: "List, show, replay or discard dead letters"}
	return addAPIGroup(command, newDLQList, newDLQErrors, newDLQShow, newDLQReplay, newDLQDiscard)
}

func newDLQReplay(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "replay (ID... | --type TYPE | --since TIME | --error TEXT | --all)",
		Short: "Give dead letters to their subscriptions again",
		Long: `Give each dead letter only to the subscription for which the event failed, with a new retry schedule.
hookjet removes a dead letter after it has stored the event again, so you can run an interrupted replay again.`,
		Example: "  hookjet dlq replay evt_1\n  hookjet dlq replay --subscription billing --all --rate 200\n" +
			"  hookjet dlq replay --subscription billing --to invoicing",
	}
	bulk := &bulkCommand{apiFlags: api, verb: "replay", pastVerb: "Replayed", noun: "dead letter", resume: rerunHint}
	request := bulk.addRequest(command)
	addDeadLetterFlags(command, &request.Selection)
	command.Flags().StringVar(&request.To, "to", "", "give the dead letters of --subscription to this `subscription`, for example after a rename")
	command.RunE = func(command *cobra.Command, _ []string) error {
		// --subscription and --to together say which dead letters are meant, so --all is not required.
		request.All = request.All || request.To != "" && !request.IsNarrow()
		return bulk.run(command, "dead-letters/replay")
	}
	return command
}

func newDLQDiscard(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "discard (ID... | --type TYPE | --since TIME | --error TEXT | --all)",
		Short:   "Delete dead letters without delivering them",
		Example: "  hookjet dlq discard evt_1\n  hookjet dlq discard --type charge --until 24h --yes",
	}
	bulk := &bulkCommand{apiFlags: api, verb: "discard", pastVerb: "Discarded", noun: "dead letter", resume: rerunHint}
	addDeadLetterFlags(command, &bulk.addRequest(command).Selection)
	bulk.runAsDiscard(command, "dead-letters/discard")
	return command
}

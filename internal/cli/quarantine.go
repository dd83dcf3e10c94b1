package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/events"
)

func newQuarantine() *cobra.Command {
	command := &cobra.Command{
		Use:   "quarantine",
		Short: "List, show, retry or discard the requests that did not verify",
		Long: `The quarantine keeps the requests that matched no secret or failed spec.require.
hookjet verifies them again by itself whenever an endpoint or its Secret changes.
Anyone can send such a request, so its id and its type are only claims.`,
	}
	return addAPIGroup(command, newQuarantineList, newQuarantineUsage, newQuarantineShow, newQuarantineRetry, newQuarantineDiscard)
}

func addQuarantineFlags(command *cobra.Command, filter *events.QuarantineFilter) {
	addEndpointFilterFlag(command, &filter.Endpoint)
	addIDFlag(command, &filter.IDs)
	addTimeFlags(command, &filter.Since, &filter.Until, "received")
	flags := command.Flags()
	flags.Lookup("id").Usage = "select the requests that claim this `id`, like an argument; may be repeated"
	flags.Uint64Var(&filter.Sequence, "sequence", 0, "select only the request with this `number`, as quarantine list shows it")
	flags.StringVar(&filter.Reason, "reason", "", "select only the requests that were quarantined for this reason")
	flags.StringVar((*string)(&filter.Sender), "sender", "", "select only the requests of this `class` of sender: known or stranger")
	completeValues(command, "reason", events.QuarantineReasons)
	completeValues(command, "sender", []string{string(events.KnownSender), string(events.Stranger)})
}

// newQuarantineJob adds the flags of a retry or a discard to a command.
func newQuarantineJob(api *apiFlags, command *cobra.Command, verb, pastVerb string) *bulkCommand {
	job := new(events.QuarantineJob)
	bulk := &bulkCommand{
		apiFlags: api, job: job, verb: verb, pastVerb: pastVerb, noun: "quarantined request", filters: "--sender or --since", resume: rerunHint,
	}
	addQuarantineFlags(command, &job.QuarantineFilter)
	bulk.addFlags(command, &job.All, &job.DryRun)
	return bulk
}

func newQuarantineRetry(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "retry (ID... | --sequence N | --sender CLASS | --since TIME | --all)",
		Short: "Verify quarantined requests again",
		Long: `Verify requests again with the endpoint's current secrets and rules, and store the events of those that pass.
No flag skips the verification. The exit code is 1 if a selected request stays in the quarantine.`,
		Example: "  hookjet quarantine retry evt_1\n  hookjet quarantine retry --endpoint github --all",
	}
	bulk := newQuarantineJob(api, command, "retry", "Retried")
	command.RunE = func(command *cobra.Command, _ []string) error { return bulk.run(command, "quarantine/retry") }
	return command
}

// printRetryResults prints what has become of the requests of a retry. It prints nothing for another operation.
func printRetryResults(out io.Writer, last events.BulkProgress) {
	for _, result := range []struct {
		name  string
		count int
	}{
		{"Stored", last.Results.Stored},
		{"Already stored", last.Results.Duplicate},
		{"Ignored by the endpoint's rules", last.Results.Ignored},
		{"Dead-lettered as malformed", last.Results.DeadLettered},
		{"Deleted as too old", last.Results.Expired},
	} {
		if result.count > 0 {
			fmt.Fprintf(out, "%s: %d.\n", result.name, result.count)
		}
	}
	for _, staying := range last.Staying {
		fmt.Fprintf(out, "Left %d in the quarantine: %s.\n", staying.Count, wire.Printable(staying.Reason))
	}
}

func newQuarantineDiscard(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "discard (ID... | --sequence N | --sender CLASS | --since TIME | --all)",
		Short:   "Delete quarantined requests without storing their events",
		Example: "  hookjet quarantine discard --sequence 7\n  hookjet quarantine discard --sender stranger --yes",
	}
	newQuarantineJob(api, command, "discard", "Discarded").runAsDiscard(command, "quarantine/discard")
	return command
}

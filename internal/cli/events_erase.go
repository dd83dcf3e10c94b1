package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/erase"
)

func newEventsErase(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "erase ID...",
		Short: "Erase every copy of some events, for a data-protection request",
		Long: `Erase events of this namespace's endpoints, with their replays, large bodies, recorded HTTP attempts and
quarantined copies, and with their dead letters in all namespaces. A pending event is never delivered.
The ids stay known for the endpoint's dedupe.ttl, so an event that is sent again in that time is a duplicate.
After a failure, run the same command again.`,
		Example: "  hookjet events erase evt_1 evt_2 --dry-run\n  hookjet events erase evt_1 evt_2 --yes",
		Args:    cobra.MinimumNArgs(1),
	}
	var request erase.ErasureRequest
	flags := command.Flags()
	flags.StringVar(&request.Endpoint, "endpoint", "", "erase only the events of the endpoint with this `name`")
	flags.BoolVar(&request.DryRun, "dry-run", false, "count the copies without changing anything")
	flags.BoolVar(&request.AllowOffline, "allow-offline", false, "erase although a NATS server is offline, and may keep the events in its files")
	yes := flags.BoolP("yes", "y", false, "do not ask for confirmation")

	command.RunE = func(command *cobra.Command, ids []string) error {
		request.IDs = ids
		if !*yes && !request.DryRun {
			if err := confirmErasure(command, api, request); err != nil {
				return err
			}
		}
		report, err := requestErasure(command, api, request)
		if err != nil && command.Context().Err() != nil {
			return errors.New("interrupted; run the same command again to finish the erasure")
		}
		if err != nil {
			return err
		}
		return finishErasure(command, api, report, request.DryRun)
	}
	return command
}

func requestErasure(command *cobra.Command, api *apiFlags, request erase.ErasureRequest) (erase.ErasureReport, error) {
	return apiclient.Call[erase.ErasureReport](command.Context(), api.client, apiclient.Post("events/erase", request))
}

// confirmErasure shows what a request would erase, and returns an error unless the user agrees.
func confirmErasure(command *cobra.Command, api *apiFlags, request erase.ErasureRequest) error {
	request.DryRun = true
	found, err := requestErasure(command, api, request)
	if err != nil {
		return err
	}
	if len(found.Events) == 0 {
		return finishErasure(command, api, found, false)
	}
	printErasure(command.ErrOrStderr(), found)
	if !askYesNo(command, fmt.Sprintf("Permanently erase %s of namespace %s?", pluralize(len(found.Events), "event"), api.client.Namespace)) {
		return errors.New("nothing was erased; type y, or pass --yes")
	}
	return nil
}

// finishErasure prints a report. It returns an error if the erasure is incomplete, or if an id has no copy.
func finishErasure(command *cobra.Command, api *apiFlags, report erase.ErasureReport, isDryRun bool) error {
	err := printResult(command, *api.output, report, func(out io.Writer) {
		printErasure(out, report)
		if isDryRun {
			fmt.Fprintf(out, "Would erase %s.\n", pluralize(len(report.Events), "event"))
		} else if report.Error == "" {
			fmt.Fprintf(out, "Erased %s.\n", pluralize(len(report.Events), "event"))
		}
	})
	switch {
	case err != nil:
		return err
	case report.Error != "":
		return fmt.Errorf("the erasure is incomplete: %s; run the same command again to continue", report.Error)
	case len(report.NotFound) > 0:
		return errNegativeResult
	default:
		return nil
	}
}

func printErasure(out io.Writer, report erase.ErasureReport) {
	if len(report.Events) > 0 {
		table := newTable(out)
		writeRow(table, "ID", "ENDPOINT", "STORED", "REPLAYS", "DEAD LETTERS", "LARGE BODIES", "ATTEMPTS", "QUARANTINED")
		for _, e := range report.Events {
			deadLetters := strconv.Itoa(e.DeadLetters)
			if e.ForeignDeadLetters > 0 {
				deadLetters += fmt.Sprintf(" (%d in other namespaces)", e.ForeignDeadLetters)
			}
			writeRow(table, e.ID, e.Endpoint, strconv.Itoa(e.Stored), strconv.Itoa(e.Replays), deadLetters,
				strconv.Itoa(e.LargeBodies), strconv.Itoa(e.Attempts), strconv.Itoa(e.Quarantined))
		}
		_ = table.Flush()
		fmt.Fprintln(out)
	}
	for _, id := range report.NotFound {
		fmt.Fprintf(out, "No copy of %.80q is stored for this namespace's endpoints. It may have been erased or retired.\n", id)
	}
	for _, warning := range report.Warnings {
		fmt.Fprintf(out, "Warning: %s.\n", wire.Printable(warning))
	}
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

func newBackfill() *cobra.Command {
	command := &cobra.Command{
		Use:   "backfill --endpoint NAME [--since 48h] [--dry-run]",
		Short: "Ask the provider which events never arrived, and fetch them now",
		Long: `Ask the provider which events never arrived, and fetch them now. The endpoint needs spec.backfill.

The dispatchers already do this at every interval. This command also checks earlier deliveries again, and gives each
missing event one more attempt. It never goes back beyond the endpoint's creation, its dedupe.ttl or the provider's
retention. It fetches for 30 seconds at most, and leaves the remaining events to the dispatchers.`,
		Example: "  hookjet backfill --endpoint github --since 48h --dry-run\n  hookjet backfill --endpoint github --since 48h",
	}
	api, flags := addAPIFlags(command), command.Flags()
	api.output = addOutputFlag(command, flags)
	var request backfills.BackfillRequest
	endpoint := flags.String("endpoint", "", "the endpoint's `name`")
	flags.Var((*timeFlag)(&request.Since), "since", "check deliveries since this time: RFC 3339, or 48h for two days ago (default: as far back as possible)")
	flags.BoolVar(&request.DryRun, "dry-run", false, "list the missing events without fetching them")
	_ = command.MarkFlagRequired("endpoint") // The flag exists.
	api.addFilterCompletions(command)

	command.RunE = func(command *cobra.Command, _ []string) error {
		post := apiclient.Post("endpoints/"+url.PathEscape(*endpoint)+"/backfill", request)
		report, err := apiclient.Call[backfills.BackfillReport](command.Context(), api.client, post)
		if err == nil {
			err = printResult(command, *api.output, report, func(out io.Writer) { printBackfill(out, report, request) })
		}
		switch {
		case err != nil:
			return err
		case report.Error != "":
			return errors.New(report.Error)
		case countResults(report)[backfills.Failed] > 0:
			return errNegativeResult
		default:
			return nil
		}
	}
	return command
}

func countResults(report backfills.BackfillReport) map[backfills.Result]int {
	counts := map[backfills.Result]int{backfills.Waiting: report.Missing - len(report.Events)}
	for _, event := range report.Events {
		counts[event.Result]++
	}
	return counts
}

func printBackfill(out io.Writer, report backfills.BackfillReport, request backfills.BackfillRequest) {
	if len(report.Events) > 0 {
		table := newTable(out)
		writeRow(table, "ID", "TYPE", "SENT", "STATUS", "RESULT")
		for _, event := range report.Events {
			status := ""
			if event.Status != 0 {
				status = strconv.Itoa(event.Status)
			}
			writeRow(table, event.ID, event.Type, timestamp(event.SentAt), status, string(event.Result))
		}
		_ = table.Flush()
		fmt.Fprintln(out)
	}
	if report.Error == "" {
		fmt.Fprintf(out, "Found %s from %s to %s.\n", pluralize(report.Missing, "missing event"), timestamp(report.Since), timestamp(report.Until))
		if !request.Since.IsZero() && report.Since.After(request.Since) {
			fmt.Fprintln(out, "Earlier deliveries are beyond the endpoint's creation, its dedupe.ttl or the provider's list.")
		}
	}
	if request.DryRun {
		if report.Missing > 0 {
			fmt.Fprintf(out, "Would fetch %s.\n", pluralize(report.Missing, "event"))
		}
		return
	}
	counts := countResults(report)
	for _, line := range []struct {
		result backfills.Result
		format string
	}{
		{backfills.Fetched, "Fetched %s.\n"},
		{backfills.Requested, "The provider will send %s again.\n"},
		{backfills.Skipped, "Skipped %s that a rule excludes, or that arrived meanwhile.\n"},
		{backfills.Failed, "Could not fetch %s.\n"},
		{backfills.Waiting, "The dispatchers will fetch %s later.\n"},
	} {
		if counts[line.result] > 0 {
			fmt.Fprintf(out, line.format, pluralize(counts[line.result], "event"))
		}
	}
}

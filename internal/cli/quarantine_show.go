package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
)

// maxSameClaim is how many requests with the same claimed id a command prints. A stranger can send any number of them.
const maxSameClaim = 10

const olderClaimsNote = "Older requests also claim that id; hookjet quarantine list shows them."

// findQuarantined returns the newest requests that a filter selects.
func findQuarantined(
	ctx context.Context, client apiclient.Client, filter events.QuarantineFilter,
) (events.Page[events.QuarantinedRequest], error) {
	query := events.QuarantineQuery{QuarantineFilter: filter, Paging: events.Paging{Limit: maxSameClaim}}
	return apiclient.Call[events.Page[events.QuarantinedRequest]](ctx, client, apiclient.Get("quarantine", query))
}

func newQuarantineShow(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "show (ID | --sequence N)",
		Aliases: []string{"get"},
		Short:   "Show a quarantined request, with its signatures and tokens hidden",
		Long: `Show the requests that claim an id, or the request that has a sequence.
Signatures and tokens are always hidden, in the headers, in the query and in the body.`,
		Example: "  hookjet quarantine show evt_1\n  hookjet quarantine show --sequence 7 --payload > body.json",
	}
	var filter events.QuarantineFilter
	addQuarantineFlags(command, &filter)
	payloadOnly := addPayloadFlag(command)
	command.Flags().Lookup("payload").Usage = "print only the body, decompressed and with its signatures and tokens hidden"

	command.RunE = func(command *cobra.Command, _ []string) error {
		if len(filter.IDs) != 1 && filter.Sequence == 0 {
			return errors.New("pass one claimed id, or --sequence; hookjet quarantine list shows both")
		}
		page, err := findQuarantined(command.Context(), api.client, filter)
		switch {
		case err != nil:
			return err
		case len(page.Items) == 0:
			return fmt.Errorf("the quarantine of namespace %s has no such request; if it has verified, see hookjet events get", api.client.Namespace)
		case *payloadOnly && len(page.Items) > 1:
			return errors.New("several requests claim that id; select one request with --sequence")
		case *payloadOnly:
			return writePayload(command, api.client, quarantinedPath(page.Items[0]))
		}
		for i, request := range page.Items {
			if i > 0 && *api.output == asText {
				fmt.Fprintln(command.OutOrStdout())
			}
			if err := showQuarantined(command, api, request); err != nil {
				return err
			}
		}
		if page.Next != "" {
			command.PrintErrln(olderClaimsNote)
		}
		return nil
	}
	return command
}

func quarantinedPath(request events.QuarantinedRequest) string {
	return fmt.Sprint("quarantine/", request.Sequence)
}

func showQuarantined(command *cobra.Command, api *apiFlags, request events.QuarantinedRequest) error {
	content, err := fetchContent(command, api.client, quarantinedPath(request))
	if err != nil {
		return err
	}
	result := struct {
		events.QuarantinedRequest
		*events.Content
	}{request, content}
	return printResult(command, *api.output, result, func(out io.Writer) {
		table := newTable(out)
		writeField(table, "Sequence", fmt.Sprint(request.Sequence))
		writeField(table, "Endpoint", request.Namespace+"/"+request.Endpoint)
		writeField(table, "Received", timestampWithAge(request.Time))
		writeField(table, "Reason", request.Reason)
		writeField(table, "From", fmt.Sprintf("%s (%s)", request.From, request.Sender))
		writeField(table, "Claimed id", request.ClaimedID)
		writeField(table, "Claimed type", request.ClaimedType)
		_ = table.Flush() // This fails only if the output is closed.
		printContent(out, content)
	})
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
)

// getCommand implements `hookjet events get`. It prints what happened to each stored event that has a given id.
type getCommand struct {
	*apiFlags
	query         events.EventQuery
	allNamespaces bool
	payloadOnly   *bool
	found         int
}

func newEventsGet(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "get ID",
		Aliases: []string{"describe", "show"},
		Short:   "Show whether an event arrived, and what happened to it",
		Example: "  hookjet events get evt_1\n  hookjet events get evt_1 --payload > event.json",
	}
	g := &getCommand{apiFlags: api, payloadOnly: addPayloadFlag(command)}
	addEndpointFilterFlag(command, &g.query.Endpoint)
	addIDFlag(command, &g.query.IDs)
	addAllNamespacesFlag(command, &g.allNamespaces)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if len(g.query.IDs) != 1 {
			return errors.New("pass one event id, as the provider shows it")
		}
		err := g.forEachNamespace(command, g.allNamespaces, func(client apiclient.Client) error { return g.search(command, client) })
		if err == nil && g.found == 0 {
			err = fmt.Errorf("no event with the id %q is stored in %s", g.query.IDs[0], g.describeScope(g.allNamespaces))
		}
		return err
	}
	return command
}

// search prints the events that have the id in one namespace.
func (g *getCommand) search(command *cobra.Command, client apiclient.Client) error {
	page, err := apiclient.Call[events.Page[events.Event]](command.Context(), client, apiclient.Get("events", g.query))
	if err == nil && len(page.Items) == 0 {
		return g.explainAbsence(command, client)
	}
	for _, event := range page.Items {
		g.found++
		if *g.payloadOnly && (g.found > 1 || len(page.Items) > 1) {
			return errors.New("several events have that id; select one event with -n and --endpoint")
		}
		if err := g.printEvent(command, client, fmt.Sprintf("events/%s/%d", url.PathEscape(event.Stream), event.Sequence)); err != nil {
			return err
		}
	}
	return err
}

func (g *getCommand) printEvent(command *cobra.Command, client apiclient.Client, path string) error {
	if *g.payloadOnly {
		return writePayload(command, client, path)
	}
	detail, err := apiclient.Call[events.EventDetail](command.Context(), client, apiclient.Get(path, nil))
	if err != nil {
		return err
	}
	content, err := fetchContent(command, client, path)
	if err != nil {
		return err
	}
	result := struct {
		events.EventDetail
		*events.Content
	}{detail, content}
	return printResult(command, *g.output, result, func(out io.Writer) {
		if g.found > 1 {
			fmt.Fprintln(out)
		}
		printEventDetail(out, detail)
		printContent(out, content)
	})
}

// recoveryDescriptions says in words from where an event was recovered.
var recoveryDescriptions = map[wire.RecoverySource]string{
	wire.RecoveredFromQuarantine: "from the quarantine",
	wire.RecoveredFromSpool:      "from a receiver's spool",
	wire.RecoveredByBackfill:     "by backfill from the provider's API",
}

func printEventDetail(out io.Writer, detail events.EventDetail) {
	table, duplicates := newTable(out), 0
	field := func(name, value string) { writeField(table, name, value) }
	for _, request := range detail.Requests {
		if request.Result == "duplicate" {
			duplicates++
		}
	}
	field("ID", detail.ID)
	field("Type", detail.Type)
	field("Endpoint", fmt.Sprintf("%s/%s (%s)", detail.Namespace, detail.Endpoint, detail.Provider))
	if how := cmp.Or(recoveryDescriptions[detail.Recovered], string(detail.Recovered)); how == "" {
		field("Received", timestampWithAge(detail.Time))
	} else {
		field("Received", timestampWithAge(detail.ReceivedAt))
		field("Recovered", how+", at "+timestampWithAge(detail.Time))
	}
	field("Stored as", fmt.Sprintf("%s #%d on %s", detail.Stream, detail.Sequence, detail.Subject))
	field("Duplicates", fmt.Sprint(duplicates))
	_ = table.Flush() // This fails only if the output is closed.
	if len(detail.Requests) > 0 {
		fmt.Fprintln(out, "\nOther requests with this id:")
		printTable(out, requestColumns, detail.Requests, requestRow)
	}
	if len(detail.Subscriptions) == 0 {
		fmt.Fprintln(out, "\nNo subscription of this namespace reads the endpoint.")
	}
	for _, status := range detail.Subscriptions {
		state := string(status.State)
		if status.DeadLetter != nil {
			state += " after " + pluralize(int(status.DeadLetter.Attempts), "attempt")
		}
		fmt.Fprintf(out, "\nSubscription %s: %s: %s\n", status.Subscription, state, wire.Printable(status.Detail))
		for _, at := range status.Replays {
			fmt.Fprintln(out, "  Replayed at", timestamp(at))
		}
		withoutEvent := func(cells []string) []string { return slices.Delete(slices.Clone(cells), 1, 3) }
		printTable(out, withoutEvent(attemptColumns), status.Attempts, func(a events.Delivery) []string { return withoutEvent(attemptRow(a)) })
	}
}

// printTable prints an indented table. If there are no items, it prints nothing.
func printTable[T any](out io.Writer, columns []string, items []T, row func(T) []string) {
	table := newTable(out)
	for i, item := range items {
		if i == 0 {
			fmt.Fprint(table, "  ")
			writeRow(table, columns...)
		}
		fmt.Fprint(table, "  ")
		writeRow(table, row(item)...)
	}
	_ = table.Flush() // This fails only if the output is closed.
}

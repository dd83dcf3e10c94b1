package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
)

// listCommand is a command that prints a list from the management API. It fetches and prints one page at a time, so its memory
// use does not depend on the length of the list.
type listCommand[T any] struct {
	*apiFlags
	// noun names the items, in the plural.
	noun    string
	columns []string
	row     func(T) []string
	// isClusterWide means that the list belongs to no namespace.
	isClusterWide bool
	// request builds the API request for one page.
	request func(events.Paging) (apiclient.Request, error)
	// notes, if set, returns lines about a namespace that are printed to standard error after the list.
	notes func(context.Context, apiclient.Client) ([]string, error)

	paging                        events.Paging
	all, allNamespaces, noHeaders bool
	count                         int
}

// addTo adds the paging flags to a command, and makes the command print the list.
func (l *listCommand[T]) addTo(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.IntVar(&l.paging.Limit, "limit", events.DefaultPageSize, "maximum number of items to list")
	flags.StringVar(&l.paging.After, "after", "", "continue from the cursor that the previous page printed")
	flags.BoolVar(&l.all, "all", false, "list all items")
	flags.BoolVar(&l.noHeaders, "no-headers", false, "do not print the column headings")
	command.MarkFlagsMutuallyExclusive("limit", "all")
	command.RunE = func(command *cobra.Command, _ []string) error { return l.run(command) }
	return command
}

// addToAllNamespaces does what addTo does, and also adds the flag --all-namespaces.
func (l *listCommand[T]) addToAllNamespaces(command *cobra.Command) *cobra.Command {
	addAllNamespacesFlag(l.addTo(command), &l.allNamespaces)
	command.MarkFlagsMutuallyExclusive("all-namespaces", "after")
	return command
}

func addAllNamespacesFlag(command *cobra.Command, all *bool) {
	command.Flags().BoolVarP(all, "all-namespaces", "A", false, "search every namespace that you may read")
}

// forEachNamespace calls visit with a client for the selected namespace. If all is true, it calls visit for every namespace,
// and skips the namespaces for which the API returns 404.
func (f *apiFlags) forEachNamespace(command *cobra.Command, all bool, visit func(apiclient.Client) error) error {
	if !all {
		return visit(f.client)
	}
	namespaces, err := listNames(command.Context(), f.client.In(""), "namespaces")
	for _, namespace := range namespaces {
		if err := visit(f.client.In(namespace)); err != nil && !hasStatus(err, http.StatusNotFound) {
			return fmt.Errorf("namespace %s: %w", namespace, err)
		}
	}
	return err
}

// describeScope says where a command has searched, for use in a message.
func (f *apiFlags) describeScope(allNamespaces bool) string {
	if allNamespaces {
		return "any namespace"
	}
	return scopeOf(f.client)
}

func scopeOf(client apiclient.Client) string {
	if client.Namespace == "" {
		return "the installation"
	}
	return "namespace " + client.Namespace
}

func (l *listCommand[T]) run(command *cobra.Command) error {
	if l.all {
		l.paging.Limit = events.MaxPageSize
	} else if l.paging.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	if l.isClusterWide {
		l.client = l.client.In("")
	}
	out := command.OutOrStdout()
	table := newTable(out)
	var notes []string
	err := l.forEachNamespace(command, l.allNamespaces, func(client apiclient.Client) error {
		if l.notes != nil {
			more, err := l.notes(command.Context(), client)
			if notes = append(notes, more...); err != nil {
				return err
			}
		}
		for paging := l.paging; ; _ = table.Flush() {
			request, err := l.request(paging)
			if err != nil {
				return err
			}
			page, err := apiclient.Call[events.Page[T]](command.Context(), client, request)
			for _, item := range page.Items {
				l.add(table, client.Namespace, item)
			}
			paging.After = page.Next
			if page.Next != "" && !l.all {
				notes = append(notes, fmt.Sprintf("There are more in %s: pass --after %s for the next page, or --all.", scopeOf(client), page.Next))
			}
			if page.Next == "" || !l.all {
				return err
			}
		}
	})
	if err = cmp.Or(err, table.Flush()); err != nil {
		return err
	}
	switch {
	case l.count == 0 && *l.output == asText:
		notes = append(notes, fmt.Sprintf("No %s found in %s that match.", l.noun, l.describeScope(l.allNamespaces)))
	case l.count == 0:
		fmt.Fprintln(out, "[]")
	case *l.output == asJSON:
		fmt.Fprintln(out, "\n]")
	}
	for _, note := range notes {
		command.PrintErrln(note)
	}
	return nil
}

// add prints one item in the selected output format.
func (l *listCommand[T]) add(table io.Writer, namespace string, item T) {
	printRow := func(first string, cells []string) {
		if l.allNamespaces {
			cells = append([]string{first}, cells...)
		}
		writeRow(table, cells...)
	}
	l.count++
	switch {
	case *l.output == asYAML:
		fmt.Fprintf(table, "%s", terminalYAML([]T{item}))
	case *l.output == asJSON && l.count == 1:
		fmt.Fprintf(table, "[\n%s", terminalJSON(item))
	case *l.output == asJSON:
		fmt.Fprintf(table, ",\n%s", terminalJSON(item))
	default:
		if l.count == 1 && !l.noHeaders {
			printRow("NAMESPACE", l.columns)
		}
		printRow(namespace, l.row(item))
	}
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 3, ' ', 0) }

// writeRow writes one table row. It shortens each cell and escapes control characters, so that text from a sender cannot break
// the table or control the terminal.
func writeRow(table io.Writer, cells ...string) {
	const width = 80
	safe := make([]string, len(cells))
	for i, text := range cells {
		if runes := []rune(text); len(runes) > width {
			text = string(runes[:width-1]) + "…"
		}
		safe[i] = cmp.Or(wire.Printable(text), "<none>")
	}
	fmt.Fprintln(table, strings.Join(safe, "\t"))
}

// writeField writes a name and its value as one table row, and escapes the control characters in the value.
func writeField(table io.Writer, name, value string) {
	fmt.Fprintf(table, "%s:\t%s\n", name, wire.Printable(value))
}

func age(of time.Time) string { return duration.HumanDuration(time.Since(of)) }

func timestamp(of time.Time) string { return of.UTC().Format(time.RFC3339) }

func timestampWithAge(of time.Time) string { return fmt.Sprintf("%s (%s ago)", timestamp(of), age(of)) }

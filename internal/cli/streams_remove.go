package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/management/streams"
)

// removalFlags holds the flags that purge and delete share.
type removalFlags struct{ dryRun, yes bool }

func addRemovalFlags(command *cobra.Command) *removalFlags {
	f := new(removalFlags)
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would be removed, and remove nothing")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask for confirmation")
	return f
}

// confirm prints the plan to standard error, and returns an error unless the user agrees. It prints the plan even with --yes, so that
// the log of a script shows what was lost.
func (f *removalFlags) confirm(command *cobra.Command, printPlan func(io.Writer), question string) error {
	printPlan(command.ErrOrStderr())
	if !f.yes && !askYesNo(command, question) {
		return errors.New("nothing was removed; type y, or pass --yes")
	}
	return nil
}

func newStreamsPurge(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "purge STREAM",
		Short: "Remove all messages of a stream, and keep the stream",
		Long: `Remove all messages of a stream, and keep the stream and its subscriptions.

The command first says how many events each subscription has not acknowledged. These events are lost, and do not become
dead letters. Messages that arrive after that count stay. The ids of purged events stay known, so a provider's resend
is a duplicate. You can purge events, dead letters, a quarantine or a request log.`,
		Example: "  hookjet streams purge HOOKJET_shop -n shop --dry-run\n  hookjet streams purge HOOKJET_DLQ_shop -n shop --yes",
		Args:    cobra.ExactArgs(1),
	}
	flags := addRemovalFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		// The route for administrators comes first, because it also knows deleted namespaces.
		client := api.client.In("")
		request := streams.PurgeRequest{StreamRef: streams.StreamRef{Name: args[0]}, Namespace: api.overrides.Context.Namespace, DryRun: true}
		purge := func() (streams.Removal, error) {
			return apiclient.Call[streams.Removal](command.Context(), client, apiclient.Post("streams/purge", request))
		}
		plan, err := purge()
		if hasStatus(err, http.StatusForbidden) {
			client = api.client
			plan, err = purge()
		}
		if err != nil {
			return err
		}
		printPlan := func(out io.Writer) { printRemoval(out, describePurge("Would purge", plan), plan) }
		if plan.Messages == 0 {
			printPlan = func(out io.Writer) { fmt.Fprintf(out, "%s has nothing to purge.\n", plan.Name) }
		}
		if flags.dryRun || plan.Messages == 0 {
			return printResult(command, *api.output, plan, printPlan)
		}
		if err := flags.confirm(command, printPlan, "Purge?"); err != nil {
			return err
		}
		request.StreamRef, request.DryRun = plan.StreamRef, false
		result, err := purge()
		if err != nil {
			return err
		}
		return printResult(command, *api.output, result, func(out io.Writer) { printLines(out, describePurge("Purged", result)) })
	}
	return command
}

func newStreamsDelete(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "delete (STREAM... | --unused --namespace NAMESPACE)",
		Short: "Delete streams that are no longer used, without waiting for their contents to expire",
		Long: `Delete streams that are no longer used, without waiting for their contents to expire. This is for administrators.

The command removes the streams with their messages and their consumers, and hookjet forgets the ids of their events.
It refuses a stream that an endpoint or a subscription uses, because hookjet would create that stream again. To empty
such a stream, purge it.`,
		Example: "  hookjet streams delete ORDERS --dry-run\n  hookjet streams delete --unused --namespace shop",
	}
	flags, request := addRemovalFlags(command), streams.DeleteRequest{DryRun: true}
	unused := command.Flags().Bool("unused", false, "delete every stream of --namespace that is not in use, also those of an earlier namespace of that name")
	command.Flags().BoolVar(&request.Force, "force", false, "also delete streams that may belong to another installation on the same NATS")
	command.RunE = func(command *cobra.Command, names []string) (err error) {
		client := api.client.In("")
		request.Namespace = api.overrides.Context.Namespace
		switch {
		case *unused == (len(names) > 0):
			return errors.New("either name the streams, or pass --unused")
		case *unused && request.Namespace == "":
			return errors.New("--unused needs --namespace")
		case *unused:
			if names, err = listUnusedStreams(command.Context(), client, request.Namespace); err != nil {
				return err
			}
		}
		if len(names) == 0 {
			return printResult(command, *api.output, streams.DeleteResult{Streams: []streams.Removal{}}, func(out io.Writer) {
				fmt.Fprintf(out, "Namespace %s has no unused streams.\n", request.Namespace)
			})
		}
		for _, name := range names {
			request.Streams = append(request.Streams, streams.StreamRef{Name: name})
		}
		plan, err := apiclient.Call[streams.DeleteResult](command.Context(), client, apiclient.Post("streams/delete", request))
		if err != nil {
			return err
		}
		printPlan := func(out io.Writer) { printDeletionPlan(out, plan) }
		if flags.dryRun {
			return printResult(command, *api.output, plan, printPlan)
		}
		if err := flags.confirm(command, printPlan, "Delete?"); err != nil {
			return err
		}
		request.Streams, request.DryRun = nil, false
		for _, removal := range plan.Streams {
			request.Streams = append(request.Streams, removal.StreamRef)
		}
		result, err := apiclient.Call[streams.DeleteResult](command.Context(), client, apiclient.Post("streams/delete", request))
		if err != nil {
			return err
		}
		return printResult(command, *api.output, result, func(out io.Writer) {
			for _, removal := range result.Streams {
				fmt.Fprintf(out, "Deleted %s.\n", removal.Name)
			}
		})
	}
	return command
}

// listUnusedStreams returns the names of a namespace's streams that are not known to be in use.
func listUnusedStreams(ctx context.Context, client apiclient.Client, namespace string) (names []string, err error) {
	query := management.StreamQuery{Namespace: namespace, Paging: events.Paging{Limit: events.MaxPageSize}}
	page, err := apiclient.Call[events.Page[streams.Stream]](ctx, client, apiclient.Get("streams", query))
	for _, stream := range page.Items {
		if stream.State != reclaim.InUse {
			names = append(names, stream.Name)
		}
	}
	return names, err
}

func printDeletionPlan(out io.Writer, plan streams.DeleteResult) {
	for _, removal := range plan.Streams {
		printRemoval(out, fmt.Sprintf("Would delete %s of namespace %s (%s), with %s.",
			removal.Name, removal.Namespace, removal.State, countMessages(removal)), removal)
	}
	if slices.ContainsFunc(plan.Streams, func(r streams.Removal) bool { return r.Kind == reclaim.Events && r.Through > 0 }) {
		fmt.Fprintln(out, "hookjet would forget the ids of the events, and would store them again if a provider resent them.")
	}
}

func countMessages(r streams.Removal) string {
	nouns := map[reclaim.Kind]string{reclaim.Events: "event", reclaim.DeadLetters: "dead letter", reclaim.Quarantine: "request"}
	return pluralize(int(r.Messages), cmp.Or(nouns[r.Kind], "message"))
}

func describePurge(verb string, r streams.Removal) string {
	return fmt.Sprintf("%s %s from %s of namespace %s.", verb, countMessages(r), r.Name, r.Namespace)
}

// printRemoval prints a heading, and below it who would lose the stream's messages.
func printRemoval(out io.Writer, heading string, r streams.Removal) {
	fmt.Fprintln(out, wire.Printable(heading))
	for _, count := range r.Unacknowledged {
		who := "Subscription " + count.Namespace + "/" + count.Subscription
		switch {
		case count.Consumer != "":
			who = "Consumer " + count.Consumer
		case count.Subscription == "":
			who = "A subscription of namespace " + count.Namespace
		case count.Deleted:
			who = "The deleted subscription " + count.Namespace + "/" + count.Subscription
		}
		fmt.Fprintf(out, "  %s would lose %s.\n", wire.Printable(who), pluralize(int(count.Events), "unacknowledged event"))
	}
	switch {
	case r.Messages == 0:
	case r.Kind == reclaim.Events && r.Consumers == 0:
		fmt.Fprintln(out, "  The stream has no subscription, so its events may never have been read.")
	case r.Kind == reclaim.Events && len(r.Unacknowledged) == 0:
		fmt.Fprintln(out, "  No subscription has unacknowledged events.")
	case r.Kind == reclaim.Bodies:
		fmt.Fprintln(out, "  Events and dead letters that refer to these bodies would lose them, also in other namespaces.")
	}
}

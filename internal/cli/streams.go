package cli

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/management/streams"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

func newStreams() *cobra.Command {
	return addAPIGroup(&cobra.Command{
		Use:   "streams",
		Short: "List streams with their storage, purge a stream, or delete unused streams",
		Long: `List streams with their storage, purge a stream, or delete unused streams.

A team may list and purge the streams of its own namespace. An administrator may list, purge and delete all streams,
including those of deleted namespaces. hookjet deletes an unused stream by itself once its contents have expired.`,
	}, newStreamsList, newStreamsPurge, newStreamsDelete)
}

// administers reports whether the user may list the streams of all namespaces. Such a user calls the routes for administrators,
// which also know deleted namespaces, and need no role in the namespace.
func (f *apiFlags) administers(ctx context.Context) (bool, error) {
	query := management.StreamQuery{Namespace: f.client.Namespace, Paging: events.Paging{Limit: 1}}
	_, err := apiclient.Call[events.Page[streams.Stream]](ctx, f.client.In(""), apiclient.Get("streams", query))
	if hasStatus(err, http.StatusForbidden) {
		return false, nil
	}
	return err == nil, err
}

func newStreamsList(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the streams of a namespace, or of all namespaces",
		Long: `List the streams of a namespace, or of all namespaces.

GUARANTEED is the space that a stream can always have, RESERVED is what NATS sets aside for it now, and LIMIT is the
most that it may take. The sizes are for one replica. OLDEST is the age of the oldest message.`,
		Example: "  hookjet streams list -n shop\n  hookjet streams list -A --all",
		Args:    cobra.NoArgs,
	}
	var query management.StreamQuery
	list := &listCommand[streams.Stream]{
		apiFlags: api, noun: "streams", row: streamRow,
		columns: []string{"NAME", "KIND", "NAMESPACE", "STATE", "MESSAGES", "USED", "GUARANTEED", "RESERVED", "LIMIT", "OLDEST"},
		request: func(paging events.Paging) (apiclient.Request, error) {
			query.Paging = paging
			return apiclient.Get("streams", query), nil
		},
	}
	list.addTo(command)
	all := command.Flags().BoolP("all-namespaces", "A", false, "list the streams of all namespaces, also of deleted ones (for administrators)")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if *all && api.overrides.Context.Namespace != "" {
			return errors.New("pass only one of --namespace and --all-namespaces")
		}
		if list.isClusterWide = *all; !*all {
			list.isClusterWide, err = api.administers(command.Context())
			if list.isClusterWide {
				query.Namespace, list.noun = api.client.Namespace, "streams of namespace "+api.client.Namespace
			}
		}
		if err != nil {
			return err
		}
		return list.run(command)
	}
	return command
}

func streamRow(s streams.Stream) []string {
	row := []string{s.Name, string(s.Kind), s.Namespace, string(s.State)}
	if s.State == streams.Unavailable {
		return append(row, "?", "?", "?", "?", "?", "?")
	}
	var limit, oldest string
	if s.LimitBytes > 0 {
		limit = streammeta.FormatBytes(s.LimitBytes)
	}
	if !s.Oldest.IsZero() {
		oldest = age(s.Oldest)
	}
	return append(row, strconv.FormatUint(s.Messages, 10), streammeta.FormatBytes(s.UsedBytes),
		streammeta.FormatBytes(s.GuaranteedBytes), streammeta.FormatBytes(s.ReservedBytes), limit, oldest)
}

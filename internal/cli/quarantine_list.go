package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
)

const quarantineUsagePath = "quarantine/usage"

var quarantineColumns = []string{"SEQUENCE", "ENDPOINT", "REASON", "CLAIMED ID", "CLAIMED TYPE", "FROM", "SENDER", "AGE"}

func quarantineRow(r events.QuarantinedRequest) []string {
	return []string{fmt.Sprint(r.Sequence), r.Endpoint, r.Reason, r.ClaimedID, r.ClaimedType, r.From, string(r.Sender), age(r.Time)}
}

func newQuarantineList(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "list [ID...]",
		Aliases: []string{"ls"},
		Short:   "List quarantined requests, newest first",
		Example: "  hookjet quarantine list\n  hookjet quarantine list --endpoint github --sender known --since 2h",
	}
	var filter events.QuarantineFilter
	addQuarantineFlags(command, &filter)
	requests := &listCommand[events.QuarantinedRequest]{
		apiFlags: api, noun: "quarantined requests", columns: quarantineColumns, row: quarantineRow,
		request: func(paging events.Paging) (apiclient.Request, error) {
			return apiclient.Get("quarantine", events.QuarantineQuery{QuarantineFilter: filter, Paging: paging}), nil
		},
		notes: func(ctx context.Context, client apiclient.Client) (notes []string, _ error) {
			request := apiclient.Get(quarantineUsagePath, events.Paging{Limit: events.MaxPageSize})
			page, err := apiclient.Call[events.Page[events.QuarantineUsage]](ctx, client, request)
			for _, usage := range page.Items {
				if note := whyNotKeeping(usage); note != "" && (filter.Endpoint == "" || filter.Endpoint == usage.Endpoint) {
					notes = append(notes, fmt.Sprintf("Endpoint %s/%s %s.", client.Namespace, usage.Endpoint, note))
				}
			}
			return notes, err
		},
	}
	return requests.addToAllNamespaces(command)
}

// whyNotKeeping says why an endpoint's new requests may be missing from the quarantine. It returns "" if the endpoint keeps them.
func whyNotKeeping(usage events.QuarantineUsage) string {
	switch {
	case usage.State != events.QuarantineActive:
		return "keeps no new requests, because " + usage.Detail
	case usage.Known.Full:
		return "has no room in the quarantine, so even the requests of known senders are not kept"
	case usage.Strangers.Full:
		return "has no room in the quarantine for some or all strangers, and still keeps the requests of known senders"
	default:
		return ""
	}
}

func newQuarantineUsage(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show how much of its share of the quarantine each endpoint uses",
		Args:  cobra.NoArgs,
	}
	usages := &listCommand[events.QuarantineUsage]{
		apiFlags: api, noun: "endpoints", columns: []string{"ENDPOINT", "STATE", "SHARE", "KNOWN SENDERS", "STRANGERS"},
		row: func(u events.QuarantineUsage) []string {
			return []string{u.Endpoint, string(u.State), mebibytes(u.ShareBytes), describeUsage(u.Known), describeUsage(u.Strangers)}
		},
		request: func(paging events.Paging) (apiclient.Request, error) {
			return apiclient.Get(quarantineUsagePath, paging), nil
		},
	}
	return usages.addToAllNamespaces(command)
}

func describeUsage(usage events.SenderUsage) string {
	text := pluralize(int(usage.Requests), "request") + ", " + mebibytes(usage.Bytes)
	if usage.Full {
		text += ", full"
	}
	return text
}

func mebibytes(size int64) string { return fmt.Sprintf("%.1fMi", float64(size)/(1<<20)) }

package cli

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/history"
)

func addEventFilterFlags(command *cobra.Command, filter *events.EventFilter) {
	addEndpointFilterFlag(command, &filter.Endpoint)
	addTypeFlag(command, &filter.Types)
}

func newEventsList(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "list [ID...]",
		Aliases: []string{"ls"},
		Short:   "List stored events, newest first",
		Example: "  hookjet events list --type invoice --since 2h",
	}
	var query events.EventQuery
	addEventFilterFlags(command, &query.EventFilter)
	addIDFlag(command, &query.IDs)
	addTimeFlags(command, &query.Since, &query.Until, "stored")
	events := &listCommand[events.Event]{
		apiFlags: api, noun: "events", columns: []string{"ID", "TYPE", "ENDPOINT", "RECEIVED", "AGE"},
		row: func(e events.Event) []string {
			return []string{e.ID, e.Type, e.Endpoint, timestamp(e.Time), age(e.Time)}
		},
		request: func(paging events.Paging) (apiclient.Request, error) {
			query.Paging = paging
			return apiclient.Get("events", query), nil
		},
	}
	return events.addToAllNamespaces(command)
}

var requestColumns = []string{"TIME", "ENDPOINT", "RESULT", "STATUS", "REASON", "ID", "FROM", "KEPT IN"}

func requestRow(r history.Request) []string {
	if !r.Verified && r.ID != "" {
		r.ID += " (unverified)"
	}
	if r.NotKept != "" {
		r.KeptIn = "<none>: " + r.NotKept
	}
	return []string{timestamp(r.Time), r.Endpoint, r.Result, fmt.Sprint(r.Status), r.Reason, r.ID, r.From, r.KeptIn}
}

func newEventsRequests(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "requests [ID...]",
		Short: "List recent requests that stored no event, with the reasons",
		Long: `List recent requests that stored no event when they arrived. KEPT IN says whether a request then went to
the quarantine or to a receiver's spool, from where its event may have been stored since.`,
		Example: "  hookjet events requests --result rejected",
	}
	var query events.RequestQuery
	addEndpointFilterFlag(command, &query.Endpoint)
	command.Flags().StringVar(&query.Result, "result", "", "select only this result: "+strings.Join(history.RequestResults, ", "))
	completeValues(command, "result", history.RequestResults)
	addIDFlag(command, &query.IDs)
	addTimeFlags(command, &query.Since, &query.Until, "received")
	requests := &listCommand[history.Request]{
		apiFlags: api, noun: "requests", columns: requestColumns, row: requestRow,
		request: func(paging events.Paging) (apiclient.Request, error) {
			query.Paging = paging
			return apiclient.Get("requests", query), nil
		},
	}
	return requests.addToAllNamespaces(command)
}

var attemptColumns = []string{"TIME", "ID", "TYPE", "ATTEMPT", "RESULT", "LATENCY", "RESPONSE", "BODY"}

func attemptRow(a events.Delivery) []string {
	response := a.Error
	if a.Status != 0 {
		response = fmt.Sprint(a.Status)
	}
	latency := fmt.Sprintf("%.0fms", a.LatencyMS)
	return []string{timestamp(a.Time), a.ID, a.Type, fmt.Sprint(a.Number), string(a.Result), latency, response, a.Response}
}

func newEventsAttempts(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:     "attempts --subscription NAME [ID...]",
		Short:   "List an HTTP subscription's recent attempts, newest first",
		Example: "  hookjet events attempts --subscription billing --failed\n  hookjet events attempts --subscription billing evt_1",
	}
	name, query := addSubscriptionFlag(command), events.AttemptQuery{}
	addIDFlag(command, &query.IDs)
	command.Flags().BoolVar(&query.FailedOnly, "failed", false, "select only failed attempts")
	attempts := &listCommand[events.Delivery]{
		apiFlags: api, noun: "attempts", columns: attemptColumns, row: attemptRow,
		request: func(paging events.Paging) (apiclient.Request, error) {
			query.Paging = paging
			return apiclient.Get(subscriptionPath(*name)+"/attempts", query), nil
		},
	}
	return attempts.addTo(command)
}

func subscriptionPath(name string) string { return "subscriptions/" + url.PathEscape(name) }

package management

import (
	"errors"
	"net/http"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/reclaim"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/management/streams"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// streams returns the service for the streams of the path's namespace. If the path has no namespace, it is for all streams.
func (c *call) streams() streams.Service {
	service := streams.Service{JS: c.JS, Installation: c.Installation, ReadNamespaces: c.readNamespaces}
	if c.namespace != "" {
		service.Team = &c.service.Owner
	}
	return service
}

// readNamespaces returns those of the named namespaces that exist. It reads subscriptions only if a namespace has no endpoint,
// because they do not come from the cache, and one endpoint already shows that the namespace uses its streams.
func (c *call) readNamespaces(names ...string) (reclaim.Namespaces, error) {
	owners := map[string]streammeta.Owner{}
	var allEndpoints []v1alpha1.WebhookEndpoint
	var allSubscriptions []v1alpha1.WebhookSubscription
	for _, name := range names {
		owner, err := c.Objects.Owner(c, name)
		if problem, is := errors.AsType[*Problem](err); is && problem.Status == http.StatusNotFound {
			continue
		}
		var endpoints []v1alpha1.WebhookEndpoint
		var subscriptions []v1alpha1.WebhookSubscription
		if err == nil {
			endpoints, err = c.Objects.Endpoints(c, name)
		}
		if err == nil && len(endpoints) == 0 {
			subscriptions, err = c.Objects.Subscriptions(c, name)
		}
		if err != nil {
			return nil, err
		}
		owners[name], allEndpoints, allSubscriptions = owner, append(allEndpoints, endpoints...), append(allSubscriptions, subscriptions...)
	}
	return reclaim.NewNamespaces(owners, allEndpoints, allSubscriptions), nil
}

// StreamQuery selects a page of the streams of all namespaces.
type StreamQuery struct {
	// Namespace selects the streams of the namespaces that have or had this name.
	Namespace string `query:"namespace,omitempty"`
	events.Paging
}

func listStreams(c *call, paging events.Paging) (events.Page[streams.Stream], error) {
	return listAllStreams(c, StreamQuery{Namespace: c.namespace, Paging: paging})
}

func listAllStreams(c *call, query StreamQuery) (events.Page[streams.Stream], error) {
	return byName(func(c *call) (map[string]streams.Stream, error) {
		if err := events.CheckLabel("namespace", query.Namespace); query.Namespace != "" && err != nil {
			return nil, err
		}
		found, err := c.streams().List(c, query.Namespace)
		return toMap(found, func(s streams.Stream) (string, streams.Stream) { return s.Namespace + "," + s.Name, s }), err
	})(c, query.Paging)
}

func purgeStream(c *call, request streams.PurgeRequest) (streams.Removal, error) {
	removal, err := c.streams().Purge(c, request)
	if !request.DryRun && removal.Name != "" {
		c.auditRemoval(removal, err)
	}
	return removal, err
}

func deleteStreams(c *call, request streams.DeleteRequest) (streams.DeleteResult, error) {
	return c.streams().Delete(c, request, c.auditRemoval)
}

// auditRemoval also records an attempt that has failed, because NATS may have carried out a request that timed out.
func (c *call) auditRemoval(removal streams.Removal, err error) {
	var unacknowledged uint64
	for _, count := range removal.Unacknowledged {
		unacknowledged += count.Events
	}
	details := []any{
		"stream", removal.Name, "owner", removal.Namespace, "state", removal.State,
		"through", removal.Through, "messages", removal.Messages, "unacknowledged", unacknowledged,
	}
	if err != nil {
		details = append(details, "error", err)
	}
	c.audit(details...)
}

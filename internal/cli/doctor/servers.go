package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// checkConnection checks the connection to NATS, and reports whether the other NATS checks can run.
func (c *checker) checkConnection(ctx context.Context) bool {
	err := natsconn.Check(c.JS.Conn())
	if err == nil {
		_, err = c.JS.AccountInfo(ctx)
	}
	if err != nil {
		c.report(Fail, "nats", "NATS cannot be used, so senders get 503: %v", err)
		return false
	}
	c.report(OK, "nats", "connected to NATS %s, with JetStream", c.JS.Conn().ConnectedServerVersion())
	return true
}

// serverState is the part of a server's JSZ response that the checks use.
type serverState struct {
	Server struct{ Name string }
	Data   struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		}
	}
}

// queryServers asks all NATS servers for their JetStream state, and returns the responses that arrive before a short timeout.
func (c *checker) queryServers() (servers []serverState) {
	if c.System == nil {
		return nil
	}
	responses, err := c.System.SubscribeSync(c.System.NewInbox())
	if err != nil || c.System.PublishRequest("$SYS.REQ.SERVER.PING.JSZ", responses.Subject, nil) != nil {
		return nil
	}
	defer responses.Unsubscribe() //nolint:errcheck // This fails only if the connection is closed.
	for response, err := responses.NextMsg(2 * time.Second); err == nil; response, err = responses.NextMsg(500 * time.Millisecond) {
		var state serverState
		if json.Unmarshal(response.Data, &state) == nil {
			servers = append(servers, state)
		}
	}
	return servers
}

// checkServers checks that each server syncs its writes to disk.
func (c *checker) checkServers() {
	var unsynced []string
	servers := c.queryServers()
	for _, s := range servers {
		if !s.Data.Config.SyncAlways {
			unsynced = append(unsynced, s.Server.Name)
		}
	}
	if len(servers) == 0 {
		c.report(Warn, "disk sync", "hookjet cannot see the servers' settings; without sync_interval: always, a power loss can lose events")
	} else {
		c.reportProblems(Fail, "disk sync", unsynced, "a power loss can lose events, because these servers lack sync_interval: always",
			"every server syncs each write before it is acknowledged")
	}
}

// checkPayload checks that each endpoint's largest body fits in a NATS message, or that its namespace has a body store.
func (c *checker) checkPayload(streams natsio.Listing, endpoints []v1alpha1.WebhookEndpoint) {
	var withoutStore []string
	limit, claims := c.JS.Conn().MaxPayload(), pool.Of(streams).Claims
	for _, r := range compile.Compile(compile.Objects{Endpoints: endpoints}, nil, c.Policy.Endpoints) {
		_, hasStore := claims[wire.ObjectStream(wire.BodyBucket(r.Route.Namespace))] // It may be created on first use.
		if r.Route.Claimed && streammeta.MayBeTooLarge(r.Route.MaxBodySize, limit) && !hasStore {
			withoutStore = append(withoutStore, fmt.Sprintf("%s/%s allows %s", r.Route.Namespace, r.Route.Name, streammeta.FormatBytes(r.Route.MaxBodySize)))
		}
	}
	c.reportProblems(Warn, "payload", withoutStore, "with no Object Store, bodies over NATS's max_payload of "+streammeta.FormatBytes(limit)+" get 503",
		"every endpoint's bodies fit NATS's max_payload of "+streammeta.FormatBytes(limit)+", or have an Object Store")
}

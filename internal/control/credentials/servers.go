package credentials

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

const callTimeout = 2 * time.Second

// serverSet is a set of NATS server IDs. A server gets a new ID each time that it starts.
type serverSet map[string]bool

// response is one server's response to a request in the system account.
type response[T any] struct {
	Server struct{ ID, Name string }
	Data   T
	Error  *struct{ Description string }
}

// clusterOf returns the server that the connection uses, and all servers to which that server has a cluster route.
func clusterOf(ctx context.Context, system *nats.Conn) (serverSet, error) {
	type routez struct {
		Routes []struct {
			RemoteID string `json:"remote_id"`
		}
	}
	own := system.ConnectedServerId()
	if own == "" {
		return nil, nats.ErrDisconnected
	}
	servers := serverSet{own: true}
	responses, err := requestAll[routez](ctx, system, "$SYS.REQ.SERVER."+own+".ROUTEZ", "", servers)
	for _, route := range responses[own].Routes {
		servers[route.RemoteID] = true
	}
	return servers, err
}

// requestAll sends one request and waits for the response of each server. It returns the successful responses by server ID.
// It also returns an error unless all servers responded with success.
func requestAll[T any](ctx context.Context, system *nats.Conn, subject, body string, servers serverSet) (map[string]T, error) {
	responses := map[string]T{}
	err := gather(ctx, system, subject, body, len(servers), func(reply []byte) (int, error) {
		var got response[T]
		if err := json.Unmarshal(reply, &got); err != nil {
			return 0, err
		}
		if got.Error != nil {
			return 0, fmt.Errorf("server %s: %s", got.Server.Name, got.Error.Description)
		}
		if servers[got.Server.ID] {
			responses[got.Server.ID] = got.Data
		}
		return len(responses), nil
	})
	return responses, err
}

// gather sends one request, and passes each reply to receive, which returns how many servers have responded so far.
// It returns when the wanted number of servers have responded.
func gather(ctx context.Context, system *nats.Conn, subject, body string, wanted int, receive func([]byte) (int, error)) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	inbox, err := system.SubscribeSync(system.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }() // Unsubscribe fails only on a closed connection.
	if err := system.PublishRequest(subject, inbox.Subject, []byte(body)); err != nil {
		return err
	}
	for responded := 0; responded < wanted; {
		reply, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return fmt.Errorf("%d of %d servers responded: %w", responded, wanted, err)
		}
		if responded, err = receive(reply.Data); err != nil {
			return err
		}
	}
	return nil
}

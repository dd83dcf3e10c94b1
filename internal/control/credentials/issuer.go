package credentials

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// resolverSyncTime is longer than the interval at which the servers copy accounts from each other. A copy that was under way
// during a deletion can bring the account back, so the Issuer keeps listing the accounts for this time.
const resolverSyncTime = 15 * time.Second

// Issuer creates, updates and deletes the accounts of subscriptions on the NATS servers. The servers store the accounts,
// so applications can connect while the controller is down.
type Issuer struct {
	Keys Keys
	// System is a connection in the System role.
	System *nats.Conn

	// issued has the grants that all servers have confirmed, by UID.
	issued  map[string]Grant
	servers serverSet
	// isSettled is true if the last call succeeded, and no deleted account can come back.
	isSettled bool
	deletedAt time.Time
}

// Issue creates or updates the account of each grant. It deletes the accounts of all other subscriptions, which closes their connections.
//
// A client can connect to any server, so each change waits for every reachable server. A server that was down or unreachable
// has missed changes. The first call that reaches that server again therefore sends all accounts.
// While the grants and the servers stay the same, a call makes one request, which asks for the servers.
func (i *Issuer) Issue(ctx context.Context, grants []Grant) error {
	if err := i.issue(ctx, grants); err != nil {
		return fmt.Errorf("the accounts of subscriptions: %w", err)
	}
	return nil
}

// HasIssued reports whether every reachable server has confirmed the grant.
func (i *Issuer) HasIssued(grant Grant) bool {
	issued, exists := i.issued[grant.UID]
	return exists && issued.equal(grant)
}

func (i *Issuer) issue(ctx context.Context, grants []Grant) error {
	cluster, err := clusterOf(ctx, i.System)
	if err != nil {
		return err
	}
	isChanged := len(grants) != len(i.issued) || slices.ContainsFunc(grants, func(grant Grant) bool { return !i.HasIssued(grant) })
	if i.isSettled && !isChanged && maps.Equal(cluster, i.servers) {
		return nil
	}
	i.isSettled = false
	copies, err := i.listAccounts(ctx, cluster)
	if err != nil {
		return err
	}
	issued := map[string]Grant{}
	var due []Grant
	for _, grant := range grants {
		account := i.Keys.subscriber(grant.UID).public()
		if copies[account] == len(i.servers) && i.HasIssued(grant) {
			issued[grant.UID] = grant
		} else {
			due = append(due, grant)
		}
		delete(copies, account)
	}
	i.issued = issued
	err = errors.Join(i.delete(ctx, slices.Collect(maps.Keys(copies))), i.updateAll(ctx, due))
	i.isSettled = err == nil && time.Since(i.deletedAt) > resolverSyncTime
	return err
}

// listAccounts records which servers respond, and returns how many of them have the account of each subscription.
func (i *Issuer) listAccounts(ctx context.Context, cluster serverSet) (map[string]int, error) {
	lists, err := requestAll[[]string](ctx, i.System, "$SYS.REQ.CLAIMS.LIST", "", cluster)
	if len(lists) == 0 {
		return nil, err
	}
	servers, copies := serverSet{}, map[string]int{}
	for server, accounts := range lists {
		servers[server] = true
		if !i.servers[server] {
			i.issued = nil
		}
		for _, account := range accounts {
			copies[account]++
		}
	}
	i.servers = servers
	delete(copies, i.Keys.system().public())
	delete(copies, i.Keys.streams().public())
	return copies, nil
}

// updateAll sends the accounts of the grants, and records each grant that the servers confirm.
func (i *Issuer) updateAll(ctx context.Context, grants []Grant) error {
	failures := make([]error, len(grants))
	err := natsio.Each(grants, func(n int, grant Grant) error {
		failures[n] = i.update(ctx, grant)
		return failures[n]
	})
	for n, grant := range grants {
		if failures[n] == nil {
			i.issued[grant.UID] = grant
		}
	}
	return err
}

func (i *Issuer) update(ctx context.Context, grant Grant) error {
	// A server that was down keeps its own version of an account unless another server has a later one. A version with new
	// credentials must therefore be later than the one before, even within one second.
	issuedAt := max(time.Now().Unix(), int64(grant.Validity.Current))
	token, err := encodeAt(i.Keys.accountOf(grant), i.Keys.operator(), issuedAt)
	if err != nil {
		return err
	}
	return i.send(ctx, "UPDATE", token)
}

func (i *Issuer) delete(ctx context.Context, accounts []string) error {
	if len(accounts) == 0 {
		return nil
	}
	i.deletedAt = time.Now()
	claims := jwt.NewGenericClaims(i.Keys.operator().public())
	claims.Data["accounts"] = accounts
	token, err := claims.Encode(i.Keys.operator())
	if err != nil {
		return err
	}
	return i.send(ctx, "DELETE", token)
}

func (i *Issuer) send(ctx context.Context, verb, token string) error {
	_, err := requestAll[struct{}](ctx, i.System, "$SYS.REQ.CLAIMS."+verb, token, i.servers)
	return err
}

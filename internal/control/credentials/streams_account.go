package credentials

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
)

// forever is the time of a revocation that covers all JWTs of a user, whatever the clock of their issuer showed.
const forever = math.MaxUint32

// Revocations has the number of revoked generations of each of the PodRoles. That number is also the oldest generation that works.
type Revocations map[Role]Generation

// Equal reports whether both revoke the same generations. A missing role counts as zero.
func (r Revocations) Equal(other Revocations) bool {
	return !slices.ContainsFunc(PodRoles, func(role Role) bool { return r[role] != other[role] })
}

// StreamsAccount is one version of the account that has hookjet's streams and hookjet's own users.
type StreamsAccount struct {
	Revoked Revocations
	// issuedAt is in Unix seconds. When a server starts, and when servers copy accounts from each other, the latest version wins.
	issuedAt int64
	token    string
}

// ServerConfig returns the part of the NATS servers' configuration that makes them trust these keys. It contains no secret.
func (k Keys) ServerConfig() ([]byte, error) {
	// This version is older than any other, so a reinstallation on the old volumes cannot undo a revocation.
	account, err := k.newStreamsAccount(nil, 1)
	if err != nil {
		return nil, err
	}
	return k.ServerConfigWith(account)
}

// ServerConfigWith is like ServerConfig, for a later version of the streams' account.
func (k Keys) ServerConfigWith(streams StreamsAccount) ([]byte, error) {
	operator := jwt.NewOperatorClaims(k.operator().public())
	operator.Name, operator.SystemAccount = "hookjet", k.system().public()
	system := jwt.NewAccountClaims(k.system().public())
	system.Name = "SYS"
	operatorJWT, err1 := operator.Encode(k.operator())
	systemJWT, err2 := system.Encode(k.operator())
	return fmt.Appendf(nil, "operator: %q\nsystem_account: %q\nresolver_preload: {\n  %s: %q\n  %s: %q\n}\n",
		operatorJWT, system.Subject, system.Subject, systemJWT, k.streams().public(), streams.token), errors.Join(err1, err2)
}

// StreamsAccountIn returns the account in a server's configuration. It fails if the configuration was made from other keys.
func (k Keys) StreamsAccountIn(config []byte) (StreamsAccount, error) {
	match := regexp.MustCompile(k.streams().public() + `: "(.*)"`).FindSubmatch(config)
	if match == nil {
		return StreamsAccount{}, errors.New("the configuration does not have the account of the streams")
	}
	return k.readStreamsAccount(string(match[1]))
}

// Revoking returns a version of the account that has the revocations, and that replaces all the given versions.
func (k Keys) Revoking(revoked Revocations, earlier []StreamsAccount) (StreamsAccount, error) {
	issuedAt := time.Now().Unix()
	for _, account := range earlier {
		issuedAt = max(issuedAt, account.issuedAt+1)
	}
	return k.newStreamsAccount(revoked, issuedAt)
}

// StreamsAccounts returns the account as each reachable server has stored it.
func (k Keys) StreamsAccounts(ctx context.Context, system *nats.Conn) (accounts []StreamsAccount, err error) {
	servers, err := clusterOf(ctx, system)
	if err != nil {
		return nil, err
	}
	err = gather(ctx, system, "$SYS.REQ.ACCOUNT."+k.streams().public()+".CLAIMS.LOOKUP", "", len(servers), func(token []byte) (int, error) {
		account, err := k.readStreamsAccount(string(token))
		accounts = append(accounts, account)
		return len(accounts), err
	})
	return accounts, err
}

// Send gives the account to each reachable server, which closes the connections of the revoked users.
//
// A server also forgets where to send the replies to the applications' open requests. Send a version only if a server needs it.
func (a StreamsAccount) Send(ctx context.Context, system *nats.Conn) error {
	servers, err := clusterOf(ctx, system)
	if err == nil {
		_, err = requestAll[struct{}](ctx, system, "$SYS.REQ.CLAIMS.UPDATE", a.token, servers)
	}
	return err
}

func (k Keys) newStreamsAccount(revoked Revocations, issuedAt int64) (StreamsAccount, error) {
	claims := jwt.NewAccountClaims(k.streams().public())
	claims.Name = "HOOKJET"
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1, MaxAckPending: -1}
	// The exports are public. This is safe because only the controller can create an account that imports them.
	for _, subject := range exportedServices {
		claims.Exports.Add(&jwt.Export{Type: jwt.Service, Subject: jwt.Subject(subject), ResponseType: jwt.ResponseTypeStream})
	}
	claims.Exports.Add(&jwt.Export{Type: jwt.Stream, Subject: ">"})
	for role, count := range revoked {
		for generation := range count {
			claims.RevokeAt(k.user(k.streams(), string(role), generation).public(), time.Unix(forever, 0))
		}
	}
	token, err := encodeAt(claims, k.operator(), issuedAt)
	return StreamsAccount{revoked, issuedAt, token}, err
}

func (k Keys) readStreamsAccount(token string) (StreamsAccount, error) {
	claims, err := jwt.DecodeAccountClaims(token)
	if err != nil {
		return StreamsAccount{}, fmt.Errorf("the account of the streams: %w", err)
	}
	revoked := Revocations{}
	for _, role := range PodRoles {
		for claims.Revocations[k.user(k.streams(), string(role), revoked[role]).public()] != 0 {
			revoked[role]++
		}
	}
	return StreamsAccount{revoked, claims.IssuedAt, token}, nil
}

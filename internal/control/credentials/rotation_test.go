package credentials_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/test/testkit"
)

// loginResult returns an error unless a server accepts or refuses credentials as wanted.
func loginResult(server *testkit.NATS, file []byte, want error) error {
	conn, err := nats.Connect(server.URL, nats.UserCredentialBytes(file))
	conn.Close()
	if !errors.Is(err, want) {
		return fmt.Errorf("%s: got %w, want %w", server.Name, err, want)
	}
	return nil
}

// The server starts with its first configuration, and nothing sends it the accounts.
func TestAServerThatWasDownCopiesTheRevocationsFromTheOthers(t *testing.T) {
	t.Parallel()
	keys := testkit.Must(credentials.KeysFrom(credentials.NewRoot()))
	servers := startCluster(t, keys, strings.Replace(resolver, "1h", "100ms", 1))
	issuer := &credentials.Issuer{Keys: keys, System: connect(t, servers[0].URL, keys.Login(credentials.System)).Conn()}
	grant := watcherOf("shop", "live")
	old := [][]byte{testkit.Must(keys.SubscriberCredentials(grant)), testkit.Must(keys.Credentials(credentials.Receiver))}
	testkit.Eventually(t, func() error {
		return errors.Join(issuer.Issue(t.Context(), []credentials.Grant{grant}), loginResult(servers[2], old[0], nil), loginResult(servers[2], old[1], nil))
	})
	servers[2].Stop()

	grant.Validity.Current = credentials.NextGeneration(0, time.Now().Add(time.Second))
	account := testkit.Must(keys.Revoking(credentials.Revocations{credentials.Receiver: 1}, nil))
	testkit.Eventually(t, func() error {
		return errors.Join(issuer.Issue(t.Context(), []credentials.Grant{grant}), account.Send(t.Context(), issuer.System))
	})
	current := [][]byte{
		testkit.Must(keys.SubscriberCredentials(grant)), testkit.Must(keys.RoleCredentials(credentials.Receiver, credentials.Validity{Current: 1})),
	}
	servers[2].Start()
	for _, server := range servers {
		for i := range old {
			testkit.Eventually(t, func() error {
				return errors.Join(loginResult(server, old[i], nats.ErrAuthorization), loginResult(server, current[i], nil))
			})
		}
	}
}

func TestAReinstallationOnTheOldVolumeKeepsTheRevocations(t *testing.T) {
	t.Parallel()
	keys, volume := testkit.Must(credentials.KeysFrom(credentials.NewRoot())), t.TempDir()
	start := func() *testkit.NATS {
		return testkit.StartConfiguredNATS(t, string(testkit.Must(keys.ServerConfig()))+fmt.Sprintf("resolver {type: full, dir: %q}", volume))
	}
	server := start()
	account := testkit.Must(keys.Revoking(credentials.Revocations{credentials.Dispatcher: 2}, nil))
	testkit.Check(t, account.Send(t.Context(), connect(t, server.URL, keys.Login(credentials.System)).Conn()))
	server.Stop()

	server = start()
	testkit.Check(t, loginResult(server, testkit.Must(keys.Credentials(credentials.Dispatcher)), nats.ErrAuthorization))
	stored := testkit.Must(keys.StreamsAccounts(t.Context(), connect(t, server.URL, keys.Login(credentials.System)).Conn()))
	if len(stored) != 1 || !stored[0].Revoked.Equal(account.Revoked) {
		t.Errorf("the server has %+v", stored)
	}
}

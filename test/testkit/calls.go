package testkit

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// UnobservantConfig configures a server on which the user "unobservant" receives no advisories and sees no requests of other clients.
// Its password is the same as its name.
const UnobservantConfig = `no_auth_user: any
authorization {users: [{user: any}, {user: unobservant, password: unobservant, permissions: {subscribe: {deny: "$JS.>"}}}]}`

// UnobservantURL connects to a server that has UnobservantConfig.
func (n *NATS) UnobservantURL() string { return "nats://" + userInfo("unobservant") + n.Address }

// AwaitOnlyListings waits until the clients have listed the streams a number of times in a row, with no other call to the JetStream API
// in between. Pull requests do not count.
func AwaitOnlyListings(t testing.TB, conn *nats.Conn, count int) {
	t.Helper()
	calls := Must(conn.SubscribeSync("$JS.API.>"))
	defer calls.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	var other string
	for deadline, listings := time.Now().Add(waitTimeout), 0; listings < count; {
		call, err := calls.NextMsg(time.Until(deadline))
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("saw %d listings in a row, want %d; the last other call was %q", listings, count, other)
		}
		switch name := strings.TrimPrefix(call.Subject, "$JS.API."); {
		case name == "STREAM.LIST":
			listings++
		case name != "STREAM.NAMES" && !strings.HasPrefix(name, "CONSUMER.MSG.NEXT."):
			listings, other = 0, name
		}
	}
}

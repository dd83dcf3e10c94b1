package credentials_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

const resolver = "resolver {type: full, dir: $DIR, allow_delete: true, hard_delete: true, interval: 1h}\n"

// provisionWatched provisions a subject in a namespace's stream, and returns the prefix at which it can be watched.
func provisionWatched(t *testing.T, provisioner *provision.Provisioner, namespace, subject string, allowed ...string) string {
	claim := &provision.StreamRequest{
		Owner: streammeta.Owner{Namespace: namespace, UID: "1"}, Stream: wire.EventStream(namespace), Subject: subject,
		Watched: true, AllowedNamespaces: allowed,
	}
	provisioner.Provision(t.Context(), []*provision.StreamRequest{claim})
	testkit.Check(t, claim.Err)
	return claim.LivePrefix
}

func watcherOf(namespace, livePrefix string, filters ...string) credentials.Grant {
	grant := credentials.GrantFor(subscription.Subscription{Namespace: namespace, Name: "app", UID: namespace}, "")
	grant.AllowWatching(livePrefix, filters)
	return grant
}

func listen(t *testing.T, url string, keys credentials.Keys, grant credentials.Grant, filter string) *nats.Subscription {
	conn := connect(t, url, nats.UserCredentialBytes(testkit.Must(keys.SubscriberCredentials(grant)))).Conn()
	listening := testkit.Must(conn.SubscribeSync(filter))
	testkit.Check(t, conn.Flush())
	return listening
}

func expectNext(t *testing.T, listening *nats.Subscription, want string) {
	t.Helper()
	message := testkit.Must(listening.NextMsg(time.Minute))
	if got := message.Subject + " " + string(message.Data); got != want {
		t.Errorf("a watch of %s got %q, want %q", listening.Subject, got, want)
	}
}

// No account is withdrawn in this test, as on a server that has missed every update.
func TestAWatchEndsWithItsRightEvenIfItsAccountStays(t *testing.T) {
	t.Parallel()
	keys := testkit.Must(credentials.KeysFrom(credentials.NewRoot()))
	server := testkit.StartConfiguredNATS(t, string(testkit.Must(keys.ServerConfig()))+resolver)
	js := connect(t, server.URL, keys.Login(credentials.Controller))
	provisioner := &provision.Provisioner{JS: js, Policy: testkit.StreamPolicy()}
	issuer := &credentials.Issuer{Keys: keys, System: connect(t, server.URL, keys.Login(credentials.System)).Conn()}
	publish := func(stream, body string) error {
		_, err := js.Publish(t.Context(), "webhooks.a.invoice.paid", []byte(body), jetstream.WithExpectStream(stream))
		return err
	}

	shared := provisionWatched(t, provisioner, "old", "webhooks.a", "guest")
	guest := watcherOf("guest", shared, wire.TypeFilters("webhooks.a", []string{"*.paid"})...)
	testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{guest}))
	var guests []*nats.Subscription
	for _, filter := range []string{">", "webhooks.a.>", "webhooks.a.invoice.paid", "webhooks.*.invoice.*"} {
		guests = append(guests, listen(t, server.URL, keys, guest, filter))
	}
	testkit.Check(t, publish("HOOKJET_old", "shared"))
	for _, listening := range guests {
		expectNext(t, listening, "webhooks.a.invoice.paid shared")
	}

	old := watcherOf("old", provisionWatched(t, provisioner, "old", "webhooks.a"), "webhooks.a.>")
	testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{guest, old}))
	olds := listen(t, server.URL, keys, old, "webhooks.a.>")
	testkit.Check(t, publish("HOOKJET_old", "private"))
	expectNext(t, olds, "webhooks.a.invoice.paid private")

	testkit.Check(t, provisioner.RemoveSubject(t.Context(), provision.StoredSubject{Namespace: "old", Stream: "HOOKJET_old", Subject: "webhooks.a"}))
	next := watcherOf("next", provisionWatched(t, provisioner, "next", "webhooks.a"), "webhooks.a.>")
	testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{guest, old, next}))
	nexts := listen(t, server.URL, keys, next, "webhooks.a.>")
	if publish("HOOKJET_old", "from a lagging receiver") == nil {
		t.Error("the new owner's stream stored the old owner's event")
	}
	// Whatever the others got of the first event was sent before the second one.
	for _, body := range []string{"first", "second"} {
		testkit.Check(t, publish("HOOKJET_next", body))
		expectNext(t, nexts, "webhooks.a.invoice.paid "+body)
	}
	for _, listening := range append(guests, olds) {
		if message, err := listening.NextMsg(10 * time.Millisecond); err == nil {
			t.Errorf("a watch of %s got %q after its right was gone", listening.Subject, message.Data)
		}
	}
}

func startCluster(t *testing.T, keys credentials.Keys, resolver string) (servers []*testkit.NATS) {
	peers := []string{testkit.FreeAddress(), testkit.FreeAddress(), testkit.FreeAddress()}
	for _, peer := range peers {
		cluster := fmt.Sprintf("cluster {name: test, listen: %q, routes: [nats://%s], no_advertise: true}", peer, strings.Join(peers, ", nats://"))
		servers = append(servers, testkit.StartConfiguredNATS(t, string(testkit.Must(keys.ServerConfig()))+resolver+cluster))
	}
	return servers
}

func TestEveryServerThatRunsConfirmsAGrant(t *testing.T) {
	t.Parallel()
	keys := testkit.Must(credentials.KeysFrom(credentials.NewRoot()))
	servers := startCluster(t, keys, resolver)
	issuer := &credentials.Issuer{Keys: keys, System: connect(t, servers[0].URL, keys.Login(credentials.System)).Conn()}
	publisher := connect(t, servers[0].URL, keys.Login(credentials.Controller)).Conn()
	wide, narrow := watcherOf("shop", "live", "shop.>"), watcherOf("shop", "live", "shop.kept")

	// seesRemoved reports whether a client gets the subject that only the wide grant has.
	seesRemoved := func(listening *nats.Subscription) (sees bool, err error) {
		marker := nats.NewInbox()
		testkit.Check(t, publisher.Publish("live.shop.removed", []byte(marker)))
		testkit.Check(t, publisher.Publish("live.shop.kept", []byte(marker)))
		for {
			message, err := listening.NextMsg(time.Second)
			if err != nil {
				return false, err
			}
			if string(message.Data) == marker {
				return message.Subject == "shop.removed", nil
			}
		}
	}
	issueUntilSeen := func(grant credentials.Grant, listening *nats.Subscription, want bool) {
		testkit.Eventually(t, func() error {
			if err := issuer.Issue(t.Context(), []credentials.Grant{grant}); err != nil {
				return err
			}
			sees, err := seesRemoved(listening)
			if err == nil && sees != want {
				err = fmt.Errorf("the last server's client sees the removed subject: %t", sees)
			}
			return err
		})
	}
	testkit.Eventually(t, func() error {
		if err := issuer.Issue(t.Context(), []credentials.Grant{wide}); err != nil {
			return err
		}
		conn, err := nats.Connect(servers[2].URL, nats.UserCredentialBytes(testkit.Must(keys.SubscriberCredentials(wide))))
		conn.Close()
		return err
	})
	listening := listen(t, servers[2].URL, keys, wide, "shop.>")
	for range 20 {
		issueUntilSeen(wide, listening, true)
		testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{narrow}))
		// NATS renews a client's subscriptions as its account changes, so the marker itself can be missed.
		if sees, _ := seesRemoved(listening); sees {
			t.Fatal("Issue returned before the last server had withdrawn the right")
		}
	}

	issueUntilSeen(wide, listening, true)
	servers[2].Stop()
	testkit.Eventually(t, func() error { return issuer.Issue(t.Context(), []credentials.Grant{narrow}) })
	if !issuer.HasIssued(narrow) || issuer.HasIssued(wide) {
		t.Error("a server that is down held up a grant")
	}
	servers[2].Start()
	issueUntilSeen(narrow, listening, false)
}

package credentials_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/isolation"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

type files = map[string][]byte

func connect(t *testing.T, url string, login nats.Option) jetstream.JetStream {
	js := testkit.Must(natsconn.Connect(natsconn.Config{URL: url, Options: []nats.Option{login}}, "test", slog.New(slog.DiscardHandler)))
	t.Cleanup(js.Conn().Close)
	return js
}

// wants are two subscriptions of one stream, to different endpoints.
func wants() (guest, billing *provision.ConsumerRequest) {
	guest, billing = testenv.ConsumerRequest("my-guest", "audit", time.Hour), testenv.ConsumerRequest("shop", "billing", time.Hour)
	guest.EventTypes, billing.Subject = []string{"invoice", "*.paid"}, "shop.other"
	return guest, billing
}

func grantOf(want *provision.ConsumerRequest) credentials.Grant {
	return credentials.GrantFor(want.Subscription, want.Stream)
}

// expectConfinement returns the guest's connection.
func expectConfinement(t *testing.T, s *testenv.Installation, url string, login files, watches bool) *nats.Conn {
	login["url"], login["stream"], login["namespace"], login["subscription"] = []byte(url), []byte(testenv.EventStream), []byte("my-guest"), []byte("audit")
	js, config, err := consumer.Connect(testkit.Files(t, login))
	testkit.Check(t, err)
	t.Cleanup(js.Conn().Close)
	live := testkit.Must(js.Conn().SubscribeSync("shop.>"))
	testkit.Check(t, js.Conn().Flush())
	s.Store(1, func(int) *nats.Msg { return testenv.Event("shop.other", "invoice.paid", "private", 0) })
	s.Publish("charge.failed", "unwanted")
	s.PublishLarge("invoice.paid", "good", 2<<20)
	s.Publish("invoice.paid", "bad")
	testkit.Check(t, js.Conn().Flush())
	if count, _, _ := live.Pending(); !watches && count > 0 {
		t.Error("it can watch")
	} else if watches && testkit.Must(live.NextMsg(time.Minute)).Header.Get("ce-id") != "good" {
		t.Error("it watches too much")
	}

	own := isolation.Subscription{Stream: testenv.EventStream, Consumer: "my-guest_audit"}
	other := isolation.Subscription{
		Stream: testenv.EventStream, Consumer: "shop_billing", Subject: "shop.other",
		DeadLetters: "hookjet.dlq.shop.subscription.billing",
	}
	if worked := isolation.Try(js.Conn(), own, other); len(worked) > 0 {
		t.Errorf("these worked: %q", worked)
	}
	for stream, want := range map[string]int{testenv.EventStream: 4, "HOOKJET_DLQ_shop": 0, "KV_HOOKJET_DEDUPE": 0} {
		if got := testkit.Messages(t, s.JS, stream); len(got) != want {
			t.Errorf("%s has %d messages, want %d", stream, len(got), want)
		}
	}

	config.Logger = s.Logger
	s.Dispatch(s.JS)
	testkit.Eventually(t, func() error { // the package can ask a dispatcher for an event's record
		_, err := js.Conn().Request(subscription.RecordSubject(own.Stream, own.Consumer), []byte(subscription.GetRecord+" 0"), time.Second)
		return err
	})
	stop := testkit.Background(t, func(ctx context.Context) error {
		return consumer.Run(ctx, js, config, func(_ context.Context, event consumer.Event) error {
			if event.ID == "good" && len(event.Data) < 2<<20 {
				t.Error("it got no large body")
			}
			return map[string]error{"bad": consumer.Permanent(errors.New("no"))}[event.ID]
		})
	})
	defer stop()
	s.AwaitPending(testkit.Must(s.JS.Consumer(t.Context(), own.Stream, own.Consumer)), 0)
	if letters := s.DeadLetters("my-guest"); len(letters) != 1 {
		t.Errorf("it wrote %d letters", len(letters))
	}
	return js.Conn()
}

func TestOnTheBundledNATS(t *testing.T) {
	t.Parallel()
	keys := testkit.Must(credentials.KeysFrom(credentials.NewRoot()))
	server := testkit.StartConfiguredNATS(t, string(testkit.Must(keys.ServerConfig()))+"resolver {type: full, dir: $DIR, allow_delete: true, hard_delete: true}")
	s := testenv.With(t, connect(t, server.URL, keys.Login(credentials.Controller)), testkit.StreamPolicy())
	s.Provision(provision.Limits{})
	guest, billing := wants()
	s.Add(guest)
	s.Add(billing)
	watching := grantOf(guest)
	watching.AllowWatching(provisionWatched(t, s.Provisioner, "shop", testenv.Subject, "my-guest"), wire.TypeFilters(testenv.Subject, guest.EventTypes))
	issuer := &credentials.Issuer{Keys: keys, System: connect(t, server.URL, keys.Login(credentials.System)).Conn()}
	testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{watching, grantOf(billing)}))
	creds := testkit.Must(keys.SubscriberCredentials(grantOf(guest)))
	_, areOwn := keys.SubscriberValidity(guest.UID, creds)
	if _, areOthers := keys.SubscriberValidity(billing.UID, creds); !areOwn || areOthers {
		t.Error("credentials are not told apart")
	}
	conn := expectConfinement(t, s, server.URL, files{"creds": creds}, true)

	canRead := func() error {
		_, err := conn.Request("$JS.API.CONSUMER.INFO.HOOKJET_shop.my-guest_audit", nil, 200*time.Millisecond)
		return err
	}
	testkit.Check(t, canRead())
	testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{credentials.GrantFor(guest.Subscription, "")}))
	if reply, err := conn.Request("$JS.API.CONSUMER.INFO.HOOKJET_shop.my-guest_audit", nil, time.Second); err == nil && !strings.Contains(string(reply.Data), "error") {
		t.Error("a revoked subscription can still read")
	}
	testkit.Check(t, issuer.Issue(t.Context(), []credentials.Grant{grantOf(guest)}))
	guestJS := testkit.Must(jetstream.New(conn))
	for range 20 { // with no second answer that races the real one
		testkit.Must(guestJS.Consumer(t.Context(), testenv.EventStream, "my-guest_audit"))
	}

	testkit.Check(t, issuer.Issue(t.Context(), nil))
	if _, err := nats.Connect(server.URL, nats.UserCredentialBytes(creds)); err == nil || canRead() == nil {
		t.Error("a deleted subscription's credentials still work")
	}

	receiver := connect(t, server.URL, keys.Login(credentials.Receiver))
	if receiver.DeleteStream(t.Context(), testenv.EventStream) == nil {
		t.Error("a receiver can delete a stream")
	}
}

func TestOnANATSWithThePrintedAccounts(t *testing.T) {
	guest, billing := wants()
	for _, variable := range []string{"HOOKJET_PASSWORD", "MY__GUEST_AUDIT_PASSWORD", "SHOP_BILLING_PASSWORD"} {
		t.Setenv(variable, strings.ToLower(variable))
	}
	for domain, config := range map[string]string{"": "", "hub": "jetstream {domain: hub}\n"} {
		t.Run("domain "+domain, func(t *testing.T) {
			server := testkit.StartConfiguredNATS(t, config+credentials.StaticConfig([]credentials.Grant{grantOf(guest), grantOf(billing)}, domain))
			s := testenv.With(t, connect(t, server.URL, nats.UserInfo("hookjet", "hookjet_password")), testkit.StreamPolicy())
			s.Provision(provision.Limits{})
			s.Add(guest)
			s.Add(billing)
			login := files{"user": []byte("my-guest_audit"), "password": []byte("my__guest_audit_password"), "domain": []byte(domain)}
			expectConfinement(t, s, server.URL, login, false)
		})
	}
}

// NATS files a stream under its account's key, so this may never change.
func TestKeysVersion1(t *testing.T) {
	keys := testkit.Must(credentials.KeysFrom([]byte("v1." + strings.Repeat("A", 52))))
	if config := string(testkit.Must(keys.ServerConfig())); !strings.Contains(config, "ABWHO2NJA3ACSCBLL7OF7FJS233CJKHPNE4RVYXNO6PFZV66LJJANYPH") {
		t.Errorf("got %s", config)
	}
}

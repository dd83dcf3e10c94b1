//go:build !unit

package dispatcher_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

const megabyte = 1 << 20

func withLimits(t *testing.T, deadLetterBytes int64, limits provision.Limits) *testenv.Installation {
	policy := testkit.StreamPolicy()
	policy.DuplicateWindow, policy.Limits = step, provision.Limits{MaxAge: limits.MaxAge, MaxBytes: deadLetterBytes}
	s := testenv.On(t, testkit.StartNATS(t).URL, policy)
	s.Provision(limits)
	return s
}

// ingest stores events of 4 kB. It retries each event until the stream has space for it.
func ingest(s *testenv.Installation, subject string, ids []string) {
	s.Helper()
	for _, id := range ids {
		testkit.Eventually(s, func() error {
			_, err := s.JS.PublishMsg(s.Context(), testenv.Event(subject, "invoice.paid", id, 4000))
			return err
		})
	}
}

// fill stores events of 4 kB until the stream is full, and returns their ids.
func fill(s *testenv.Installation) (ids []string) {
	const subject = testenv.Subject
	for {
		id := fmt.Sprint(subject, len(ids))
		if _, err := s.JS.PublishMsg(s.Context(), testenv.Event(subject, "invoice.paid", id, 4000)); natsio.Full(err) {
			return ids
		}
		ids = append(ids, id)
	}
}

func idsOn(subject string, messages []*jetstream.RawStreamMsg) (ids []string) {
	for _, m := range messages {
		if subject == "" || m.Subject == subject {
			ids = append(ids, m.Header.Get("ce-id"))
		}
	}
	return ids
}

func expectNoneLost(s *testenv.Installation, ids []string, namespace, subscription string) {
	s.Helper()
	kept := idsOn("", testkit.Messages(s, s.JS, testenv.EventStream))
	dead := idsOn("hookjet.dlq."+namespace+".subscription."+subscription, s.DeadLetters(namespace))
	if once := slices.Compact(slices.Sorted(slices.Values(dead))); len(once) != len(dead) {
		s.Errorf("%d dead letters are duplicates", len(dead)-len(once))
	}
	for _, id := range ids {
		if !slices.Contains(kept, id) && !slices.Contains(dead, id) {
			s.Fatalf("%s is lost", id)
		}
	}
}

func TestAnAbandonedSubscriptionDoesNotStopIngest(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 0, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	abandoned, healthy := s.Subscribe("abandoned", time.Hour), s.Subscribe("healthy", time.Hour)
	s.Consume(healthy, failing(nil))
	s.Dispatch(s.JS)
	s.Dispatch(s.JS)
	ids := testenv.IDs("evt", 1000)
	ingest(s, testenv.Subject, ids[:30])
	var pending []string
	for m := range testkit.Must(abandoned.Fetch(20)).Messages() { // the client stops after this batch
		if id := m.Headers().Get("ce-id"); id[len(id)-1] == '3' {
			pending = append(pending, id)
		} else {
			testkit.Check(t, m.DoubleAck(t.Context()))
		}
	}
	for batch := range slices.Chunk(ids[30:], 50) {
		ingest(s, testenv.Subject, batch)
		s.AwaitPending(healthy, 0) // if this client fell far behind, it would get dead letters too
	}

	pending = append(pending, ids[20:]...)
	expectNoneLost(s, pending, "shop", "abandoned")
	for _, deadLetter := range s.DeadLetters("shop") {
		if !slices.Contains(pending, deadLetter.Header.Get("ce-id")) || deadLetter.Subject != "hookjet.dlq.shop.subscription.abandoned" ||
			deadLetter.Header.Get("hookjet-reason") != "retired" {
			t.Fatalf("got %s with %v", deadLetter.Subject, deadLetter.Header)
		}
	}
}

func TestOldEventsRetireAndTheirIDsStay(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 0, provision.Limits{MaxAge: 5 * step})
	invoices := testenv.ConsumerRequest("shop", "invoices", step)
	invoices.EventTypes = []string{"invoice"}
	s.Add(invoices)
	own := jetstream.ConsumerConfig{Durable: "own", FilterSubject: "shop.stripe.charge.>"}
	testkit.Must(s.JS.CreateConsumer(t.Context(), testenv.EventStream, own))
	s.Publish("invoice.paid", "invoice")
	s.Publish("charge.failed", "charge")
	s.Publish("customer.created", "unwanted")
	s.Dispatch(s.JS)

	deadLetters := s.AwaitDeadLetters(2)
	got := append(idsOn("hookjet.dlq.shop.subscription.invoices", deadLetters), idsOn("hookjet.dlq.shop.consumer.own", deadLetters)...)
	age := deadLetters[0].Time.Sub(testkit.Stream(t, s.JS, testenv.EventStream).CachedInfo().Created)
	if diff := cmp.Diff([]string{"invoice", "charge"}, got); diff != "" || age < 5*step {
		t.Error("the dead letters are wrong or early:", diff)
	}
	testkit.Eventually(t, func() error {
		if left := testkit.Messages(t, s.JS, testenv.EventStream); len(left) > 0 {
			return fmt.Errorf("%d events are left", len(left))
		}
		return nil
	})
	// No receiver has run, so the dispatcher must have written the page.
	ids := ledger.New(t.Context(), s.JS, megabyte, s.Logger).ForStream("shop", testenv.EventStream)
	unwanted := []ledger.Lookup{{Fingerprint: ledger.FingerprintOf("shop", "stripe", "stripe", "", "unwanted")}}
	if err := ids.LookUp(unwanted, time.Hour, time.Now().Add(time.Minute)); err != nil || !unwanted[0].Seen {
		t.Errorf("a retired event's id is forgotten (%v)", err)
	}
}

func TestEventsThatNobodyReadsAreNotRetiredForSpace(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 0, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	unread := testenv.IDs("unread", 50)
	ingest(s, "shop.other", unread)
	s.Consume(s.Subscribe("healthy", time.Hour), failing(nil))
	s.Dispatch(s.JS)
	ingest(s, testenv.Subject, testenv.IDs("evt", 500))
	if diff := cmp.Diff(unread, idsOn("shop.other.invoice.paid", testkit.Messages(t, s.JS, testenv.EventStream))); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsRetiredInsideTheDuplicateWindow(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Provision(provision.Limits{MaxBytes: megabyte})
	s.Consume(s.Subscribe("healthy", step), failing(nil))
	ids := fill(s)
	awaitMetric(t, s.Dispatch(s.JS), "hookjet_subscription_pending_events")
	time.Sleep(3 * step)
	if kept := testkit.Messages(t, s.JS, testenv.EventStream); len(kept) != len(ids) {
		t.Errorf("%d of %d events are left", len(kept), len(ids))
	}
}

func TestWithTheDeadLetterStreamFullSendersWaitAndNothingIsLost(t *testing.T) {
	t.Parallel()
	s := withLimits(t, megabyte/8, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	s.Subscribe("abandoned", time.Hour)
	ids := fill(s)
	awaitMetric(t, s.Dispatch(s.JS), "hookjet_dispatcher_failures_total")
	expectNoneLost(s, ids, "shop", "abandoned")
	if len(s.DeadLetters("shop")) == 0 {
		t.Error("no event was dead-lettered, although some dead letters fit")
	}
}

func TestAnotherNamespacesFullDeadLetterStreamDoesNotStopIngest(t *testing.T) {
	t.Parallel()
	s := withLimits(t, megabyte/8, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	s.Add(testenv.ConsumerRequest("outsider", "abandoned", time.Hour))
	metrics := s.Dispatch(s.JS)
	ingest(s, testenv.Subject, testenv.IDs("evt", 500))
	awaitMetric(t, metrics, `hookjet_dispatcher_lost_events_total{namespace="outsider",subscription="abandoned"}`)
}

func TestALoweredLimitCostsAnotherNamespaceNoEventAndNoBody(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 4*megabyte+megabyte/4, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	s.Add(testenv.ConsumerRequest("outsider", "paused", time.Hour))
	for _, id := range testenv.IDs("large", 4) {
		s.PublishLarge("push", id, megabyte)
	}
	stored := 4 + len(fill(s))
	s.Provisioner.Policy.Limits.MaxBytes = 2 * megabyte
	s.Provision(provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte / 2})
	s.Dispatch(s.JS)
	time.Sleep(time.Second) // The dispatcher makes several passes in this time.
	expectBodies(s, 4)
	if left, dead := len(testkit.Messages(t, s.JS, testenv.EventStream)), len(s.DeadLetters("outsider")); left != stored || dead > 0 {
		t.Errorf("%d of %d events are left, and %d are dead letters", left, stored, dead)
	}
}

func TestABacklogThatMustStayIsNotRead(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 0, provision.Limits{MaxAge: time.Hour, MaxBytes: 4 * megabyte})
	s.Subscribe("paused", time.Hour)
	stored := len(fill(s))
	s.Provision(provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	dispatcher := testkit.Connect(t, s.JS.Conn().ConnectedUrl())
	s.Dispatch(dispatcher)
	time.Sleep(time.Second) // The dispatcher makes several passes in this time.
	if received := dispatcher.Conn().Stats().InMsgs; received >= uint64(stored) {
		t.Errorf("the dispatcher has received %d messages beside a backlog of %d", received, stored)
	}
}

func TestARevokedSubscriberGetsNoDeadLetters(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 0, provision.Limits{MaxAge: step})
	revoked := testenv.ConsumerRequest("outsider", "audit", step)
	s.Add(revoked)
	s.Subscribe("billing", step)
	revoked.Stream, revoked.Subject = "", ""
	testkit.Check(t, s.Converge())
	s.Store(1, func(int) *nats.Msg { return testenv.Event(testenv.Subject, "invoice.paid", "private", 0) })
	s.Dispatch(s.JS)
	s.AwaitDeadLetters(1)
	if deadLetters := s.DeadLetters("outsider"); len(deadLetters) > 0 {
		t.Errorf("got %v", deadLetters[0].Header)
	}
}

func TestATermForAnUndeliveredEventDoesNotStopIngest(t *testing.T) {
	t.Parallel()
	s := withLimits(t, 0, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	s.Add(testenv.ConsumerRequest("outsider", "audit", time.Hour))
	testkit.Check(t, s.JS.Conn().Publish("$JS.ACK.HOOKJET_shop.outsider_audit.1.999999999.1.0.0", []byte("+TERM")))
	s.Dispatch(s.JS)
	ingest(s, testenv.Subject, testenv.IDs("evt", 400))
}

func TestWithBothStreamsFullASubscriberThatReturnsUnblocksTheStream(t *testing.T) {
	t.Parallel()
	s := withLimits(t, megabyte, provision.Limits{MaxAge: time.Hour, MaxBytes: megabyte})
	billing := s.Subscribe("billing", 8*step, time.Hour)
	testkit.Must(s.JS.Publish(t.Context(), "hookjet.dlq.shop.subscription.other", make([]byte, megabyte-200)))
	ids := fill(s)
	testkit.Must(billing.Next()) // the client then crashes
	awaitMetric(t, s.Dispatch(s.JS), "hookjet_dispatcher_failures_total")

	newest := ids[len(ids)-1]
	s.Consume(billing, func(m jetstream.Msg, id string) {
		if id == newest {
			_ = m.Term() // this event must wait for its dead letter, and must not block older events
		} else {
			_ = m.Ack()
		}
	})
	ingest(s, testenv.Subject, testenv.IDs("more", 100))
	testkit.Check(t, testkit.Stream(t, s.JS, "HOOKJET_DLQ_shop").Purge(t.Context()))
	if id := s.AwaitDeadLetters(1)[0].Header.Get("ce-id"); id != newest {
		t.Errorf("%s has a dead letter", id)
	}
}

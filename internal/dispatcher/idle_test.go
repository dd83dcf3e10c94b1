//go:build !unit

package dispatcher_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/dispatcher"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

const ofBilling = `{namespace="shop",subscription="billing"}`

func awaitIdle(s *testenv.Installation) {
	s.Helper()
	testkit.AwaitOnlyListings(s, s.JS.Conn(), 3)
}

// gaugeOf returns the value of a gauge that has one series, or -1 if it has none.
func gaugeOf(metrics prometheus.Gatherer, name string) float64 {
	for _, family := range testkit.Must(metrics.Gather()) {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	return -1
}

func awaitNoGauges(t *testing.T, metrics prometheus.Gatherer) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if gaugeOf(metrics, "hookjet_subscription_pending_events") >= 0 {
			return errors.New("the subscription still has gauges")
		}
		return nil
	})
}

func TestTheGaugesOfAnIdleStreamStayTrue(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	billing := s.Subscribe("billing", time.Hour)
	metrics := s.Dispatch(s.JS)
	awaitIdle(s)
	s.Publish("a", "1", "2")
	awaitMetric(t, metrics, "pending_events"+ofBilling+" 2")

	awaitIdle(s)
	age := gaugeOf(metrics, "hookjet_subscription_oldest_pending_age_seconds")
	awaitIdle(s)
	if later := gaugeOf(metrics, "hookjet_subscription_oldest_pending_age_seconds"); later <= age {
		t.Errorf("the age has gone from %f to %f", age, later)
	}
	first := testkit.Must(billing.Next())
	awaitMetric(t, metrics, "unacknowledged_events"+ofBilling+" 1")
	awaitIdle(s)
	testkit.Check(t, first.Ack())
	awaitMetric(t, metrics, "pending_events"+ofBilling+" 1")
}

func TestAnIdleWorkerNoticesDiscardedDeadLettersAndAnUpdatedConsumer(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	request := testenv.ConsumerRequest("shop", "billing", time.Hour)
	billing := s.Add(request)
	metrics := s.Dispatch(s.JS)
	s.Publish("a", "1")
	testkit.Check(t, testkit.Must(billing.Next()).Term())
	awaitMetric(t, metrics, "dead_letters"+ofBilling+" 1")
	request.Paused = true // The deletion below is then only an update, for which NATS has no advisory.
	testkit.Check(t, s.Converge())
	awaitIdle(s)
	testkit.Check(t, testkit.Stream(t, s.JS, wire.DeadLetterStream("shop")).Purge(t.Context()))
	awaitMetric(t, metrics, "dead_letters"+ofBilling+" 0")
	awaitIdle(s)
	deleteAll(s)
	awaitNoGauges(t, metrics)
}

func TestAnIdleWorkerFindsATermThatItDidNotObserve(t *testing.T) {
	t.Parallel()
	server := testkit.StartConfiguredNATS(t, testkit.UnobservantConfig)
	s := testenv.On(t, server.URL, testkit.StreamPolicy())
	billing := s.Subscribe("billing", time.Hour)
	s.Publish("a", "1")
	s.Dispatch(testkit.Connect(t, server.UnobservantURL()))
	awaitIdle(s)
	testkit.Check(t, testkit.Must(billing.Next()).Term())
	s.AwaitDeadLetters(1)
}

func TestAnIdleWorkerFindsTheTimeoutsOfAClientThatReturns(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	billing := s.Subscribe("billing", step)
	s.Publish("a", "bad")
	s.Dispatch(s.JS)
	awaitIdle(s)
	s.Consume(billing, func(jetstream.Msg, string) {})
	s.AwaitDeadLetters(1)
}

func TestTheEventsAndBodiesOfAnIdleStreamRetireByAge(t *testing.T) {
	t.Parallel()
	policy := testkit.StreamPolicy()
	policy.DuplicateWindow = time.Second
	s := testenv.On(t, testkit.StartNATS(t).URL, policy)
	s.Dispatch(s.JS)
	s.PublishLarge("a", "1", 2<<20)
	awaitIdle(s)
	expectBodies(s, 1)
	s.Provision(provision.Limits{MaxAge: time.Since(testkit.Messages(t, s.JS, testenv.EventStream)[0].Time) + 2*time.Second})
	awaitStored(s)
	expectBodies(s, 0)
}

func TestAChangeThatNothingReportsIsFoundByTheFullCheck(t *testing.T) {
	dispatcher.SetFullCheckInterval(t, 300*time.Millisecond)
	server := testkit.StartConfiguredNATS(t, testkit.UnobservantConfig)
	s := testenv.On(t, server.URL, testkit.StreamPolicy())
	s.Subscribe("billing", time.Hour)
	metrics := s.Dispatch(testkit.Connect(t, server.UnobservantURL()))
	awaitMetric(t, metrics, "pending_events"+ofBilling+" 0")
	time.Sleep(1500 * time.Millisecond) // The worker becomes idle.
	deleteAll(s)
	awaitNoGauges(t, metrics)
}

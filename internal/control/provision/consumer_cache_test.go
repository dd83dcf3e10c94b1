package provision_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

// watching is an installation with one subscription, whose Provisioner watches the consumers.
type watching struct {
	*testenv.Installation
	request *provision.ConsumerRequest
	// other is the connection of someone else.
	other jetstream.JetStream
}

func startWatching(t *testing.T, isObservant bool, fullCheck time.Duration) watching {
	server := testkit.StartConfiguredNATS(t, testkit.UnobservantConfig)
	url := map[bool]string{true: server.URL, false: server.UnobservantURL()}[isObservant]
	w := watching{testenv.On(t, url, testkit.StreamPolicy()), testenv.ConsumerRequest("shop", "billing", time.Minute), testkit.Connect(t, server.URL)}
	w.Provisioner.SetCacheTimes(50*time.Millisecond, fullCheck)
	testkit.Check(t, w.Provisioner.WatchConsumers(t.Context()))
	w.Add(w.request)
	return w
}

// passUntil runs passes until a check succeeds.
func (w watching) passUntil(check func() error) {
	w.Helper()
	testkit.Eventually(w, func() error {
		w.Provision(provision.Limits{})
		if err := w.Converge(); err != nil {
			return err
		}
		return check()
	})
}

// awaitCalls runs passes until Subscribe makes a given number of calls, apart from the one for the names of the streams.
func (w watching) awaitCalls(want uint64) {
	w.Helper()
	w.passUntil(func() error {
		before := w.JS.Conn().Stats().OutMsgs
		err := w.Converge()
		if got := w.JS.Conn().Stats().OutMsgs - before - 1; got != want {
			return fmt.Errorf("Subscribe makes %d calls, want %d", got, want)
		}
		return err
	})
}

func (w watching) consumer() (jetstream.Consumer, error) {
	return w.other.Consumer(w.Context(), testenv.EventStream, "shop_billing")
}

func (w watching) awaitPending(want uint64) {
	w.Helper()
	w.passUntil(func() error {
		if got := subscription.Pending(w.request.Found); got != want {
			return fmt.Errorf("%d events are pending, want %d", got, want)
		}
		return nil
	})
}

// expectRepairOfAnEdit changes the consumer without changing anything that a listing shows.
func (w watching) expectRepairOfAnEdit() {
	w.Helper()
	config := testkit.Must(w.consumer()).CachedInfo().Config
	config.MaxDeliver = 7
	testkit.Must(w.other.UpdateConsumer(w.Context(), testenv.EventStream, config))
	w.passUntil(func() error {
		if testkit.Must(w.consumer()).CachedInfo().Config.MaxDeliver == 7 {
			return errors.New("the consumer is not repaired")
		}
		return nil
	})
}

func TestAPassReadsOnlyTheConsumersThatMayHaveChanged(t *testing.T) {
	t.Parallel()
	w := startWatching(t, true, 1000*time.Hour)
	w.awaitCalls(0)
	w.Publish("a", "1")
	w.awaitPending(1)
	w.awaitCalls(1)
	w.Expect(testkit.Must(w.consumer()), "1")
	w.awaitPending(0)
	w.awaitCalls(0)
	w.expectRepairOfAnEdit()
}

func TestAPassNeedsNoReportForItsOwnChangesOrADeletedConsumer(t *testing.T) {
	t.Parallel()
	w := startWatching(t, false, 1000*time.Hour)
	for _, paused := range []bool{true, false} {
		w.awaitCalls(0)
		w.request.Paused = paused
		testkit.Check(t, w.Converge())
		if got := testkit.Must(w.consumer()).CachedInfo().Paused; got != paused {
			t.Fatalf("paused is %t", got)
		}
	}
	w.awaitCalls(0)
	testkit.Check(t, w.other.DeleteConsumer(t.Context(), testenv.EventStream, "shop_billing"))
	w.passUntil(func() error { _, err := w.consumer(); return err })
}

func TestAnEditThatNothingReportsIsRepairedByTheFullCheck(t *testing.T) {
	t.Parallel()
	w := startWatching(t, false, 500*time.Millisecond)
	w.awaitCalls(0)
	w.expectRepairOfAnEdit()
}

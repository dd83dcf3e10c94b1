package pull_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/pull"
	"github.com/hookjet/hookjet/test/testkit"
)

// observedLoop is a loop that can become idle, with counts of what it does.
type observedLoop struct {
	*pull.Loop
	f                                       *fixture
	pulls, idleRequests, refreshes, handled atomic.Int64
}

func (f *fixture) observedLoop(refreshEvery time.Duration) *observedLoop {
	o := &observedLoop{f: f}
	o.Loop = f.loop("quiet", true, f.counter(&o.handled))
	o.RefreshEvery = refreshEvery
	name := o.Consumer.CachedInfo().Name
	o.Refresh = func(ctx context.Context) *jetstream.ConsumerInfo {
		defer o.refreshes.Add(1)
		if current, err := f.js.Consumer(ctx, "s", name); err == nil {
			return current.CachedInfo()
		}
		return nil
	}
	testkit.Must(f.js.Conn().Subscribe("$JS.API.CONSUMER.MSG.NEXT.s."+name, func(m *nats.Msg) {
		var seen request
		if _ = json.Unmarshal(m.Data, &seen); seen.MaxBytes == 1 {
			o.idleRequests.Add(1)
		} else {
			o.pulls.Add(1)
		}
	}))
	return o
}

func (o *observedLoop) awaitWaitingRequest() {
	testkit.Eventually(o.f, func() error {
		info, err := o.Consumer.Info(o.f.Context())
		if err == nil && info.NumWaiting == 0 {
			err = errors.New("no request is waiting")
		}
		return err
	})
}

func TestAnIdleLoopDoesNotPollAndMissesNoMessage(t *testing.T) {
	t.Parallel()
	f := startFixture(t, "")
	o := f.observedLoop(50 * time.Millisecond)
	stop := testkit.Background(t, o.Run)
	f.await(&o.idleRequests, 1)
	pulls, refreshes := o.pulls.Load(), o.refreshes.Load()
	f.await(&o.idleRequests, 3)
	if o.pulls.Load() != pulls || o.refreshes.Load() != refreshes {
		t.Errorf("the idle loop made %d pulls and %d refreshes", o.pulls.Load()-pulls, o.refreshes.Load()-refreshes)
	}
	f.publish("quiet", 1, 100)
	f.await(&o.handled, 1)
	if o.refreshes.Load() == refreshes {
		t.Error("the message was handled without a refresh")
	}

	// The request that the loop abandons must not use up a delivery. The handler checks that.
	f.await(&o.idleRequests, int(o.idleRequests.Load())+1)
	stop()
	f.publish("quiet", 1, 100)
	next := f.loop("quiet", true, f.counter(&o.handled))
	next.Consumer = o.Consumer
	testkit.Background(t, next.Run)
	f.await(&o.handled, 2)
}

func TestALoopIsNotIdleWhileAMessageIsUnacknowledged(t *testing.T) {
	t.Parallel()
	f := startFixture(t, "")
	o := f.observedLoop(20 * time.Millisecond)
	f.publish("quiet", 1, 100)
	held := testkit.Must(o.Consumer.Next())
	testkit.Background(t, o.Run)
	f.await(&o.pulls, 4)
	if o.idleRequests.Load() > 0 {
		t.Fatal("the loop is idle")
	}
	testkit.Check(t, held.Ack())
	f.await(&o.idleRequests, 1)
}

func TestAnIdleLoopNoticesThatItsRequestIsLost(t *testing.T) {
	t.Parallel()
	server := testkit.StartNATS(t)
	f := newFixture(t, server.URL, 1)
	o := f.observedLoop(20 * time.Millisecond)
	// With this subject, NATS never gets the idle request, as if it had lost the request.
	var isLosing atomic.Bool
	o.JS = testkit.Must(jetstream.NewWithAPIPrefix(f.js.Conn(), "relay"))
	testkit.Must(f.js.Conn().Subscribe("relay.>", func(m *nats.Msg) {
		var seen request
		if _ = json.Unmarshal(m.Data, &seen); seen.MaxBytes == 1 {
			isLosing.Store(true)
		} else {
			_ = f.js.Conn().PublishRequest("$JS.API"+m.Subject[len("relay"):], m.Reply, m.Data)
		}
	}))
	testkit.Background(t, o.Run)
	testkit.Eventually(t, func() error {
		if !isLosing.Load() {
			return errors.New("the loop is not idle")
		}
		return nil
	})
	f.publish("quiet", 1, 100)
	f.await(&o.handled, 1)
}

func TestAnIdleLoopFollowsANewLeader(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testkit.StartCluster(t).URL, 3)
	o := f.observedLoop(200 * time.Millisecond)
	testkit.Background(t, o.Run)
	f.await(&o.idleRequests, 1)
	o.awaitWaitingRequest()
	testkit.Must(f.js.Conn().Request("$JS.API.CONSUMER.LEADER.STEPDOWN.s."+o.Consumer.CachedInfo().Name, nil, time.Minute))
	f.publish("quiet", 1, 100)
	f.await(&o.handled, 1)
}

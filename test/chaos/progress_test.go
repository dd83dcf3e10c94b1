//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/subscription"
)

// progressTime is how long the installation may take to recover after a fault has ended. The test runs no command
// in that time, removes nothing from NATS, and restarts only what the kubelet would restart.
const progressTime = 2 * time.Minute

// checkRepairs returns an error unless every process runs, every NATS server has caught up, and all objects have their consumers.
func (in *installation) checkRepairs(ctx context.Context) error {
	for _, p := range slices.Concat(in.receivers, in.dispatchers, in.workers) {
		if p.hasExited() {
			return fmt.Errorf("%s has exited", p.name)
		}
	}
	for _, server := range in.servers {
		if err := server.get(ctx, "/healthz", 3*time.Second); err != nil {
			return err
		}
	}
	if _, err := in.consumers(ctx); err != nil {
		return err
	}
	return in.checkObjects(ctx)
}

// awaitRecovery follows each round of faults. It returns an error unless all is repaired, and events are accepted again, in time.
func (in *installation) awaitRecovery() error {
	deadline := in.healedAt.Add(progressTime)
	if err := in.retryUntil(deadline, in.checkRepairs); err != nil {
		return err
	}
	in.checkConsumersKept()
	before := in.history.ackCount()
	return in.retryUntil(deadline, func(context.Context) error {
		if in.history.ackCount() < before+100 {
			return fmt.Errorf("events are not accepted again: %s", in.history.lastRefusal())
		}
		return nil
	})
}

// noteConsumers remembers the subscribers' consumers, before a fault deletes an object.
func (in *installation) noteConsumers() {
	in.call(func(ctx context.Context) (err error) {
		in.consumersBefore, err = in.consumers(ctx)
		return err
	})
}

// checkConsumersKept demands that each subscriber still has the consumer that noteConsumers saw, since a new one would repeat or skip events.
func (in *installation) checkConsumersKept() {
	before := in.consumersBefore
	if before == nil {
		return
	}
	in.noteConsumers()
	for subscriber, now := range in.consumersBefore {
		if !now.Created.Equal(before[subscriber].Created) {
			in.history.report.add(lostPosition, subscriber, "at", now.Created.Format(time.TimeOnly))
		}
	}
	in.consumersBefore = nil
}

// awaitProgress follows the last round. It returns an error unless, in time, every sender gets through, every event that was
// sent once has arrived, new events of every shape reach their applications, and no healthy event is waiting.
// Only then does it fix what a team would, and wait until nothing at all is pending, so that the last audit can account for every event.
func (in *installation) awaitProgress(traffic *traffic) error {
	deadline := in.healedAt.Add(progressTime)
	fresh, err := traffic.finish(deadline)
	if err != nil {
		return err
	}
	deadline = deadline.Add(in.awaitSentOnce(deadline))
	if err := in.retryUntil(deadline, func(ctx context.Context) error { return in.checkDelivered(ctx, fresh) }); err != nil {
		return err
	}
	var waiting []delivery
	err = in.retryUntil(deadline, func(ctx context.Context) (err error) {
		waiting, err = in.healthyAndWaiting(ctx)
		if len(waiting) > 0 {
			return fmt.Errorf("%d healthy events are waiting, such as %v", len(waiting), waiting[:min(len(waiting), 4)])
		}
		return err
	})
	if err != nil && (!in.isDLQFull || len(waiting) == 0) {
		return err
	}
	in.history.report.recovery = time.Since(in.healedAt)

	// An application that gets nothing but events which it responds with 503 counts as down, and those events then rightly wait.
	in.application.isFixed.Store(true)
	in.discardFillerDeadLetters()
	if err := in.retryUntil(time.Now().Add(progressTime), in.checkNothingPending); err != nil {
		return err
	}
	// A fault can use up a healthy event's attempts, and its dead letter then needs space. No other event should have waited.
	in.readWorkers()
	if held := slices.DeleteFunc(waiting, func(d delivery) bool { return !in.history.isHandled(d) }); len(held) > 0 {
		return fmt.Errorf("%d healthy events were delivered only after dead letters were discarded, such as %v", len(held), held[0])
	}
	return nil
}

// checkDelivered returns an error unless the applications have handled the given events, and every consumer has reached the stream's end.
func (in *installation) checkDelivered(ctx context.Context, ids []eventID) error {
	in.readWorkers()
	for _, id := range ids {
		for _, subscriber := range subscribersOf[id.endpoint()] {
			if d := (delivery{subscriber, id}); !in.history.isHandled(d) && !in.mayBeHeld(d) {
				return fmt.Errorf("%s has not got event %d (%s), which was sent after the last fault", subscriber, id, id.shape())
			}
		}
	}
	consumers, err := in.consumers(ctx)
	for subscriber, consumer := range consumers {
		if consumer.NumPending > 0 {
			return fmt.Errorf("%d events have not been given to %s", consumer.NumPending, subscriber)
		}
	}
	return err
}

// healthyAndWaiting lists the healthy events that a subscriber has neither handled nor as a dead letter.
func (in *installation) healthyAndWaiting(ctx context.Context) ([]delivery, error) {
	if in.checkNothingPending(ctx) == nil {
		return nil, nil // Whatever is missing is lost and not waiting, as the audit will say.
	}
	dead, err := in.deadLetters(ctx)
	if err != nil {
		return nil, err
	}
	in.readWorkers()
	return slices.DeleteFunc(in.history.unhandled(), func(d delivery) bool { return dead.has(d) || in.mayBeHeld(d) || !d.id.isHealthy() }), nil
}

func (in *installation) checkNothingPending(ctx context.Context) error {
	consumers, err := in.consumers(ctx)
	for subscriber, consumer := range consumers {
		if pending := subscription.Pending(consumer); pending > 0 {
			return fmt.Errorf("%d events of %s stay pending, from after sequence %d", pending, subscriber, consumer.AckFloor.Stream)
		}
	}
	return err
}

package dlq

import (
	"time"

	"github.com/hookjet/hookjet/consumer/shared/subscription"
)

// AreIdle reports whether CheckConsumers has nothing to do for the consumers, and their state stays as it is, until the stream or a
// consumer is changed or Observe reports activity. The list must be complete. From now on, Observe reports the pull requests for the
// consumers that have pending events.
func (f *Finder) AreIdle(consumers []*Consumer) bool {
	areIdle, backlogged := true, map[string]bool{}
	for _, c := range consumers {
		if s := c.Subscription; s != nil && (s.Deletion.Orphaned || s.Requeueing && !s.IsDeleted()) {
			areIdle = false
		}
		if subscription.Pending(c.ConsumerInfo) > 0 && !c.Paused {
			// No attempt starts or times out while no client pulls. A push consumer delivers without a request.
			areIdle, backlogged[c.Name] = areIdle && c.NumWaiting == 0 && c.Config.DeliverSubject == "", true
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.backlogged = backlogged
	return areIdle
}

// EndIdle must be called before CheckConsumers if its calls were suspended because of AreIdle.
func (f *Finder) EndIdle() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, state := range f.subscriptions {
		state.timeouts.previousAt = time.Time{}
	}
}

package pull

import "sync"

// messageKey identifies a stored message. It includes the time because a recreated stream uses the same sequences again.
type messageKey struct {
	sequence uint64
	storedAt int64
}

func (d *Delivery) key() messageKey {
	return messageKey{d.Meta.Sequence.Stream, d.Meta.Timestamp.UnixNano()}
}

// inFlight tracks the deliveries that a loop holds, so that the loop can limit their number and extend their deadlines.
type inFlight struct {
	concurrency int
	// pullDue receives a value when the loop should send another pull request.
	pullDue chan struct{}

	mu         sync.Mutex
	deliveries map[messageKey]*Delivery
	// held counts the messages that are queued or being handled, and requested counts the messages that open pull
	// requests may still bring. Their sum stays within window.
	held, requested, window int
	// released counts all deliveries that have been finished.
	released uint64
}

func newInFlight(concurrency int) *inFlight {
	return &inFlight{concurrency: concurrency, pullDue: make(chan struct{}, 1), deliveries: map[messageKey]*Delivery{}}
}

// isPullDue reports whether the loop should send a pull request. It waits until half of the window is free, so that
// requests are large, unless a worker would be idle and no request is open. The caller holds the lock.
func (f *inFlight) isPullDue() bool {
	return f.held+f.requested <= f.window/2 || f.requested == 0 && f.held < min(f.concurrency, f.window)
}

// signalIfPullDue wakes the loop. The caller holds the lock, so the send cannot block.
func (f *inFlight) signalIfPullDue() {
	if len(f.pullDue) == 0 && f.isPullDue() {
		f.pullDue <- struct{}{}
	}
}

// reserve sets the window and returns how many messages the loop should request now, which may be 0.
func (f *inFlight) reserve(window int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window = window
	if !f.isPullDue() {
		return 0
	}
	count := window - f.held - f.requested
	f.requested += count
	return count
}

// unreserve returns the places of messages that were reserved and will not arrive.
func (f *inFlight) unreserve(count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requested -= count
	f.signalIfPullDue()
}

// add records a delivery that has arrived. It returns false if the loop already holds the same message.
func (f *inFlight) add(d *Delivery) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.deliveries[d.key()] != nil {
		return false
	}
	f.deliveries[d.key()], f.held, f.requested = d, f.held+1, f.requested-1
	return true
}

// forget lets the loop accept the same message again, although a worker is still busy with this delivery.
func (f *inFlight) forget(d *Delivery) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(d)
}

// remove stops tracking a delivery. It keeps a later delivery of the same message. The caller holds the lock.
func (f *inFlight) remove(d *Delivery) {
	if f.deliveries[d.key()] == d {
		delete(f.deliveries, d.key())
	}
}

// release frees the memory and the place of a finished delivery.
func (f *inFlight) release(d *Delivery) {
	d.free()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(d)
	f.released++
	if !d.isHeldByGate {
		f.held--
	}
	f.signalIfPullDue()
}

// setHeldByGate takes a delivery out of the window, or puts it back.
func (f *inFlight) setHeldByGate(d *Delivery, isHeld bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case isHeld && !d.isHeldByGate:
		f.held--
		f.signalIfPullDue()
	case !isHeld && d.isHeldByGate:
		f.held++
	}
	d.isHeldByGate = isHeld
}

// isEmpty reports whether the loop has no delivery and no open pull request.
func (f *inFlight) isEmpty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.held+f.requested+len(f.deliveries) == 0
}

func (f *inFlight) finished() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.released
}

// dueForExtension returns the deliveries that the loop also held at the previous call.
// Most deliveries finish sooner, and never cost an extension.
func (f *inFlight) dueForExtension() (due []*Delivery) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range f.deliveries {
		if d.needsExtension {
			due = append(due, d)
		}
		d.needsExtension = true
	}
	return due
}

// evictIdle drops the idle payloads that count towards an account.
func (f *inFlight) evictIdle(a *account) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range f.deliveries {
		if d.account == a {
			d.evictIfIdle()
		}
	}
}

//go:build chaos && linux

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The kinds of violation that the checker reports.
const (
	notStored         = "promise 1: events got 200 and are not stored"
	corrupt           = "promise 1: events came to an application with another body"
	avoidableDouble   = "promise 2: events are stored twice, though the ledger or NATS should have known them"
	notCounted        = "promise 2: more events are stored twice than the metric has"
	unaccounted       = "promise 3: events are neither pending, handled nor dead letters"
	corruptDeadLetter = "promise 3: dead letters do not have their event's body"
	outOfOrder        = "order: events succeeded before an earlier event of their key had succeeded or died"
	neverArrived      = "recovery: events that were sent once have never arrived"
	forgeryAccepted   = "promise 4: forgeries were accepted"
	noProgress        = "progress: the installation has not recovered by itself in time"
	lostPosition      = "lifecycle: subscriptions have lost their position after an object was deleted and applied again, or renamed"
)

// report is the result of checking a history against the promises. Each audit adds to it.
type report struct {
	acked int
	once  onceCounts
	// recovery is how long after the last fault no healthy event was waiting any more.
	recovery time.Duration
	// doubled has the times of the second copies of events. A second copy is in forgotten instead if a fault had deleted the only
	// record of the first copy.
	doubled, forgotten map[time.Time]bool
	// ordered has the times of the messages whose order was checked. repeatedLate has the messages among them that succeeded
	// again after a later message of their key.
	ordered, repeatedLate map[time.Time]bool
	// violations has the cases of each kind of violation.
	violations map[string]map[string]bool
}

func (v *report) String() string {
	return fmt.Sprintf("%d events, %d stored twice and counted, %d more after their ledger was deleted, "+
		"%d checked for order, %d late repeats, caught up %s after the last fault; %s",
		v.acked, len(v.doubled), len(v.forgotten), len(v.ordered), len(v.repeatedLate), v.recovery.Round(time.Second), v.once)
}

func (v *report) add(violation string, details ...any) {
	if v.violations[violation] == nil {
		v.violations[violation] = map[string]bool{}
	}
	v.violations[violation][strings.TrimSpace(fmt.Sprintln(details...))] = true
}

// failures is empty if the promises hold.
func (v *report) failures() (text string) {
	for violation, cases := range v.violations {
		text += fmt.Sprintf("%s: %d, such as %q\n", violation, len(cases), slices.Sorted(maps.Keys(cases))[:min(len(cases), 4)])
	}
	return text
}

// audit checks the history and adds to the report. It runs at the end, when nothing may be pending. It also runs before a fault
// destroys the stream, because the evidence is lost after that.
func (in *installation) audit(isLast bool) {
	in.call(in.checkDeadLetterBodies)
	doubles, counted := in.history.check(in.observe(), isLast), 0.0
	for deadline := time.Now().Add(5 * window); counted < float64(doubles); time.Sleep(200 * time.Millisecond) {
		for _, receiver := range in.receivers {
			shown, _ := receiver.metric(`hookjet_ledger_doubled_ids{stream="` + eventStream + `"}`)
			counted = max(counted, shown)
		}
		if time.Now().After(deadline) {
			in.history.report.add(notCounted, doubles, "against", counted)
			return
		}
	}
}

// check compares the history with an observation. It returns the number of second copies that the metric must show.
func (h *history) check(now observation, isLast bool) (doubles int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := &h.report
	v.acked = 0
	for id, r := range h.events {
		if id.shape() == forged { // Only a 200, a stored copy or a delivery creates a forgery's record.
			v.add(forgeryAccepted, id, r.copies)
			continue
		}
		if r.acked {
			v.acked++
		}
		isGone := !r.promisedAt.IsZero() && r.promisedAt.Before(now.started) && !now.stored[id]
		if isGone && !h.mayHaveRetired(id, r, now) {
			v.add(notStored, id, r.copies)
		}
		if r.corrupt {
			v.add(corrupt, id)
		}
		for i := 1; i < len(r.copies); i++ {
			earlier, later := r.copies[i-1], r.copies[i]
			if !earlier.forgotten.IsZero() && later.stored.After(earlier.forgotten.Add(-maxNATSSkew)) {
				v.forgotten[later.stored] = true
				continue
			}
			v.doubled[later.stored], r.wasDoubled = true, true
			if earlier.forgotten.IsZero() {
				doubles++
			}
			if !mayBeDoubled(earlier, later) || later.recovered != "" && !h.followsLongStop(later.stored) {
				v.add(avoidableDouble, id, r.copies)
			}
		}
		for _, name := range subscribersOf[id.endpoint()] {
			isDue := isGone || isLast && r.acked || len(r.copies) > 0 && r.copies[0].sequence <= now.ackFloor[name]
			switch {
			case !isDue || slices.Contains(r.handled, name) || now.dead.has(delivery{name, id}):
			case len(r.copies) == 0 && len(r.handled) == 0: // The event cannot have retired before a scan.
				v.add(notStored, id)
			default:
				v.add(unaccounted, id, "of", name, r.copies)
			}
		}
	}
	h.checkOrder(now)
	v.once = h.countSentOnce()
	return doubles
}

// mayBeDoubled reports whether the promises allow a second copy. NATS must have forgotten the id, and one request must have been
// delayed. Either the later request was delayed after its lookup, or the earlier request was stored too recently for the ledger to
// have it.
func mayBeDoubled(earlier, later storedCopy) bool {
	wasHeldUp := later.stored.Sub(later.requested) >= window/2-maxNATSSkew || earlier.seen.After(later.requested.Add(-window/2))
	return wasHeldUp && later.stored.Sub(earlier.stored) >= window-2*maxNATSSkew
}

// followsLongStop reports whether a process had just been stopped for long enough to store an event twice. Nothing else excuses a second
// copy from the spool or the quarantine. Such a request is always old, but it can wait for the ledger.
func (h *history) followsLongStop(at time.Time) bool {
	return slices.ContainsFunc(h.longStopsEnded, func(end time.Time) bool { return at.Sub(end).Abs() < window })
}

// mayHaveRetired reports whether an event may be missing from the stream. That needs a lack of space, and the event must be older
// than the duplicate window. The checker also demands that every subscriber has handled such an event or has its dead letter.
func (h *history) mayHaveRetired(id eventID, r *record, now observation) bool {
	if !h.streamFilled && (!h.storeFilled || id.shape() != largeObject) {
		return false
	}
	return len(r.copies) == 0 || now.storedAt.Sub(r.copies[0].stored) >= window-2*maxNATSSkew
}

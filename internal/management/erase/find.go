package erase

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/internal/store/attempts"
	"github.com/hookjet/hookjet/internal/store/history"
)

// event is what the copies of one event have revealed about it.
type event struct {
	ErasedEvent
	providerID string
	// wasStored is false if the event is known only from malformed and quarantined requests.
	wasStored bool
	// sequences has the places at which the event and its replays were found in their stream.
	sequences []uint64
	// positions has the places that its dead letters and replays claim for the event. Applications can write these claims.
	positions []uint64
	// failedAt has the positions that its dead letters claim, by the subject of the history of each dead letter's subscription.
	failedAt map[string][]uint64
	// arrivals has the times at which its requests arrived, and payloads has the digests of its payloads.
	arrivals []time.Time
	payloads [][sha256.Size]byte
}

// eventFor returns the event that has a ce-source and a ce-id, and adds it if it is new.
func (r *run) eventFor(source, id string) *event {
	endpoint, uniqueID := wire.EndpointOfSource(source), wire.UniqueID(source, id)
	if i := slices.IndexFunc(r.events, func(e *event) bool { return e.ID == uniqueID && e.Endpoint == endpoint }); i >= 0 {
		return r.events[i]
	}
	e := &event{ErasedEvent: ErasedEvent{ID: uniqueID, Endpoint: endpoint}, providerID: id, failedAt: map[string][]uint64{}}
	r.events = append(r.events, e)
	return e
}

// eventOf returns the event of which a message is a copy.
func (r *run) eventOf(m *natsio.Message) *event {
	return r.eventFor(m.Header.Get(wire.HeaderSource), locate.IDOf(m))
}

// selects reports whether a ce-source belongs to an endpoint whose events may be erased.
func (r *run) selects(source string) bool {
	path, _, _ := strings.Cut(source, "#")
	return path == wire.EndpointPath(r.Namespace, cmp.Or(r.request.Endpoint, wire.EndpointOfSource(source)))
}

// copies is the result of one search.
type copies struct {
	// eventStreams has the namespace's event streams, and consumers has their consumers.
	eventStreams []jetstream.Stream
	consumers    []*jetstream.ConsumerInfo
	// deadLetterStreams has the dead-letter streams of all namespaces.
	deadLetterStreams []jetstream.Stream

	// stored has the events and their replays, in the order of each stream.
	stored, deadLetters           []removal
	attempts, quarantined, bodies []removal
}

// removals returns all copies in the order of their removal. The events and dead letters come last, because the other copies
// are found through them.
func (c *copies) removals() []removal {
	return slices.Concat(c.attempts, c.quarantined, c.bodies, c.stored, c.deadLetters)
}

// find searches all streams that can have a copy.
func (r *run) find(ctx context.Context) (*copies, error) {
	// A replay is stored before its dead letter is deleted, so reading the dead letters first misses neither.
	found := &copies{}
	steps := []func(context.Context, *copies) error{r.findDeadLetters, r.findStored, r.findBodies, r.findAttempts, r.findQuarantined}
	for _, step := range steps {
		if err := step(ctx, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// findDeadLetters searches the dead letters of all namespaces, because they outlast the subscription and its permission.
// They also outlast the namespace's own dead-letter stream, which is deleted once it is empty and unused.
func (r *run) findDeadLetters(ctx context.Context, found *copies) error {
	own, err := r.openOwn(ctx, wire.DeadLetterStream(r.Namespace))
	if err != nil {
		return err
	}
	if found.deadLetterStreams, err = r.openAll(ctx, wire.Below(wire.DeadLetterSubject("*"))); err != nil {
		return err
	}
	// An earlier namespace of the same name had the same ce-source. A restore renews only one of these two times.
	since := r.Created
	if own != nil && own.CachedInfo().Created.Before(since) {
		since = own.CachedInfo().Created
	}
	return r.search(ctx, found.deadLetterStreams, func(stream jetstream.Stream, m *natsio.Message, payload [sha256.Size]byte) {
		isForeign := nameOf(stream) != wire.DeadLetterStream(r.Namespace)
		if isForeign && !r.Adopts && cmp.Or(arrivalOf(m), m.Time).Before(since.Add(-history.ClockSkew)) {
			return
		}
		e := r.learnFrom(m, payload)
		e.wasStored = e.wasStored || deadletter.CauseOf(m.Header).Reason != deadletter.Malformed
		if owner := deadletter.OwnerOf(namespaceOf(stream), m.Subject); owner.Kind == deadletter.Subscription {
			subject := attempts.HistorySubject(owner.Namespace, wire.Consumer(owner.Namespace, owner.Name))
			e.failedAt[subject] = append(e.failedAt[subject], wire.PositionOf(m.Header, 0))
		}
		counts := []*int{&e.DeadLetters}
		if isForeign {
			counts = append(counts, &e.ForeignDeadLetters)
		}
		found.deadLetters = append(found.deadLetters, removal{stream: stream, message: m, counts: counts})
	})
}

// findStored searches the namespace's event streams, including those of deleted endpoints.
func (r *run) findStored(ctx context.Context, found *copies) error {
	all, err := r.openAll(ctx, wire.Below(wire.StreamSubject("*")))
	if err != nil {
		return err
	}
	found.eventStreams = slices.DeleteFunc(all, func(s jetstream.Stream) bool { return r.MayUse(s.CachedInfo().Config) != nil })
	for _, stream := range found.eventStreams {
		consumers, err := natsio.Consumers(ctx, stream)
		if err != nil {
			return fmt.Errorf("reading the consumers of %s: %w", r.describe(nameOf(stream)), err)
		}
		found.consumers = append(found.consumers, consumers...)
	}
	return r.search(ctx, found.eventStreams, func(stream jetstream.Stream, m *natsio.Message, payload [sha256.Size]byte) {
		e := r.learnFrom(m, payload)
		e.wasStored, e.sequences = true, append(e.sequences, m.Sequence)
		count := &e.Stored
		if isReplay(m) {
			count = &e.Replays
		}
		found.stored = append(found.stored, removal{stream: stream, message: m, counts: []*int{count}})
	})
}

func (r *run) learnFrom(m *natsio.Message, payload [sha256.Size]byte) *event {
	e := r.eventOf(m)
	e.positions = append(e.positions, wire.PositionOf(m.Header, 0))
	e.arrivals, e.payloads = append(e.arrivals, arrivalOf(m)), append(e.payloads, payload)
	return e
}

func isReplay(m *natsio.Message) bool { return m.Header.Get(wire.HeaderReplayOf) != "" }

func arrivalOf(m *natsio.Message) time.Time { return wire.ArrivalOf(m.Header, 0).ReceivedAt }

// search calls visit for each message of the streams that is a copy of a requested event. It passes the digest of the payload
// in place of the payload, which limits the memory.
func (r *run) search(ctx context.Context, streams []jetstream.Stream, visit func(jetstream.Stream, *natsio.Message, [sha256.Size]byte)) error {
	for _, stream := range streams {
		state := stream.CachedInfo().State
		if state.Msgs == 0 {
			continue
		}
		for m, err := range r.Index.Find(ctx, r.JS, stream, natsio.Range{Through: state.LastSeq}, r.request.IDs, locate.OldestFirst) {
			if err != nil {
				return fmt.Errorf("searching %s: %w", r.describe(nameOf(stream)), err)
			}
			if r.selects(m.Header.Get(wire.HeaderSource)) {
				payload := sha256.Sum256(m.Data)
				m.Data = nil
				visit(stream, m, payload)
			}
		}
	}
	return nil
}

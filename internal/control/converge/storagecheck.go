package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

const (
	// headerBytes is a generous estimate of the size of an event's headers.
	headerBytes = 2 << 10
	// maxTestWrite limits the size of the message that tests whether NATS can store again.
	maxTestWrite = 256 << 10
	// nearlyFull is just below the fill level at which a dead-letter stream stops accepting the pending events that must be retired.
	nearlyFull = 0.85
)

// storageCheck inspects the storage of NATS during one pass. It calls NATS only for endpoints that had a request refused.
type storageCheck struct {
	js jetstream.JetStream

	mu sync.Mutex
	// testWrites caches the result of a test write by its size.
	testWrites map[int64]error
}

// wouldRefuse reports whether a refused request would be refused again. It reports true if NATS does not respond.
func (s *storageCheck) wouldRefuse(ctx context.Context, e route.Endpoint, refusal route.StorageRefusal) bool {
	bodies, isLarge := wire.ObjectStream(wire.BodyBucket(e.Namespace)), refusal.Bytes > s.js.Conn().MaxPayload()
	switch refusal.Fault {
	case route.StreamFull:
		if isLarge { // The stream stores only a reference to the body.
			return s.isFull(ctx, e.Stream, 0)
		}
		return s.isFull(ctx, e.Stream, refusal.Bytes)
	case route.BodyStoreFull:
		return s.isFull(ctx, bodies, max(refusal.Bytes, s.js.Conn().MaxPayload()))
	case route.MalformedShareFull:
		_, err := pool.CheckMalformedShare(ctx, s.js, wire.DeadLetterStream(e.Namespace))
		if err == nil && isLarge {
			_, err = pool.CheckMalformedShare(ctx, s.js, bodies)
		}
		return err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) // The body store is created on first use.
	case route.StorageLimitReached:
		return s.testWrite(ctx, min(refusal.Bytes+headerBytes, maxTestWrite)) != nil
	default:
		_, err := natsio.Open(ctx, s.js, e.Stream)
		return err != nil || s.testWrite(ctx, headerBytes) != nil
	}
}

// isFull reports whether a stream lacks the free space for a body of the given size.
func (s *storageCheck) isFull(ctx context.Context, name string, bytes int64) bool {
	stream, err := natsio.Open(ctx, s.js, name)
	if err != nil {
		return !errors.Is(err, jetstream.ErrStreamNotFound)
	}
	stream, _ = pool.MakeRoom(ctx, s.js, stream, bytes+headerBytes) // After an error, the stream has not grown.
	claim := pool.ClaimOf(stream.CachedInfo())
	claim.Needed = bytes + headerBytes
	return !claim.HasRoom()
}

// testWrite stores a message in the ledger's bucket and removes it again. Only a write detects a server's limit or a full disk.
func (s *storageCheck) testWrite(ctx context.Context, bytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err, isKnown := s.testWrites[bytes]; isKnown {
		return err
	}
	bucket, err := natsio.Open(ctx, s.js, wire.LedgerStream)
	if err == nil {
		subject := "$KV." + wire.LedgerBucket + ".test-write"
		_, err = s.js.Publish(ctx, subject, make([]byte, bytes))
		err = errors.Join(err, bucket.Purge(ctx, jetstream.WithPurgeSubject(subject)))
	}
	s.testWrites[bytes] = err
	return err
}

// explain returns the message of the Storing condition: which requests are refused, why, and how to fix it.
func (s *storageCheck) explain(ctx context.Context, e route.Endpoint, fault route.StorageFault) string {
	dlq, bodies := wire.DeadLetterStream(e.Namespace), wire.ObjectStream(wire.BodyBucket(e.Namespace))
	switch fault {
	case route.StreamFull:
		return fmt.Sprintf("senders have been getting 503 for events that do not fit stream %s; %s", e.Stream, s.explainFullStream(ctx, e))
	case route.BodyStoreFull:
		if store, err := natsio.Open(ctx, s.js, bodies); err == nil && explainReservation(store.CachedInfo()) != "" {
			return "senders have been getting 503 for large bodies that do not fit " + bodies + "; " + explainReservation(store.CachedInfo())
		}
		return fmt.Sprintf("senders have been getting 503 for large bodies that do not fit %s, and smaller events are not affected; "+
			"its bodies belong to events that are not acknowledged or to dead letters, so bring the subscribers back, "+
			"replay or discard dead letters, or raise the namespace's maxBytes", bodies)
	case route.MalformedShareFull:
		return fmt.Sprintf("senders have been getting 503 for requests with a malformed event, and other requests are not affected; "+
			"%s or %s has reached half of its limit, or cannot grow because the shared pool is used up, "+
			"and the rest is not for malformed events, so replay or discard dead letters", dlq, bodies)
	case route.StorageLimitReached:
		return "senders have been getting 503, because NATS has reached the storage limit of a server or of hookjet's account; " +
			"acknowledged events are retired automatically, so if this lasts, bring the subscribers back, " +
			"discard dead letters, or raise the limit"
	default:
		return "senders have been getting 503, because NATS has not confirmed their events in time; " +
			"check that receivers reach NATS, that it has a quorum, that its disks have free space, and that a dispatcher runs"
	}
}

// explainFullStream says why the events of a full stream are not retired, if NATS shows the cause.
func (s *storageCheck) explainFullStream(ctx context.Context, e route.Endpoint) string {
	const unknown = "if this lasts, check that a dispatcher runs and read its log, or raise the stream's maxBytes"
	stream, err := natsio.Open(ctx, s.js, e.Stream)
	if err != nil {
		return unknown
	}
	info := stream.CachedInfo()
	if cause := explainReservation(info); cause != "" {
		return cause
	}
	if info.State.Msgs > 0 && time.Since(info.State.FirstTime) < info.Config.Duplicates {
		return fmt.Sprintf("it has filled within %s, and no event is retired sooner, so raise its maxBytes", info.Config.Duplicates)
	}
	consumers, err := natsio.Consumers(ctx, stream)
	if err != nil {
		return unknown
	}
	var causes []string
	if unread := unreadSubjects(ctx, stream, consumers); len(unread) > 0 {
		causes = append(causes, fmt.Sprintf("nobody reads the events on %.300s, so they stay until their maxAge: "+
			"give that endpoint a subscription, or delete it", strings.Join(unread, ", ")))
	}
	dlq, err := natsio.Open(ctx, s.js, wire.DeadLetterStream(e.Namespace))
	if err == nil && isNearlyFull(dlq.CachedInfo()) {
		causes = append(causes, fmt.Sprintf("%s has no free space for the pending events: "+
			"bring the subscribers back and run `hookjet events retry`, or discard dead letters", dlq.CachedInfo().Config.Name))
	}
	if len(causes) == 0 {
		return unknown
	}
	return strings.Join(causes, "; ") + "; or raise maxBytes"
}

// explainReservation says why a full stream has another size than its limit. It returns "" if the stream has that size.
func explainReservation(info *jetstream.StreamInfo) string {
	switch claim := pool.ClaimOf(info); {
	case claim.Reserved < claim.Limit:
		return fmt.Sprintf("it has its guarantee of %s and cannot grow to its limit of %s, because the shared pool is used up or no "+
			"dispatcher runs; acknowledged events are retired automatically, so bring the subscribers back, "+
			"see which streams hold the pool with `hookjet streams list -A`, or give NATS more storage",
			streammeta.FormatBytes(claim.Guaranteed), streammeta.FormatBytes(claim.Limit))
	case claim.Reserved > claim.Limit:
		return fmt.Sprintf("its limit was lowered to %s, and unacknowledged events are not removed to meet it; "+
			"bring the subscribers back, or raise maxBytes", streammeta.FormatBytes(claim.Limit))
	default:
		return ""
	}
}

func isNearlyFull(info *jetstream.StreamInfo) bool {
	return info.Config.MaxBytes > 0 && float64(info.State.Bytes) > nearlyFull*float64(info.Config.MaxBytes)
}

// unreadSubjects returns the subjects of a stream's endpoints that have events and no consumer.
func unreadSubjects(ctx context.Context, stream jetstream.Stream, consumers []*jetstream.ConsumerInfo) (unread []string) {
	config := stream.CachedInfo().Config
	deleted := streammeta.DeletedEndpointsOf(config)
	for _, filter := range config.Subjects {
		_, isDeleted := deleted[filter]
		readsIt := func(c *jetstream.ConsumerInfo) bool { return wire.Matches(filter, subscription.Filters(c)) }
		if isDeleted || slices.ContainsFunc(consumers, readsIt) || filter == wire.Below(wire.StreamSubject(config.Name)) {
			continue
		}
		if event, _ := natsio.Next(ctx, stream, 0, []string{filter}); event != nil { // After an error, the subject is omitted.
			unread = append(unread, filter)
		}
	}
	return unread
}

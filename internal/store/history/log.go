// Package history stores size-limited logs in a stream. Each message is a page, which is a JSON array of entries.
// A writer does not wait for a PubAck, so a crash or an outage can lose the last pages.
//
// Start reading at Writer and Query. The file requests.go defines the log of requests that produced no event.
package history

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/pool"
)

const (
	// MaxPages is the number of pages that the stream keeps for each subject.
	MaxPages = 256
	pageSize = 32
	// ClockSkew is how far a writer's clock may be ahead of the clock of NATS. With a larger skew, a query can miss entries.
	ClockSkew = time.Second
)

// Entry is one line of a log.
type Entry interface{ At() time.Time }

// Writer appends entries to the log on one subject. Call Flush after the last entry.
type Writer[E Entry] struct {
	Conn    *nats.Conn
	Subject string
	// DeferredStream names the log's stream if it may not exist yet. The Writer then asks the dispatchers to create it.
	DeferredStream string
	// GrowingStream names the log's stream if it takes space from the pool.
	GrowingStream string
	// Delay is how long a page that is not full waits for more entries.
	Delay time.Duration
	// FullAt is the size in bytes at which a page is full, even if it has fewer entries than usual. 0 means no size limit.
	FullAt int

	mu      sync.Mutex
	page    []byte // the open page, which Add appends to
	entries int
	timer   *time.Timer
	unsent  [][]byte // the closed pages, oldest first

	// sending is held while pages are published, which keeps them in order.
	sending sync.Mutex
	// confirmedAt is when a dispatcher last confirmed that DeferredStream exists.
	confirmedAt time.Time
	meter       pool.Meter
}

// Add records an entry. It never waits for NATS, because another goroutine publishes the pages.
func (w *Writer[E]) Add(entry E) {
	encoded, _ := json.Marshal(entry) // plain data always marshals
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.entries == 0 {
		w.page = append(make([]byte, 0, pageSize*len(encoded)), '[')
		w.timer = time.AfterFunc(w.Delay, w.flushInBackground)
	}
	w.entries++
	w.page = append(append(w.page, encoded...), ',')
	if w.entries == pageSize || w.FullAt > 0 && len(w.page) >= w.FullAt {
		w.closePage()
	}
}

// Flush returns once every entry has been handed to the NATS client. It blocks if the client blocks.
func (w *Writer[E]) Flush() {
	w.flushInBackground()
	w.send()
}

func (w *Writer[E]) flushInBackground() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closePage()
}

// closePage queues the open page for sending. The caller holds mu.
// The queue keeps the newest MaxPages pages, because the stream would not keep more.
func (w *Writer[E]) closePage() {
	if w.entries == 0 {
		return
	}
	w.timer.Stop() // otherwise the timer would close the next page too early
	w.page[len(w.page)-1] = ']'
	switch len(w.unsent) {
	case 0:
		go w.send()
	case MaxPages:
		w.unsent = slices.Delete(w.unsent, 0, 1)
	}
	w.unsent = append(w.unsent, w.page)
	w.page, w.entries = nil, 0
}

// send publishes the queued pages until none is left.
func (w *Writer[E]) send() {
	w.sending.Lock()
	defer w.sending.Unlock()
	for page := w.nextUnsent(); page != nil; page = w.nextUnsent() {
		w.requestStream()
		if w.GrowingStream != "" {
			w.meter.Add(w.Conn, w.GrowingStream, len(page))
		}
		_ = w.Conn.Publish(w.Subject, page) // a log may lose pages during an outage
	}
}

// requestStream asks for DeferredStream, unless it was there a short time ago. The caller holds sending.
func (w *Writer[E]) requestStream() {
	if w.DeferredStream != "" && time.Since(w.confirmedAt) > time.Minute &&
		natsio.RequestRoom(context.Background(), w.Conn, w.DeferredStream, 0) == nil {
		w.confirmedAt = time.Now()
	}
}

func (w *Writer[E]) nextUnsent() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.unsent) == 0 {
		return nil
	}
	page := w.unsent[0]
	w.unsent = slices.Delete(w.unsent, 0, 1)
	return page
}

// Query selects entries from the logs whose subjects match its filters.
type Query[E Entry] struct {
	Filters []string
	// The time range includes Since and excludes Until. A zero time means no bound.
	Since, Until time.Time
	Keep         func(E) bool
	// Limit is the number of entries to return. The result also has all further entries with the same time as the last entry,
	// so that the next query can use that time as Until.
	Limit int
}

// Newest returns the matching entries, newest first, and reports whether there are more.
func (q Query[E]) Newest(ctx context.Context, stream jetstream.Stream) (found []E, more bool, err error) {
	newestFirst := func(a, b E) int { return b.At().Compare(a.At()) }
	pages := natsio.Range{Through: stream.CachedInfo().State.LastSeq, Filters: q.Filters}
	for message, err := range natsio.Backward(ctx, stream, pages) {
		if err != nil {
			return nil, false, err
		}
		if message.Time.Add(ClockSkew).Before(q.Since) {
			break
		}
		var page []E
		if err := json.Unmarshal(message.Data, &page); err != nil {
			return nil, false, err
		}
		slices.Reverse(page)
		found = append(found, slices.DeleteFunc(page, q.excludes)...)
		if !more && len(found) > q.Limit { // from here on, only entries that are newer than the oldest found entry matter
			q.Since, more = slices.MaxFunc(found, newestFirst).At(), true
		}
	}
	slices.SortStableFunc(found, newestFirst)
	end := min(len(found), q.Limit)
	for end < len(found) && found[end].At().Equal(found[end-1].At()) {
		end++
	}
	return found[:end], more, nil
}

func (q Query[E]) excludes(entry E) bool {
	return entry.At().Before(q.Since) || !q.Until.IsZero() && !entry.At().Before(q.Until) || !q.Keep(entry)
}

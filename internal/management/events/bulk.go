package events

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/management/locate"
)

const (
	maxBatchSize = 256
	// maxSkipReasons limits the size of a progress report, because each consumer can add a reason of its own.
	maxSkipReasons = 20
	// capacityInterval is how often a replay checks whether a full stream has free space again.
	capacityInterval = 500 * time.Millisecond
)

const errNoSelection = InvalidError("select by id, type, error or time, or ask for all")

// Job is the request for an operation on many messages.
type Job interface {
	// HasSelection reports whether the job has a filter, or asks for all messages.
	HasSelection() bool
	IsDryRun() bool
	// AsDryRun returns a copy of the job that only counts the messages.
	AsDryRun() Job
	// Within returns a copy of the job that selects only the messages in a range of sequences.
	Within(after, through uint64) Job
}

// BulkRequest asks to replay or discard many messages. The operation ignores messages that are stored after it starts.
type BulkRequest struct {
	Selection
	// All must be true if the request does not filter by id, type, error or time. This prevents selecting everything by accident.
	All bool `json:"all,omitempty"`
	// To replays the dead letters of `subscription` to the subscription with this name, for example after a rename.
	To string `json:"to,omitempty"`
	// Rate is the largest number of messages to process in a second. The default, 0, means no limit.
	Rate float64 `json:"rate,omitempty"`
	// DryRun counts the selected messages and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// HasSelection implements Job.
func (r BulkRequest) HasSelection() bool { return r.All || r.IsNarrow() }

// IsDryRun implements Job.
func (r BulkRequest) IsDryRun() bool { return r.DryRun }

// AsDryRun implements Job.
func (r BulkRequest) AsDryRun() Job {
	r.DryRun = true
	return r
}

// Within implements Job.
func (r BulkRequest) Within(after, through uint64) Job {
	r.After, r.Through = after, through
	return r
}

// BulkProgress reports the progress of a replay, a retry or a discard. The last report has either `finished` or `error`.
type BulkProgress struct {
	// Total is the number of selected messages that the operation can process.
	Total int `json:"total"`
	// Through is the sequence of the last message to process.
	Through uint64 `json:"through"`
	// Done is the number of messages that have been processed.
	Done int `json:"done"`
	// After is the sequence of the last processed message. To resume an interrupted operation, pass `after` and `through` again.
	After uint64 `json:"after"`
	// Repeats is the number of replays that NATS dropped as duplicates, because they were already in the stream.
	Repeats int          `json:"repeats,omitempty"`
	Skipped []SkipReason `json:"skipped,omitempty"`
	// Results counts the quarantined requests that a retry has verified again, by result.
	Results RetryResults `json:"results,omitzero"`
	// Staying counts the requests that stay in the quarantine after a retry, by reason.
	Staying []SkipReason `json:"staying,omitempty"`
	// Waiting says what the operation is waiting for. It is empty while the operation makes progress.
	Waiting  string `json:"waiting,omitempty"`
	Finished bool   `json:"finished,omitempty"`
	Error    string `json:"error,omitempty"`
}

// SkipReason counts the selected messages that were not processed for one reason.
type SkipReason struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

func (p *BulkProgress) skip(reason string) { p.Skipped = addReason(p.Skipped, reason, 1) }

// addReason adds to the count of a reason.
func addReason(reasons []SkipReason, reason string, count int) []SkipReason {
	hasReason := func(s SkipReason) bool { return s.Reason == reason }
	if len(reasons) >= maxSkipReasons && !slices.ContainsFunc(reasons, hasReason) {
		reason = "other reasons"
	}
	if !slices.ContainsFunc(reasons, hasReason) {
		reasons = append(reasons, SkipReason{Reason: reason})
	}
	reasons[slices.IndexFunc(reasons, hasReason)].Count += count
	return reasons
}

// include adds a message to the total and to the range of sequences. The messages must come in the order of their stream.
func (p *BulkProgress) include(sequence uint64) {
	if p.Total == 0 {
		p.After = sequence - 1
	}
	p.Total, p.Through = p.Total+1, sequence
}

// finish turns the progress into the last report.
func (p *BulkProgress) finish(err error) {
	p.Finished, p.Waiting = err == nil, ""
	if err != nil {
		p.Error = err.Error()
	}
}

// bulkAction defines what a replay or a discard does with the selected messages.
type bulkAction struct {
	// headersOnly is true if apply does not need payloads.
	headersOnly bool
	// skipReason returns why a message cannot be processed, or "" if the message can be processed.
	skipReason func(context.Context, *natsio.Message) (string, error)
	// capacity returns how many messages from the start of a batch can be processed now.
	// If that number is 0, it also returns what the batch is waiting for.
	capacity func(context.Context, []*natsio.Message) (count int, waitingFor string, err error)
	// apply processes a batch.
	apply func(context.Context, []*natsio.Message, *BulkProgress) error
}

// run counts the selected messages and then processes them. It calls report after counting, after each batch and at the end.
// If run returns an error, it has changed nothing and has not called report. A later error is in the last report.
func (a bulkAction) run(ctx context.Context, request BulkRequest, q query, report func(BulkProgress)) error {
	switch {
	case !request.HasSelection():
		return errNoSelection
	case request.Rate < 0:
		return InvalidError("rate must not be negative")
	}
	progress, err := a.count(ctx, q)
	if err != nil {
		return err
	}
	if !request.DryRun && progress.Total > 0 {
		report(progress)
		// The narrower range avoids reading the payloads before the first match and after the last match.
		q.span.From, q.span.Through = progress.After+1, progress.Through
		err = a.process(ctx, q, request.Rate, &progress, report)
	}
	progress.finish(err)
	report(progress)
	return nil
}

// count reads the headers of the selected messages, and returns the progress before any message is processed.
// It also checks that every id in the selection's IDs and Except belongs to a selected message.
func (a bulkAction) count(ctx context.Context, q query) (progress BulkProgress, err error) {
	except, unmatchedIDs, unmatchedExcept := q.except, maps.Clone(q.ids), maps.Clone(q.except)
	q.except = nil // The loop must also see the messages that are left out.
	for m, err := range q.oldestFirst(ctx, true) {
		if err != nil {
			return progress, err
		}
		ids := [...]string{locate.IDOf(m), locate.UniqueIDOf(m)}
		for _, id := range ids {
			delete(unmatchedIDs, id)
			delete(unmatchedExcept, id)
		}
		if except[ids[0]] || except[ids[1]] {
			continue
		}
		switch reason, err := a.skipReason(ctx, m); {
		case err != nil:
			return progress, err
		case reason != "":
			progress.skip(reason)
		default:
			progress.include(m.Sequence)
		}
	}
	// A misspelled id in Except is an error, because the operation would process the event that the user meant to leave out.
	// With a range of sequences, however, a correct id may be outside the range.
	if len(unmatchedExcept) > 0 && q.selection.After == 0 && q.selection.Through == 0 {
		id := slices.Sorted(maps.Keys(unmatchedExcept))[0]
		return progress, Invalidf("no selected message has the id %.80q, which you asked to leave out; nothing was done", id)
	}
	for _, id := range slices.Sorted(maps.Keys(unmatchedIDs)) {
		progress.skip(fmt.Sprintf("no selected message has the id %.80q", id))
	}
	return progress, nil
}

// process applies the action to the selected messages in batches, at no more than perSecond messages a second.
func (a bulkAction) process(ctx context.Context, q query, perSecond float64, progress *BulkProgress, report func(BulkProgress)) error {
	size, limiter := maxBatchSize, rate.NewLimiter(rate.Inf, 0)
	if perSecond > 0 {
		size = int(min(max(perSecond/20, 1), maxBatchSize))
		limiter = rate.NewLimiter(rate.Limit(perSecond), size)
	}
	// The scan reads ahead. After any wait, another user may have replayed or discarded a message that the scan has already read.
	mayBeStale := perSecond > 0
	for batch, err := range natsio.Batches(q.oldestFirst(ctx, a.headersOnly), size) {
		if err != nil {
			return err
		}
		batch = slices.DeleteFunc(batch, func(m *natsio.Message) bool {
			reason, _ := a.skipReason(ctx, m) // count has already returned any error.
			return reason != ""
		})
		if err := limiter.WaitN(ctx, len(batch)); err != nil {
			return err
		}
		for len(batch) > 0 {
			count, waitingFor, err := a.capacity(ctx, batch)
			progress.Waiting = waitingFor
			if err == nil && count == 0 {
				mayBeStale = true
				report(*progress)
				if !natsio.Sleep(ctx, capacityInterval) {
					return ctx.Err()
				}
				continue
			}
			present := batch[:count]
			if err == nil && mayBeStale {
				present, err = stillStored(ctx, q.stream, present)
			}
			if err == nil {
				// A cancellation must not stop a replay after it is stored and before its dead letter is deleted.
				err = a.apply(context.WithoutCancel(ctx), present, progress)
			}
			if err != nil {
				return err
			}
			progress.Total -= count - len(present)
			progress.Done, progress.After, batch = progress.Done+len(present), batch[count-1].Sequence, batch[count:]
			report(*progress)
		}
	}
	return nil
}

// stillStored returns the messages of a batch that are still in the stream.
func stillStored(ctx context.Context, stream jetstream.Stream, batch []*natsio.Message) ([]*natsio.Message, error) {
	return natsio.Filter(batch, func(m *natsio.Message) (bool, error) {
		_, err := stream.GetMsg(ctx, m.Sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, nil
		}
		return true, err
	})
}

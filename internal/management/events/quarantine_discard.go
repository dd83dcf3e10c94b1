package events

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// recountTimeout limits the count that follows a failed discard.
const recountTimeout = 10 * time.Second

// Discard deletes the selected requests. It calls report with the progress.
func (q Quarantine) Discard(ctx context.Context, job QuarantineJob, report func(BulkProgress)) error {
	return q.run(ctx, job, report, func(run *quarantineRun) error {
		span, selected := run.span, 0
		if run.progress.Total > maxBatchSize {
			span.From = 1 // A sweep can purge only if it starts at the first message. Purging is much faster than deleting.
		}
		err := quarantine.Sweep(ctx, &reportingStream{Stream: run.stream, run: run}, span, func(items []quarantine.Item) error {
			for i := range items {
				if items[i].Remove = run.matches(items[i].Entry); items[i].Remove {
					selected++
				}
			}
			return nil
		})
		if err == nil {
			run.progress.Total, run.progress.Done, run.progress.After = selected, selected, run.progress.Through
		} else {
			run.countDeleted(ctx)
		}
		return err
	})
}

// countDeleted finds out how many requests a failed discard has deleted, so that the audit record is true.
func (r *quarantineRun) countDeleted(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recountTimeout)
	defer cancel()
	if left := 0; r.scan(ctx, r.span, func(quarantine.Entry) { left++ }) == nil {
		r.progress.Done = r.progress.Total - left
	}
}

// reportingStream counts each single delete of a sweep as progress. A sweep deletes at its end, and NATS syncs every delete to disk,
// so a discard that cannot purge would otherwise be silent for a long time.
type reportingStream struct {
	jetstream.Stream
	mu  sync.Mutex
	run *quarantineRun
}

func (s *reportingStream) DeleteMsg(ctx context.Context, sequence uint64) error {
	err := s.Stream.DeleteMsg(ctx, sequence)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.run.countDone()
	}
	return err
}

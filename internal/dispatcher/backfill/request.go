package backfill

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/backfills"
)

var (
	errTookTooLong = errors.New("the run took too long; the dispatchers go on in the background")
	errStopped     = errors.New("the dispatcher is stopping, or the endpoint has changed; try again")
)

// serve makes the run that a user has requested, and responds with its report.
func (w *worker) serve(ctx context.Context, message *nats.Msg) {
	limited, cancel := context.WithTimeoutCause(ctx, backfills.RequestTimeout, errTookTooLong)
	defer cancel()
	var report backfills.BackfillReport
	var request backfills.BackfillRequest
	err := json.Unmarshal(message.Data, &request)
	if err == nil {
		report, err = w.runNow(limited, request)
	}
	if err != nil && ctx.Err() != nil {
		err = errStopped
	}
	if err != nil {
		report.Error = err.Error()
	}
	respond(message, report)
}

// runNow waits for any other run of the endpoint, and then makes a run that ignores the schedule.
func (w *worker) runNow(ctx context.Context, request backfills.BackfillRequest) (backfills.BackfillReport, error) {
	if w.Problem != "" {
		return backfills.BackfillReport{}, errors.New(w.Problem)
	}
	store, err := backfills.Open(ctx, w.backfiller.js)
	if err != nil {
		return backfills.BackfillReport{}, err
	}
	r := w.newRun(store)
	r.request = &request
	if request.DryRun {
		err = w.withSlot(ctx, r.execute)
		return r.report, err
	}
	for {
		err = w.exclusively(ctx, store, func(ctx context.Context) error {
			_, err := r.executeAndSave(ctx, backfills.Status{})
			return errors.Join(err, r.failure)
		})
		if !errors.Is(err, backfills.ErrLeased) || !natsio.Sleep(ctx, retryInterval/4) {
			return r.report, err
		}
	}
}

func respond(request *nats.Msg, report backfills.BackfillReport) {
	encoded, _ := json.Marshal(report) // Its times were checked when they were listed.
	_ = request.Respond(encoded)       // If the response is lost, the caller times out.
}

package reverify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// follow verifies every request in the quarantine once, and then each new request that another revision of the route has rejected.
// The first pass ignores the revisions, because `hookjet dev` uses the same revisions again after a restart.
func (v *Verifier) follow(ctx context.Context, e route.Endpoint) {
	var done position
	for pause := firstPause; ; pause = min(2*pause, idlePause) {
		reached, err := v.catchUp(ctx, e, done)
		if err == nil {
			done = reached
		} else if pause = min(pause, retryPause); pause == retryPause && ctx.Err() == nil {
			v.log.Warn("cannot verify a quarantine again, and will retry", "namespace", e.Namespace, "endpoint", e.Name, "error", err)
		}
		if !natsio.Sleep(ctx, pause) {
			return
		}
	}
}

// position is a place in a quarantine. It includes the stream's creation, because a new stream uses the same sequences again.
type position struct {
	created  time.Time
	sequence uint64
}

// catchUp verifies the requests after a position, and returns the position that it has reached.
func (v *Verifier) catchUp(ctx context.Context, e route.Endpoint, done position) (position, error) {
	stream, unseen, err := v.findUnseen(ctx, e, done)
	if err != nil || stream == nil {
		return done, err
	}
	reached := position{stream.CachedInfo().Created, stream.CachedInfo().State.LastSeq}
	if unseen == nil {
		return reached, nil
	}
	revision, counts, refusal := e.Revision(), map[kept.Status]int{}, error(nil)
	err = v.sweep(ctx, e, stream, *unseen, func(entry quarantine.Entry) bool { return done == position{} || entry.Revision != revision },
		func(_ quarantine.Entry, result kept.Result) {
			counts[result.Status]++
			if result.Status == kept.Refused && refusal == nil {
				refusal = errors.New(result.Reason)
			}
		})
	if len(counts) > 0 {
		line := v.log.With("namespace", e.Namespace, "endpoint", e.Name)
		for _, status := range slices.Sorted(maps.Keys(counts)) {
			line = line.With(string(status), counts[status])
		}
		line.Info("verified a quarantine again")
	}
	return reached, errors.Join(err, refusal)
}

// findUnseen opens an endpoint's quarantine and removes its expired requests. It returns the range of the requests after a position,
// or nil if there is no such request. The stream is nil if it does not exist.
func (v *Verifier) findUnseen(ctx context.Context, e route.Endpoint, done position) (jetstream.Stream, *natsio.Range, error) {
	if err := v.checks.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer v.checks.Release(1)
	stream, err := v.open(ctx, e)
	if stream == nil {
		return nil, nil, err
	}
	info, requests := stream.CachedInfo(), []string{quarantine.Requests(e.Namespace, e.Name)}
	if err := removeExpired(ctx, stream, e); err != nil {
		return nil, nil, fmt.Errorf("removing expired requests: %w", err)
	}
	unseen := natsio.Range{From: 1, Through: info.State.LastSeq, Filters: requests}
	if done.created.Equal(info.Created) && done.sequence <= unseen.Through {
		unseen.From = done.sequence + 1
	}
	if unseen.From > unseen.Through {
		return stream, nil, nil
	}
	if first, err := natsio.Next(ctx, stream, unseen.From, requests); first == nil {
		return stream, nil, err
	}
	return stream, &unseen, nil
}

// open returns nil if the endpoint's namespace has no quarantine.
func (v *Verifier) open(ctx context.Context, e route.Endpoint) (jetstream.Stream, error) {
	stream, err := natsio.Open(ctx, v.js, wire.QuarantineStream(e.Namespace))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = nil
	}
	return stream, err
}

// removeExpired applies an endpoint's own limit, which can be shorter than the stream's. A disabled quarantine keeps nothing.
func removeExpired(ctx context.Context, stream jetstream.Stream, e route.Endpoint) error {
	state := stream.CachedInfo().State
	before, err := natsio.FirstSince(ctx, stream, time.Now().Add(-e.QuarantineAge()))
	if e.Quarantine.Disabled {
		before = state.LastSeq + 1
	}
	if err != nil || state.Msgs == 0 || before <= state.FirstSeq {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(quarantine.Requests(e.Namespace, e.Name)), jetstream.WithPurgeSequence(before))
}

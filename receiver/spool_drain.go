package receiver

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver/internal/spool"
)

// startSpool starts to drain the spool in the background. The function that it returns stops that work, and closes the spool.
func (r *Receiver) startSpool() (stop func()) {
	if r.spool == nil {
		return func() {}
	}
	var draining sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	draining.Go(func() { r.drainSpool(ctx) })
	return func() {
		cancel()
		draining.Wait()
		r.closeSpool()
	}
}

// drainSpool stores the events of the spooled requests as soon as NATS takes them, until ctx ends.
func (r *Receiver) drainSpool(ctx context.Context) {
	for {
		for pause := firstSpoolPause; ; pause = min(2*pause, maxSpoolPause) {
			started := time.Now()
			if r.openSpool() && r.drainOnce(ctx) {
				break
			}
			if !natsio.Sleep(ctx, max(pause, min(4*time.Since(started), longSpoolPause))) {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-r.spoolGrew:
		}
	}
}

// openSpool reports whether the spool's folder is usable. If it is not, for example because the disk is full, the receiver goes on
// without it.
func (r *Receiver) openSpool() bool {
	err := r.spool.Open()
	if err != nil {
		r.spoolWarning.Do(func() { r.observer.log.Error("cannot open the spool, and will retry", "error", err) })
	}
	return err == nil
}

// closeSpool makes a last attempt to empty the spool, and logs the ids of the events that are left. The spool does not outlive its
// pod, so an operator needs these ids to have the events sent again.
func (r *Receiver) closeSpool() {
	defer r.spool.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lastDrainTimeout)
	defer cancel()
	for !r.drainOnce(ctx) && natsio.Sleep(ctx, firstSpoolPause) { //nolint:revive // The condition does the work.
	}
	for _, entries := range r.spool.Waiting() {
		for _, entry := range entries {
			request, err := r.openSpooled(entry)
			r.logSpooled("stopping with an event in the spool that is not stored", entry, request, err)
		}
	}
}

// drainOnce tries to store every spooled request once. It reports whether no request was waiting.
func (r *Receiver) drainOnce(ctx context.Context) (wasEmpty bool) {
	waiting := r.spool.Waiting()
	if r.endpoints() != nil && r.options.Sealer.HasKey() {
		// An error only ends the attempt for one endpoint. The requests have logged its cause, and the next attempt follows soon.
		_ = natsio.Each(waiting, func(_ int, entries []*spool.Entry) error { return r.drainEndpoint(ctx, entries) })
	}
	return len(waiting) == 0
}

// drainEndpoint stores the spooled requests of one endpoint, in the order of their arrival.
func (r *Receiver) drainEndpoint(ctx context.Context, entries []*spool.Entry) error {
	e := r.endpoints()[route.KeyOf(entries[0].Namespace, entries[0].Endpoint)]
	if e == nil || e.checkReady() != nil {
		r.dropAbandoned(entries)
		return nil
	}
	ownedSince, err := r.namespaceOwnedSince(ctx, e)
	for len(entries) > 0 && err == nil {
		var taken []*spool.Entry
		var requests []*kept.Request
		for size := 0; len(entries) > 0 && len(requests) < batchSize && size < recoveryBatchBytes; entries = entries[1:] {
			if request := r.requestFor(e, entries[0], ownedSince); request != nil {
				taken, requests, size = append(taken, entries[0]), append(requests, request), size+len(request.Body)
			}
		}
		var results []kept.Result
		results, err = r.recover(ctx, e, wire.RecoveredFromSpool, requests)
		for i, result := range results {
			if result.Status != kept.Refused { // Only a refusal can end by itself.
				r.finishSpooled(taken[i], requests[i], result)
			}
		}
	}
	return err
}

// namespaceOwnedSince returns when the streams of the endpoint's namespace were created. A namespace that is deleted and created
// again gets new streams, unless an administrator gives it the old ones.
func (r *Receiver) namespaceOwnedSince(ctx context.Context, e *endpoint) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, maxAttemptTimeout)
	defer cancel()
	stream, err := natsio.Open(ctx, r.js, wire.DeadLetterStream(e.Namespace))
	if err != nil {
		return time.Time{}, err
	}
	return stream.CachedInfo().Created, nil
}

// requestFor returns an entry's request if the endpoint may store it. It drops a request that the endpoint can never store.
func (r *Receiver) requestFor(e *endpoint, entry *spool.Entry, ownedSince time.Time) *kept.Request {
	request, err := r.openSpooled(entry)
	switch {
	case errors.Is(err, kept.ErrUnreadable), errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil
	case request.EndpointUID != e.UID && request.ReceivedAt.Before(ownedSince):
		err = errors.New("it was sent to an earlier namespace with the same name")
	case request.Provider != e.Provider:
		err = errors.New("the endpoint now has another provider")
	default:
		return request
	}
	r.finishSpooled(entry, request, kept.Result{Status: kept.Rejected, Reason: err.Error()})
	return nil
}

// dropAbandoned drops the oldest requests of an endpoint that is deleted or cannot store events. The others wait for it to return.
func (r *Receiver) dropAbandoned(entries []*spool.Entry) {
	for _, entry := range entries {
		if r.options.Clock().Sub(entry.ReceivedAt) > abandonedSpoolAge {
			request, _ := r.openSpooled(entry) // Only the ids in the log line need the request.
			r.finishSpooled(entry, request, kept.Result{Status: kept.Expired, Reason: "its endpoint is deleted or is not Programmed"})
		}
	}
}

func (r *Receiver) openSpooled(entry *spool.Entry) (*kept.Request, error) {
	sealed, err := r.spool.Read(entry)
	if err != nil {
		return nil, err
	}
	return r.options.Sealer.Open(route.KeyOf(entry.Namespace, entry.Endpoint), sealed)
}

// finishSpooled removes a request from the spool, and counts its result. It logs the ids of a request whose events are lost.
func (r *Receiver) finishSpooled(entry *spool.Entry, request *kept.Request, result kept.Result) {
	r.spool.Remove(entry)
	r.observer.unspooled.WithLabelValues(entry.Namespace, entry.Endpoint, string(result.Status)).Inc()
	if result.Status == kept.Rejected || result.Status == kept.Expired {
		r.logSpooled("dropped an event from the spool", entry, request, errors.New(result.Reason))
	}
}

// logSpooled logs a spooled request. The request is nil if it could not be opened.
func (r *Receiver) logSpooled(message string, entry *spool.Entry, request *kept.Request, problem error) {
	line := r.observer.log.With("namespace", entry.Namespace, "endpoint", entry.Endpoint, "receivedAt", entry.ReceivedAt)
	if request != nil {
		line = line.With("ids", strings.Join(request.EventIDs, " "))
	}
	if problem != nil {
		line = line.With("error", problem)
	}
	line.Error(message)
}

package receiver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/receiver/internal/spool"
)

// isSpooled has the outcomes after which an authentic request goes to the spool. A rate limit is not among them, because the spool
// would defeat the limit.
var isSpooled = map[*Outcome]bool{
	natsUnavailable: true, storageFull: true, streamFull: true, bodyStoreFull: true, notAccepted: true, notProgrammed: true,
}

// spool writes the request to the spool, if its provider may not send it again. It does so at most once.
//
// It is first called when an attempt to store has failed, and not only when the request is refused. A process that is killed while it
// retries therefore loses nothing.
func (req *requestState) spool() {
	if r := req.receiver; r.spool != nil && req.keeping.in == "" && req.needsSpool() {
		req.keeping = keeping{in: wire.RecoveredFromSpool, sender: knownSender}
		req.spooled, req.keeping.err = req.writeToSpool()
		if errors.Is(req.keeping.err, spool.ErrFull) {
			req.keeping.err = errNoRoom
		}
	}
}

// needsSpool reports whether the request has events that would be lost without the spool. If hookjet does not know whether the
// sender retries, then it spools only events that have ids, because a retry would double any other event.
func (req *requestState) needsSpool() bool {
	if !req.verified || req.undecodable || len(req.events)+len(req.malformed) == 0 {
		return false
	}
	retries := req.endpoint.provider.Retries
	return retries == provider.RetriesBriefly || retries == provider.RetriesUnknown && !slices.ContainsFunc(req.allEvents(), req.lacksID)
}

func (req *requestState) writeToSpool() (*spool.Entry, error) {
	r, e, request, digest := req.receiver, req.endpoint, req.keptRequest(), sha256.New()
	request.Verified, request.Body, request.SignedAt, request.Nonce = true, req.signed.Body, req.match.SignedAt, req.nonce
	for i, event := range req.allEvents() {
		id := req.stableID(&event)
		fmt.Fprintf(digest, "%q %q %d %s", event.Scope, id, len(event.Payload), event.Payload)
		if id == "" && i < len(req.events) && len(req.batch.messages) == len(req.events) {
			id = req.batch.messages[i].Header.Get(wire.HeaderID)
		}
		request.EventIDs = append(request.EventIDs, wire.Bounded(id))
	}
	size := min(int64(len(request.Body)), knownSenderLimits.memory)
	_ = r.knownSendersMemory.Acquire(context.Background(), size) // It fails only if the context ends.
	defer r.knownSendersMemory.Release(size)
	sealed, err := r.options.Sealer.Seal(e.Key(), request)
	if err != nil {
		return nil, err
	}
	id := spool.ID{Namespace: e.Namespace, Endpoint: e.Name, Digest: fmt.Sprintf("%.16x", digest.Sum(nil))}
	return r.spool.Add(id, req.receivedAt, sealed, len(r.routes.Load().namespaces))
}

// releaseSpooled lets the receiver store the spooled request in the background.
func (req *requestState) releaseSpooled() {
	if req.spooled != nil {
		req.receiver.spool.Release(req.spooled)
		select {
		case req.receiver.spoolGrew <- struct{}{}:
		default:
		}
	}
}

// removeSpooled undoes spool for a request that did not need it in the end.
func (req *requestState) removeSpooled() {
	if req.spooled != nil {
		req.receiver.spool.Remove(req.spooled)
	}
	req.keeping = keeping{}
}

package receiver

import (
	"errors"
	"time"

	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/pool"
)

var storageFaults = map[*Outcome]route.StorageFault{
	streamFull:      route.StreamFull,
	bodyStoreFull:   route.BodyStoreFull,
	storageFull:     route.StorageLimitReached,
	natsUnavailable: route.NATSNotStoring,
}

// lastRefusal is an endpoint's most recent request that was refused because of a storage fault.
// The controller reads the refusals for the endpoint's status.
type lastRefusal struct {
	at         time.Time
	eventBytes int64 // the average size of the request's events
	notSpooled bool
}

// recordRefusal records the request if it was refused because of a storage fault.
func (req *requestState) recordRefusal(outcome *Outcome) {
	fault, isStorageFault := storageFaults[outcome]
	if !isStorageFault {
		return
	}
	if errors.Is(req.problem, pool.ErrMalformedShareFull) {
		fault = route.MalformedShareFull
	}
	eventBytes := int64(len(req.signed.Body) / max(len(req.events)+len(req.malformed), 1))
	req.endpoint.refusals.Store(fault, lastRefusal{time.Now(), eventBytes, req.keeping.err != nil})
}

// StorageRefusals returns each endpoint's last refusal for each storage fault, however long ago that refusal was.
func (r *Receiver) StorageRefusals() []route.StorageRefusal {
	refusals := []route.StorageRefusal{}
	for key, e := range r.endpoints() {
		for anyFault, anyLast := range e.refusals.Range {
			fault, last := anyFault.(route.StorageFault), anyLast.(lastRefusal)
			refusals = append(refusals, route.StorageRefusal{
				Endpoint: key, Fault: fault, Bytes: last.eventBytes, NotSpooled: last.notSpooled, Age: time.Since(last.at),
			})
		}
	}
	return refusals
}

package converge

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/route"
)

// refusalWindow is how long one refused request keeps Storing false. The window spans several passes and several retries of
// a sender, so that the condition does not keep changing while a stream is full for only part of the time.
const refusalWindow = 30 * time.Second

// checkStoring finds the endpoints whose requests are refused for lack of storage, and sets the problem of their Storing condition.
//
// Only a refused request makes Storing false. Storing becomes true again when no request was refused recently and the cause
// is gone. The condition therefore stays false between the requests of a sender that sends rarely.
func (c *Converger) checkStoring(ctx context.Context, endpoints []*endpoint) {
	if c.pools.StorageRefusals == nil {
		return
	}
	refusals := map[route.Key][]route.StorageRefusal{}
	for _, refusal := range c.pools.StorageRefusals(ctx) {
		refusals[refusal.Endpoint] = append(refusals[refusal.Endpoint], refusal)
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	storage := &storageCheck{js: c.provisioner.JS, testWrites: map[int64]error{}}
	_ = natsio.Each(endpoints, func(_ int, e *endpoint) error { // Each endpoint records its own problem.
		refusal, isRecent := relevantRefusal(refusals[e.Route.Key()], e.reportedFault())
		if isRecent || refusal.Fault != "" && storage.wouldRefuse(ctx, e.Route, refusal) {
			explanation := storage.explain(ctx, e.Route, refusal.Fault) + spoolWarning(refusals[e.Route.Key()])
			e.notStoring = compile.Problemf(v1alpha1.Reason(refusal.Fault), "%s", explanation)
		}
		return nil
	})
}

// spoolWarning returns a sentence for the condition's message if a receiver could not spool a recent request.
func spoolWarning(refusals []route.StorageRefusal) string {
	if slices.ContainsFunc(refusals, func(r route.StorageRefusal) bool { return r.NotSpooled && r.Age < refusalWindow }) {
		return ". A receiver's spool is also full or cannot be written, so the provider must send some events again"
	}
	return ""
}

// reportedFault returns the fault that the endpoint's Storing condition shows, or "" if it shows no fault.
func (e *endpoint) reportedFault() route.StorageFault {
	storing := meta.FindStatusCondition(e.Object.Status.Conditions, v1alpha1.ConditionStoring)
	if storing == nil || !slices.Contains(route.StorageFaults, route.StorageFault(storing.Reason)) {
		return ""
	}
	return route.StorageFault(storing.Reason)
}

// relevantRefusal returns a recent refusal, and prefers a refusal with the fault that is already reported.
// If no refusal is recent, it returns the reported fault with the size of the last request that was refused for it.
func relevantRefusal(refusals []route.StorageRefusal, reported route.StorageFault) (refusal route.StorageRefusal, isRecent bool) {
	newest := map[route.StorageFault]route.StorageRefusal{}
	for _, refusal := range refusals {
		if other, isKnown := newest[refusal.Fault]; !isKnown || refusal.Age < other.Age {
			newest[refusal.Fault] = refusal
		}
	}
	for _, fault := range slices.Concat([]route.StorageFault{reported}, route.StorageFaults) {
		if refusal, isKnown := newest[fault]; isKnown && refusal.Age < refusalWindow {
			return refusal, true
		}
	}
	// The size is 0 if the receivers have restarted since that request.
	return route.StorageRefusal{Fault: reported, Bytes: newest[reported].Bytes}, false
}

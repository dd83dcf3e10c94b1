package receiver

import (
	"errors"
	"reflect"
	"strings"

	"github.com/hookjet/hookjet/internal/route"
)

// routeTable has the endpoints that a receiver serves. It never changes: Apply replaces the whole table.
type routeTable struct {
	byKey  map[route.Key]*endpoint
	byPath map[string]*endpoint
	// pathsUnknown means that the path of an unreadable route may be missing from byPath.
	pathsUnknown bool
	// unservable counts the routes that this version of hookjet cannot serve, but another version may be able to serve.
	unservable int
	// namespaces has the namespaces that share the spool. quarantining counts the endpoints that share each namespace's quarantine.
	namespaces   map[string]bool
	quarantining map[string]int
}

// Apply replaces all routes. Requests that are in progress finish with the old routes.
func (r *Receiver) Apply(routes []route.Endpoint) {
	r.applyMu.Lock()
	defer r.applyMu.Unlock()
	old, streams := r.endpoints(), map[string]bool{}
	fresh := &routeTable{
		byKey: make(map[route.Key]*endpoint, len(routes)), byPath: make(map[string]*endpoint, len(routes)),
		namespaces: map[string]bool{}, quarantining: map[string]int{},
	}
	for _, compiled := range routes {
		e := old[compiled.Key()]
		if e == nil || e.revision != compiled.Revision() || e.Unreadable != compiled.Unreadable {
			e = r.load(compiled, e)
		}
		fresh.add(e)
		if e.ledger != nil {
			streams[e.Stream] = true
		}
	}
	r.routes.Store(fresh)
	r.ledger.Keep(streams)
	for key, e := range old {
		if fresh.byKey[key] == nil {
			r.observer.deleteSeries(e)
		}
	}
}

// add adds an endpoint under its default path and its custom path. An endpoint that is not accepted gets its custom path
// only if no other endpoint has that path. Its senders then get 503 and retry, instead of getting 404.
func (t *routeTable) add(e *endpoint) {
	t.byKey[e.Key()], t.byPath[e.defaultPath] = e, e
	if path := strings.TrimSuffix(e.Path, "/"); path != "" && (e.Claimed || t.byPath[path] == nil) {
		t.byPath[path] = e
	}
	t.namespaces[e.Namespace] = true
	if e.Quarantines() {
		t.quarantining[e.Namespace]++
	}
	t.pathsUnknown = t.pathsUnknown || e.Unreadable.PathUnknown
	if e.Unreadable.IsPlaceholder() || e.loadErr != nil && e.Claimed && e.Provider != "" {
		t.unservable++
	}
}

// load builds the endpoint for a new or changed route. previous is the endpoint that it replaces, or nil.
func (r *Receiver) load(compiled route.Endpoint, previous *endpoint) *endpoint {
	e := newEndpoint(compiled, r.options.Providers)
	if e.loadErr != nil && e.UID != "" { // A route without a UID is the placeholder of a deleted endpoint.
		r.observer.log.Error("cannot serve a route", "namespace", e.Namespace, "endpoint", e.Name, "error", e.loadErr)
	}
	if previous != nil {
		e.knownNetworks, e.quarantine, e.refusals = previous.knownNetworks, previous.quarantine, previous.refusals
		// The fetched keys are kept, so that an edited endpoint works while the provider's hosts are down.
		if previous.credentials.Remote != nil && previous.Provider == e.Provider && reflect.DeepEqual(previous.Options, e.Options) {
			e.credentials.Remote = previous.credentials.Remote
		}
	}
	e.metrics = r.observer.metricsOf(e)
	if e.Provisioned && !e.Unreadable.IsPlaceholder() {
		e.ledger = r.ledger.ForStream(e.Namespace, e.Stream)
	}
	return e
}

// endpoints returns the current endpoints, or nil before the first call of Apply.
func (r *Receiver) endpoints() map[route.Key]*endpoint { return r.routes.Load().byKey }

// findEndpoint finds the endpoint for the request's path.
func (req *requestState) findEndpoint() *Outcome {
	current := req.receiver.routes.Load()
	req.endpoint = current.byPath[strings.TrimSuffix(req.request.URL.Path, "/")]
	switch {
	case current.byKey == nil:
		return starting
	case req.endpoint == nil && !current.pathsUnknown:
		return noSuchEndpoint
	case req.endpoint == nil || req.endpoint.Unreadable.IsPlaceholder():
		return unreadableRoute
	default:
		return nil
	}
}

// Revisions returns the revision of each route that the receiver serves.
func (r *Receiver) Revisions() route.Revisions {
	revisions := route.Revisions{}
	for _, e := range r.endpoints() {
		if e.loadErr == nil && !e.Unreadable.LastGood {
			revisions[e.Key()] = e.revision
		}
	}
	return revisions
}

// Ready returns nil once the first routes and their ledgers have loaded. If this version cannot serve some routes, Ready
// returns an error for a limited time. Readiness does not depend on NATS, because a request that waits during a leader
// election is better than a refused connection.
func (r *Receiver) Ready() error {
	switch {
	case r.wasReady.Load():
		return nil
	case r.endpoints() == nil:
		return errors.New("waiting for routes from the controller")
	case r.ledger.Loading():
		return errors.New("loading the ledger")
	default:
		err := r.startup.Ready(r.options.Clock(), r.routes.Load().unservable)
		r.wasReady.CompareAndSwap(false, err == nil)
		return err
	}
}

package receiver

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/expr"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/provider/remotekey"
	"github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/receiver/internal/bodybudget"
)

// endpoint is a route that is ready to serve. It has the parsed keys, the compiled rules and the state that requests share.
type endpoint struct {
	route.Endpoint
	revision string
	// defaultPath is /hooks/<namespace>/<name>. It is also the ce-source of the endpoint's events.
	defaultPath  string
	provider     *provider.Provider
	usesURL      bool
	credentials  provider.Credentials
	rules        rules
	forwarded    []forwardedHeader
	limiter      *rate.Limiter // nil if there is no rate limit
	tokenLimiter *rate.Limiter // limits the handshake tokens that are passed on
	// loadErr says why the route cannot be served, for example because the receiver is older than the controller.
	loadErr error

	ledger        *ledger.StreamLedger // nil unless the route is provisioned
	metrics       endpointMetrics
	requestLogs   sync.Map // from requestLogKey to *requestLog
	bodyUsage     bodybudget.EndpointUsage
	knownNetworks *knownNetworks
	quarantine    *quarantineShare
	nonceMeter    pool.Meter
	refusals      *sync.Map // from route.StorageFault to lastRefusal
}

type forwardedHeader struct{ inRequest, inMessage string }

// Check returns an error if a receiver cannot serve an endpoint with these settings.
func Check(settings route.Settings) error {
	return newEndpoint(route.Endpoint{Settings: settings}, nil).loadErr
}

func newEndpoint(compiled route.Endpoint, providers http.RoundTripper) *endpoint {
	e := &endpoint{Endpoint: compiled, revision: compiled.Revision(), defaultPath: wire.EndpointPath(compiled.Namespace, compiled.Name)}
	if compiled.Unreadable.IsPlaceholder() {
		e.loadErr = errors.New(compiled.Unreadable.Reason)
	} else {
		e.provider, e.loadErr = provider.For(compiled.Settings)
	}
	if e.loadErr == nil {
		e.loadErr = cmp.Or(e.loadCredentials(providers), e.loadRules(), e.loadForwarding(), e.loadURL())
	}
	e.limiter, e.tokenLimiter = e.RateLimit.Limiter(), rate.NewLimiter(1, 5)
	e.knownNetworks, e.quarantine, e.refusals = newKnownNetworks(), new(quarantineShare), new(sync.Map)
	return e
}

func (e *endpoint) loadCredentials(providers http.RoundTripper) error {
	for _, secret := range e.Secrets {
		if !e.provider.TakesSecret() { // The secrets belong to an edit of the endpoint that was not accepted.
			break
		}
		key, err := e.provider.Scheme.ParseKey(secret.Value)
		if err != nil {
			return fmt.Errorf("key %s of Secret %s: %w", secret.Key, secret.Name, err)
		}
		e.credentials.Keys = append(e.credentials.Keys, key)
		e.credentials.Secrets = append(e.credentials.Secrets, signature.CleanSecret(secret.Value))
	}
	if e.HandshakeSecret != nil {
		e.credentials.HandshakeToken = signature.CleanSecret(e.HandshakeSecret.Value)
	}
	if e.provider.VerifyRemotely != nil {
		e.credentials.Remote = remotekey.NewCache(providers)
	}
	return nil
}

func (e *endpoint) loadURL() error {
	e.usesURL = e.provider.UsesURL()
	if e.usesURL && e.PublicURL+e.PublicBase == "" {
		return fmt.Errorf("%s signs the URL, which is not known; set spec.publicURL, or the installation's publicURL", e.Provider)
	}
	return nil
}

func (e *endpoint) loadForwarding() error {
	if i := slices.IndexFunc(e.ForwardHeaders, e.provider.IsCredential); i >= 0 {
		return fmt.Errorf("spec.forwardHeaders: %s holds a credential, which is never stored", e.ForwardHeaders[i])
	}
	// An application that gets the provider's own request also needs the headers from which the rules read the event's attributes.
	rules := e.Rules.Event
	needed := e.provider.KeptHeaders(rules.ID != "")
	for _, source := range []string{rules.ID, rules.Type, rules.Resource, rules.Sequence} {
		needed = append(needed, expr.HeadersIn(source)...)
	}
	for _, name := range slices.Concat(slices.DeleteFunc(needed, e.provider.IsCredential), e.ForwardHeaders) {
		e.forwarded = append(e.forwarded, forwardedHeader{http.CanonicalHeaderKey(name), wire.ForwardedHeader(name)})
	}
	return nil
}

// checkReady returns the refusal for an endpoint that cannot store events, or nil if the endpoint can store events.
func (e *endpoint) checkReady() *Outcome {
	switch {
	case !e.Claimed || e.loadErr != nil:
		return notAccepted
	case !e.Provisioned:
		return notProgrammed
	default:
		return nil
	}
}

package compile

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
)

// settingsOf converts a spec to route settings. It applies the defaults, and checks the rules that the CRD's schema cannot check.
func settingsOf(object *v1alpha1.WebhookEndpoint, policy Policy) (route.Settings, *Problem) {
	spec := object.Spec
	settings := route.Settings{
		Generation: object.Generation,
		Provider:   spec.Provider,
		Subject:    spec.Target.Subject,
		Stream:     wire.EventStream(object.Namespace),
		DedupeTTL:  policy.DedupeTTL,
	}
	setProviderSettings(&settings, spec)
	p, err := provider.For(settings)
	if errors.Is(err, provider.ErrUnknown) {
		return settings, Problemf(v1alpha1.ReasonUnknownProvider, "%v", err)
	}
	if err != nil {
		return settings, Problemf(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	settings.Tolerance, settings.MaxBodySize = p.Tolerance, p.BodyLimit()
	if spec.Tolerance != nil {
		settings.Tolerance = spec.Tolerance.Duration
	}
	if spec.MaxBodySize != nil {
		settings.MaxBodySize = spec.MaxBodySize.Value()
	}
	if stream := spec.Target.Stream; stream != nil {
		settings.Stream = stream.Name
		if stream.MaxAge != nil {
			settings.MaxAge = stream.MaxAge.Duration
		}
		if stream.MaxBytes != nil {
			settings.MaxBytes = stream.MaxBytes.Value()
		}
	}
	if spec.Dedupe != nil && spec.Dedupe.TTL != nil {
		settings.DedupeTTL = spec.Dedupe.TTL.Duration
	}
	if q := spec.Quarantine; q != nil {
		settings.Quarantine.Disabled = q.Enabled != nil && !*q.Enabled
		if q.MaxAge != nil {
			settings.Quarantine.MaxAge = q.MaxAge.Duration
		}
	}

	if problem := setExposure(&settings, spec, policy); problem != nil {
		return settings, problem
	}
	if settings.DedupeTTL > policy.DedupeTTL {
		return settings, Problemf(v1alpha1.ReasonDedupeTTLTooLong,
			"spec.dedupe.ttl is %s, and this installation keeps ids for %s; lower it, or raise --dedupe-ttl",
			settings.DedupeTTL, policy.DedupeTTL)
	}
	prefixes := policy.prefixesOf(object.Namespace)
	if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(settings.Subject, prefix) }) {
		return settings, Problemf(v1alpha1.ReasonSubjectNotAllowed,
			"spec.target.subject %s must start with one of %q; create the endpoint again with such a subject", settings.Subject, prefixes)
	}
	return settings, nil
}

// prefixesOf returns the subject prefixes that a namespace may use. Each prefix ends with a dot.
func (p Policy) prefixesOf(namespace string) []string {
	if own, overridden := p.PrefixesOf[namespace]; overridden {
		p.SubjectPrefixes = own
	}
	prefixes := make([]string, len(p.SubjectPrefixes))
	for i, prefix := range p.SubjectPrefixes {
		prefixes[i] = strings.ReplaceAll(prefix, "{namespace}", namespace) + "."
	}
	return prefixes
}

// setExposure sets the path and the public URL of an endpoint, and the source addresses that may send to it.
func setExposure(settings *route.Settings, spec v1alpha1.WebhookEndpointSpec, policy Policy) *Problem {
	settings.Path, settings.PublicBase = spec.Path, strings.TrimRight(policy.PublicURL, "/")
	switch public, err := url.Parse(spec.PublicURL); {
	case err != nil:
		return Problemf(v1alpha1.ReasonInvalidSpec, "spec.publicURL is not a URL")
	case public.Path != "" && (public.Path != "/" || public.RawQuery != ""):
		settings.PublicURL = spec.PublicURL
	case spec.PublicURL != "":
		settings.PublicBase, settings.OrAtRoot = strings.CutSuffix(spec.PublicURL, "/")
	}
	for _, source := range spec.AllowedSources {
		if prefix, err := ParseSource(source); err == nil {
			settings.AllowedSources = append(settings.AllowedSources, prefix)
		} else if list := policy.SourceLists[source]; len(list) > 0 {
			settings.AllowedSources = append(settings.AllowedSources, list...)
		} else {
			return Problemf(v1alpha1.ReasonUnknownSourceList,
				"spec.allowedSources: %q is not an address, a CIDR or one of the installation's sourceLists", source)
		}
	}
	return nil
}

// ParseSource parses a CIDR or a single IP address.
func ParseSource(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

// SignAsOf returns the description of how the provider in an endpoint's spec signs a request.
func SignAsOf(spec v1alpha1.WebhookEndpointSpec) *route.SignAs {
	settings := route.Settings{Provider: spec.Provider}
	setProviderSettings(&settings, spec)
	return settings.SignAs()
}

// setProviderSettings copies the parts of a spec that describe the provider, its requests and its events.
func setProviderSettings(settings *route.Settings, spec v1alpha1.WebhookEndpointSpec) {
	rules := &settings.Rules
	rules.EventTypes, rules.Filter, rules.Require = wire.WantedTypes(spec.EventTypes), string(spec.Filter), string(spec.Require)
	if e := spec.Event; e != nil {
		rules.Event = route.Attributes{ID: string(e.ID), Type: string(e.Type), Resource: string(e.Resource), Sequence: string(e.Sequence)}
	}
	for _, name := range spec.ForwardHeaders {
		settings.ForwardHeaders = append(settings.ForwardHeaders, string(name))
	}
	if spec.RateLimit != nil {
		settings.RateLimit = route.RateLimit(*spec.RateLimit)
	}
	if o := spec.Options; o != nil {
		settings.Options = route.Options{
			Header: string(o.Header), TimestampHeader: string(o.TimestampHeader), TopicARNs: o.TopicARNs, WebhookID: o.WebhookID,
			ClientID: o.ClientID, Environment: o.Environment, ServiceAccount: o.ServiceAccount, Audience: o.Audience,
		}
	}
	if c := spec.Custom; c != nil {
		settings.Custom = &route.Custom{FormField: c.FormField, Batch: c.Batch, Scheme: route.Scheme{
			Algorithm: c.Algorithm, Header: string(c.Header), Prefix: c.Prefix, Separator: c.Separator, Encoding: c.Encoding,
			KeyPrefix: c.KeyPrefix, KeyEncoding: c.KeyEncoding, Signed: c.Signed,
			TimestampHeader: string(c.TimestampHeader), TimestampPrefix: c.TimestampPrefix, TimestampFormat: c.TimestampFormat,
		}}
		if c.Deadline != nil {
			settings.Custom.Deadline = c.Deadline.Duration
		}
		for _, h := range c.Handshakes {
			rules.Handshakes = append(rules.Handshakes, route.Handshake{When: string(h.When), Answer: string(h.Answer), Unsigned: h.Unsigned})
		}
	}
}

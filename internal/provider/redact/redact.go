// Package redact hides the signatures and tokens in a request that did not verify, so that a person can read the request.
//
// Such a request may be authentic. Its token is then the real secret, and its signature lets a reader send the request again.
// The endpoint's settings may be wrong too, so the package hides whatever could be a credential of any provider.
// Start reading at Redactor.
package redact

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/hookjet/hookjet/internal/provider"
)

// Hidden replaces each value that is hidden.
const Hidden = "[hidden]"

// Redactor hides the credentials in the requests to one endpoint.
type Redactor struct {
	// Providers names the providers that the endpoint has or had.
	Providers []string
	// SignatureHeaders names the headers that the endpoint's spec gives for a signature.
	SignatureHeaders []string
}

var (
	// secretName matches the names of headers and fields that usually contain a credential, whoever has sent them.
	secretName = regexp.MustCompile(`(?i)signature|hmac|token|secret|passw|authorization|credential|api.?key|jwt|oidc|(^|[-_])sig(n)?$`)
	// urlHeader matches the headers in which a proxy repeats the request's URL with its query.
	urlHeader = regexp.MustCompile(`(?i)(ur[il]|path|query|referer)$`)
	// plainHeader matches the headers that never contain a credential.
	plainHeader = regexp.MustCompile(`(?i)^(accept(-encoding|-language)?|content-(encoding|length|type)|date|host|user-agent|via|` +
		`traceparent|x-forwarded-(for|host|port|proto)|x-real-ip)$`)
)

// anyBuiltIn reports whether a built-in provider passes a test.
func anyBuiltIn(test func(*provider.Provider) bool) bool {
	return slices.ContainsFunc(builtIn, test)
}

var builtIn = func() (all []*provider.Provider) {
	for _, name := range provider.Names() {
		all = append(all, provider.Lookup(name))
	}
	return all
}()

// Header returns a copy of a request's headers in which the values of credentials are hidden.
func (r Redactor) Header(header http.Header) http.Header {
	header = header.Clone()
	for name, values := range header {
		if r.isCredential(name) {
			header[name] = slices.Repeat([]string{Hidden}, len(values))
		}
	}
	return header
}

func (r Redactor) isCredential(header string) bool {
	switch {
	case slices.ContainsFunc(r.SignatureHeaders, func(own string) bool { return strings.EqualFold(own, header) }):
		return true
	case plainHeader.MatchString(header):
		return false
	default:
		return slices.ContainsFunc(r.Providers, hasConfiguredHeader) || secretName.MatchString(header) || urlHeader.MatchString(header) ||
			anyBuiltIn(func(p *provider.Provider) bool { return p.IsCredential(header) })
	}
}

// hasConfiguredHeader reports whether an endpoint's spec can name the header of a provider's signature. Any header may then be a
// credential, because the spec may have changed since the request arrived. This also holds for a provider that is not known.
func hasConfiguredHeader(name string) bool {
	p := provider.Lookup(name)
	return p == nil || p.Configure != nil
}

// URI hides every value in the query of a path, because a token in a URL can have any name.
func URI(uri string) string {
	path, query, _ := strings.Cut(uri, "?")
	if query == "" {
		return path
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		// A parameter without a value may itself be the token. So may a name that is followed only by the padding of base64.
		if name, value, _ := strings.Cut(parameter, "="); strings.Trim(value, "=") != "" {
			parameters[i] = name + "=" + Hidden
		} else {
			parameters[i] = Hidden
		}
	}
	return path + "?" + strings.Join(parameters, "&")
}

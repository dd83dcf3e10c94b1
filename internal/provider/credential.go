package provider

import (
	"regexp"
	"slices"
	"strings"
)

var credentialName = regexp.MustCompile(`(?i)authorization|cookie|secret|password|api-?key|(auth|access|session|security|gitlab)-token`)

// IsCredential reports whether a header may contain a credential. Signature headers count as credentials, because a request
// could be replayed with them.
func (p *Provider) IsCredential(header string) bool {
	header = strings.ToLower(header)
	return credentialName.MatchString(header) || slices.ContainsFunc(p.Scheme.Headers(), func(own string) bool {
		rest, found := strings.CutPrefix(header, strings.ToLower(own))
		return found && strings.Trim(rest, "-0123456789") == ""
	})
}

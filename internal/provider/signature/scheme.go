// Package signature verifies and creates webhook signatures. All providers use the same code, and a Scheme value describes the
// differences between them. Start reading at Scheme and Scheme.Verify.
package signature

import (
	"crypto"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Request contains the parts of an HTTP request that a signature can cover.
type Request struct {
	Method string
	// URL is the URL to which the provider sent the request. It is set only if verification needs it.
	URL    string
	Header http.Header
	Body   []byte
}

// Scheme describes how a provider signs a request.
type Scheme struct {
	// Header names the header that contains the signatures.
	Header string
	// Numbered means that the signatures are in several headers, named Header-1, Header-2 and so on.
	Numbered bool
	// Separator separates the entries of the header, if the header can have several entries.
	Separator string
	// Methods lists the signing methods. If a secret starts with the KeyPrefix of a method, it uses the first such method. Otherwise
	// it uses the last method.
	// The secret selects the method, so a request can never choose the kind of key.
	Methods []Method
	// Signed lists the parts whose concatenation is signed.
	Signed []Part
	// Timestamp locates the signed time. It is nil if the provider signs no time.
	Timestamp *Timestamp

	// SignedBody, if set, returns the bytes that are signed instead of the body. It returns false if no signature can cover the
	// body.
	SignedBody func(*Request) ([]byte, bool)
	// SignedURLs, if set, returns the spellings of the URL that the provider may have signed.
	SignedURLs func(url string) []string
	// SigningHash, if set, chooses among the hashes of an HMAC algorithm when hookjet signs a request.
	SigningHash func(http.Header) crypto.Hash
	// Fallback is the same scheme with other header names. It is used for a request that does not have Header.
	Fallback *Scheme
	// ForOtherKeys, if set, is the scheme for a secret that does not start with the KeyPrefix of any method.
	ForOtherKeys *Scheme
}

// Method is a signing algorithm, together with the encodings of its keys and signatures.
type Method struct {
	Algorithm Algorithm
	// Label is the prefix of the header entries that contain this method's signatures, for example "v1=".
	Label    string
	Encoding Encoding
	// KeyPrefix is removed from a secret before it is decoded with KeyEncoding.
	KeyPrefix   string
	KeyEncoding Encoding
}

// Proof contains signed text and signatures that were read from a request body. At least one signature must match.
type Proof struct {
	// Signed is the signed text. It is nil if the body is ambiguous, and verification then always fails.
	Signed     []byte
	Signatures []string
	// Timestamp and Nonce are optional parts of the signed text.
	Timestamp, Nonce string
}

// Headers returns the names of all headers that can contain a signature or a token.
func (s *Scheme) Headers() []string {
	if s == nil || s.Header == "" {
		return nil
	}
	return slices.Concat([]string{s.Header}, s.Fallback.Headers(), s.ForOtherKeys.Headers())
}

// IsIn reports whether a request has the scheme's own header.
func (s *Scheme) IsIn(header http.Header) bool {
	return slices.ContainsFunc(s.lines(header), func(line string) bool { return line != "" })
}

// HasSignature reports whether a request has the header of this scheme, or of a scheme that may be used in its place.
func (s *Scheme) HasSignature(header http.Header) bool {
	return s != nil && (s.IsIn(header) || s.Fallback.HasSignature(header) || s.ForOtherKeys.HasSignature(header))
}

// lines returns the values of the signature headers.
func (s *Scheme) lines(header http.Header) []string {
	if !s.Numbered {
		return header.Values(s.Header)
	}
	var lines []string
	for number := 1; number <= maxNumbered; number++ {
		lines = append(lines, header.Values(s.Header+"-"+strconv.Itoa(number))...)
	}
	return lines
}

// labelled finds the entries of the signature header that start with the label. It removes the label from each entry, and appends the
// entry to the given slice. It stops when the slice reaches its capacity.
func (s *Scheme) labelled(found []string, header http.Header, label string) []string {
	for _, line := range s.lines(header) {
		for more := true; more && len(found) < cap(found); {
			entry := line
			more = s.Separator != ""
			if more {
				entry, line, more = strings.Cut(line, s.Separator)
			}
			entry = strings.TrimSpace(entry)
			if len(entry) > len(label) && strings.EqualFold(entry[:len(label)], label) {
				found = append(found, entry[len(label):])
			}
		}
	}
	return found
}

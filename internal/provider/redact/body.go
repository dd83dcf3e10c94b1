package redact

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/provider/content"
)

// maxDecompressed limits the memory that a small body from a stranger can take.
const maxDecompressed = 8 << 20

// These errors say why a body must not be shown.
var (
	errUnparsable = errors.New("the provider puts a signature or a token in the body, and this body is neither valid JSON nor a valid form")
	errBrokenGzip = errors.New("the body is not valid gzip, so it cannot be searched for signatures and tokens")
	errTooLarge   = errors.New("the body decompresses to more than 8 MiB, which is too much to search for signatures and tokens")
)

// Body returns a request's body, decompressed and with the values of credentials hidden. It returns an error if the body may contain
// a credential that it cannot find.
func (r Redactor) Body(contentType string, body []byte) ([]byte, error) {
	body, err := decompress(body)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	var redacted []byte
	switch {
	case json.Valid(body): // Receivers also read JSON whatever its content type is.
		redacted = inJSON(body)
	case content.Is(contentType, content.FormType):
		redacted = inEncodedForm(body)
	case content.Is(contentType, content.MultipartType):
		redacted = inMultipartForm(contentType, body)
	}
	switch {
	case redacted != nil:
		return redacted, nil
	case slices.ContainsFunc(r.Providers, hasCredentialInBody):
		return nil, errUnparsable
	default:
		return body, nil
	}
}

// decompress returns the content of a gzip body, and any other body unchanged. It ignores Content-Encoding, which may be wrong.
func decompress(body []byte) ([]byte, error) {
	if !bytes.HasPrefix(body, []byte{0x1f, 0x8b}) {
		return body, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(reader, maxDecompressed+1))
	}
	switch {
	case err != nil:
		return nil, errBrokenGzip
	case len(body) > maxDecompressed:
		return nil, errTooLarge
	default:
		return body, nil
	}
}

// hasCredentialInBody reports whether a provider's bodies contain credentials. It assumes so for a provider that is not known.
func hasCredentialInBody(name string) bool {
	p := provider.Lookup(name)
	return name != provider.CustomName && (p == nil || len(p.CredentialFields) > 0)
}

// credentialFields has the CredentialFields of all providers, in lower case.
var credentialFields = func() map[string]bool {
	fields := map[string]bool{}
	for _, p := range builtIn {
		for _, name := range p.CredentialFields {
			fields[strings.ToLower(name)] = true
		}
	}
	return fields
}()

// isCredentialField reports whether a JSON member or a form field may contain a credential.
func isCredentialField(name string) bool {
	return credentialFields[strings.ToLower(name)] || secretName.MatchString(name)
}

// inJSON hides the members that are credentials, at any depth. The text must be valid JSON. All other bytes stay the same, so long
// numbers and repeated members are shown as they came.
func inJSON(text []byte) []byte {
	redacted := make([]byte, 0, len(text))
	for {
		start := bytes.IndexByte(text, '"')
		if start < 0 {
			return append(redacted, text...)
		}
		end := start + 1
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		quoted := text[start : end+1]
		redacted, text = append(redacted, text[:end+1]...), text[end+1:]
		if rest, isName := bytes.CutPrefix(bytes.TrimLeft(text, " \t\r\n"), []byte(":")); isName && isCredentialField(unquote(quoted)) {
			value := json.NewDecoder(bytes.NewReader(rest))
			_ = value.Decode(new(json.RawMessage)) // The text is valid.
			redacted, text = append(redacted, `:"`+Hidden+`"`...), rest[value.InputOffset():]
		}
	}
}

func unquote(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // The string is valid.
	return text
}

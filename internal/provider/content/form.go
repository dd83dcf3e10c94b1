package content

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
)

// These are the media types that hookjet reads.
const (
	JSONType      = "application/json"
	FormType      = "application/x-www-form-urlencoded"
	MultipartType = "multipart/form-data"
)

// These constants limit how much of a form is read.
const (
	maxParts     = 1000
	maxPartBytes = 64 << 10
)

// Is reports whether a Content-Type names the media type, in any letter case and with any parameters.
func Is(contentType, mediaType string) bool {
	given, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(given), mediaType)
}

// Form returns the fields of a URL-encoded or multipart form, and nil for any other body. If the argument "only" lists names, Form
// returns just those fields.
//
// Form skips files, long multipart parts, long values of the listed fields, and anything that cannot be parsed. The result shares
// memory with the body.
func Form(contentType string, body []byte, only ...string) url.Values {
	isWanted := func(name string) bool { return only == nil || slices.Contains(only, name) }
	if Is(contentType, FormType) {
		var pairs []string
		for pair := range strings.SplitSeq(view(body), "&") {
			if name, _, _ := strings.Cut(pair, "="); isWanted(name) && (only == nil || len(pair) <= maxShort) && len(pairs) < maxParts {
				pairs = append(pairs, pair)
			}
		}
		fields, _ := url.ParseQuery(strings.Join(pairs, "&"))
		return fields
	}
	if !Is(contentType, MultipartType) {
		return nil
	}
	_, parameters, _ := mime.ParseMediaType(contentType) // Without a boundary, the reader finds no parts.
	fields, parts := url.Values{}, multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for range maxParts {
		part, err := parts.NextPart()
		if err != nil {
			break
		}
		if part.FileName() != "" || !isWanted(part.FormName()) {
			continue
		}
		if value, err := io.ReadAll(io.LimitReader(part, maxPartBytes+1)); err == nil && len(value) <= maxPartBytes {
			fields.Add(part.FormName(), string(value))
		}
	}
	return fields
}

// EncodedForm parses a URL-encoded form.
func EncodedForm(body []byte) (url.Values, error) { return url.ParseQuery(view(body)) }

// Unwrap returns the JSON in the given field of a URL-encoded form. It reports false unless that field is the form's only
// field.
func Unwrap(field, contentType string, body []byte) ([]byte, bool) {
	encoded, found := strings.CutPrefix(view(body), field+"=")
	if field == "" || !found || !Is(contentType, FormType) || strings.Contains(encoded, "&") {
		return nil, false
	}
	text, err := url.QueryUnescape(encoded)
	return Bytes(text), err == nil && JSON(Bytes(text)).Exists()
}

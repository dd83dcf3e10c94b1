package redact

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"strings"
)

// fieldName matches the name of a form field. Almost any text parses as a form, so an unusual name means that the body is not one.
var fieldName = regexp.MustCompile(`^[\w.:\[\] -]+$`)

// inField hides the value of a form field if it is a credential, or the credentials in the value if it is JSON.
func inField(name string, value []byte) []byte {
	switch {
	case isCredentialField(name):
		return []byte(Hidden)
	case json.Valid(value):
		return inJSON(value)
	case bytes.HasPrefix(bytes.TrimSpace(value), []byte("{")): // This may be damaged JSON with a credential.
		return []byte(Hidden)
	default:
		return value
	}
}

// inEncodedForm hides the credentials in a URL-encoded form. It returns nil if the body is not such a form.
func inEncodedForm(body []byte) []byte {
	var pairs []string
	for pair := range strings.SplitSeq(strings.TrimSuffix(string(body), "&"), "&") {
		encodedName, encodedValue, isPair := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(encodedName)
		value, valueErr := url.QueryUnescape(encodedValue)
		// Some parsers also separate fields with semicolons.
		if !isPair || nameErr != nil || valueErr != nil || !fieldName.MatchString(name) || strings.Contains(pair, ";") {
			return nil
		}
		switch redacted := string(inField(name, []byte(value))); redacted {
		case value:
		case Hidden:
			pair = encodedName + "=" + Hidden
		default:
			pair = encodedName + "=" + url.QueryEscape(redacted)
		}
		pairs = append(pairs, pair)
	}
	return []byte(strings.Join(pairs, "&"))
}

// inMultipartForm hides the credentials in a multipart form. It returns nil if the body is not such a form.
func inMultipartForm(contentType string, body []byte) []byte {
	_, parameters, _ := mime.ParseMediaType(contentType) // SetBoundary refuses an empty boundary.
	var redacted bytes.Buffer
	reader, writer := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]), multipart.NewWriter(&redacted)
	if writer.SetBoundary(parameters["boundary"]) != nil {
		return nil
	}
	for {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped io.EOF means that the form is cut off
			_ = writer.Close() // Writing to a buffer cannot fail.
			return redacted.Bytes()
		}
		if err != nil || part.FormName() == "" {
			return nil
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil
		}
		copied, _ := writer.CreatePart(part.Header)
		_, _ = copied.Write(inField(part.FormName(), value))
	}
}

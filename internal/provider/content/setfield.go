package content

import (
	"bytes"
	"mime"
	"slices"
)

// SetField returns a copy of a URL-encoded or multipart form in which the last field with the given name has a new value. All
// other bytes stay the same. The name and the value must need no escaping.
//
// SetField appends the field if the form does not have it. It returns nil if the body is not a form.
func SetField(contentType string, body []byte, name, value string) []byte {
	switch {
	case Is(contentType, FormType):
		return setEncodedField(body, name, value)
	case Is(contentType, MultipartType):
		_, parameters, _ := mime.ParseMediaType(contentType) // Without a boundary, the form has no parts.
		return setPart(body, []byte("--"+parameters["boundary"]), name, value)
	default:
		return nil
	}
}

func setEncodedField(body []byte, name, value string) []byte {
	start := bytes.LastIndex(body, []byte("&"+name+"=")) + 1
	if !bytes.HasPrefix(body[start:], []byte(name+"=")) {
		return slices.Concat(body, []byte("&"+name+"="+value))
	}
	old, _, _ := bytes.Cut(body[start:], []byte("&"))
	return slices.Concat(body[:start], []byte(name+"="+value), body[start+len(old):])
}

func setPart(body, delimiter []byte, name, value string) []byte {
	last := bytes.LastIndex(body, delimiter)
	if last < 0 {
		return nil
	}
	for end := last; ; {
		start := bytes.LastIndex(body[:end], delimiter)
		if start < 0 {
			part := "\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
			return slices.Concat(body[:last], delimiter, []byte(part), body[last:])
		}
		header, _, found := bytes.Cut(body[start:end], []byte("\r\n\r\n"))
		if found && fieldName(header) == name {
			return slices.Concat(body[:start], header, []byte("\r\n\r\n"+value+"\r\n"), body[end:])
		}
		end = start
	}
}

// fieldName returns the name in the header of a part. It returns "" if the part is a file.
func fieldName(header []byte) string {
	for line := range bytes.Lines(header) {
		if key, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(key, []byte("Content-Disposition")) {
			if _, parameters, _ := mime.ParseMediaType(string(bytes.TrimSpace(value))); parameters["filename"] == "" {
				return parameters["name"]
			}
		}
	}
	return ""
}

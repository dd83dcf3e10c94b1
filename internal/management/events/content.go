package events

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hookjet/hookjet/consumer/shared/bodystore"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
)

// Content shows at most this many bytes of a text payload and of a binary payload.
const maxTextPreview, maxBinaryPreview = 64 << 10, 1 << 10

// Content holds the headers and a preview of the payload of an event, a dead letter or a quarantined request.
type Content struct {
	// RequestLine has the method, the path and the query of a quarantined request.
	RequestLine string   `json:"requestLine,omitempty"`
	Headers     []Header `json:"headers"`
	// Size is the size of the whole payload, in bytes.
	Size int `json:"size"`
	// Text is the first 64 KiB of the payload. For a binary payload, it is a hex dump of the first KiB.
	Text   string `json:"text"`
	Binary bool   `json:"binary,omitempty"`
	// Cut is true if `text` shows only the start of the payload.
	Cut bool `json:"cut,omitempty"`
	// BodyIsGone is true if the event had a large body that has been deleted. In that case, `text` shows the reference to the body.
	BodyIsGone bool `json:"bodyIsGone,omitempty"`
	// Withheld says why the body of a quarantined request is not shown.
	Withheld string `json:"withheld,omitempty"`
}

// Header is one header of a NATS message or an HTTP request.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// MessageRef identifies a stored event. If Stream is empty, it identifies a dead letter.
type MessageRef struct {
	Stream   string
	Sequence uint64
}

func (s Service) getMessage(ctx context.Context, ref MessageRef) (*natsio.Message, error) {
	if ref.Stream == "" {
		return s.getDeadLetter(ctx, ref.Sequence)
	}
	_, m, err := s.getEvent(ctx, ref.Stream, ref.Sequence)
	return m, err
}

// Payload returns a reader for the whole payload of a message, and the payload's size.
// The reader fetches a large body in chunks, so that only a small part is in memory.
func (s Service) Payload(ctx context.Context, ref MessageRef) (io.Reader, int, error) {
	m, err := s.getMessage(ctx, ref)
	if err != nil {
		return nil, 0, err
	}
	body, size := bodystore.FromStore(s.JS).Open(ctx, m.Header, m.Data)
	// Reading the first byte detects a deleted body while the API can still respond with 404.
	buffered := bufio.NewReader(body)
	_, err = buffered.Peek(min(size, 1))
	if errors.Is(err, bodystore.ErrGone) {
		err = NotFoundError(err.Error())
	}
	return buffered, size, err
}

// Content returns the headers of a message and a preview of its payload. It reads only the start of a large body.
func (s Service) Content(ctx context.Context, ref MessageRef) (Content, error) {
	m, err := s.getMessage(ctx, ref)
	if err != nil {
		return Content{}, err
	}
	body, size := bodystore.FromStore(s.JS).Open(ctx, m.Header, m.Data)
	start, err := io.ReadAll(io.LimitReader(body, maxTextPreview))
	isGone := errors.Is(err, bodystore.ErrGone)
	if isGone {
		start = m.Data
	} else if err != nil {
		return Content{}, err
	}
	content := newContent(m.Header, start, size)
	content.BodyIsGone, content.Cut = isGone, content.Cut && !isGone
	content.Headers = slices.DeleteFunc(content.Headers, func(h Header) bool { return strings.HasPrefix(h.Name, "Nats-") })
	return content, nil
}

// newContent builds a Content from the start of a payload, and the size of the whole payload.
func newContent(header map[string][]string, start []byte, size int) Content {
	content, preview := Content{Headers: []Header{}, Size: size}, start[:min(len(start), maxTextPreview)]
	// The limit may split a UTF-8 character. Remove the incomplete character, or the text would be treated as binary.
	for removed := 1; size > maxTextPreview && removed < utf8.UTFMax && len(preview) > 0 && !utf8.Valid(preview); removed++ {
		preview = preview[:len(preview)-1]
	}
	content.Text = string(preview)
	if !utf8.Valid(preview) || bytes.IndexByte(preview, 0) >= 0 {
		preview = preview[:min(len(preview), maxBinaryPreview)]
		content.Text, content.Binary = hex.Dump(preview), true
	}
	content.Cut = len(preview) < size
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			content.Headers = append(content.Headers, Header{name, value})
		}
	}
	return content
}

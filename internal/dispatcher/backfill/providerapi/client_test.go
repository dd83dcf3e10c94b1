package providerapi

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"
)

func TestOnlyOneLargeResponseIsReadAtATime(t *testing.T) {
	read := func(size int, decode func([]byte) error) error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		return readBody(ctx, bytes.NewReader(make([]byte, size)), decode)
	}
	ignore := func([]byte) error { return nil }
	err := readBody(t.Context(), bytes.NewReader(make([]byte, largeResponseBytes+1)), func(body []byte) error {
		if len(body) != largeResponseBytes+1 {
			t.Errorf("got %d bytes", len(body))
		}
		if err := read(largeResponseBytes+1, ignore); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second large response got %v", err)
		}
		return read(largeResponseBytes-1, ignore)
	})
	if err != nil || len(largeResponses) > 0 {
		t.Errorf("got %v, and the semaphore has %d holders", err, len(largeResponses))
	}
}

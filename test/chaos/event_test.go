//go:build chaos && linux

package chaos

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
)

// eventID is an event's number. The number alone decides the event's endpoint and bytes, and how applications
// treat it, so the checker needs no record of what was sent.
type eventID int64

func parseID(text string) (eventID, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	return eventID(number), err
}

// shape is the way in which an event is sent and stored.
type shape string

const (
	small       shape = "small"
	batched     shape = "batched"
	largeInline shape = "large, in the stream"
	largeObject shape = "large, in the Object Store"
	sentOnce    shape = "small, sent once"
	forged      shape = "forged"
)

const (
	// maxPayload is NATS's limit. It is half of the chart's, which makes the bodies that exceed it cheaper.
	maxPayload = 4 << 20
	// Of every batchPeriod ids, the last batchSize are one batch.
	batchPeriod, batchSize = 50, 10
	// The events that are sent once, and the forgeries, have ranges of their own.
	firstSentOnce, firstForged eventID = 1e9, 2e9
)

func (id eventID) shape() shape {
	switch {
	case id >= firstForged:
		return forged
	case id >= firstSentOnce:
		return sentOnce
	case id%batchPeriod >= batchPeriod-batchSize:
		return batched
	case id%4000 == 501, id%20_000 == 2513:
		return largeObject
	case id%2000 == 1001, id%20_000 == 1513:
		return largeInline
	default:
		return small
	}
}

// endpoint names the event's endpoint.
func (id eventID) endpoint() string {
	switch id.shape() {
	case batched:
		return "sendgrid"
	case sentOnce, forged:
		return onceEndpoint
	default:
		return "github"
	}
}

func providerOf(endpoint string) string {
	if endpoint == onceEndpoint {
		return "github"
	}
	return endpoint
}

// body returns the bytes that applications must get.
func (id eventID) body() []byte {
	var padding []byte
	switch id.shape() {
	case batched:
		return fmt.Appendf(nil, `{"event":"delivered","sg_event_id":"%d"}`, id)
	case largeInline:
		padding = make([]byte, (1+id/2000%3)<<20/2)
	case largeObject:
		padding = make([]byte, maxPayload/2)
	case small, sentOnce, forged:
		return fmt.Appendf(nil, `{"action":"opened","number":%d}`, id)
	}
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, id))).Read(padding) // It never fails.
	body := fmt.Appendf(nil, `{"action":"opened","number":%d,"padding":"`, id)
	return append(hex.AppendEncode(body, padding), `"}`...)
}

func digestOf(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// request returns the body of the request that carries an event, and all events in that request.
// A batch also repeats two events of the batch before it, so that it is partly a duplicate.
func (id eventID) request() (body []byte, ids []eventID) {
	if id.shape() != batched {
		return id.body(), []eventID{id}
	}
	first := id - id%batchSize
	for i := range eventID(batchSize) {
		ids = append(ids, first+i)
	}
	if first > batchPeriod {
		ids = append(ids, first-batchPeriod, first-batchPeriod+1)
	}
	var items [][]byte
	for _, item := range ids {
		items = append(items, item.body())
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(","))), ids
}

// startsRequest is false for the events that are sent together with an earlier id.
func (id eventID) startsRequest() bool { return id.shape() != batched || id%batchSize == 0 }

// reaction is what an application does with an attempt: it responds with this HTTP status, or it hangs.
type reaction int

const (
	succeed reaction = http.StatusOK
	hang    reaction = 0
)

// reaction returns what every application does with an attempt, which counts from 1.
// Some events fail for good, and some only at first.
func (id eventID) reaction(attempt int) reaction {
	switch isFirst := attempt == 1; {
	case id%100 == 13, id%1000 == 43:
		return http.StatusInternalServerError
	case id%1000 == 121, isFirst && id%200 == 31:
		return http.StatusServiceUnavailable
	case id%1000 == 222, isFirst && id%200 == 145:
		return http.StatusTooManyRequests
	case id%3000 == 323, isFirst && id%3000 == 1333:
		return hang
	default:
		return succeed
	}
}

// isHealthy reports whether applications take the event, at the latest at its second attempt.
func (id eventID) isHealthy() bool { return id.reaction(2) == succeed }

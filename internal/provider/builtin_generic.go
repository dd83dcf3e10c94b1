package provider

import (
	"errors"
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
)

// generic is a scheme that in-house senders commonly use.
var generic = &Provider{
	Name:    "generic",
	Secret:  "Any text",
	Checked: OurOwn,
	Scheme: sig.Scheme{
		Header:    "X-Webhook-Signature",
		Separator: ",",
		Methods:   hmac("sha256=", sig.Hex),
		Timestamp: &sig.Timestamp{Header: "X-Webhook-Timestamp", SignedWithout: []sig.Part{sig.Body()}},
		Signed:    []sig.Part{sig.Time(), sig.Text("."), sig.Body()},
	},
	Deadline:            5 * time.Second,
	ID:                  inBody("id"),
	Type:                inBody("type"),
	Time:                inBody("created_at"),
	ExtraFields:         inBody("data"),
	Require:             requireEnvelope,
	TimeBoundsReplay:    true,
	SignsWithEachSecret: true,
	Retries:             RetriesUnknown,
	Sample: Sample{
		IDPrefix: "evt_",
		Type:     "order.created",
		Body:     `{"id":$id,"type":$type,"created_at":$rfc3339,"data":{"order_id":"order_sample"}}`,
	},
	Behaviour: Behaviour{
		UniqueWithin:  "Your sender must give each event an `id` that is unique within the endpoint.",
		NewContent:    "The id must not be used again. A second event with the same `id` is a duplicate, whatever its content.",
		InRetry:       "Your sender must use the same id in a retry.",
		OtherRequests: "Nothing else is expected.",
		Retries:       "That depends on your sender. It should retry after a 5xx status, a 429 status or no response.",
		Disables:      "That depends on your sender.",
	},
}

// requireEnvelope returns an error if an event lacks a member that the generic format requires.
func requireEnvelope(r *Request, event *Event) error {
	switch {
	case !content.IsObject(event.Payload):
		return errors.New("the body is not a JSON object, nested at most 10000 deep")
	case event.ID == "":
		return errors.New(`the body has no "id" that is a string or a number`)
	case event.Type == "":
		return errors.New(`the body has no "type" that is a string`)
	case event.Time.IsZero():
		return errors.New(`the body has no "created_at" in RFC 3339 (with its time zone) or Unix time`)
	case !r.document.items[0].Get("data").Exists():
		return errors.New(`the body has no "data"`)
	default:
		return nil
	}
}

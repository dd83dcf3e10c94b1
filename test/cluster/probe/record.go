package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/consumer"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// record prints a line for each delivery: the event's id, whether its payload is "intact" or "altered", and its header
// hookjet-recovered or else "direct".
func record(ctx context.Context, args []string) error {
	js, config, err := consumer.Connect(args[0])
	if err != nil {
		return err
	}
	return consumer.Run(ctx, js, config, func(_ context.Context, event consumer.Event) error {
		payload, state := event.Data, "altered"
		if inStripeEvent := gjson.GetBytes(payload, "data.object|@ugly"); inStripeEvent.IsObject() {
			payload = []byte(inStripeEvent.Raw)
		}
		if bytes.Equal(payload, payloadOf(event.ID)) {
			state = "intact"
		}
		fmt.Println("handled", event.ID, state, cmp.Or(event.Header.Get(wire.HeaderRecovered), "direct"))
		return nil
	})
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/cert"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

// burst sends each event once. Before every tenth event it sends a forgery, which has another secret and another body.
// Every second forgery has the id of that event, and the others have ids of their own.
func burst(ctx context.Context, args []string) error {
	const concurrency = 32
	name, secret, url := args[0], args[1], args[2]
	count, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	transport := &http.Transport{MaxIdleConnsPerHost: concurrency}
	if err := trustReceivers(transport); err != nil {
		return err
	}
	senderWith := func(secret, verb string) func(id, payloadID string) {
		client := &http.Client{Transport: printer{verb, transport}}
		send, eventType := (&standin.GitHub{Hook: standin.Hook{URL: url, Secret: secret, Client: client}}).Send, "pull_request"
		if name == "stripe" {
			stripe := &standin.Stripe{Hook: standin.Hook{URL: url, Secret: secret, Client: client}, EnabledEvents: []string{"*"}}
			send, eventType = stripe.Send, "invoice.paid"
		}
		return func(id, payloadID string) {
			send(ctx, standin.Event{ID: id, Type: eventType, Body: payloadOf(payloadID)})
		}
	}
	send, forge := senderWith(secret, "sent"), senderWith("guessed", "forged")
	var sending errgroup.Group
	sending.SetLimit(concurrency)
	for i := range count {
		sending.Go(func() error {
			id := fmt.Sprint("evt_", i)
			switch i % 20 {
			case 0:
				forge(id, "forged_"+id)
			case 10:
				forge("forged_"+id, "forged_"+id)
			}
			send(id, id)
			return nil
		})
	}
	defer fmt.Println("finished")
	return sending.Wait()
}

// github sends 20 events a second, each once and on a new connection, as GitHub does. It serves the API of webhook 1 of the
// repository acme/shop, also after it has stopped sending.
func github(ctx context.Context, args []string) error {
	transport := &http.Transport{DisableKeepAlives: true}
	if err := trustReceivers(transport); err != nil {
		return err
	}
	hook := &standin.GitHub{
		Hook:       standin.Hook{Secret: args[0], Token: args[1], URL: args[2], Client: &http.Client{Transport: printer{"sent", transport}}},
		Repository: "acme/shop", HookID: 1,
	}
	active, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		var sending sync.WaitGroup
		for i := 0; active.Err() == nil; i++ {
			id := fmt.Sprint("evt_", i)
			sending.Go(func() { hook.Send(ctx, standin.Event{ID: id, Type: "pull_request", Body: payloadOf(id)}) })
			time.Sleep(50 * time.Millisecond)
		}
		sending.Wait()
		fmt.Println("finished")
	}()
	mux := http.NewServeMux()
	mux.Handle("/api/v3/", hook)
	mux.HandleFunc("/stop", func(http.ResponseWriter, *http.Request) { stop() })
	return listen(ctx, mux)
}

func trustReceivers(transport *http.Transport) error {
	roots, err := cert.NewPool(caFile)
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return err
}

// printer prints a line for each request: a verb, the event's id, and the response's status and result.
// If there is no response, the status is 0 and the result is the cause.
type printer struct {
	verb string
	next http.RoundTripper
}

func (p printer) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body) // It is in memory.
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	id := cmp.Or(request.Header.Get("X-GitHub-Delivery"), gjson.GetBytes(body, "id").String())
	response, err := p.next.RoundTrip(request)
	if err != nil {
		cause := err.Error() // Its last part has no addresses, so equal causes can be counted.
		fmt.Println(p.verb, id, 0, strings.TrimSpace(cause[strings.LastIndexByte(cause, ':')+1:]))
		return nil, err
	}
	fmt.Println(p.verb, id, response.StatusCode, response.Header.Get(wire.ResultHeader))
	return response, nil
}

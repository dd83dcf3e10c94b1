// This program is the applications of BenchmarkIdle. It is built with the consumer package of each version that is measured.
//
// Its arguments are the URL of NATS, the URL to which it reports each event, and the subscriptions as NAMESPACE/NAME.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer"
)

func main() {
	connections := map[string]jetstream.JetStream{} // by namespace
	for _, subscription := range os.Args[3:] {
		namespace, name, _ := strings.Cut(subscription, "/")
		if connections[namespace] == nil {
			conn, err := nats.Connect(os.Args[1], nats.MaxReconnects(-1))
			if err == nil {
				connections[namespace], err = jetstream.New(conn)
			}
			if err != nil {
				log.Fatal(err)
			}
		}
		js := connections[namespace]
		go func() {
			log.Fatal(consumer.Run(context.Background(), js, consumer.Config{Namespace: namespace, Subscription: name}, report))
		}()
	}
	select {}
}

func report(context.Context, consumer.Event) error {
	response, err := http.Post(os.Args[2], "", nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

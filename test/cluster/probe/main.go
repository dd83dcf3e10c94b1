// Command probe is the sender and the application that the cluster tests run as pods.
//
//	probe send SECRET URL              posts events until SIGTERM, never retrying, and prints each result
//	probe burst PROVIDER SECRET URL N  posts N events and some forgeries as github or stripe, and prints each response
//	probe github SECRET TOKEN URL      posts events until GET /stop, prints each response, and serves GitHub's API
//	probe flood SECRET N SIZE TIME URL...  posts events from N senders for a time, or until one fails, and prints the counts
//	probe sink                         accepts all deliveries, and prints each path once
//	probe app DIR                      runs the subscription whose Secret is in DIR, and prints each event's id
//	probe record DIR                   runs that subscription for the events of burst or github, and describes each delivery
//	probe watch DIR                    listens to every subject and runs that subscription, and prints each event's source
//	probe serve                        takes deliveries that are signed with the Secret, and prints each event's id
//	probe isolation DIR                tries to reach namespace "shop" with that Secret, and prints what worked
//	probe signal NUMBER CONTAINER      sends a signal to the container with that id; the pod needs hostPID
package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"k8s.io/client-go/util/cert"

	"github.com/hookjet/hookjet/consumer"
	"github.com/hookjet/hookjet/internal/cli/simulate"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit/isolation"
)

const caFile = "/etc/probe/ca.crt"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := map[string]func(context.Context, []string) error{
		"send": send, "burst": burst, "github": github, "app": app, "record": record, "watch": watch, "serve": serve, "isolation": try,
		"signal": signalContainer, "flood": flood, "sink": sink,
	}[os.Args[1]](ctx, os.Args[2:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// send posts events from three senders. Two senders keep their connections alive, and one sender opens a new connection for each
// request.
func send(ctx context.Context, args []string) error {
	roots, err := cert.NewPool(caFile)
	if err != nil {
		return err
	}
	var senders sync.WaitGroup
	for i := range 3 {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: i == 0, ForceAttemptHTTP2: i == 1}
		from := simulate.Sender{Provider: provider.Lookup("github"), Secret: []byte(args[0]), URL: args[1], Transport: transport}
		senders.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				id := rand.Text()
				if response, err := from.Send(context.Background(), provider.SampleRequest{ID: id}); response.Status == http.StatusOK {
					fmt.Println("acked", id)
				} else {
					fmt.Println("FAILED", time.Now().Format(time.TimeOnly), response, err)
				}
			}
		})
	}
	senders.Wait()
	return nil
}

func app(ctx context.Context, args []string) error {
	js, config, err := consumer.Connect(args[0])
	if err != nil {
		return err
	}
	return consumer.Run(ctx, js, config, func(_ context.Context, event consumer.Event) error {
		if strings.HasPrefix(event.ID, "poison") {
			return consumer.Permanent(errors.New("poison"))
		}
		fmt.Println("handled", event.ID)
		return nil
	})
}

func watch(ctx context.Context, args []string) error {
	js, config, err := consumer.Connect(args[0])
	if err != nil {
		return err
	}
	_, err = js.Conn().Subscribe(">", func(message *nats.Msg) {
		if source := message.Header.Get("ce-source"); source != "" && !strings.HasPrefix(message.Reply, "$JS.ACK.") {
			fmt.Println("watched", source)
		}
	})
	if err != nil {
		return err
	}
	return consumer.Run(ctx, js, config, func(_ context.Context, event consumer.Event) error {
		fmt.Println("pulled", event.Source)
		return nil
	})
}

func serve(ctx context.Context, _ []string) error {
	secret, err := os.ReadFile("/etc/probe/current")
	verifier, parseErr := standardwebhooks.NewWebhook(string(secret))
	if err := errors.Join(err, parseErr); err != nil {
		return err
	}
	return listen(ctx, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Println("got", r.Header.Get("ce-id"), "and its signature gives", verifier.Verify(body, r.Header))
	}))
}

// listen serves port 8080 until ctx ends.
func listen(ctx context.Context, handler http.Handler) error {
	server := &http.Server{Addr: ":8080", Handler: handler}
	go func() { log.Print(server.ListenAndServe()) }()
	<-ctx.Done()
	return server.Close()
}

func try(_ context.Context, args []string) error {
	js, config, err := consumer.Connect(args[0])
	if err == nil {
		own := isolation.Subscription{Stream: config.Stream, Consumer: config.Namespace + "_" + config.Subscription}
		fmt.Printf("worked: %q\n", isolation.Try(js.Conn(), own,
			isolation.Subscription{
				Stream: "HOOKJET_shop", Consumer: "shop_ci", Subject: "webhooks.shop-events",
				DeadLetters: "hookjet.dlq.shop.subscription.ci",
			}))
	}
	return err
}

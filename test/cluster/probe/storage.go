package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hookjet/hookjet/internal/cli/simulate"
	"github.com/hookjet/hookjet/internal/provider"
)

// flood posts events of one size to each URL in turn, from several senders that never retry. It stops after a time, or at the first
// failure if that time is 0. It then prints how many requests got each status.
func flood(ctx context.Context, args []string) error {
	secret, urls := args[0], args[4:]
	senders, err1 := strconv.Atoi(args[1])
	size, err2 := strconv.Atoi(args[2])
	duration, err3 := time.ParseDuration(args[3])
	transport := &http.Transport{MaxIdleConnsPerHost: senders}
	if err := cmp.Or(err1, err2, err3, trustReceivers(transport)); err != nil {
		return err
	}
	active, stop := context.WithTimeout(ctx, cmp.Or(duration, time.Hour))
	defer stop()
	var mu sync.Mutex
	var sending sync.WaitGroup
	sent, byStatus, padding := 0, map[int]int{}, strings.Repeat("x", size)
	nextURL := func() string {
		mu.Lock()
		defer mu.Unlock()
		sent++
		return urls[sent%len(urls)]
	}
	for range senders {
		sending.Go(func() {
			for active.Err() == nil {
				id, from := rand.Text(), simulate.Sender{Provider: provider.Lookup("github"), Secret: []byte(secret), URL: nextURL(), Transport: transport}
				response, err := from.Send(ctx, provider.SampleRequest{ID: id, Body: fmt.Appendf(nil, `{"id":%q,"padding":%q}`, id, padding)})
				mu.Lock()
				if byStatus[response.Status]++; response.Status != http.StatusOK && byStatus[response.Status] == 1 {
					fmt.Println("first failure:", time.Now().Format(time.TimeOnly), response, err)
				}
				mu.Unlock()
				if response.Status != http.StatusOK && duration == 0 {
					stop()
				}
			}
		})
	}
	sending.Wait()
	fmt.Printf("finished with %d stored and %d failed\n", byStatus[http.StatusOK], sent-byStatus[http.StatusOK])
	return nil
}

// sink accepts every delivery, and prints each path when it is first used.
func sink(ctx context.Context, _ []string) error {
	var paths sync.Map
	return listen(ctx, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The delivery is accepted in any case.
		if _, isKnown := paths.LoadOrStore(r.URL.Path, true); !isKnown {
			fmt.Println("delivered to", r.URL.Path)
		}
	}))
}

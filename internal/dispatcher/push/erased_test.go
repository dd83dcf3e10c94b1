//go:build !unit

package push_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/internal/store/erased"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func eraseEvents(s *testenv.Installation, ids ...string) {
	s.Helper()
	eraser := erase.Eraser{Service: s.Events(testenv.Namespace)}
	if report := testkit.Must(eraser.Erase(s.Context(), erase.ErasureRequest{IDs: ids}, func() {})); report.Error != "" || len(report.NotFound) > 0 {
		s.Fatalf("the erasure reports %+v", report)
	}
}

func TestAnErasedEventInADispatchersMemoryLeavesNothing(t *testing.T) {
	t.Parallel()
	s, isErased := testenv.New(t), make(chan struct{})
	app := serve(t, func(w http.ResponseWriter, r request) {
		if r.id == "evt0" {
			<-isErased
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, "personal data")
		}
	})
	target, consumer := subscribe(s, name(), app.URL)
	target.MaxInFlight = 1
	store(s, "evt", 3, "invoice.paid", "")
	last := testkit.Messages(t, s.JS, testenv.EventStream)[2]
	_, stop := start(s, target)
	app.await(t, 1)
	testkit.Check(t, erased.Announce(s.JS.Conn(), last.Sequence, last.Time)) // A notice alone must not drop an event.
	eraseEvents(s, "evt0", "evt1")
	close(isErased)
	s.AwaitPending(consumer, 0)
	stop()
	if got := app.ids(); got != "evt0 evt2" {
		t.Errorf("the application got %s, want evt0 evt2", got)
	}
	s.AwaitDeadLetters(0)
	for _, record := range testkit.Messages(t, s.JS, wire.AttemptStream(testenv.Namespace)) {
		if bytes.Contains(record.Data, []byte("personal data")) {
			t.Errorf("the response was recorded: %s", record.Data)
		}
	}
}

func TestAnEventThatIsErasedWhileItWaitsForTheRateLimitIsNotPosted(t *testing.T) {
	t.Parallel()
	s, app := testenv.New(t), serve(t, accept)
	target, _ := subscribe(s, name(), app.URL)
	target.RateLimit.PerSecond = 0.7
	store(s, "evt", 2, "invoice.paid", "")
	start(s, target)
	app.await(t, 1)
	eraseEvents(s, "evt0", "evt1")
	posted := app.count("evt") // On a slow machine, the wait can end before the erasure.
	store(s, "next", 1, "invoice.paid", "")
	app.awaitCount(t, "next", 1)
	if app.count("evt") > posted {
		t.Errorf("an event was posted after its erasure; the application got %s", app.ids())
	}
}

func TestAnErasedEventDoesNotHoldItsKey(t *testing.T) {
	t.Parallel()
	s, app := testenv.New(t), serve(t, failBad(http.StatusInternalServerError))
	target, consumer := subscribeOrdered(s, app.URL, time.Hour)
	store(s, "bad-other", 1, "invoice.paid", "other") // This event keeps the ack floor below the erased events.
	store(s, "bad", 1, "invoice.paid", "key")
	store(s, "evt", 3, "invoice.paid", "key")
	start(s, target)
	app.awaitCount(t, "bad", 2)
	eraseEvents(s, "bad0", "evt1")
	s.AwaitPending(consumer, 1)
	if got := app.ids(); !strings.HasSuffix(got, " evt0 evt2") || app.count("") != 4 {
		t.Errorf("the application got %s, want the two failures, evt0 and evt2", got)
	}
	s.AwaitDeadLetters(0)
}

package backfill_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/backfills"
	"github.com/hookjet/hookjet/test/testkit"
)

func (f *fixture) awaitComplete() {
	f.t.Helper()
	testkit.Eventually(f.t, func() error {
		if status := f.status(); status.Revision != f.route.Revision() || status.Reason != "" {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
}

// request asks for a run, as the management API does. It waits until a dispatcher listens.
func (f *fixture) request(request backfills.BackfillRequest) (report backfills.BackfillReport) {
	f.t.Helper()
	testkit.Eventually(f.t, func() (err error) {
		report, err = backfills.Run(f.t.Context(), f.js.Conn(), f.route.Key(), request)
		return err
	})
	f.awaitRedeliveries()
	return report
}

func expectReport(t *testing.T, report backfills.BackfillReport, want string) {
	t.Helper()
	var got []string
	for _, event := range report.Events {
		got = append(got, fmt.Sprint(event.ID, " ", event.Status, " ", event.Result))
	}
	if strings.Join(got, ", ") != want || report.Missing != len(got) || report.Error != "" {
		t.Errorf("got %+v, want %s", report, want)
	}
}

func awaitGauge(t *testing.T, registry *prometheus.Registry, value int) {
	t.Helper()
	const text = "# HELP hookjet_backfill_failing 1 while a backfill cannot run, or while an event that it fetches keeps failing.\n" +
		"# TYPE hookjet_backfill_failing gauge\nhookjet_backfill_failing{endpoint=\"hook\",namespace=\"shop\"} %d\n"
	testkit.Eventually(t, func() error {
		return testutil.GatherAndCompare(registry, strings.NewReader(fmt.Sprintf(text, value)), "hookjet_backfill_failing")
	})
}

func TestOneDispatcherAtATimeFetches(t *testing.T) {
	t.Parallel()
	f := start(t, "gitlab")
	lost := f.lose(ids("lost", 60)...)
	f.advance(time.Minute)
	var active, overlaps atomic.Int32
	f.hook.Intercept(func(http.ResponseWriter, *http.Request) bool {
		if active.Add(1) > 1 {
			overlaps.Add(1)
		}
		time.Sleep(5 * time.Millisecond)
		active.Add(-1)
		return false
	})
	for range 3 {
		f.startDispatcher(f.route)
	}
	f.awaitComplete()
	expectIDs(t, "redelivered", f.hook.Redelivered(), lost)
	if overlaps.Load() > 0 {
		t.Errorf("%d requests overlapped", overlaps.Load())
	}
}

func TestAHangingAPIHoldsUpOnlyItsOwnNamespace(t *testing.T) {
	t.Parallel()
	f := start(t, "gitlab")
	var hanging atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		<-r.Context().Done()
		hanging.Add(-1)
	}))
	t.Cleanup(api.Close)
	awaitHanging := func(want int32) {
		testkit.Eventually(t, func() error {
			if got := hanging.Load(); got != want {
				return fmt.Errorf("%d requests hang, want %d", got, want)
			}
			return nil
		})
	}
	var routes []route.Backfill
	for _, name := range ids("hook", 20) {
		other := f.route
		other.Endpoint.Namespace, other.Endpoint.Name, other.APIURL = "other", name, api.URL
		routes = append(routes, other)
	}
	dispatcher, _ := f.startDispatcher(routes...)
	awaitHanging(2)

	lost := f.lose("lost")
	f.advance(time.Minute)
	dispatcher.Apply(append(routes, f.route))
	f.awaitComplete()
	f.expectStored(lost)
	if hanging.Load() != 2 {
		t.Errorf("one namespace has %d requests in progress", hanging.Load())
	}
	dispatcher.Apply(nil)
	awaitHanging(0)
}

func TestABackfillGoesOnAfterNATSWasDown(t *testing.T) {
	t.Parallel()
	f := start(t, "stripe")
	lost := f.lose("lost")
	f.advance(time.Minute)
	f.nats.Stop()
	f.startDispatcher(f.route)
	testkit.Eventually(t, func() error {
		if !strings.Contains(f.log.String(), "backfill cannot use NATS") {
			return errors.New("the failure is not logged")
		}
		return nil
	})
	f.nats.Start()
	testkit.Stream(t, f.js, "KV_HOOKJET_DEDUPE")
	f.awaitComplete()
	f.expectStored(lost)
}

func TestARequestGoesBackAndGivesOneMoreAttempt(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	f.lose("first", "second")
	second := f.now().Truncate(time.Second)
	f.isDown.Store(true)
	for range 2 * (backfill.MaxAttempts + 1) {
		f.advance(10 * time.Hour)
		f.route.Interval = 100 * time.Second
		f.wake()
	}
	f.isDown.Store(false)
	f.route.Interval = time.Hour
	expectStatus(t, f.wake(), v1alpha1.ReasonGaveUp, "2 of them")
	attempts := len(f.hook.Redelivered())
	f.startDispatcher(f.route)

	report := f.request(backfills.BackfillRequest{Since: time.Unix(1, 0), DryRun: true})
	expectReport(t, report, "first 502 missing, second 502 missing")
	if len(f.hook.Redelivered()) != attempts || !report.Since.Equal(f.route.Created.Truncate(time.Second)) {
		t.Errorf("a dry run has fetched, or has gone back to %s", report.Since)
	}
	expectReport(t, f.request(backfills.BackfillRequest{Since: second}), "second 502 requested")
	f.expectStored([]string{"second"})
	expectReport(t, f.request(backfills.BackfillRequest{}), "first 502 requested")
	expectReport(t, f.request(backfills.BackfillRequest{}), "")
	expectStatus(t, f.status(), "")
}

func TestARequestFetchesAllEventsAfterAnOutage(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	f.wake()
	lost := f.lose("a", "b", "c")
	f.advance(time.Minute)
	f.startDispatcher(f.route)
	expectReport(t, f.request(backfills.BackfillRequest{}), "a 502 requested, b 502 requested, c 502 requested")
	if f.expectStored(lost); f.status().IsFailing {
		t.Errorf("got %+v", f.status())
	}
}

func TestARequestFindsWhatAnEarlierRuleIgnored(t *testing.T) {
	t.Parallel()
	f := start(t, "stripe")
	f.route.Endpoint.Rules.EventTypes = []string{"issues"}
	lost := f.lose("lost")
	f.runFor(time.Hour)
	f.route.Endpoint.Rules.EventTypes = nil
	f.runFor(interval)
	f.expectStored()
	f.startDispatcher(f.route)
	expectReport(t, f.request(backfills.BackfillRequest{}), "lost 0 fetched")
	f.expectStored(lost)
}

func TestTheMetricsFollowTheRoute(t *testing.T) {
	t.Parallel()
	f := start(t, "github")
	dispatcher, registry := f.startDispatcher(route.Backfill{Endpoint: f.route.Endpoint, Problem: "there is no token"})
	awaitGauge(t, registry, 1)
	if report := f.request(backfills.BackfillRequest{}); report.Error != "there is no token" {
		t.Errorf("got %+v", report)
	}
	dispatcher.Apply([]route.Backfill{f.route})
	awaitGauge(t, registry, 0)
	f.hook.Intercept(func(w http.ResponseWriter, r *http.Request) bool { echo(http.StatusUnauthorized)(w, r); return true })
	if report := f.request(backfills.BackfillRequest{}); !strings.Contains(report.Error, "401") {
		t.Errorf("got %+v", report)
	}
	awaitGauge(t, registry, 1)
	if count := testkit.Must(testutil.GatherAndCount(registry, "hookjet_backfill_runs_total")); count != 2 {
		t.Errorf("the runs have %d results, want ok and APIRefused", count)
	}
	dispatcher.Apply(nil)
	testkit.Eventually(t, func() error {
		if count := testkit.Must(testutil.GatherAndCount(registry)); count > 0 {
			return fmt.Errorf("%d series remain", count)
		}
		return nil
	})
}

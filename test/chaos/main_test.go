//go:build chaos && linux

// Package chaos runs an installation as real processes, injects seeded faults under traffic, and checks the whole history against
// the promises. See `make chaos`.
package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first run")
	runs      = flag.Uint64("runs", 1, "number of runs, each with its own seed")
	events    = flag.Int("events", 5000, "minimum number of distinct events in a run")
	faultsPer = flag.Int("faults", 16, "minimum number of faults in a run")
	only      = flag.String("only", "", "`pattern` of the faults to inject")
	skew      = flag.Bool("skew", true, "also skew clocks, for which the programs are built with another time package")
	binary    = flag.String("hookjet", "", "`path` of a hookjet to test in place of this source; no clock is then skewed")
	logDir    = flag.String("logs", "", "`directory` for every process's output from a run that fails")
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == workerCommand {
		work(os.Args[2:])
	}
	if os.Getenv(ownMountsVariable) == "" {
		os.Exit(runWithOwnMounts())
	}
	os.Exit(m.Run())
}

func TestThePromisesHoldThroughFaults(t *testing.T) {
	programs := build(t, *skew && *binary == "")
	if *binary != "" {
		programs.hookjet = *binary
	}
	var injected, acked, doubled, sentOnce, recovered atomic.Int64
	t.Cleanup(func() {
		fmt.Printf("%d runs, %d faults, %d events, %d stored twice and counted, %d sent once, %d of them recovered\n",
			*runs, injected.Load(), acked.Load(), doubled.Load(), sentOnce.Load(), recovered.Load())
	})
	for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			started := time.Now()
			// With an odd seed, the streams must grow, and some of them are created on first use.
			guarantee := []string{"64Mi", "16Mi"}[seed%2]
			in := newInstallation(t, programs, rand.New(rand.NewPCG(seed, 0)), "--stream-guaranteed-bytes", guarantee)
			v := in.run(*events, *faultsPer, *only)
			fmt.Printf("seed %d: %d faults in %s, %s\n", seed, in.injected, time.Since(started).Round(time.Second), v)
			injected.Add(int64(in.injected))
			acked.Add(int64(v.acked))
			doubled.Add(int64(len(v.doubled)))
			sentOnce.Add(int64(v.once.sent))
			recovered.Add(int64(v.once.spooled + v.once.quarantined + v.once.redelivered))
			if failures := v.failures(); failures != "" {
				t.Error(failures)
			}
		})
	}
}

// TestTheCheckerCatches runs each mutant under the faults that expose its mistake, and expects the checker to report a violation.
func TestTheCheckerCatches(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			in := newInstallation(t, build(t, false, m.patch), rand.New(rand.NewPCG(1, 0)))
			violations := in.run(2000, 4, m.faults).failures()
			t.Log(violations)
			if !strings.Contains(violations, m.violation) {
				t.Errorf("the checker found no violation of %s", m.violation)
			}
		})
	}
}

// run injects faults under traffic until there have been enough of both, and checks the history.
// It ends early if the installation does not recover from a round of faults.
func (in *installation) run(events, faults int, only string) *report {
	kinds, traffic := in.faultsMatching(only), in.startTraffic(600, false)
	stopSendingOnce := traffic.startSendingOnce()
	var err error
	for err == nil && (in.injected < faults || traffic.last.Load() < int64(events)) {
		in.round(kinds)
		err = in.awaitRecovery()
	}
	if err == nil {
		err = stopSendingOnce()
	}
	if err == nil {
		err = in.awaitProgress(traffic)
	}
	if err != nil {
		in.history.report.add(noProgress, err)
	}
	in.audit(err == nil)
	return &in.history.report
}

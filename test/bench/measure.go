package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/load"
)

// sample is one measurement of one receiver. The CPU times are per event, and memory is the resident memory at the end.
type sample struct {
	load.Report
	rate         float64
	cpu, natsCPU time.Duration
	memory       int
}

// receiverSamples has one receiver's samples at full load and at half load.
type receiverSamples struct {
	full, half []sample
	toConsumer []time.Duration
}

// result has the samples of hookjet first, and the samples of the baseline second.
type result [2]receiverSamples

func (c cell) measure(ctx context.Context, s settings) (measured result, err error) {
	dir, err := os.MkdirTemp("", "hookjet-bench")
	if err != nil {
		return measured, err
	}
	defer os.RemoveAll(dir)
	on := environment{cell: c, dir: dir}
	on.servers, err = startNATS(ctx, dir, c.nats)
	defer on.servers.stop()
	own, ownErr := on.hookjet("bench", c.endpoints)
	other, otherErr := on.baseline()
	if c.comparesWithHookjet() {
		other, otherErr = on.hookjet("plain", 1)
	}
	if err := errors.Join(err, ownErr, otherErr); err != nil {
		return measured, err
	}
	defer own.Kill()
	defer other.Kill()
	err = cmp.Or(own.start(ctx, c.ids), other.start(ctx, 0))
	if err == nil {
		err = c.takeSamples(ctx, s, [2]*receiverProcess{own, other}, &measured)
	}
	if err == nil && s.profiles != "" {
		err = own.profile(ctx, filepath.Join(s.profiles, strings.ReplaceAll(c.name(), "/", "_")+".pprof"))
	}
	if err != nil {
		err = fmt.Errorf("%w\n%.2000s%.2000s", err, own.Output, other.Output)
	}
	return measured, err
}

func (c cell) takeSamples(ctx context.Context, s settings, both [2]*receiverProcess, into *result) (err error) {
	alternate := func(take func(*receiverProcess, *receiverSamples) error) {
		for i := 0; i < 2*s.rounds && err == nil; i++ {
			who := (i + 1) / 2 % 2 // The order is ABBA, so that a slow drift favours neither receiver.
			err = cmp.Or(take(both[who], &into[who]), ctx.Err())
		}
	}
	alternate(func(who *receiverProcess, of *receiverSamples) error {
		t, err := who.takeSample(ctx, s.duration, 0)
		of.full = append(of.full, t)
		return err
	})
	if err == nil && c.connections == 64 {
		half := median(into[1].full, func(t sample) float64 { return t.rate }) / 2
		alternate(func(who *receiverProcess, of *receiverSamples) error {
			t, err := who.takeSample(ctx, s.duration, half)
			of.half = append(of.half, t)
			return err
		})
	}
	if c.toConsumer {
		alternate(func(who *receiverProcess, of *receiverSamples) error {
			times, err := who.timeToConsumer(ctx, s.duration)
			of.toConsumer = append(of.toConsumer, times...)
			return err
		})
	}
	return err
}

// takeSample sends load to the receiver, and checks that the stream has every event that got a 200.
// It purges the stream if the stream has become large.
func (c *receiverProcess) takeSample(ctx context.Context, duration time.Duration, rate float64) (sample, error) {
	stream, err := c.servers.js.Stream(ctx, c.stream)
	if err == nil && c.grows {
		config := stream.CachedInfo().Config
		config.MaxBytes = smallGuarantee
		if err = stream.Purge(ctx); err == nil {
			_, err = c.servers.js.UpdateStream(ctx, config)
		}
	}
	if err != nil {
		return sample{}, err
	}
	before := stream.CachedInfo().State.LastSeq
	c.plan.Series, c.plan.Rate = c.plan.Series+1, rate
	sending, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	ownBefore, natsBefore := usageOf(c.Process), usageOf(c.servers.Processes...)
	report, err := load.Send(sending, c.plan)
	own, nats := usageOf(c.Process), usageOf(c.servers.Processes...)
	info, infoErr := stream.Info(ctx)
	if err := cmp.Or(err, infoErr); err != nil {
		return sample{}, err
	}
	stored, acked := info.State.LastSeq-before, len(slices.Compact(slices.Sorted(slices.Values(report.Acked))))
	if stored < uint64(acked) {
		return sample{}, fmt.Errorf("%s has %d events, and %d were acknowledged", c.stream, stored, acked)
	}
	const mostKept = 1 << 30 // Purging more often would give the ledger work that it does not have in production.
	if info.State.Bytes > mostKept {
		err = stream.Purge(ctx)
	}
	events := time.Duration(len(report.Acked))
	return sample{
		Report: report, rate: float64(events) / report.Elapsed.Seconds(), memory: own.memory,
		cpu: (own.cpu - ownBefore.cpu) / events, natsCPU: (nats.cpu - natsBefore.cpu) / events,
	}, err
}

func (c *receiverProcess) timeToConsumer(ctx context.Context, duration time.Duration) (times []time.Duration, err error) {
	consumer, err := c.servers.js.CreateConsumer(ctx, c.stream, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverNewPolicy, InactiveThreshold: time.Second, Replicas: c.servers.replicas,
	})
	if err != nil {
		return nil, err
	}
	var arrivals sync.Map
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		arrivals.Store(m.Headers().Get("ce-id"), time.Now())
		_ = m.Ack()
	})
	if err != nil {
		return nil, err
	}
	defer consuming.Stop()
	t, err := c.takeSample(ctx, duration, fixedRate)
	for i, id := range t.Acked {
		err = cmp.Or(err, retry(ctx, func() error {
			arrived, has := arrivals.Load(id)
			if !has {
				return errors.New("an event does not reach the consumer")
			}
			times = append(times, arrived.(time.Time).Sub(t.Sent[i]))
			return nil
		}))
	}
	return times, err
}

func (c *receiverProcess) profile(ctx context.Context, file string) error {
	loaded := make(chan error)
	go func() { _, err := c.takeSample(ctx, 5*time.Second, 0); loaded <- err }()
	profile, err := testkit.Get("http://" + c.admin + "/debug/pprof/profile?seconds=5")
	return errors.Join(err, <-loaded, os.WriteFile(file, []byte(profile), 0o600))
}

// retry calls attempt until it succeeds. After an interrupt it returns nil, so the caller must check ctx.
func retry(ctx context.Context, attempt func() error) error {
	return testkit.Wait(func() error {
		select {
		case <-ctx.Done():
			return nil
		default:
			return attempt()
		}
	})
}

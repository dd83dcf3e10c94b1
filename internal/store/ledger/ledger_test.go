package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/test/testkit"
)

const (
	stream = "HOOKJET_shop"
	week   = 7 * 24 * time.Hour
)

type fixture struct {
	t      testing.TB
	server *testkit.NATS
	js     jetstream.JetStream
	log    *testkit.Log
}

func setUp(t testing.TB) *fixture {
	f := &fixture{t: t, server: testkit.StartNATS(t), log: testkit.NewLog(t, "ledger")}
	f.js = testkit.Connect(t, f.server.URL)
	f.provision("shop")
	return f
}

func (f *fixture) provision(namespace string) {
	testkit.Provision(f.t, f.js, testkit.StreamPolicy(), namespace, wire.EventStream(namespace))
}

// store publishes the events with the ids from..to-1. It acts like a receiver that crashes before it writes any page.
func (f *fixture) store(namespace string, from, to int) {
	for n := from; n < to; n++ {
		message := &nats.Msg{Subject: namespace + ".event", Header: nats.Header{jetstream.MsgIDHeader: {idNumber(n).String()}}}
		testkit.Must(f.js.PublishMsgAsync(message, jetstream.WithStallWait(time.Minute)))
	}
	<-f.js.PublishAsyncComplete()
}

// open returns the loaded stream ledger of a new receiver.
func (f *fixture) open() *StreamLedger {
	streamLedger := New(f.t.Context(), f.js, 1<<30, f.log.Logger()).ForStream("shop", stream)
	for !streamLedger.firstLoadEnded.Load() { // Otherwise the first catch-up could run in the middle of the test.
		time.Sleep(time.Millisecond)
	}
	return f.caughtUp(streamLedger)
}

func (f *fixture) caughtUp(streamLedger *StreamLedger) *StreamLedger {
	f.t.Helper()
	testkit.Eventually(f.t, func() error { return streamLedger.catchUp.start().wait(soon()) })
	return streamLedger
}

func (f *fixture) expect(streamLedger *StreamLedger, want bool, numbers ...int) {
	f.t.Helper()
	for _, n := range numbers {
		if seen, err := lookUp(streamLedger, n); seen != want || err != nil {
			f.t.Errorf("id %d: got %t (%v), want %t", n, seen, err, want)
		}
	}
}

func (f *fixture) bucket() jetstream.StreamState {
	return testkit.Stream(f.t, f.js, wire.LedgerStream).CachedInfo().State
}

func (f *fixture) purge(name string, options ...jetstream.StreamPurgeOpt) {
	testkit.Check(f.t, testkit.Stream(f.t, f.js, name).Purge(f.t.Context(), options...))
}

func soon() time.Time { return time.Now().Add(30 * time.Second) }

func TestEventsWithoutAPageAreFoundInTheStream(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, 10)
	f.open()
	f.store("shop", 10, 2*pageSize+5)
	streamLedger := f.open()
	f.expect(streamLedger, true, 0, 9, 10, pageSize-1, pageSize, 2*pageSize+4)
	f.expect(streamLedger, false, 2*pageSize+5)
	if pages, ids := f.bucket().Msgs, streamLedger.state.Load().cache.size.Load(); pages != 3 || ids != 2*pageSize+5 {
		t.Errorf("got %d pages and %d ids", pages, ids)
	}
}

func TestIDsAreRememberedAfterTheirEventsArePurged(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, pageSize+10)
	f.open()
	f.purge(stream)
	f.expect(f.open(), true, 0, pageSize+9)
}

func TestGapsAndForeignMessagesAreSkipped(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, 5)
	testkit.Must(f.js.Publish(t.Context(), "shop.by-hand", nil, jetstream.WithMsgID("not a fingerprint")))
	f.store("shop", 5, 10)
	events := testkit.Stream(t, f.js, stream)
	testkit.Check(t, errors.Join(events.DeleteMsg(t.Context(), 1), events.DeleteMsg(t.Context(), 3), events.DeleteMsg(t.Context(), 11)))
	streamLedger := f.open()
	f.expect(streamLedger, true, 1, 3, 5, 8)
	f.expect(streamLedger, false, 0, 2, 9)

	f.store("shop", 10, 11)
	f.expect(f.caughtUp(streamLedger), true, 1, 10)
	f.expect(f.open(), true, 1, 10)
}

func TestNothingIsWrittenForAnIdleStream(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, 10)
	streamLedger := f.open()
	before := f.bucket().LastSeq
	f.caughtUp(streamLedger)
	f.open()
	if after := f.bucket().LastSeq; after != before {
		t.Errorf("%d pages were written", after-before)
	}
}

func TestReceiversThatRaceForAPageAllLearnIt(t *testing.T) {
	f := setUp(t)
	streamLedgers := []*StreamLedger{f.open(), f.open(), f.open()}
	for step := range 10 {
		f.store("shop", step*700, (step+1)*700)
		for _, streamLedger := range streamLedgers {
			streamLedger.catchUp.start()
		}
	}
	for _, streamLedger := range append(streamLedgers, f.open()) {
		if ids := f.caughtUp(streamLedger).state.Load().cache.size.Load(); ids != 7000 {
			t.Errorf("a ledger has %d ids", ids)
		}
	}
}

func TestADeletedStreamsEventsAreNotDuplicates(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, 10)
	streamLedger := f.open()
	testkit.Check(t, f.js.DeleteStream(t.Context(), stream))
	f.provision("shop")
	f.store("shop", 100, 120) // the same sequences again
	f.expect(streamLedger, false, 0, 9)
	f.expect(streamLedger, true, 100)
	f.expect(f.open(), false, 0, 9)
}

func TestEventsThatARestoreLostAreNotDuplicates(t *testing.T) {
	for name, storedSince := range map[string]int{"a shorter stream": 0, "sequences used again": 2 * pageSize} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			f.store("shop", 0, 10)
			restore := f.server.Backup()
			testkit.Stream(t, f.js, stream)
			f.store("shop", 10, pageSize+10)
			streamLedger := f.open()
			pages := testkit.Messages(t, f.js, wire.LedgerStream)

			restore()
			testkit.Stream(t, f.js, stream)
			for _, page := range pages { // the bucket is newer than the stream
				testkit.Must(f.js.Publish(t.Context(), page.Subject, page.Data))
			}
			f.store("shop", 1e6, 1e6+storedSince)
			for _, streamLedger := range []*StreamLedger{f.open(), streamLedger} {
				f.expect(streamLedger, false, 10, pageSize+9)
				f.expect(streamLedger, true, 0, 9)
				f.expect(streamLedger, storedSince > 0, 1e6)
			}
		})
	}
}

func TestALostBucketIsFilledAgain(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, pageSize+10)
	streamLedger := f.open()
	f.purge(wire.LedgerStream)
	f.store("shop", pageSize+10, pageSize+11)
	testkit.Check(t, f.caughtUp(streamLedger).rewriteLostPages(t.Context()))
	testkit.Eventually(t, func() error { // The background catch-up may be doing the work instead.
		if pages := f.bucket().Msgs; pages != 2 {
			return fmt.Errorf("the bucket has %d pages", pages)
		}
		return nil
	})
	f.purge(stream)
	f.expect(f.open(), true, 0, pageSize+10)
}

func TestADamagedPageIsReadFromTheStreamAgain(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, pageSize+10)
	f.open()
	testkit.Must(f.js.Publish(t.Context(), testkit.Messages(t, f.js, wire.LedgerStream)[0].Subject, []byte("damaged")))
	f.expect(f.open(), true, 0, pageSize-1)
}

func TestAStaleLedgerCatchesUpDuringALookup(t *testing.T) {
	f := setUp(t)
	streamLedger := f.open()
	streamLedger.stop()
	f.store("shop", 0, 1)
	makeStale := func() {
		v := streamLedger.state.Load()
		streamLedger.state.Store(&state{cache: v.cache, snapshot: v.snapshot, completeAt: v.completeAt.Add(-v.snapshot.duplicateWindow / 2)})
	}
	makeStale()
	f.expect(streamLedger, true, 0)

	f.server.Stop()
	makeStale()
	if _, err := lookUp(streamLedger, 1); !errors.Is(err, ErrBehind) {
		t.Errorf("a miss while NATS is down gave %v", err)
	}
	if seen, err := lookUp(streamLedger, 0); seen || err == nil || errors.Is(err, ErrBehind) {
		t.Errorf("a hit while NATS is down gave %t and %v", seen, err)
	}
}

func TestAMissingBucketDelaysNoRequest(t *testing.T) {
	f := setUp(t)
	streamLedger := f.open()
	testkit.Check(t, f.js.DeleteKeyValue(t.Context(), wire.LedgerBucket))
	f.store("shop", 0, pageSize+10)
	f.expect(f.caughtUp(streamLedger), true, 0, pageSize+9)
}

func TestAnEventThatOnlyAPageHasIsNotSkippedWhileTheBucketFails(t *testing.T) {
	f := setUp(t)
	streamLedger := f.open()
	streamLedger.stop()
	f.store("shop", 0, 10)
	testkit.Check(t, new(Recorder).EnsurePages(t.Context(), f.js, stream, natsio.Sequences(1, 10)))
	testkit.Check(t, testkit.Stream(t, f.js, stream).DeleteMsg(t.Context(), 5))

	streamLedger.ledger.js = withoutBuckets{f.js}
	if err := streamLedger.readToHead(t.Context()); !errors.Is(err, nats.ErrTimeout) {
		t.Errorf("a catch-up from the stream alone gave %v", err)
	}
	streamLedger.ledger.js = f.js
	testkit.Check(t, streamLedger.readToHead(t.Context()))
	f.expect(streamLedger, true, 3, 4, 5)
}

type withoutBuckets struct{ jetstream.JetStream }

func (withoutBuckets) KeyValue(context.Context, string) (jetstream.KeyValue, error) {
	return nil, nats.ErrTimeout
}

func TestTheMemoryLimitEvictsIDsOfTheLargestNamespace(t *testing.T) {
	f := setUp(t)
	f.store("shop", 0, 300)
	ledger := New(t.Context(), f.js, 1000*bytesPerID, f.log.Logger())
	quiet := f.caughtUp(ledger.ForStream("shop", stream))
	for _, part := range []string{"a", "b", "c", "d", "e"} {
		f.provision(part)
		f.store(part, 0, 200)
		f.caughtUp(ledger.ForStream("flood", wire.EventStream(part)))
	}
	f.expect(quiet, true, 0, 99)
	if total, _ := countIDs(ledger.allStreams()); total > 1000 || ledger.evicted.Load() == 0 || !strings.Contains(f.log.String(), "memory limit") {
		t.Errorf("it holds %d ids and forgot %d", total, ledger.evicted.Load())
	}
}

// broadcast reports PubAcks for some sequences, each with the id firstID+sequence. It waits until the listener has received them.
func (f *fixture) broadcast(attempt Attempt, listener *StreamLedger, firstID int, sequences ...uint64) {
	for _, sequence := range sequences {
		attempt.Stored(idNumber(firstID+int(sequence)), sequence)
	}
	testkit.Eventually(f.t, func() error {
		if listener.acks.extend(&page{}, attempt.epoch, 1, 2) == 1 {
			return errors.New("the broadcast has not arrived")
		}
		return nil
	})
}

func TestAPageIsFilledFromBroadcastsUpToTheFirstGap(t *testing.T) {
	f := setUp(t)
	publisher, listener := f.open(), f.open()
	f.store("shop", 1, 7)
	f.broadcast(publisher.Attempt(), listener, 1000, 1, 2, 4) // These ids are wrong on purpose, to show where each entry came from.
	f.expect(f.caughtUp(listener), true, 1001, 1002, 3, 4, 5, 6)
	f.expect(listener, false, 1004)
}

func TestBroadcastsFromBeforeARestoreAreIgnored(t *testing.T) {
	f := setUp(t)
	restore := f.server.Backup()
	streamLedger := f.open()
	before := streamLedger.Attempt()
	f.store("shop", 1, 4)
	f.broadcast(before, streamLedger, 0, 1, 2, 3)

	restore()
	testkit.Stream(t, f.js, stream)
	f.store("shop", 101, 105)
	f.expect(f.caughtUp(streamLedger), false, 1, 2, 3)
	f.expect(streamLedger, true, 101, 104)
	if streamLedger.Attempt().epoch == before.epoch {
		t.Error("the epoch did not change when the server restarted")
	}
}

func lookUp(streamLedger *StreamLedger, n int) (bool, error) {
	lookups := []Lookup{{Fingerprint: idNumber(n)}}
	err := streamLedger.LookUp(lookups, week, soon())
	return lookups[0].Seen && (err == nil || errors.Is(err, ErrBehind)), err
}

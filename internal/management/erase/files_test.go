//go:build !unit

package erase_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func filesWith(servers []*testkit.NATS, texts ...string) (files []string) {
	for _, server := range servers {
		for _, text := range texts {
			for _, path := range server.FilesWith(text) {
				files = append(files, server.Name+"/"+path)
			}
		}
	}
	return files
}

// awaitFiles waits until the texts are in a number of files.
func awaitFiles(t testing.TB, count int, servers []*testkit.NATS, texts ...string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if files := filesWith(servers, texts...); len(files) != count {
			return fmt.Errorf("the text is in %d files, want %d: %q", len(files), count, files)
		}
		return nil
	})
}

// streamsWithCopies is the number of streams to which storeEveryCopy writes: the events, the bodies, the quarantine, and the dead
// letters and attempts of two namespaces.
const streamsWithCopies = 7

func TestEveryCopyLeavesTheFilesOfOneServer(t *testing.T) {
	t.Parallel()
	server := testkit.StartNATS(t)
	f, servers := setUp(testenv.On(t, server.URL, testkit.StreamPolicy())), []*testkit.NATS{server}
	markers, other := f.storeEveryCopy()
	f.expect(f.run(erase.ErasureRequest{IDs: []string{"evt_1", "evt_2"}, DryRun: true}), everyCopy...)
	awaitFiles(t, streamsWithCopies, servers, markers...)

	f.expect(f.erase("evt_1", "evt_2"), everyCopy...)
	if files := filesWith(servers, markers...); len(files) > 0 {
		t.Errorf("the events are still in %q", files)
	}
	server.Stop()
	server.Start()
	awaitFiles(t, streamsWithCopies-1, servers, other)
	f.expectIDs(testenv.EventStream, "before", "after")
	f.expectIDs(wire.DeadLetterStream("shop"), "before")
	f.expectIDs(wire.DeadLetterStream("audit"), "before")
	f.expectIDs(wire.QuarantineStream("shop"), "")
	f.expect(f.run(erase.ErasureRequest{IDs: []string{"before", "after"}, DryRun: true}),
		erase.ErasedEvent{ID: "after", Endpoint: "stripe", Stored: 1, Attempts: 2},
		erase.ErasedEvent{ID: "before", Endpoint: "stripe", Stored: 1, DeadLetters: 2, ForeignDeadLetters: 1, LargeBodies: 1, Attempts: 2})
	if again := f.erase("evt_1", "evt_2"); len(again.Events) > 0 || len(again.NotFound) != 2 {
		t.Errorf("a second erasure reports %+v", again)
	}
}

func onCluster(t testing.TB) (*fixture, *testkit.Cluster) {
	cluster, policy := testkit.StartCluster(t), testkit.StreamPolicy()
	policy.Replicas = 3
	return setUp(testenv.On(t, cluster.URL, policy)), cluster
}

func TestEveryCopyLeavesTheFilesOfACluster(t *testing.T) {
	t.Parallel()
	f, cluster := onCluster(t)
	markers, _ := f.storeEveryCopy()
	awaitFiles(t, 3*2*streamsWithCopies, cluster.Servers, markers...) // Each server has a block file and a Raft log for each stream.
	report := f.erase("evt_1", "evt_2")
	f.expect(report, everyCopy...)
	if len(report.Warnings) > 0 {
		t.Errorf("got the warnings %q", report.Warnings)
	}
	awaitFiles(t, 0, cluster.Servers, markers...) // This gives up long before a server would take a snapshot by itself.
	f.expectIDs(testenv.EventStream, "before", "after")
	f.expectIDs(wire.DeadLetterStream("audit"), "before")

	// The rest is about a server that is down.
	marker := rand.Text()
	f.store(eventWith("evt_3", marker))
	awaitFiles(t, 3*2, cluster.Servers, marker)
	leader := cluster.LeaderOf(t, testenv.EventStream)
	down := cluster.Servers[slices.IndexFunc(cluster.Servers, func(n *testkit.NATS) bool {
		return n != leader && n.Name != f.JS.Conn().ConnectedServerName()
	})]
	down.Stop()
	request := erase.ErasureRequest{IDs: []string{"evt_3"}, DryRun: true}
	testkit.Eventually(t, func() error { // The other streams may need an election first.
		if _, err := f.eraser.Erase(briefly(t), request, func() {}); err == nil || !strings.Contains(err.Error(), down.Name+" is offline") {
			return fmt.Errorf("got %w, want an error that names the server", err)
		}
		return nil
	})
	request.DryRun, request.AllowOffline = false, true
	if report := f.run(request); !strings.Contains(fmt.Sprint(report.Warnings), down.Name+" is offline") {
		t.Errorf("got the warnings %q, want one that names the server", report.Warnings)
	}
	isBlockFile := func(path string) bool { return strings.Contains(path, "/streams/") }
	if !slices.ContainsFunc(down.FilesWith(marker), isBlockFile) {
		t.Error("the server that is down does not have the event")
	}
	down.Start()
	testkit.Eventually(t, func() error { // It catches up from the log, because the log was not compacted.
		if files := filesWith(cluster.Servers, marker); slices.ContainsFunc(files, isBlockFile) {
			return fmt.Errorf("the event is still in %q", files)
		}
		return nil
	})
}

// The manual says that an erasure cannot reach a copy that was deleted earlier, and when such a copy leaves the files.
func TestACopyThatWasDeletedEarlierStaysUntilItsBlockIsEmpty(t *testing.T) {
	t.Parallel()
	server := testkit.StartNATS(t)
	f, servers, marker := setUp(testenv.On(t, server.URL, testkit.StreamPolicy())), []*testkit.NATS{server}, rand.Text()
	consumer := f.subscribe("shop", "billing")
	retired, next := f.store(eventWith("evt_1", marker)), f.store(eventWith("evt_2", "other"))
	f.store(deadLetterOf(retired, consumer))
	f.retire(retired)

	f.expect(f.erase("evt_1"), erase.ErasedEvent{ID: "evt_1", Endpoint: "stripe", DeadLetters: 1})
	if files := filesWith(servers, marker); len(files) != 1 || !strings.Contains(files[0], testenv.EventStream) {
		t.Errorf("the event is in %q, want only the block file of the event stream", files)
	}
	f.retire(next)
	awaitFiles(t, 0, servers, marker)
}

func TestAnEventLeavesACompressedBlock(t *testing.T) {
	t.Parallel()
	server := testkit.StartNATS(t)
	f, servers, marker := setUp(testenv.On(t, server.URL, testkit.StreamPolicy())), []*testkit.NATS{server}, rand.Text()
	config := testkit.Stream(t, f.JS, testenv.EventStream).CachedInfo().Config
	config.Compression, config.MaxBytes = jetstream.S2Compression, 100_000 // A stream of this size has blocks of 32 kB.
	testkit.Check(t, f.JS.DeleteStream(t.Context(), config.Name))
	testkit.Must(f.JS.CreateStream(t.Context(), config))
	f.store(eventWith("evt_1", marker)) // S2 leaves the first occurrence of a random text as it is.
	repeated := strings.Repeat("compressible", 1000)
	f.store(eventWith("evt_2", repeated))
	f.store(eventWith("evt_3", strings.ToUpper(repeated)))
	awaitFiles(t, 0, servers, repeated)
	awaitFiles(t, 1, servers, marker)

	f.erase("evt_1")
	awaitFiles(t, 0, servers, marker)
	server.Stop()
	server.Start()
	if first := testkit.Must(natsio.Next(t.Context(), testkit.Stream(t, f.JS, config.Name), 1, nil)); !strings.Contains(string(first.Data), repeated) {
		t.Errorf("the first event is now %.100s", first.Data)
	}
}

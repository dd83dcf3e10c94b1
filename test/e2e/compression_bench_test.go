package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/test/testkit"
)

var payloadDir = flag.String("payloads", "", "`directory` of JSON files for BenchmarkCompression")

// BenchmarkCompression stores the same payloads in a stream with S2 compression and in a stream without it, in alternating rounds.
// It reports the compressed stream's disk use and speed as shares of the other stream's.
func BenchmarkCompression(b *testing.B) {
	const rounds, events, connections = 5, 12_800, 64
	var payloads [][]byte
	for _, name := range testkit.Must(filepath.Glob(filepath.Join(*payloadDir, "*.json"))) {
		var compact bytes.Buffer
		testkit.Check(b, json.Compact(&compact, testkit.Must(os.ReadFile(name))))
		payloads = append(payloads, compact.Bytes())
	}
	if len(payloads) == 0 {
		b.Fatal("-payloads must name a directory of JSON files")
	}
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(payloads), func(i, j int) { payloads[i], payloads[j] = payloads[j], payloads[i] })
	dir := b.TempDir()
	servers := testkit.Must(testkit.StartServers(testkit.BuildNATS(b), dir, 1, false))
	defer servers.Kill()
	js := testkit.Connect(b, servers.URL(""))
	testkit.Eventually(b, func() error { return natsconn.Check(js.Conn()) })

	type costs struct{ disk, write, read, fetch float64 }
	measure := func(compression jetstream.StoreCompression) (c costs) {
		config := jetstream.StreamConfig{Name: "S", Compression: compression, MaxBytes: 1 << 30}
		stream := testkit.Must(js.CreateStream(b.Context(), config))
		defer func() { testkit.Check(b, js.DeleteStream(b.Context(), "S")) }()
		seconds := func(work func()) float64 { started := time.Now(); work(); return time.Since(started).Seconds() }
		c.write = seconds(func() {
			var senders sync.WaitGroup
			for first := range connections {
				senders.Go(func() {
					for i := first; i < events; i += connections {
						testkit.Must(js.Publish(b.Context(), "S", payloads[i%len(payloads)]))
					}
				})
			}
			senders.Wait()
		})
		time.Sleep(12 * time.Second) // NATS compresses a block in the background, and keeps it in memory for 10 s.
		testkit.Check(b, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".blk" {
				c.disk += float64(testkit.Must(entry.Info()).Size())
			}
			return err
		}))
		c.fetch = seconds(func() { testkit.Must(stream.GetMsg(b.Context(), events/2)) })
		c.read = seconds(func() { testkit.Messages(b, js, "S") })
		return c
	}
	var disk, write, read, fetch []float64
	for range rounds {
		plain, s2 := measure(jetstream.NoCompression), measure(jetstream.S2Compression)
		disk, write = append(disk, s2.disk/plain.disk), append(write, plain.write/s2.write)
		read, fetch = append(read, plain.read/s2.read), append(fetch, plain.fetch/s2.fetch)
	}
	for unit, ratios := range map[string][]float64{"disk": disk, "write-rate": write, "read-rate": read, "cold-fetch-rate": fetch} {
		slices.Sort(ratios)
		b.ReportMetric(ratios[rounds/2], unit)
	}
}

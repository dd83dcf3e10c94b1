package quarantine_test

import (
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestStrangersLeaveHalfOfAShareAndOneGroupLeavesRoomForTheOthers(t *testing.T) {
	const size = 1 << 20
	stream := &jetstream.StreamInfo{Config: jetstream.StreamConfig{Metadata: map[string]string{wire.MetaMaxBytes: strconv.Itoa(size)}}}
	share := quarantine.ShareOf(stream, 1)
	testkit.Property(t, func(t *rapid.T) {
		var usage quarantine.Usage
		for i, group := range rapid.SliceOf(rapid.IntRange(0, quarantine.StrangerGroups-1)).Draw(t, "flooding groups") {
			usage.Bytes[group] += max(usage.Room(quarantine.Sender(group), share), 0)
			if other := quarantine.Sender((group + 1) % quarantine.StrangerGroups); i == 0 && usage.Room(other, share) < size/16 {
				t.Fatalf("one group has left %d bytes for another group", usage.Room(other, share))
			}
		}
		later := quarantine.ShareOf(stream, rapid.IntRange(1, 5).Draw(t, "endpoints after the flood"))
		if room := usage.Room(quarantine.KnownSender, later); room < later.Bytes/2 {
			t.Fatalf("strangers have left %d bytes", room)
		}
	})
}

func TestANetworkIsKnownOnlyToItsEndpoint(t *testing.T) {
	js, network := testkit.Connect(t, testkit.StartNATS(t).URL), netip.MustParsePrefix("192.0.2.0/24")
	testkit.Provision(t, js, testkit.StreamPolicy(), "shop", wire.EventStream("shop"))
	testkit.Must(js.PublishMsg(t.Context(), quarantine.NetworkMessage("shop", "a", network)))
	own, other := testkit.Must(quarantine.ReadNetworks(t.Context(), js, "shop", "a")), testkit.Must(quarantine.ReadNetworks(t.Context(), js, "shop", "b"))
	if !own.Has(network) || own.Has(netip.MustParsePrefix("192.0.3.0/24")) || other.Has(network) {
		t.Errorf("endpoint a knows %v, and endpoint b knows %v", own, other)
	}
}

func TestSweepRemovesExactlyTheChosenRequestsAndUsageFollows(t *testing.T) {
	js := testkit.Connect(t, testkit.StartNATS(t).URL)
	testkit.Provision(t, js, testkit.StreamPolicy(), "shop", wire.EventStream("shop"))
	name := wire.QuarantineStream("shop")
	testkit.Property(t, func(rt *rapid.T) {
		testkit.Check(t, testkit.Stream(t, js, name).Purge(t.Context()))
		var from uint64
		var want []string
		removed, skipped := map[string]bool{}, rapid.IntRange(0, 2).Draw(rt, "requests before the range")
		for i := range rapid.IntRange(0, 12).Draw(rt, "requests") {
			entry := quarantine.Entry{
				Namespace: "shop", Endpoint: rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "endpoint"), ID: "\r\n" + strconv.Itoa(i),
				Sender: rapid.SampledFrom([]quarantine.Sender{3, quarantine.KnownSender}).Draw(rt, "sender"), ReceivedAt: time.Now(),
			}
			ack := testkit.Must(js.PublishMsg(t.Context(), entry.Message([]byte("sealed"))))
			removed[entry.ID] = rapid.Bool().Draw(rt, "removed")
			if i < skipped {
				from = ack.Sequence + 1
			}
			if !removed[entry.ID] || entry.Endpoint == "b" || i < skipped {
				want = append(want, entry.ID)
			}
		}
		sweep := func(from uint64, endpoint string, visit func(*quarantine.Item)) {
			stream := testkit.Stream(t, js, name)
			r := natsio.Range{From: from, Through: stream.CachedInfo().State.LastSeq, Filters: []string{quarantine.Requests("shop", endpoint)}}
			testkit.Check(t, quarantine.Sweep(t.Context(), stream, r, func(items []quarantine.Item) error {
				for i := range items {
					visit(&items[i])
				}
				return nil
			}))
		}
		sweep(from, "a", func(item *quarantine.Item) { item.Remove = removed[item.ID] })
		var got []string
		sweep(0, "*", func(item *quarantine.Item) { got = append(got, item.ID) })

		stream := testkit.Stream(t, js, name)
		usage, counted, bytes := testkit.Must(quarantine.ReadUsage(t.Context(), stream, "shop", "*")), int64(0), int64(0)
		for _, u := range usage {
			counted, bytes = counted+u.Requests[3]+u.Requests[quarantine.KnownSender], bytes+u.Bytes[3]+u.Bytes[quarantine.KnownSender]
		}
		if !slices.Equal(got, want) || counted != int64(len(want)) {
			rt.Fatalf("got %q and the usage %v, want %q", got, usage, want)
		}
		if stored := int64(stream.CachedInfo().State.Bytes); len(want) > 0 && bytes < stored {
			rt.Fatalf("%d bytes are counted, but the stream has %d", bytes, stored)
		}
	})
}

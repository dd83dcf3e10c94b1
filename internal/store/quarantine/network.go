package quarantine

import (
	"context"
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// Networks is the set of networks from which an endpoint has received an authentic request. It lets a receiver recognise the
// provider after a restart, although no request verifies any more.
//
// Each network is a key in the ledger's bucket, so that a namespace needs no quarantine until a request fails.
type Networks map[string]bool

// NetworkMessage builds the message that adds a network to an endpoint's Networks.
func NetworkMessage(namespace, endpoint string, network netip.Prefix) *nats.Msg {
	return &nats.Msg{Subject: networkPrefix(namespace, endpoint) + networkToken(network)}
}

// ReadNetworks returns the Networks of an endpoint.
func ReadNetworks(ctx context.Context, js jetstream.JetStream, namespace, endpoint string) (Networks, error) {
	prefix, networks := networkPrefix(namespace, endpoint), Networks{}
	counts, err := natsio.Counts(ctx, js, wire.LedgerStream, prefix+"*")
	for subject := range counts {
		networks[strings.TrimPrefix(subject, prefix)] = true
	}
	return networks, err
}

// Has reports whether the set has a network.
func (n Networks) Has(network netip.Prefix) bool { return n[networkToken(network)] }

func networkPrefix(namespace, endpoint string) string {
	return "$KV." + wire.LedgerBucket + ".network.v1." + namespace + "." + endpoint + "."
}

func networkToken(network netip.Prefix) string { return hex.EncodeToString(network.Addr().AsSlice()) }

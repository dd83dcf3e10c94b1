package main

import (
	"fmt"
	"path"
)

// cell is one benchmark case: a load and a NATS configuration. It is one row of the report.
type cell struct {
	nats        natsKind
	bodySize    int
	connections int
	// variant is a name for the fields below that are not zero.
	variant        string
	tls            bool
	repeats        float64
	endpoints, ids int
	// toConsumer also measures the time from a request to a consumer, at fixedRate requests per second.
	toConsumer bool
	// grows lowers the reservation of hookjet's stream before each sample, so that the stream must grow under load.
	grows bool
}

const fixedRate = 1000

type natsKind struct {
	name     string
	replicas int
	syncs    bool
}

var natsKinds = []natsKind{{"R1", 1, false}, {"R1-sync", 1, true}, {"R3-sync", 3, true}}

// cells returns every combination of NATS configuration, body size and connection count. It then adds variants of the
// case with 2 kB bodies and 64 connections, each of which changes one setting.
func cells() (all []cell) {
	for _, nats := range natsKinds {
		for _, size := range []int{500, 2 << 10, 24 << 10, 256 << 10} {
			for _, connections := range []int{1, 64, 1024} {
				all = append(all, cell{nats: nats, bodySize: size, connections: connections})
			}
		}
	}
	for _, nats := range []natsKind{natsKinds[0], natsKinds[2]} {
		for _, c := range []cell{
			{variant: "TLS", tls: true},
			{variant: "repeats", repeats: 0.5},
			{variant: "1000-endpoints", endpoints: 1000},
			{variant: "10M-ids", ids: 10_000_000},
			{variant: "consumer", toConsumer: true},
			{variant: "growing", grows: true},
		} {
			c.nats, c.bodySize, c.connections = nats, 2<<10, 64
			all = append(all, c)
		}
	}
	return all
}

func (c cell) name() string {
	size := fmt.Sprint(c.bodySize, "B")
	if c.bodySize >= 1<<10 {
		size = fmt.Sprint(c.bodySize>>10, "kB")
	}
	return path.Join(c.nats.name, size, fmt.Sprint(c.connections), c.variant)
}

// comparesWithHookjet reports whether the cell measures a feature that the baseline lacks. Such a cell is compared with
// a hookjet that has one endpoint and an empty ledger.
func (c cell) comparesWithHookjet() bool { return c.endpoints > 0 || c.ids > 0 }

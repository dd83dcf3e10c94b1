//go:build !unit

package chaos

import (
	"path/filepath"
	"strings"
	"testing"
)

// mutant is a deliberate mistake in hookjet's source, which the checker must detect.
type mutant struct {
	name string
	// faults is a pattern for the names of the faults that expose the mistake.
	faults string
	// violation is a part of the text that the checker must report.
	violation string
	patch
}

var mutants = []mutant{
	{"a response before the PubAck", "kill leader|fill the stream", "promise 1", patch{
		repository + "receiver/ingest.go",
		"ack, failure := in.finishPublish(m)",
		`go m.pending.Wait()
		in.timedOut = true
		ack, failure := struct{ Duplicate bool; Sequence uint64 }{Duplicate: true}, error(nil)`,
	}},
	{"a ledger write before the publish", "fill the stream", "promise 1", patch{
		repository + "internal/store/ledger/stream.go",
		"if hits == len(lookups) || known.isCurrent(now) {",
		`if hits == len(lookups) { return nil }
		if known.isCurrent(now) {
			for _, lookup := range lookups { known.cache.add([]entry{newEntry(lookup.Fingerprint, now)}, stampOf(now), maxAge(ttl)) }`,
	}},
	{"a ledger that finds no duplicates", "outlast", "promise 2", patch{
		repository + "internal/store/ledger/stream.go", "Seen = !c.invalid.Load() &&", "Seen = false &&",
	}},
	{"an ack before the DLQ write", "fill the DLQ", "promise 3", patch{
		repository + "consumer/shared/pull/delivery.go", "if _, err := natsio.Publish(", "_ = d.Ack()\nif _, err := natsio.Publish(",
	}},
	{"retirement that stops at an event whose dead letter does not fit", "fill the DLQ|fill the stream", "progress", patch{
		repository + "internal/dispatcher/retention/retirer.go", "if result == blocked {", "if false {",
	}},
	{"ordered delivery that starts before it knows the pending events", "kill dispatcher", "order:", patch{
		repository + "internal/dispatcher/push/ordering/sync.go", "if g.pendingCount(consumer) != consumer.NumAckPending {", "if false {",
	}},
	{"a backfill that fetches nothing", "outlast", "recovery:", patch{
		repository + "internal/dispatcher/backfill/fetch.go", "if r.isDue(event) {", "if false && r.isDue(event) {",
	}},
	{"a quarantine that is stored without verification", "wrong secret", "promise 4", patch{
		repository + "receiver/recover_steps.go", "r.Verified && req.recovered != wire.RecoveredFromQuarantine {", "true {",
	}},
}

// TestTheMutantsCompile fails if a change to the source has outdated a mutant's patch.
// Unlike `make chaos-mutants`, it injects no faults, so it is quick enough for `make test`.
func TestTheMutantsCompile(t *testing.T) {
	for _, m := range mutants {
		importPath := "github.com/hookjet/hookjet/" + filepath.Dir(strings.TrimPrefix(m.file, repository))
		t.Run(m.name, func(t *testing.T) { goBuild(t, []patch{m.patch}, importPath) })
	}
}

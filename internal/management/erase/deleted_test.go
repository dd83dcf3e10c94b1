//go:build !unit

package erase_test

import (
	"testing"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/erase"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func TestCopiesThatOutlastTheNamespacesStreamsAreErased(t *testing.T) {
	t.Parallel()
	for name, isSuccessor := range map[string]bool{"by the namespace": false, "by a namespace that adopts it": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(testenv.New(t))
			foreign, event := f.subscribe("audit", "archive"), f.storeLarge("evt_1", "text")
			f.store(deadLetterOf(event, foreign))
			f.record(foreign, event)
			for _, stream := range []string{testenv.EventStream, wire.DeadLetterStream("shop")} {
				testkit.Check(t, f.JS.DeleteStream(t.Context(), stream))
			}
			if isSuccessor {
				f.eraser.UID, f.eraser.Created = "a new namespace with the same name", event.Time.AddDate(0, 0, 1)
				f.expect(f.erase("evt_1"))
				f.eraser.Adopts = true
			}
			f.expect(f.erase("evt_1"),
				erase.ErasedEvent{ID: "evt_1", Endpoint: "stripe", DeadLetters: 1, ForeignDeadLetters: 1, LargeBodies: 1, Attempts: 1})
			f.expectIDs(wire.DeadLetterStream("audit"))
			f.expectIDs(wire.AttemptStream("audit"))
			f.expectIDs(wire.ObjectStream(wire.BodyBucket("shop")))
		})
	}
}

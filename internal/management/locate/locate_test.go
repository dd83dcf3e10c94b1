package locate_test

import (
	"crypto/rand"
	"testing"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/locate"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/testenv"
)

func TestKeepReadsOnlyTheStreamsThatHaveChanged(t *testing.T) {
	const listingCalls = 2
	s, index := testenv.New(t), new(locate.Index)
	for _, hasNewEvent := range []bool{true, false, true} {
		if hasNewEvent {
			s.Publish("a", rand.Text())
		}
		before := s.JS.Conn().Stats().OutMsgs
		testkit.Check(t, index.Keep(t.Context(), s.JS, wire.Below(wire.StreamSubject("*"))))
		if calls := s.JS.Conn().Stats().OutMsgs - before; calls > listingCalls != hasNewEvent {
			t.Errorf("Keep made %d calls, and a new event is %t", calls, hasNewEvent)
		}
	}
}

package deadletter

import (
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// OfMalformed builds the dead letter for an authentic event that its endpoint cannot accept.
//
// A retry of the event with the same body gets the same message id, so NATS stores one dead letter. NATS also remembers the
// ids of discarded dead letters, so the id changes whenever a message has been removed from the dead-letter stream.
func OfMalformed(owner Owner, event *nats.Msg, problem error, deadLetters jetstream.StreamState) *nats.Msg {
	removed := deadLetters.LastSeq - deadLetters.Msgs
	id := messageID(fmt.Append(nil, event.Header.Get(jetstream.MsgIDHeader), " ", messageID(event.Data), " ", removed))
	original := &jetstream.RawStreamMsg{Subject: event.Subject, Header: event.Header, Data: event.Data}
	return newDeadLetter(original, id, owner, Cause{Reason: Malformed, LastError: problem.Error()})
}

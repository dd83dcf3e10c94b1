package natsio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// ErrNoRoom means that a stream cannot grow: it has reached its limit, the pool is used up, or no dispatcher runs.
var ErrNoRoom = errors.New("the stream cannot grow")

// RoomRequest asks the dispatchers to reserve enough space for more bytes in a stream. They also create a stream that is created on
// first use.
type RoomRequest struct {
	// Stream is empty if the controller needs the space for a guarantee that NATS has refused.
	Stream string `json:"stream"`
	Bytes  int64  `json:"bytes"`
}

// RoomReply is a dispatcher's response to a RoomRequest.
type RoomReply struct {
	HasRoom bool `json:"hasRoom"`
	// Error is set if the dispatcher could not read or change the stream.
	Error string `json:"error,omitempty"`
}

// RequestRoom sends a RoomRequest. It returns nil if the stream now has the room, and ErrNoRoom if it has not.
// After any other error, the result is not known.
func RequestRoom(ctx context.Context, conn *nats.Conn, stream string, bytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	request, _ := json.Marshal(RoomRequest{stream, bytes}) // Plain data always marshals.
	response, err := conn.RequestWithContext(ctx, wire.RoomSubject, request)
	var reply RoomReply
	if err == nil {
		err = json.Unmarshal(response.Data, &reply)
	}
	switch {
	case reply.HasRoom:
		return nil
	case reply.Error != "":
		return fmt.Errorf("reserving space for stream %s: %s", stream, reply.Error)
	case err == nil, errors.Is(err, nats.ErrNoResponders):
		return ErrNoRoom
	default:
		return fmt.Errorf("reserving space for stream %s: %w", stream, err)
	}
}

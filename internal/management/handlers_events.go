package management

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/management/events"
	"github.com/hookjet/hookjet/internal/store/history"
)

const (
	// tailInterval is how long a tail waits between two polls for new events.
	tailInterval = 500 * time.Millisecond
	// heartbeatPolls is the number of polls after which a tail sends a batch even if it is empty, so that proxies keep the connection.
	heartbeatPolls = 20
)

func listEvents(c *call, query events.EventQuery) (events.Page[events.Event], error) {
	endpoints, err := c.Objects.Endpoints(c, c.namespace)
	if err != nil {
		return events.Page[events.Event]{}, err
	}
	return c.service.Events(c, endpoints, query)
}

func exportEvents(c *call, query events.ExportQuery) (events.ExportPage, error) {
	endpoints, err := c.Objects.Endpoints(c, c.namespace)
	if err != nil {
		return events.ExportPage{}, err
	}
	return c.service.Export(c, endpoints, query)
}

// tailEvents sends new events until the client disconnects or the user loses the permission.
// It returns an error of the first poll. After a later error, it tries again at the next poll.
func tailEvents(c *call, query events.TailQuery, send func(events.Batch)) error {
	tail := events.Tail{Service: c.service, TailQuery: query}
	for poll := 0; c.authorize() == nil; poll++ {
		var batch events.Batch
		endpoints, err := c.Objects.Endpoints(c, c.namespace)
		if err == nil {
			batch, err = tail.Next(c, endpoints)
		}
		if err != nil && poll == 0 {
			return err
		}
		if err == nil && (len(batch.Items) > 0 || poll%heartbeatPolls == 0) {
			send(batch)
		}
		if !natsio.Sleep(c, tailInterval) {
			return nil
		}
	}
	return c.authorize()
}

// withMessage passes the message that the path names to a handler. Only the path of an event has a stream.
func withMessage[Out any](handle handler[events.MessageRef, Out]) handler[none, Out] {
	return func(c *call, _ none) (output Out, err error) {
		sequence, err := strconv.ParseUint(c.request.PathValue("sequence"), 10, 63)
		if err != nil {
			return output, events.InvalidError("the path must contain a sequence number; to find the sequence of an event id, list with ?id=")
		}
		return handle(c, events.MessageRef{Stream: c.request.PathValue("stream"), Sequence: sequence})
	}
}

func getEvent(c *call, ref events.MessageRef) (events.EventDetail, error) {
	return c.service.EventDetail(c, ref.Stream, ref.Sequence)
}

func getDeadLetter(c *call, ref events.MessageRef) (events.DeadLetter, error) {
	return c.service.DeadLetter(c, ref.Sequence)
}

func getContent(c *call, ref events.MessageRef) (events.Content, error) {
	return c.service.Content(c, ref)
}

func getPayload(c *call, ref events.MessageRef) (none, error) {
	payload, size, err := c.service.Payload(c, ref)
	if err == nil {
		c.sendPayload(ref.Sequence, payload, size)
	}
	return none{}, err
}

// sendPayload sends a payload as a download. It never uses the sender's content type, because a browser could run HTML from the sender.
func (c *call) sendPayload(sequence uint64, payload io.Reader, size int) {
	c.Header().Set("Content-Type", OctetStream)
	c.Header().Set("Content-Length", strconv.Itoa(size))
	c.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="payload-%d"`, sequence))
	_, _ = io.Copy(c, payload) // After an error, the client sees fewer bytes than Content-Length.
}

func listRequests(c *call, q events.RequestQuery) (events.Page[history.Request], error) {
	return c.service.Requests(c, q)
}

func listAttempts(c *call, q events.AttemptQuery) (events.Page[events.Delivery], error) {
	return c.service.Attempts(c, c.request.PathValue("name"), q)
}

func listDeadLetters(c *call, q events.DeadLetterQuery) (events.Page[events.DeadLetter], error) {
	return c.service.DeadLetters(c, q)
}

func groupDeadLetters(c *call, _ none) (events.DeadLetterGroups, error) {
	return c.service.DeadLetterGroups(c)
}

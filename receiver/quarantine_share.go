package receiver

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/quarantine"
	"github.com/hookjet/hookjet/receiver/internal/publisher"
)

// quarantineShare decides which requests an endpoint writes to the quarantine. It limits their total size and their rate.
//
// All receivers write to the same share, so each of them reads the usage from NATS. A receiver reads it again after a short time, and
// after it has added a small part of the share. The receivers together can therefore exceed a limit only by a little.
type quarantineShare struct {
	mu sync.Mutex
	shareState
	readAt  time.Time
	readErr error
	// added is the number of bytes that this receiver has admitted since readAt.
	added    int64
	limiters [quarantine.KnownSender + 1]*rate.Limiter // by sender; each is created on first use
}

type shareState struct {
	usage    quarantine.Usage
	share    quarantine.Share
	networks quarantine.Networks
}

// admit reserves room for a request, and returns the class of its sender.
func (s *quarantineShare) admit(req *requestState, size int64) (quarantine.Sender, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.readAt) > usageMaxAge || s.added > s.share.Bytes/usageSteps {
		s.shareState, s.readErr = req.receiver.readShare(req.endpoint)
		s.readAt, s.added = time.Now(), 0
	}
	sender, limits := quarantine.KnownSender, knownSenderLimits
	if network := prefixOf(req.sender); !req.verified && !req.endpoint.knows(req.signed.Network) && !s.networks.Has(network) {
		sender, limits = quarantine.StrangerIn(network), strangerLimits
	}
	if s.limiters[sender] == nil {
		s.limiters[sender] = rate.NewLimiter(limits.bytesPerSecond, limits.burstBytes)
	}
	switch {
	case s.readErr != nil:
		return sender, s.readErr
	case size > limits.memory:
		return sender, errTooLarge
	case size > s.usage.Room(sender, s.share):
		return sender, errNoRoom
	case req.verified && s.usage.Bytes[sender]+size > s.share.Bytes/2: // The rest is for the requests that have no dead letter.
		return sender, errNoRoom
	case !s.limiters[sender].AllowN(req.started, int(max(size, minRatedSize))):
		return sender, errTooFast
	}
	s.usage.Bytes[sender] += size
	s.added += size
	return sender, nil
}

// readShare asks NATS for the size and the usage of an endpoint's share.
func (r *Receiver) readShare(e *endpoint) (shareState, error) {
	endpoints := r.routes.Load().quarantining[e.Namespace]
	return publisher.Call(r.publisher, quarantineTimeout, func(ctx context.Context) (shareState, error) {
		stream, err := natsio.Open(ctx, r.js, wire.QuarantineStream(e.Namespace))
		if err != nil {
			return shareState{}, err
		}
		networks, _ := quarantine.ReadNetworks(ctx, r.js, e.Namespace, e.Name) // Without them, the request is kept as a stranger's.
		share := quarantine.ShareOf(stream.CachedInfo(), endpoints)
		usage, err := quarantine.ReadUsage(ctx, stream, e.Namespace, e.Name)
		return shareState{usage[e.Name], share, networks}, err
	})
}

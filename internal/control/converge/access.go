package converge

import (
	"context"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/credentials"
)

// ClientAccess gives the applications of each subscription their access to NATS.
type ClientAccess interface {
	// HasAccounts reports whether Sync creates NATS accounts. Sync does that only on the bundled NATS.
	HasAccounts() bool
	// Sync gives each client its access and revokes the access of all other clients. It records a failure in the client's Err
	// or Problem, and returns an error if some change is not confirmed.
	Sync(ctx context.Context, clients []*Client) error
}

// Client describes the access that the applications of one subscription need.
type Client struct {
	Object *v1alpha1.WebhookSubscription
	Grant  credentials.Grant
	// Stream is the stream of the subscription's consumer. It is empty unless the consumer is known to exist.
	Stream string

	// Credentials is the value for the subscription's status. Sync changes it once NATS and the Secret have new credentials.
	Credentials *v1alpha1.CredentialsStatus
	// Err is set if NATS may not have applied the grant.
	Err error
	// Problem is set if the subscription's connection Secret could not be written.
	Problem *compile.Problem
}

// syncAccess updates the access of each subscription's applications, and reports whether the step must be repeated soon.
func (c *Converger) syncAccess(ctx context.Context, subscribers []*subscriber) (retry bool) {
	clients := make([]*Client, len(subscribers))
	for i, s := range subscribers {
		s.client = s.newClient()
		clients[i] = s.client
	}
	if c.Access != nil {
		// This step has its own timeout, so that a slow stream cannot delay a revocation.
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		if err := c.Access.Sync(ctx, clients); err != nil {
			c.warn("some subscriptions' access to NATS is not up to date", err)
			return true
		}
	}
	c.accessSynced = true
	return false
}

// newClient computes the rights of the subscription's applications. The rights follow from the specs, so they can be revoked
// even while NATS does not list the consumer.
func (s *subscriber) newClient() *Client {
	client, stream := &Client{Object: s.Object, Credentials: s.Object.Status.Credentials}, s.consumerStream()
	if s.Subscription.Pushed {
		stream = "" // Only the dispatchers read the consumer of an HTTP subscription.
	}
	if s.request.Found != nil {
		client.Stream = stream
	}
	client.Grant = credentials.GrantFor(s.Subscription, stream)
	matchesEndpoint := stream != "" && stream == s.Subscription.Stream && (s.request.Found == nil || s.request.MatchesEndpoint())
	if matchesEndpoint && s.endpoint.livePrefix != "" {
		client.Grant.AllowWatching(s.endpoint.livePrefix, wire.TypeFilters(s.Subscription.Subject, s.request.EventTypes))
	}
	return client
}

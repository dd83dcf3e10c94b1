package credentials

import (
	"slices"

	"github.com/hookjet/hookjet/consumer/shared/deadletter"
	"github.com/hookjet/hookjet/consumer/shared/subscription"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// unusedSubject is a subject that has no responder.
const unusedSubject = "hookjet.nowhere"

// exportedServices are all the services that the account of a subscription can import.
var exportedServices = []string{
	"$JS.API.CONSUMER.INFO.*.*", "$JS.API.CONSUMER.MSG.NEXT.*.*", "$JS.ACK.>", "hookjet.dlq.>", wire.BodyService, unusedSubject,
}

// Grant lists the imports of one subscription's account.
type Grant struct {
	// The account's key is derived from UID, so a subscription that is created again gets a new account.
	UID, Name string
	// Services are the subjects that the account may publish to. Watches are the subjects that it may subscribe to.
	Services, Watches []Import
	// Validity says which credentials the account accepts. The account accepts Validity.Previous for as long as the grant has it.
	Validity Validity
}

func (g Grant) equal(other Grant) bool {
	return g.UID == other.UID && g.Name == other.Name && g.Validity == other.Validity &&
		slices.Equal(g.Services, other.Services) && slices.Equal(g.Watches, other.Watches)
}

// Import makes one subject available to a subscription. The field Subject is its name in the account of the streams. The field As is
// its name in the account of the subscription.
type Import struct{ Subject, As string }

// GrantFor returns a grant that allows a subscription to read its consumer on a stream and to write dead letters.
// If stream is empty, the grant only allows connecting.
func GrantFor(s subscription.Subscription, stream string) Grant {
	grant := Grant{UID: s.UID, Name: s.Consumer()}
	if stream == "" {
		return grant
	}
	names := stream + "." + s.Consumer()
	for _, subject := range []string{
		"$JS.API.CONSUMER.INFO." + names,
		"$JS.API.CONSUMER.MSG.NEXT." + names,
		wire.AckSubjects(stream, s.Consumer())[0],
		wire.AckSubjects(stream, s.Consumer())[1],
		deadletter.Owner{Namespace: s.Namespace, Kind: deadletter.Subscription, Name: s.Name}.Subject(),
		wire.BodyService,
	} {
		grant.Services = append(grant.Services, Import{subject, subject})
	}
	// If an account does not import $JS.API.INFO, NATS responds to all of its JetStream requests with "not enabled".
	grant.Services = append(grant.Services, Import{unusedSubject, "$JS.API.INFO"})
	return grant
}

// AllowWatching allows core NATS subscriptions on the filters. The clients get the copies that a stream republishes under
// livePrefix, and see each copy under the event's original subject.
func (g *Grant) AllowWatching(livePrefix string, filters []string) {
	for _, filter := range filters {
		g.Watches = append(g.Watches, Import{livePrefix + "." + filter, filter})
	}
}

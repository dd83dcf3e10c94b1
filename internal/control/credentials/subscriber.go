package credentials

import (
	"cmp"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// These limits apply to the account of each subscription.
const maxConnections, maxSubscriptions = 1000, 1000

func (k Keys) subscriber(uid string) key {
	return k.derive(nkeys.PrefixByteAccount, "subscription "+uid)
}

// NextGeneration returns the generation for a subscription's new credentials. It is their time of issue in Unix seconds, which lets
// the account revoke all earlier credentials with one entry.
func NextGeneration(last Generation, now time.Time) Generation {
	return max(last+1, Generation(now.Unix()))
}

// SubscriberCredentials returns the credentials file of a subscription, for the grant's current generation.
func (k Keys) SubscriberCredentials(grant Grant) ([]byte, error) {
	issuedAt := cmp.Or(int64(grant.Validity.Current), time.Now().Unix())
	return k.userFile(k.subscriber(grant.UID), grant.Name, grant.Validity, issuedAt, nil)
}

// SubscriberValidity returns the Validity that a credentials file records. It returns false unless SubscriberCredentials made
// the file for the subscription with this UID.
func (k Keys) SubscriberValidity(uid string, file []byte) (Validity, bool) {
	claims, validity := readUser(file)
	if claims == nil || claims.Issuer != k.subscriber(uid).public() {
		return Validity{}, false
	}
	return validity, true
}

// accountOf returns the account of a grant.
func (k Keys) accountOf(grant Grant) *jwt.AccountClaims {
	claims, streams := jwt.NewAccountClaims(k.subscriber(grant.UID).public()), k.streams().public()
	claims.Name, claims.Limits.Conn, claims.Limits.Subs, claims.Limits.LeafNodeConn = grant.Name, maxConnections, maxSubscriptions, 0
	add := func(kind jwt.ExportType, imports []Import) {
		for _, entry := range imports {
			subject, local := jwt.Subject(entry.Subject), jwt.RenamingSubject(entry.As)
			claims.Imports.Add(&jwt.Import{Type: kind, Account: streams, Subject: subject, LocalSubject: local})
		}
	}
	add(jwt.Service, grant.Services)
	add(jwt.Stream, grant.Watches)

	oldest := grant.Validity.Current
	if !grant.Validity.PreviousUntil.IsZero() {
		oldest = grant.Validity.Previous
	}
	if oldest != 0 {
		claims.RevokeAt(jwt.All, time.Unix(int64(oldest)-1, 0))
	}
	return claims
}

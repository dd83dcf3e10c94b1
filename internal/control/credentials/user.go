package credentials

import (
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// validityTag is the format of the tag in which a user's JWT records its Validity. A JWT without the tag has the zero Validity.
const validityTag = "hookjet.v1:%d:%d:%d"

// Generation tells apart the credentials that one subscription or role has had. Later credentials have a greater Generation.
// A file that records no Validity has the Generation 0.
type Generation int64

// Validity says which generations of credentials work. Each credentials file records the Validity with which it was issued.
// The record is signed, so a team that can edit its Secret cannot make revoked credentials work again.
type Validity struct {
	Current Generation
	// Previous is a subscription's generation before Current. It works until PreviousUntil, and not at all if that time is zero.
	//
	// For a role, Previous is not used. All earlier generations work until the pods have left them, or at most until PreviousUntil
	// if that time is not zero.
	Previous      Generation
	PreviousUntil time.Time
}

// At returns a subscription's Validity at a time. It omits the previous generation once that has expired.
func (v Validity) At(now time.Time) Validity {
	if now.Before(v.PreviousUntil) {
		return v
	}
	return Validity{Current: v.Current}
}

// Deadline returns the value of PreviousUntil for a grace period. It has whole seconds, like a time that is read from a credentials
// file. A period that is not zero is rounded up.
func Deadline(now time.Time, grace time.Duration) time.Time {
	if grace > 0 {
		grace += time.Second - 1
	}
	return time.Unix(now.Add(grace).Unix(), 0)
}

// user returns the key of one generation of an account's user.
func (k Keys) user(account key, name string, generation Generation) key {
	if generation != 0 {
		name = fmt.Sprint(name, " ", generation)
	}
	return k.derive(nkeys.PrefixByteUser, account.public()+" "+name)
}

// userFile returns the credentials file of an account's user.
func (k Keys) userFile(account key, name string, validity Validity, issuedAt int64, denied []string) ([]byte, error) {
	user := k.user(account, name, validity.Current)
	claims := jwt.NewUserClaims(user.public())
	claims.Name = name
	claims.Pub.Deny.Add(denied...)
	if validity != (Validity{}) {
		claims.Tags.Add(fmt.Sprintf(validityTag, validity.Current, validity.Previous, max(validity.PreviousUntil.Unix(), 0)))
	}
	token, err := encodeAt(claims, account, issuedAt)
	if err != nil {
		return nil, err
	}
	seed, _ := user.Seed()
	return jwt.FormatUserConfig(token, seed)
}

// readUser returns the user of a credentials file. It returns nil if the file is incomplete or its signature is wrong.
// The caller must check who has signed it.
func readUser(file []byte) (claims *jwt.UserClaims, validity Validity) {
	token, _ := jwt.ParseDecoratedJWT(file) // After an error the token is empty, and decoding fails.
	claims, err := jwt.DecodeUserClaims(token)
	pair, seedErr := jwt.ParseDecoratedUserNKey(file)
	if err != nil || seedErr != nil || (key{pair}).public() != claims.Subject {
		return nil, validity
	}
	for _, tag := range claims.Tags {
		var until int64
		if _, err := fmt.Sscanf(tag, validityTag, &validity.Current, &validity.Previous, &until); err == nil && until != 0 {
			validity.PreviousUntil = time.Unix(until, 0)
		}
	}
	return claims, validity
}

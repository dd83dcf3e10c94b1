// Package credentials generates the credentials of an installation: the accounts and users of the bundled NATS, self-signed
// TLS certificates, and the keys that sign HTTP deliveries.
//
// hookjet's streams are in one NATS account. Each subscription has its own account, which imports a few subjects from the account
// of the streams. User permissions within a single account would not be enough, because the reply subject of a request bypasses them.
//
// Rotated credentials get a new Generation and a new key. Their account then revokes the earlier generations.
//
// Start with Keys, GrantFor, Issuer and Validity.
package credentials

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// Keys derives all NATS keys from one root key, so only the root key must be stored and backed up.
// The derivation must never change, because NATS stores streams under the public key of their account.
type Keys struct{ root []byte }

// NewRoot generates the root key of a new installation.
func NewRoot() []byte { return []byte("v1." + rand.Text() + rand.Text()) }

// KeysFrom returns the Keys for a root key that NewRoot generated.
func KeysFrom(root []byte) (Keys, error) {
	if len(root) != len(NewRoot()) || string(root[:3]) != "v1." {
		return Keys{}, errors.New("it is not a root key that hookjet made")
	}
	return Keys{root}, nil
}

// key is a derived key pair. Its errors are ignored, because deriving and signing cannot fail with a seed of the right length.
type key struct{ nkeys.KeyPair }

func (k Keys) derive(kind nkeys.PrefixByte, name string) key {
	mac := hmac.New(sha256.New, k.root)
	fmt.Fprintf(mac, "%d %s", byte(kind), name)
	pair, _ := nkeys.FromRawSeed(kind, mac.Sum(nil))
	return key{pair}
}

func (k key) public() string { public, _ := k.PublicKey(); return public }

func (k Keys) operator() key { return k.derive(nkeys.PrefixByteOperator, "operator") }
func (k Keys) system() key   { return k.derive(nkeys.PrefixByteAccount, "system") }
func (k Keys) streams() key  { return k.derive(nkeys.PrefixByteAccount, "streams") }

// encodeAt signs claims with a chosen time of issue. NATS orders JWTs by that time. The jwt package always uses the clock, which
// would not order two JWTs from the same second, or from controllers whose clocks differ.
func encodeAt(claims jwt.Claims, signer key, issuedAt int64) (string, error) {
	token, err := claims.Encode(signer) // This fills in the issuer and the type.
	if err != nil {
		return "", err
	}
	claims.Claims().IssuedAt, claims.Claims().ID = issuedAt, fmt.Sprint(issuedAt) // NATS takes two JWTs with one ID to be equal.
	payload, err := json.Marshal(claims)
	header, _, _ := strings.Cut(token, ".")
	signed := header + "." + base64.RawURLEncoding.EncodeToString(payload)
	signature, signErr := signer.Sign([]byte(signed))
	return signed + "." + base64.RawURLEncoding.EncodeToString(signature), errors.Join(err, signErr)
}

// Package credentials generates the credentials of an installation: the accounts and users of the bundled NATS, self-signed
// TLS certificates, and the keys that sign HTTP deliveries.
//
// hookjet's streams are in one NATS account. Each subscription has its own account, which imports a few subjects from the account
// of the streams. User permissions within a single account would not be enough, because the reply subject of a request bypasses them.
//
// Start with Keys, GrantFor and Issuer.
package credentials

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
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

// ServerConfig returns the part of the NATS servers' configuration that makes them trust these keys. It contains no secret.
func (k Keys) ServerConfig() ([]byte, error) {
	operator := jwt.NewOperatorClaims(k.operator().public())
	operator.Name, operator.SystemAccount = "hookjet", k.system().public()
	system := jwt.NewAccountClaims(k.system().public())
	system.Name = "SYS"
	streams := jwt.NewAccountClaims(k.streams().public())
	streams.Name = "HOOKJET"
	streams.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1, MaxAckPending: -1}
	// The exports are public. This is safe because only the controller can create an account that imports them.
	for _, subject := range exportedServices {
		streams.Exports.Add(&jwt.Export{Type: jwt.Service, Subject: jwt.Subject(subject), ResponseType: jwt.ResponseTypeStream})
	}
	streams.Exports.Add(&jwt.Export{Type: jwt.Stream, Subject: ">"})

	operatorJWT, err1 := operator.Encode(k.operator())
	systemJWT, err2 := system.Encode(k.operator())
	streamsJWT, err3 := streams.Encode(k.operator())
	return fmt.Appendf(nil, "operator: %q\nsystem_account: %q\nresolver_preload: {\n  %s: %q\n  %s: %q\n}\n",
		operatorJWT, system.Subject, system.Subject, systemJWT, streams.Subject, streamsJWT), errors.Join(err1, err2, err3)
}

// AreTrustedBy reports whether a ServerConfig was made from these keys.
func (k Keys) AreTrustedBy(config []byte) bool {
	return bytes.Contains(config, []byte(k.streams().public()))
}

// Role names a NATS user of hookjet's own components.
type Role string

// The roles. System administers the servers and their accounts.
const (
	Controller Role = "controller"
	Receiver   Role = "receiver"
	Dispatcher Role = "dispatcher"
	System     Role = "system"
)

// forbidden lists the subjects that a role may not publish to, which limits the damage that a compromised pod can do.
// Both roles may delete consumers, because permissions cannot distinguish their temporary scan consumers from other consumers.
var forbidden = map[Role][]string{
	Dispatcher: {"$JS.API.STREAM.DELETE.>"},
	Receiver: {
		"$JS.API.STREAM.DELETE.>", "$JS.API.STREAM.UPDATE.>", "$JS.API.STREAM.CREATE.>",
		"$JS.API.STREAM.PURGE.>", "$JS.API.STREAM.MSG.DELETE.>", "$JS.ACK.>",
	},
}

// Credentials returns a role's credentials file.
func (k Keys) Credentials(role Role) ([]byte, error) {
	account := k.streams()
	if role == System {
		account = k.system()
	}
	return k.credentials(account, string(role), forbidden[role])
}

// AreCurrent reports whether a file holds a role's credentials, with the permissions that this release gives the role.
func (k Keys) AreCurrent(role Role, file []byte) bool {
	claims := userOf(file)
	return claims != nil && claims.Issuer == k.streams().public() && claims.Name == string(role) &&
		slices.Equal(claims.Pub.Deny, forbidden[role])
}

// userOf returns the user of a credentials file. It returns nil if the file is incomplete or its signature is wrong.
func userOf(file []byte) *jwt.UserClaims {
	token, _ := jwt.ParseDecoratedJWT(file) // After an error the token is empty, and decoding fails.
	claims, err := jwt.DecodeUserClaims(token)
	if _, seedErr := jwt.ParseDecoratedUserNKey(file); err != nil || seedErr != nil {
		return nil
	}
	return claims
}

// Login returns the connection option that authenticates as a role.
func (k Keys) Login(role Role) nats.Option {
	return func(options *nats.Options) error {
		credentials, err := k.Credentials(role)
		return errors.Join(err, nats.UserCredentialBytes(credentials)(options))
	}
}

func (k Keys) credentials(account key, name string, denied []string) ([]byte, error) {
	user := k.derive(nkeys.PrefixByteUser, account.public()+" "+name)
	claims := jwt.NewUserClaims(user.public())
	claims.Name = name
	claims.Pub.Deny.Add(denied...)
	token, err := claims.Encode(account)
	if err != nil {
		return nil, err
	}
	seed, _ := user.Seed()
	return jwt.FormatUserConfig(token, seed)
}

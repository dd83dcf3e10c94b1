package credentials

import (
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// Role names a NATS user of hookjet's own components.
type Role string

// The roles. System administers the servers and their accounts.
const (
	Controller Role = "controller"
	Receiver   Role = "receiver"
	Dispatcher Role = "dispatcher"
	System     Role = "system"
)

// PodRoles are the roles whose credentials are stored in a Secret, and can be rotated. The controller derives its own credentials
// from the root key.
var PodRoles = []Role{Receiver, Dispatcher}

// forbidden lists the subjects that a role may not publish to, which limits the damage that a compromised pod can do.
// Both roles may delete consumers, because permissions cannot distinguish their temporary scan consumers from other consumers.
var forbidden = map[Role][]string{
	Dispatcher: {"$JS.API.STREAM.DELETE.>"},
	Receiver: {
		"$JS.API.STREAM.DELETE.>", "$JS.API.STREAM.UPDATE.>", "$JS.API.STREAM.CREATE.>",
		"$JS.API.STREAM.PURGE.>", "$JS.API.STREAM.MSG.DELETE.>", "$JS.ACK.>",
	},
}

// Credentials returns a role's first credentials file.
func (k Keys) Credentials(role Role) ([]byte, error) { return k.RoleCredentials(role, Validity{}) }

// RoleCredentials returns a role's credentials file for the current generation. The generations of a role count up from 0.
func (k Keys) RoleCredentials(role Role, validity Validity) ([]byte, error) {
	account := k.streams()
	if role == System {
		account = k.system()
	}
	return k.userFile(account, string(role), validity, time.Now().Unix(), forbidden[role])
}

// Login returns the connection option that authenticates with a role's first credentials.
func (k Keys) Login(role Role) nats.Option {
	return func(options *nats.Options) error {
		credentials, err := k.Credentials(role)
		return errors.Join(err, nats.UserCredentialBytes(credentials)(options))
	}
}

// RoleUser describes the credentials file of one of the PodRoles.
type RoleUser struct {
	Validity
	// PublicKey is the name by which NATS knows the user.
	PublicKey string
	IssuedAt  time.Time
	// IsOutdated is true if the user has the permissions of another release.
	IsOutdated bool
}

// RoleUserOf describes a credentials file. It returns false unless RoleCredentials made the file for this role.
func (k Keys) RoleUserOf(role Role, file []byte) (RoleUser, bool) {
	claims, validity := readUser(file)
	if claims == nil || claims.Issuer != k.streams().public() || claims.Name != string(role) {
		return RoleUser{}, false
	}
	return RoleUser{validity, claims.Subject, time.Unix(claims.IssuedAt, 0), !slices.Equal(claims.Pub.Deny, forbidden[role])}, true
}

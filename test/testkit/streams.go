package testkit

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// StreamPolicy returns the usual policy of an installation, for a single server.
func StreamPolicy() provision.Policy {
	const week = 7 * 24 * time.Hour
	return provision.Policy{Replicas: 1, Limits: provision.Limits{MaxAge: week}, DuplicateWindow: 2 * time.Minute, LedgerRetention: week}
}

// Provision creates the ledger's bucket and a namespace's streams, for subjects below the namespace's name.
func Provision(t testing.TB, js jetstream.JetStream, policy provision.Policy, namespace, stream string) {
	t.Helper()
	Eventually(t, func() error {
		claim := &provision.StreamRequest{
			Owner: streammeta.Owner{Namespace: namespace, UID: "1"}, Endpoint: "any", Stream: stream, Subject: namespace, MaxBodySize: 25 << 20,
			NonceAge: time.Hour, QuarantineAge: time.Hour,
		}
		provisioner, claims := &provision.Provisioner{JS: js, Policy: policy}, []*provision.StreamRequest{claim}
		provisioner.Provision(t.Context(), claims)
		return errors.Join(provisioner.KeepQuarantines(t.Context(), claims), claim.Err)
	})
}

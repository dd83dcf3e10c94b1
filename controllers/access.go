package controllers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/control/credentials"
)

const connectionType corev1.SecretType = "hookjet.dev/nats"

// +kubebuilder:rbac:groups="",resources=secrets,verbs=create;update

// Connection describes how applications connect to NATS.
type Connection struct {
	URL, Domain string
	CA          []byte
	// Issuer is nil unless hookjet uses the bundled NATS.
	Issuer *credentials.Issuer
	// Bootstrap keeps the Secrets of the bundled NATS.
	Bootstrap Bootstrap
}

// clientAccess implements converge.ClientAccess. It gives each subscription a NATS account and a connection Secret.
type clientAccess struct {
	Connection
	secrets *secretCache
	// logins has the state of each subscription's credentials, as of the previous pass.
	logins map[types.UID]*login
	// queue triggers a pass.
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start implements source.Source, so that a pass runs when a grace period ends.
func (a *clientAccess) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	a.queue = queue
	return nil
}

// HasAccounts reports whether hookjet uses the bundled NATS, on which it creates accounts.
func (a *clientAccess) HasAccounts() bool { return a.Issuer != nil }

// Sync updates the accounts, and then writes the connection Secret of each client whose account and consumer exist.
func (a *clientAccess) Sync(ctx context.Context, clients []*converge.Client) error {
	names := make([]types.NamespacedName, len(clients))
	for i, c := range clients {
		names[i] = types.NamespacedName{Namespace: c.Object.Namespace, Name: wire.ConnectionSecret(c.Object.Name)}
	}
	found, readErr := a.secrets.read(ctx, names...)
	secrets := make([]*corev1.Secret, len(clients))
	for i, name := range names {
		secrets[i] = cmp.Or(found[name], newSecret(name.Namespace, name.Name, "connection", connectionType))
	}
	var issueErr error
	if a.Issuer != nil {
		a.updateLogins(clients, secrets, readErr == nil)
		issueErr = a.issue(ctx, clients)
	}
	// Each client records its own error.
	_ = natsio.Each(clients, func(i int, c *converge.Client) error {
		c.Err = cmp.Or(c.Err, readErr)
		// An existing Secret gets new credentials even while the consumer is missing.
		if c.Err == nil && (c.Stream != "" || secrets[i].Type == connectionType && metav1.IsControlledBy(secrets[i], c.Object)) {
			c.Problem = a.writeSecret(ctx, c, secrets[i])
		}
		return nil
	})
	return errors.Join(issueErr, readErr)
}

// updateLogins decides which credentials the account of each client accepts. If the Secrets could not be read, it assumes that
// they have not changed, so that the other changes to the accounts still take effect.
func (a *clientAccess) updateLogins(clients []*converge.Client, secrets []*corev1.Secret, areSecretsRead bool) {
	logins, now := make(map[types.UID]*login, len(clients)), time.Now()
	for i, c := range clients {
		l := a.logins[c.Object.UID]
		if l == nil {
			l = loginOf(c.Object.Status.Credentials)
		}
		if areSecretsRead {
			l.update(a.Issuer.Keys, c.Grant.UID, secrets[i], now)
		}
		logins[c.Object.UID], c.Grant.Validity = l, l.validity.At(now)
		if until := c.Grant.Validity.PreviousUntil; !until.IsZero() {
			a.queue.AddAfter(reconcile.Request{}, until.Sub(now))
		}
	}
	a.logins = logins
}

// issue updates the accounts. It sets the field Err of each client whose grant is not confirmed by all reachable servers.
func (a *clientAccess) issue(ctx context.Context, clients []*converge.Client) error {
	grants := make([]credentials.Grant, len(clients))
	for i, c := range clients {
		grants[i] = c.Grant
	}
	err := a.Issuer.Issue(ctx, grants)
	for _, c := range clients {
		if !a.Issuer.HasIssued(c.Grant) {
			c.Err = err
		}
	}
	return err
}

// writeSecret writes a client's connection Secret if it is missing or out of date. The subscription owns the Secret,
// so Kubernetes deletes both together.
func (a *clientAccess) writeSecret(ctx context.Context, c *converge.Client, secret *corev1.Secret) *compile.Problem {
	if secret.Type != connectionType {
		return compile.Problemf(v1alpha1.ReasonSecretConflict,
			"Secret %s is not hookjet's; remove it, or give this subscription another name", secret.Name)
	}
	data, err := a.secretData(c, secret.Data)
	_, isRotating := secret.Annotations[rotateAnnotation]
	if err == nil && (!maps.EqualFunc(secret.Data, data, bytes.Equal) || !metav1.IsControlledBy(secret, c.Object) || isRotating) {
		secret = secret.DeepCopy()
		secret.Data, secret.OwnerReferences = data, ownedBy("WebhookSubscription", c.Object)
		delete(secret.Annotations, rotateAnnotation)
		err = a.secrets.write(ctx, secret)
	}
	if err != nil {
		return compile.Problemf(v1alpha1.ReasonSecretNotWritten, "Secret %s cannot be written: %v", secret.Name, err)
	}
	if l := a.logins[c.Object.UID]; l != nil {
		l.isNew, l.secretVersion, c.Credentials = false, secret.ResourceVersion, statusOf(c.Grant.Validity)
	}
	return nil
}

// secretData returns the data of a client's connection Secret. It keeps the current credentials file unless the login is new.
func (a *clientAccess) secretData(c *converge.Client, current map[string][]byte) (data map[string][]byte, err error) {
	data = map[string][]byte{
		wire.KeyURL: []byte(a.URL), wire.KeyDomain: []byte(a.Domain), wire.KeyCA: a.CA,
		wire.KeyStream: []byte(cmp.Or(c.Stream, string(current[wire.KeyStream]))), wire.KeyConsumer: []byte(c.Grant.Name),
		wire.KeyNamespace: []byte(c.Object.Namespace), wire.KeySubscription: []byte(c.Object.Name),
	}
	if l := a.logins[c.Object.UID]; l != nil && l.isNew {
		data[wire.KeyCredentials], err = a.Issuer.Keys.SubscriberCredentials(c.Grant)
	} else if l != nil {
		data[wire.KeyCredentials] = current[wire.KeyCredentials]
	}
	maps.DeleteFunc(data, func(_ string, value []byte) bool { return len(value) == 0 })
	return data, err
}

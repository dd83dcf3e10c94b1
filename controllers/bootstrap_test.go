package controllers

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/test/testkit"
)

// secretMap keeps the Secrets of one namespace in memory.
type secretMap struct {
	corev1client.SecretInterface
	byName map[string]*corev1.Secret
}

func (s secretMap) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	if s.byName[name] == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
	}
	return s.byName[name].DeepCopy(), nil
}

func (s secretMap) Create(ctx context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	return s.Update(ctx, secret, metav1.UpdateOptions{})
}

func (s secretMap) Update(ctx context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	s.byName[secret.Name] = secret.DeepCopy()
	s.byName[secret.Name].UID = "1"
	return s.Get(ctx, secret.Name, metav1.GetOptions{})
}

func TestAComponentNeverGetsTheSameCredentialsTwice(t *testing.T) {
	t.Parallel()
	const role = credentials.Receiver
	secrets := secretMap{byName: map[string]*corev1.Secret{}}
	b := Bootstrap{Secrets: secrets}
	keys, _, err := b.NATS(t.Context())
	testkit.Check(t, err)
	// No generation is revoked, so the first rotation is under way during all later steps.
	ensure := func(rotation *credentials.Validity) credentials.RoleUser {
		return testkit.Must(b.ensureUser(t.Context(), keys, role, 0, rotation))
	}
	last, first := ensure(nil), secrets.byName[userSecret(role)]
	for _, step := range []struct {
		name     string
		prepare  func()
		rotation *credentials.Validity
	}{
		{"a rotation", func() {}, &credentials.Validity{}},
		{"a second rotation", func() {}, &credentials.Validity{}},
		{"a deletion", func() { delete(secrets.byName, userSecret(role)) }, nil},
		{"a second deletion", func() { delete(secrets.byName, userSecret(role)) }, nil},
		{"a rotation of a restored Secret", func() { secrets.byName[userSecret(role)] = first }, &credentials.Validity{}},
	} {
		step.prepare()
		user := ensure(step.rotation)
		if user.Current != last.Current+1 || user.PublicKey == last.PublicKey {
			t.Errorf("%s gives generation %d after %d", step.name, user.Current, last.Current)
		}
		if last = ensure(nil); last != user {
			t.Errorf("the check after %s has replaced the credentials", step.name)
		}
	}
}

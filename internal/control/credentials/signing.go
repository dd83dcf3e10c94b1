package credentials

import (
	"crypto/rand"
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
)

// SigningSecretFor generates a Secret with a random key for signing the HTTP deliveries of a subscription.
func SigningSecretFor(subscription *v1alpha1.WebhookSubscription) *corev1.Secret {
	var key [32]byte
	rand.Read(key[:])
	labels := map[string]string{v1alpha1.UseLabel: v1alpha1.UseToSign}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: subscription.Namespace, Name: subscription.GeneratedSecret(), Labels: labels},
		Data:       map[string][]byte{v1alpha1.KeyCurrent: base64.StdEncoding.AppendEncode([]byte("whsec_"), key[:])},
	}
}

// ReplaceSigningSecret makes next the current key of a generated Secret's data. The old key becomes the previous key.
func ReplaceSigningSecret(data map[string][]byte, next []byte) {
	data[v1alpha1.KeyPrevious], data[v1alpha1.KeyCurrent] = data[v1alpha1.KeyCurrent], next
}

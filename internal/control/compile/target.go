package compile

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/internal/route"
)

const (
	defaultTimeout     = 15 * time.Second
	defaultMaxInFlight = 16
	maxCABytes         = 32 << 10
	targetURLField     = "spec.http.url"
)

// Target compiles a subscription that has spec.http. The caller must set the target's stream.
// If there is a problem, the target must not be published.
func Target(r SubscriptionResult, objects Objects, policy Policy) (route.Target, *Problem) {
	object, spec := r.Object, r.Object.Spec.HTTP
	target := route.Target{
		Namespace: object.Namespace, Name: object.Name, UID: string(object.UID), Generation: object.Generation, URL: spec.URL,
		Schedule: r.Subscription.Schedule, Timeout: defaultTimeout, MaxInFlight: int(cmp.Or(spec.MaxInFlight, defaultMaxInFlight)),
		DiscardStale: spec.DiscardStale, RetryOn: spec.RetryOn,
	}
	if spec.Timeout != nil {
		target.Timeout = spec.Timeout.Duration
	}
	if spec.RateLimit != nil {
		target.RateLimit = route.RateLimit(*spec.RateLimit)
	}
	secrets := resolver{namespace: object.Namespace, secrets: objects.Secrets}
	cannotSign := secrets.addSigning(&target, r)
	var forbidden, noCA, invalidRule *Problem
	target.Rules, invalidRule = deliveryRulesOf(spec)
	target.Egress, forbidden = egressPolicyOf(targetURLField, object.Namespace, spec.URL, objects.Network, policy)
	if ref := spec.CASecretRef; ref != nil {
		target.CA, noCA = certificatesOf(*ref, objects.Secrets[types.NamespacedName{Namespace: object.Namespace, Name: ref.Name}])
	}
	noCredentials := secrets.addRequestSecrets(&target, spec)
	conflict := checkHeaderNames(spec.Headers, target.SignAs)
	return target, cmp.Or(forbidden, cannotSign, secrets.problem, noCA, invalidRule, conflict, noCredentials)
}

// checkSigningSecret checks a Secret that signs HTTP deliveries. It checks the label first, so that the problem reveals nothing
// about the keys of an unrelated Secret.
func checkSigningSecret(ref v1alpha1.SecretKeyRef, secret *corev1.Secret) *Problem {
	if secret.Labels[v1alpha1.UseLabel] != v1alpha1.UseToSign {
		return Problemf(v1alpha1.ReasonSecretNotForSigning,
			"Secret %s lacks the label %s: %s; add it if the Secret is meant for this", ref.Name, v1alpha1.UseLabel, v1alpha1.UseToSign)
	}
	scheme := provider.Lookup("standard-webhooks").Scheme
	scheme.Methods = scheme.Methods[len(scheme.Methods)-1:] // Only the last method uses a shared key. A public key cannot sign.
	problem := checkSecret(ref, secret, "standard-webhooks", &scheme)
	if problem != nil {
		const advice = "generate a secret with: echo whsec_$(openssl rand -base64 32)"
		problem.Message = strings.Replace(problem.Message, "paste it as the provider shows it", advice, 1)
	}
	return problem
}

// certificatesOf returns the PEM certificates under a key of a Secret. It drops all other content, such as a private key.
func certificatesOf(ref v1alpha1.SecretKeyRef, secret *corev1.Secret) (encoded []byte, _ *Problem) {
	if secret == nil || secret.Data[ref.Key] == nil {
		if ref.Optional {
			return nil, nil
		}
		return nil, Problemf(v1alpha1.ReasonSecretNotFound,
			"Secret %s does not exist, or has no key %s; put the CA's certificate there", ref.Name, ref.Key)
	}
	data := bytes.TrimPrefix(secret.Data[ref.Key], []byte(byteOrderMark))
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			encoded = append(encoded, pem.EncodeToMemory(block)...)
		}
	}
	if len(encoded) == 0 || len(encoded) > maxCABytes {
		return nil, Problemf(v1alpha1.ReasonSecretInvalid, "key %s of Secret %s must hold PEM certificates, up to 32Ki", ref.Key, ref.Name)
	}
	return encoded, nil
}

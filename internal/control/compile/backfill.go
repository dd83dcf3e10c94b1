package compile

import (
	"bytes"
	"cmp"
	"strconv"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/route"
)

const defaultBackfillInterval = 5 * time.Minute

// Backfill compiles an endpoint that has spec.backfill. The caller must set the UID of the namespace.
// If there is a problem, the route contains only the endpoint's name and the problem's message.
func Backfill(r Result, objects Objects, policy Policy) (route.Backfill, *Problem) {
	spec, secrets := r.Object.Spec.Backfill, resolver{namespace: r.Object.Namespace, secrets: objects.Secrets}
	backfill := route.Backfill{Endpoint: r.Route, Created: r.Object.CreationTimestamp.UTC(), Interval: defaultBackfillInterval}
	backfill.Endpoint.Secrets, backfill.Endpoint.HandshakeSecret, backfill.Endpoint.SecretsMissing = nil, nil, false
	backfill.Hook, backfill.APIURL = hookOf(spec)
	if spec.Interval != nil {
		backfill.Interval = spec.Interval.Duration
	}
	var notServed, forbidden, noToken, noCA *Problem
	if r.NotAccepted != nil || !r.Route.Provisioned {
		notServed = Problemf(v1alpha1.ReasonEndpointNotProgrammed, "backfill waits until the endpoint is Accepted and has its stream")
	}
	backfill.Egress, forbidden = egressPolicyOf("spec.backfill.apiURL", r.Object.Namespace, backfill.APIURL, objects.Network, policy)
	backfill.Token, noToken = apiTokenOf(spec.SecretRef, secrets.lookUp(spec.SecretRef.Name), backfill.Hook.OwnerKind == route.OwnedByApp)
	if ref := spec.CASecretRef; ref != nil {
		backfill.CA, noCA = certificatesOf(*ref, secrets.lookUp(ref.Name))
	}
	if problem := cmp.Or(notServed, forbidden, noToken, noCA); problem != nil {
		return route.Backfill{Endpoint: route.Endpoint{Namespace: r.Route.Namespace, Name: r.Route.Name}, Problem: problem.Message}, problem
	}
	return backfill, nil
}

// hookOf returns the webhook that the spec names, and the URL of its API.
func hookOf(spec *v1alpha1.Backfill) (hook route.Hook, apiURL string) {
	switch github, gitlab := spec.GitHub, spec.GitLab; {
	case github != nil:
		hook, apiURL = route.Hook{OwnerKind: route.OwnedByRepository, Owner: github.Repository}, "https://api.github.com"
		if github.Organization != "" {
			hook = route.Hook{OwnerKind: route.OwnedByOrganization, Owner: github.Organization}
		} else if github.AppID != 0 {
			hook = route.Hook{OwnerKind: route.OwnedByApp, Owner: strconv.FormatInt(github.AppID, 10)}
		}
		if github.HookID != 0 {
			hook.ID = strconv.FormatInt(github.HookID, 10)
		}
	case gitlab != nil:
		hook, apiURL = route.Hook{OwnerKind: route.OwnedByProject, Owner: string(gitlab.Project)}, "https://gitlab.com/api/v4"
		if gitlab.Group != "" {
			hook = route.Hook{OwnerKind: route.OwnedByGroup, Owner: string(gitlab.Group)}
		}
		hook.ID = strconv.FormatInt(gitlab.HookID, 10)
	case spec.Stripe != nil:
		hook, apiURL = route.Hook{ID: spec.Stripe.WebhookEndpointID}, "https://api.stripe.com"
	}
	return hook, cmp.Or(spec.APIURL, apiURL)
}

// apiTokenOf returns an API token or a private key from a Secret. It checks the label first, so that the problem reveals nothing about
// the keys of an unrelated Secret.
func apiTokenOf(ref v1alpha1.SecretKeyRef, secret *corev1.Secret, isPrivateKey bool) (route.Secret, *Problem) {
	if secret != nil && secret.Labels[v1alpha1.UseLabel] != v1alpha1.UseForBackfill {
		return route.Secret{}, Problemf(v1alpha1.ReasonSecretNotForBackfill, "Secret %s lacks the label %s: %s; add it if the endpoints of "+
			"this namespace may send the Secret's values to a provider's API", ref.Name, v1alpha1.UseLabel, v1alpha1.UseForBackfill)
	}
	if secret == nil || secret.Data[ref.Key] == nil {
		return route.Secret{}, Problemf(v1alpha1.ReasonSecretNotFound, "Secret %s does not exist, or has no key %s; put the API token there, "+
			"and give the Secret the label %s: %s", ref.Name, ref.Key, v1alpha1.UseLabel, v1alpha1.UseForBackfill)
	}
	value := bytes.TrimSpace(bytes.TrimPrefix(secret.Data[ref.Key], []byte(byteOrderMark)))
	isNotInToken := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }
	switch {
	case len(value) == 0:
		return route.Secret{}, Problemf(v1alpha1.ReasonSecretEmpty, "key %s of Secret %s is empty; set it to the API token", ref.Key, ref.Name)
	case isPrivateKey && len(value) > maxPrivateKeyBytes:
		return route.Secret{}, Problemf(v1alpha1.ReasonSecretInvalid,
			"key %s of Secret %s has over %d bytes; it should hold the App's private key alone", ref.Key, ref.Name, maxPrivateKeyBytes)
	case !isPrivateKey && (len(value) > maxSecretBytes || bytes.ContainsFunc(value, isNotInToken)):
		return route.Secret{}, Problemf(v1alpha1.ReasonSecretInvalid, "key %s of Secret %s has white space, a character that is not ASCII, "+
			"or over %d bytes; store the API token alone, without a prefix such as Bearer", ref.Key, ref.Name, maxSecretBytes)
	default:
		return route.Secret{Name: ref.Name, Key: ref.Key, Version: secret.ResourceVersion, Value: value}, nil
	}
}

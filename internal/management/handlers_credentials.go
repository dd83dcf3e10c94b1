package management

import (
	"context"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/management/events"
)

const maxGracePeriod = 24 * time.Hour

var errNoRotator = Problemf(http.StatusConflict, "hookjet dev issues no NATS credentials, and its signing secrets are for development; "+
	"to rotate credentials in a cluster, pass --context")

// Rotator starts rotations of credentials, and reports their progress.
type Rotator interface {
	// RotateSubscription rotates the NATS credentials of a subscription.
	RotateSubscription(context.Context, *v1alpha1.WebhookSubscription, RotateRequest) (CredentialsState, error)
	// RotateSigningSecret rotates the generated signing secret of an HTTP subscription.
	RotateSigningSecret(context.Context, *v1alpha1.WebhookSubscription, RotateRequest) (CredentialsState, error)
	// RotateComponent rotates the NATS credentials of the receivers or of the dispatchers.
	RotateComponent(context.Context, credentials.Role, RotateRequest) (CredentialsState, error)
}

// RotateRequest asks for new credentials. The rotation goes on after the response.
type RotateRequest struct {
	// GracePeriod is how long the old NATS credentials may still work, such as `2m`. It is at most 24 hours. Without it, a subscription's
	// credentials are revoked at once, and a component's credentials are revoked when all of its pods use the new ones.
	GracePeriod *metav1.Duration `json:"gracePeriod,omitempty"`
	// DryRun starts no rotation. The response then describes the latest rotation, so a client can use it to wait for the end.
	DryRun bool `json:"dryRun,omitempty"`
}

// Grace returns the grace period, and whether the request has one.
func (r RotateRequest) Grace() (time.Duration, bool) {
	if r.GracePeriod == nil {
		return 0, false
	}
	return r.GracePeriod.Duration, true
}

func (r RotateRequest) check() error {
	if grace, _ := r.Grace(); grace < 0 || grace > maxGracePeriod {
		return events.InvalidError("the grace period is " + grace.String() + "; it must be from 0s to 24h")
	}
	return nil
}

// CredentialsKind says what a rotation replaces.
type CredentialsKind string

// The values of CredentialsKind.
const (
	NATSCredentials CredentialsKind = "NATS"
	SigningSecret   CredentialsKind = "SigningSecret"
)

// RotationPhase says how far a rotation is.
type RotationPhase string

// The values of RotationPhase.
const (
	RotationIssuing  RotationPhase = "Issuing"
	RotationRevoking RotationPhase = "Revoking"
	RotationFinished RotationPhase = "Finished"
)

// CredentialsState is the progress of a rotation. It never contains credentials.
type CredentialsState struct {
	// Kind is `NATS`, or `SigningSecret` for a subscription with spec.http.
	Kind CredentialsKind `json:"kind"`
	// Secret is the name of the Secret that has the credentials.
	Secret string `json:"secret"`
	// Phase is `Issuing` until the new credentials can be used, and `Revoking` while the old ones still work. Otherwise it is `Finished`.
	Phase RotationPhase `json:"phase"`
	// PreviousValidUntil is the end of the grace period.
	PreviousValidUntil time.Time `json:"previousValidUntil,omitzero"`
	// WaitingFor lists the pods of a component that have not connected with the new credentials.
	WaitingFor []string `json:"waitingFor,omitempty"`
}

func rotateSubscription(c *call, request RotateRequest) (CredentialsState, error) {
	s, err := find(c, loadSubscriptions, "subscription", c.request.PathValue("name"))
	switch {
	case err != nil:
		return CredentialsState{}, err
	case s.Spec.HTTP != nil && s.GeneratedSecret() == "":
		return CredentialsState{}, Problemf(http.StatusConflict,
			"subscription %s is delivered over HTTP with your own secrets, so hookjet has nothing to rotate; change those Secrets", s.Name)
	case s.Spec.HTTP != nil && request.GracePeriod != nil:
		return CredentialsState{}, events.InvalidError("a signing secret has no grace period; it stops working when your service refuses it")
	case s.Spec.HTTP != nil:
		return c.rotate(request, func() (CredentialsState, error) { return c.Rotator.RotateSigningSecret(c, &s, request) })
	default:
		return c.rotate(request, func() (CredentialsState, error) { return c.Rotator.RotateSubscription(c, &s, request) })
	}
}

func rotateComponent(c *call, request RotateRequest) (CredentialsState, error) {
	role := credentials.Role(c.request.PathValue("component"))
	if !slices.Contains(credentials.PodRoles, role) {
		return CredentialsState{}, Problemf(http.StatusNotFound, "there is no component %.80q; name receiver or dispatcher", role)
	}
	return c.rotate(request, func() (CredentialsState, error) { return c.Rotator.RotateComponent(c, role, request) })
}

// rotate checks the request, calls start, and audits a rotation that has started.
func (c *call) rotate(request RotateRequest, start func() (CredentialsState, error)) (CredentialsState, error) {
	if err := request.check(); err != nil {
		return CredentialsState{}, err
	}
	if c.Rotator == nil {
		return CredentialsState{}, errNoRotator
	}
	state, err := start()
	if err != nil || request.DryRun {
		return state, err
	}
	details := []any{"secret", state.Secret}
	if grace, isSet := request.Grace(); isSet {
		details = append(details, "gracePeriod", grace.String())
	}
	c.audit(details...)
	return state, nil
}

package controllers

import (
	"context"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/management"
)

var errOwnNATS = management.Problemf(http.StatusConflict, "hookjet does not issue credentials on a NATS of your own; "+
	"create new ones there, put them in the Secret that the pods mount, and then revoke the old ones")

// rotator implements management.Rotator. It may run on a replica that is not the leader, so it only starts a rotation, by changing
// a Secret, and it reads the progress from Kubernetes and from NATS.
type rotator struct {
	objects objectSource
	// users.issuer is nil unless hookjet uses the bundled NATS.
	users podUsers
}

// newRotator returns the management API's Rotator, and adds the controller that finishes the rotations of components.
func newRotator(manager ctrl.Manager, live client.Client, options Options) (rotator, error) {
	users := podUsers{options.Connection.Bootstrap, options.Connection.Issuer, manager.GetCache()}
	r := rotator{objectSource{manager.GetCache(), live}, users}
	if users.issuer == nil {
		return r, nil
	}
	return r, users.watch(manager)
}

// RotateSubscription asks the leader for new NATS credentials.
func (r rotator) RotateSubscription(
	ctx context.Context, s *v1alpha1.WebhookSubscription, request management.RotateRequest,
) (state management.CredentialsState, err error) {
	if r.users.issuer == nil {
		return state, errOwnNATS
	}
	secret := &corev1.Secret{}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := r.objects.live.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: wire.ConnectionSecret(s.Name)}, secret)
		if apierrors.IsNotFound(err) || err == nil && (secret.Type != connectionType || !metav1.IsControlledBy(secret, s)) {
			return management.Problemf(http.StatusConflict, "subscription %s has no credentials yet; check that it is Ready", s.Name)
		}
		if err != nil || request.DryRun {
			return err
		}
		grace, _ := request.Grace()
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, rotateAnnotation, grace.String())
		return r.objects.live.Update(ctx, secret)
	})
	if err != nil {
		return state, asProblem(err)
	}
	state = management.CredentialsState{Kind: management.NATSCredentials, Secret: secret.Name, Phase: management.RotationFinished}
	_, isRequested := secret.Annotations[rotateAnnotation]
	stored, isOwn := r.users.issuer.Keys.SubscriberValidity(string(s.UID), secret.Data[wire.KeyCredentials])
	switch confirmed := s.Status.Credentials; {
	case !isRequested && isOwn && equality.Semantic.DeepEqual(confirmed, statusOf(credentials.Validity{Current: stored.Current})):
	case !isRequested && isOwn && equality.Semantic.DeepEqual(confirmed, statusOf(stored)):
		state.Phase, state.PreviousValidUntil = management.RotationRevoking, stored.PreviousUntil
	default:
		state.Phase = management.RotationIssuing
	}
	return state, nil
}

// RotateSigningSecret replaces the generated signing secret of an HTTP subscription, and keeps the old one as the previous secret.
func (r rotator) RotateSigningSecret(
	ctx context.Context, s *v1alpha1.WebhookSubscription, request management.RotateRequest,
) (state management.CredentialsState, err error) {
	if !request.DryRun {
		next := credentials.SigningSecretFor(s).Data[v1alpha1.KeyCurrent]
		err = r.objects.EditSecret(ctx, s, func(data map[string][]byte) { credentials.ReplaceSigningSecret(data, next) })
	}
	var secret *corev1.Secret
	if err == nil {
		secret, err = r.objects.generatedSecret(ctx, s)
	}
	if err != nil {
		return state, asProblem(err)
	}
	state = management.CredentialsState{Kind: management.SigningSecret, Secret: secret.Name, Phase: management.RotationFinished}
	isPublished := slices.ContainsFunc(s.Status.SigningSecrets, func(loaded v1alpha1.LoadedSecret) bool {
		return loaded.ResourceVersion == secret.ResourceVersion
	})
	if !isPublished || !meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionReady) {
		state.Phase = management.RotationIssuing
	}
	return state, nil
}

// RotateComponent writes new credentials into a role's Secret. The new rotation replaces one that is under way.
func (r rotator) RotateComponent(
	ctx context.Context, role credentials.Role, request management.RotateRequest,
) (state management.CredentialsState, err error) {
	if r.users.issuer == nil {
		return state, errOwnNATS
	}
	versions, err := r.users.readAccount(ctx)
	if err != nil {
		return state, err
	}
	var user credentials.RoleUser
	if request.DryRun {
		user, err = r.users.readUser(ctx, role)
	} else {
		rotation := new(credentials.Validity)
		if grace, isSet := request.Grace(); isSet {
			rotation.PreviousUntil = credentials.Deadline(time.Now(), grace)
		}
		user, err = r.users.ensureUser(ctx, r.users.issuer.Keys, role, versions.oldest(role), rotation)
	}
	if err != nil {
		return state, err
	}
	state = management.CredentialsState{Kind: management.NATSCredentials, Secret: userSecret(role), Phase: management.RotationFinished}
	if slices.ContainsFunc(versions.all(), func(account credentials.StreamsAccount) bool { return account.Revoked[role] < user.Current }) {
		state.Phase, state.PreviousValidUntil = management.RotationRevoking, user.PreviousUntil
		state.WaitingFor, err = r.users.laggingPods(ctx, role, user)
	}
	return state, err
}

package controllers

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
)

// rotateAnnotation on a connection Secret asks for new credentials. Its value is how long the old ones stay valid, such as "2m0s".
// The write that stores the new credentials also removes the annotation.
const rotateAnnotation = "hookjet.dev/rotate"

// login is the state of one subscription's NATS credentials.
//
// Only the credentials in the subscription's Secret work. A Secret that has lost them gets new ones, so a deletion revokes the old
// ones even if no controller has seen it. The subscription's status records the latest generation, so that an old copy of the
// Secret is not accepted again.
type login struct {
	validity credentials.Validity
	// isNew is true while the credentials are not yet in the Secret.
	isNew bool
	// secretVersion is the resourceVersion of the Secret that the other fields describe. It saves checking a signature in each pass.
	secretVersion string
}

// loginOf returns the login that a status records. It includes the grace period, because the account is issued from this login
// for as long as the Secret cannot be read.
func loginOf(status *v1alpha1.CredentialsStatus) *login {
	l := new(login)
	if status == nil {
		return l
	}
	l.validity.Current = credentials.Generation(status.IssuedAt.Unix())
	if status.PreviousValidUntil != nil {
		l.validity.PreviousUntil = time.Unix(status.PreviousValidUntil.Unix(), 0)
	}
	if status.PreviousIssuedAt != nil {
		l.validity.Previous = credentials.Generation(status.PreviousIssuedAt.Unix())
	}
	return l
}

// statusOf returns nil for credentials from a release that did not record their generation.
func statusOf(validity credentials.Validity) *v1alpha1.CredentialsStatus {
	if validity.Current == 0 {
		return nil
	}
	status := &v1alpha1.CredentialsStatus{IssuedAt: metav1.Unix(int64(validity.Current), 0)}
	if !validity.PreviousUntil.IsZero() {
		status.PreviousValidUntil = new(metav1.NewTime(validity.PreviousUntil))
	}
	if validity.Previous != 0 {
		status.PreviousIssuedAt = new(metav1.Unix(int64(validity.Previous), 0))
	}
	return status
}

// update adopts the credentials in the Secret, or starts a new generation. The Secret has no UID if it does not exist.
func (l *login) update(keys credentials.Keys, uid string, secret *corev1.Secret, now time.Time) {
	request, isRotating := secret.Annotations[rotateAnnotation]
	if secret.ResourceVersion == l.secretVersion && (l.isNew || secret.UID != "") && !isRotating {
		return
	}
	l.secretVersion = secret.ResourceVersion
	stored, isOwn := keys.SubscriberValidity(uid, secret.Data[wire.KeyCredentials])
	// If NATS has not confirmed a rotation, the next attempt keeps the stored credentials valid and starts the grace period again.
	isRepeated := l.isNew && !l.validity.PreviousUntil.IsZero() && stored.Current == l.validity.Previous
	isCurrent := isOwn && (stored.Current >= l.validity.Current || isRepeated)
	if isCurrent && !isRotating {
		l.validity, l.isNew = stored, false
		return
	}
	next := credentials.Validity{Current: credentials.NextGeneration(max(stored.Current, l.validity.Current), now)}
	if grace, _ := time.ParseDuration(request); isCurrent && grace > 0 { // Any other value means no grace period.
		next.Previous, next.PreviousUntil = stored.Current, credentials.Deadline(now, grace)
	}
	l.validity, l.isNew = next, true
}

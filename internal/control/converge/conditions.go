package converge

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// gracePeriod is how long NATS may be unavailable before the status of an object shows it.
// Without this period, each leader election in NATS would rewrite the status of every object.
const gracePeriod = 10 * time.Second

// Object is a WebhookEndpoint or a WebhookSubscription.
type Object interface {
	metav1.Object
	runtime.Object
}

// Change is a status update for one object.
type Change struct {
	// Object is a copy of the object with the new status.
	Object Object
	Ready  metav1.Condition
	// EmitEvent is true if the reason of the Ready condition has changed. The caller then records a Kubernetes Event.
	EmitEvent bool
}

func newChange(updated Object, before, after []metav1.Condition) Change {
	was, ready := meta.FindStatusCondition(before, v1alpha1.ConditionReady), meta.FindStatusCondition(after, v1alpha1.ConditionReady)
	return Change{Object: updated, Ready: *ready, EmitEvent: was == nil || was.Reason != ready.Reason}
}

// conditions is a copy of the conditions of an object, with the object's current generation.
type conditions struct {
	list       []metav1.Condition
	generation int64
}

// set makes a condition false if there is a problem, and true with the given message otherwise.
func (c *conditions) set(kind string, problem *compile.Problem, ifTrue string) {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, Message: ifTrue, ObservedGeneration: c.generation}
	if problem != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, string(problem.Reason), problem.Message
	}
	meta.SetStatusCondition(&c.list, condition)
}

// isTrue reports whether a condition is true for the current generation.
func (c *conditions) isTrue(kind string) bool {
	condition := meta.FindStatusCondition(c.list, kind)
	return condition != nil && condition.Status == metav1.ConditionTrue && condition.ObservedGeneration == c.generation
}

// errorReasons maps the errors of provisioning to the reasons of the Programmed condition. No error matches two entries.
var errorReasons = map[error]v1alpha1.Reason{
	provision.ErrOverQuota:       v1alpha1.ReasonOverQuota,
	provision.ErrOverCommitted:   v1alpha1.ReasonStreamRefused,
	provision.ErrEndpointChanged: v1alpha1.ReasonEndpointChanged,
	provision.ErrStartPending:    v1alpha1.ReasonStartPending,
	provision.ErrResumePending:   v1alpha1.ReasonResumePending,
	provision.ErrResumeRefused:   v1alpha1.ReasonResumeRefused,
	provision.ErrOrphaning:       v1alpha1.ReasonOrphaning,
	provision.ErrRequeueing:      v1alpha1.ReasonRequeueing,
	natsconn.ErrTooOld:           v1alpha1.ReasonNATSTooOld,
}

// problemOf converts an error of provisioning to a problem of the Programmed condition. It returns nil if err is nil.
func problemOf(err error) *compile.Problem {
	for known, reason := range errorReasons {
		if errors.Is(err, known) {
			return compile.Problemf(reason, "%v", err)
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(streammeta.ConflictError)):
		return compile.Problemf(v1alpha1.ReasonStreamConflict, "%v", err)
	case provision.IsRefusal(err):
		return compile.Problemf(v1alpha1.ReasonStreamRefused,
			"NATS refused: %v; check its storage, its account's limits and the number of replicas", err)
	default:
		return compile.Problemf(v1alpha1.ReasonNATSUnavailable,
			"NATS cannot be used (%v); check hookjet's credentials, and check that NATS runs with JetStream and has a quorum", err)
	}
}

// withinGracePeriod reports whether an object's problem is that NATS is unavailable, and has lasted no longer than gracePeriod.
// It also records when that problem started, so it must be called in every pass in which the object has the problem.
func (c *Converger) withinGracePeriod(object types.UID, problem *compile.Problem) bool {
	if problem == nil || problem.Reason != v1alpha1.ReasonNATSUnavailable {
		return false
	}
	c.unavailableSince[object] = cmp.Or(c.wasUnavailableSince[object], time.Now())
	return time.Since(c.unavailableSince[object]) <= gracePeriod
}

// secretVersions lists the loaded versions of secrets for a status, without their values.
func secretVersions(secrets []route.Secret) (versions []v1alpha1.LoadedSecret) {
	for _, secret := range secrets {
		versions = append(versions, v1alpha1.LoadedSecret{Name: secret.Name, Key: secret.Key, ResourceVersion: secret.Version})
	}
	return versions
}

package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/kube"
	"github.com/hookjet/hookjet/internal/process"
)

const (
	// mountDelay is how long the kubelet may take to update a mounted Secret.
	mountDelay = 2 * time.Minute
	// podUsersInterval is the time between two checks. rotationInterval replaces it during a rotation.
	podUsersInterval, rotationInterval = time.Minute, 500 * time.Millisecond
)

// podUsers finishes the rotation of the NATS credentials of the receivers and the dispatchers.
//
// A rotation starts when a role's Secret gets a new generation, which NATS accepts at once. Once the pods have connected with it,
// the earlier generations are revoked. All state is in the Secrets and in NATS, so any controller can finish a rotation.
type podUsers struct {
	Bootstrap
	issuer *credentials.Issuer
	pods   client.Reader
}

// accountVersions are the stored versions of the streams' account.
type accountVersions struct {
	// secret is the servers' Secret, and inSecret is the version with which a server starts.
	secret    *corev1.Secret
	inSecret  credentials.StreamsAccount
	onServers []credentials.StreamsAccount
}

func (v accountVersions) all() []credentials.StreamsAccount {
	return append(slices.Clone(v.onServers), v.inSecret)
}

// oldest returns the oldest generation of a role that no version revokes.
func (v accountVersions) oldest(role credentials.Role) (oldest credentials.Generation) {
	for _, account := range v.all() {
		oldest = max(oldest, account.Revoked[role])
	}
	return oldest
}

func (u podUsers) watch(manager ctrl.Manager) error {
	names := []string{serverSecret, userSecret(credentials.Receiver), userSecret(credentials.Dispatcher)}
	isRelevant := predicate.NewPredicateFuncs(func(secret client.Object) bool {
		return secret.GetNamespace() == u.Namespace && slices.Contains(names, secret.GetName())
	})
	return ctrl.NewControllerManagedBy(manager).
		Named("credentials").
		WatchesMetadata(&corev1.Secret{}, everything, builder.WithPredicates(isRelevant)).
		WithOptions(controller.Options{RateLimiter: quickRetries()}).
		Complete(u)
}

// Reconcile revokes the credentials that the pods have left.
func (u podUsers) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	versions, err := u.readAccount(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	revoked, next := credentials.Revocations{}, podUsersInterval
	for _, role := range credentials.PodRoles {
		revoked[role] = versions.oldest(role)
		user, err := u.ensureUser(ctx, u.issuer.Keys, role, revoked[role], nil)
		if err != nil {
			return ctrl.Result{}, err
		}
		if user.Current == revoked[role] {
			continue
		}
		switch lagging, err := u.laggingPods(ctx, role, user); {
		case err != nil:
			return ctrl.Result{}, err
		case len(lagging) == 0, !user.PreviousUntil.IsZero() && !time.Now().Before(user.PreviousUntil):
			ctrl.LoggerFrom(ctx).Info("revoking the earlier NATS credentials", "component", role, "laggingPods", lagging)
			revoked[role] = user.Current
		default:
			next = rotationInterval
		}
	}
	if err := u.revoke(ctx, versions, revoked); err != nil {
		return ctrl.Result{}, fmt.Errorf("revoking NATS credentials: %w", err)
	}
	return ctrl.Result{RequeueAfter: next}, nil
}

func (u podUsers) readAccount(ctx context.Context) (v accountVersions, err error) {
	if v.secret, err = u.Secrets.Get(ctx, serverSecret, metav1.GetOptions{}); err == nil {
		v.inSecret, err = u.issuer.Keys.StreamsAccountIn(v.secret.Data[accountsKey])
	}
	if err != nil {
		return v, fmt.Errorf("the Secret %s: %w", serverSecret, err)
	}
	if v.onServers, err = u.issuer.Keys.StreamsAccounts(ctx, u.issuer.System); err != nil {
		return v, fmt.Errorf("asking NATS which credentials are revoked: %w", err)
	}
	return v, nil
}

// readUser returns the user in a role's Secret.
func (u podUsers) readUser(ctx context.Context, role credentials.Role) (credentials.RoleUser, error) {
	secret, err := u.Secrets.Get(ctx, userSecret(role), metav1.GetOptions{})
	if err != nil {
		return credentials.RoleUser{}, err
	}
	user, exists := u.issuer.Keys.RoleUserOf(role, secret.Data[wire.KeyCredentials])
	if !exists {
		return user, fmt.Errorf("the Secret %s has no valid credentials, and the controller has not replaced them yet", secret.Name)
	}
	return user, nil
}

// revoke records the revocations in the servers' Secret, and then sends them to the servers. A server that is down gets them from
// the Secret when it starts. A server that is cut off copies them from the other servers when it is back.
func (u podUsers) revoke(ctx context.Context, v accountVersions, revoked credentials.Revocations) (err error) {
	isBehind := func(account credentials.StreamsAccount) bool { return !account.Revoked.Equal(revoked) }
	if !slices.ContainsFunc(v.all(), isBehind) {
		return nil
	}
	if isBehind(v.inSecret) {
		if v.inSecret, err = u.issuer.Keys.Revoking(revoked, v.all()); err != nil {
			return err
		}
		if v.secret.Data[accountsKey], err = u.issuer.Keys.ServerConfigWith(v.inSecret); err != nil {
			return err
		}
		if _, err := u.Secrets.Update(ctx, v.secret, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return v.inSecret.Send(ctx, u.issuer.System)
}

// laggingPods returns the names of a role's pods that may still need earlier credentials than the user's.
//
// A pod that does not respond lags if it is ready. Any other pod may be about to start with the old file, so it lags until the
// kubelet has had time to replace that file.
func (u podUsers) laggingPods(ctx context.Context, role credentials.Role, user credentials.RoleUser) ([]string, error) {
	pods, err := kube.ScheduledPods(ctx, u.pods, u.Namespace, string(role))
	names := queryPods(pods, func(pod corev1.Pod) string {
		var current string
		if pod.Status.PodIP != "" {
			current, _ = getJSON[string](ctx, pod, process.NATSUserPath)
		}
		if current == user.PublicKey || current == "" && !kube.IsReady(pod) && time.Since(user.IssuedAt) > mountDelay {
			return ""
		}
		return pod.Name
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

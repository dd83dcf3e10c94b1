package management

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/process"
)

// User is the authenticated caller of a request.
type User = authenticationv1.UserInfo

// Permission is a verb and a resource in hookjet's API group, as they appear in the rules of a Role.
// The resources webhookevents, webhookstreams and webhookclaims are not CRDs. They exist only so that roles can name them.
type Permission string

const (
	viewEndpoints     Permission = "list webhookendpoints"
	viewSubscriptions Permission = "list webhooksubscriptions"
	viewEvents        Permission = "list webhookevents"
	viewPayloads      Permission = "get webhookevents/payload"
	replay            Permission = "create webhookevents/replay"
	discard           Permission = "delete webhookevents"
	erasure           Permission = "create webhookevents/erase"
	purge             Permission = "create webhookevents/purge"
	createWebhooks    Permission = "create webhooksubscriptions"
	rotateWebhooks    Permission = "update webhooksubscriptions"
	deleteWebhooks    Permission = "delete webhooksubscriptions"

	// These permissions are checked for the whole cluster, so a RoleBinding in a namespace cannot grant them.
	viewClaims    Permission = "list webhookclaims"
	releaseClaims Permission = "delete webhookclaims"
	viewStreams   Permission = "list webhookstreams"
	removeStreams Permission = "delete webhookstreams"

	// rotateComponents is checked for the whole cluster too. Its resource is not a CRD either.
	rotateComponents Permission = "update webhookcredentials"
)

var namespacedPermissions = []Permission{
	viewEndpoints, viewSubscriptions, viewEvents, viewPayloads, replay, discard, erasure, purge,
	createWebhooks, rotateWebhooks, deleteWebhooks,
}

// Parts splits the permission into the attributes of a SubjectAccessReview.
func (p Permission) Parts() (verb, resource, subresource string) {
	verb, resource, _ = strings.Cut(string(p), " ")
	resource, subresource, _ = strings.Cut(resource, "/")
	return verb, resource, subresource
}

// Authorizer identifies the caller of a request, and checks the caller's permissions.
type Authorizer interface {
	Authenticate(*http.Request) (User, error)
	// Allows reports whether the user has a permission in a namespace. An empty namespace means the whole cluster.
	Allows(ctx context.Context, user User, namespace string, needed Permission) (bool, error)
}

// AllowAll is an Authorizer that grants every permission to every caller. Use it only behind LoopbackOnly.
type AllowAll struct{}

// Authenticate returns the user "local" for every request.
func (AllowAll) Authenticate(*http.Request) (User, error) { return User{Username: "local"}, nil }

// Allows always returns true.
func (AllowAll) Allows(context.Context, User, string, Permission) (bool, error) { return true, nil }

// LoopbackOnly wraps a handler that trusts every caller. It keeps the web pages in the user's browser from calling that handler.
// A page can post to a loopback address, so requests from another origin are rejected.
// A page can also point its own host name at a loopback address (DNS rebinding), so requests for other hosts are rejected.
func LoopbackOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); !process.IsLoopback(r.Host) || origin != "" && origin != "http://"+r.Host {
			Problemf(http.StatusForbidden, "the API accepts only requests to a loopback address, and no cross-origin requests").ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// authorize returns a 403 problem unless the user has the permission that the operation needs.
func (c *call) authorize() error {
	needed := c.operation.Needs
	if c.namespace == "" && needed == "" {
		return nil
	}
	if allowed, err := c.Authorizer.Allows(c, c.user, c.namespace, needed); err != nil || allowed {
		return err
	}
	scope := "namespace " + c.namespace + "; ask for the role hookjet-viewer or hookjet-operator there"
	if needed == erasure {
		scope = "namespace " + c.namespace + "; ask for the role hookjet-eraser there"
	}
	if c.namespace == "" {
		scope = "the whole cluster; that needs a ClusterRoleBinding to hookjet-admin"
	}
	return Problemf(http.StatusForbidden, "user %q may not %s of %s in %s", c.user.Username, needed, v1alpha1.GroupVersion.Group, scope)
}

// audit logs a change that the user made. It calls the log handler directly, so that the log level cannot suppress the record.
func (c *call) audit(details ...any) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	record.Add("user", c.user.Username, "action", c.operation.ID, "namespace", c.namespace, "path", c.request.URL.Path)
	record.Add(details...)
	_ = c.Log.Handler().Handle(c, record) // A failure to log cannot be logged.
}

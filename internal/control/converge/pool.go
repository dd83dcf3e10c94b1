package converge

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/route"
)

// loadTimeout is how long a pass waits for the pods to load the routes. Because of this wait, an ordinary change needs
// one status write, and the object stays Ready.
const loadTimeout = 500 * time.Millisecond

// ErrRoutesFull means that a Pool has no free space for a route.
var ErrRoutesFull = errors.New("there is no space for the route")

// Pool is a group of pods that load the same routes: the receivers load endpoints, and the dispatchers load targets.
type Pool[R route.Route[R]] interface {
	Publisher[R]
	// LoadedRevisions returns a Report for each ready pod.
	LoadedRevisions(ctx context.Context) ([]Report, error)
}

// Publisher gives routes of one kind to the pods.
type Publisher[R route.Route[R]] interface {
	// Published returns the routes that were last published.
	Published(ctx context.Context) (map[route.Key]R, error)
	// Publish replaces the routes. It returns the cause for each route that it omitted, which is ErrRoutesFull or a failed write.
	// It also returns an error if any write failed. All other routes are published in either case.
	Publish(ctx context.Context, routes []R) (omitted map[route.Key]error, err error)
}

// Report lists the routes that one pod has loaded.
type Report struct {
	Name      string
	Revisions route.Revisions
	// Unreachable is true if the pod did not respond.
	Unreachable bool
}

// component names the pods of a pool. It also has the reasons that Ready shows if there is no pod, or if a pod lags.
type component struct {
	name          string
	none, lagging v1alpha1.Reason
}

var (
	receivers   = component{"receiver", v1alpha1.ReasonNoReceivers, v1alpha1.ReasonReceiversLagging}
	dispatchers = component{"dispatcher", v1alpha1.ReasonNoDispatchers, v1alpha1.ReasonDispatchersLagging}
)

// await polls the pods until they have loaded the expected revisions, for at most loadTimeout. It returns a problem for each route
// that is not loaded, and whether some pod still lags. An empty revision means that the pods must remove the route.
func (c component) await(
	ctx context.Context, poll func(context.Context) ([]Report, error), expected route.Revisions,
) (problems map[route.Key]*compile.Problem, lagging bool, err error) {
	started := time.Now()
	for pause := 5 * time.Millisecond; len(expected) > 0; pause *= 2 {
		var reports []Report
		reports, err = poll(ctx)
		problems, lagging = map[route.Key]*compile.Problem{}, false
		for key, revision := range expected {
			problems[key] = c.check(reports, key, revision)
			lagging = lagging || problems[key] != nil && problems[key].Reason == c.lagging
		}
		if !lagging || time.Since(started)+pause > loadTimeout {
			break
		}
		time.Sleep(pause)
	}
	return problems, lagging, err
}

// check returns a problem unless there is a ready pod and every ready pod has loaded the revision.
func (c component) check(reports []Report, key route.Key, revision string) *compile.Problem {
	if len(reports) == 0 {
		return compile.Problemf(c.none, "no %s pod is ready; check the hookjet-%[1]s Deployment", c.name)
	}
	for _, report := range reports {
		pod := c.name + " " + report.Name
		switch cause, isForbidden := strings.CutPrefix(report.Revisions[key], route.RefusalPrefix); {
		case isForbidden:
			return compile.Problemf(v1alpha1.ReasonURLForbidden, "spec.http.url: %s", cause)
		case report.Unreachable:
			return compile.Problemf(c.lagging, "%s does not respond on its admin port; if this lasts, check it and any NetworkPolicy", pod)
		case report.Revisions[key] != revision:
			return compile.Problemf(c.lagging, "%s has not loaded this generation and these secrets; if this lasts, read its log", pod)
		}
	}
	return nil
}

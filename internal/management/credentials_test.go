package management_test

import (
	"context"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/management"
)

// namingRotator only says what it was asked to rotate. The end-to-end tests have the real Rotator.
type namingRotator struct{}

type (
	rotateRequest    = management.RotateRequest
	credentialsState = management.CredentialsState
)

func (namingRotator) RotateSubscription(_ context.Context, s *v1alpha1.WebhookSubscription, _ rotateRequest) (credentialsState, error) {
	return credentialsState{Secret: s.Name + "-nats"}, nil
}

func (namingRotator) RotateSigningSecret(_ context.Context, s *v1alpha1.WebhookSubscription, _ rotateRequest) (credentialsState, error) {
	return credentialsState{Secret: s.GeneratedSecret()}, nil
}

func (namingRotator) RotateComponent(_ context.Context, role credentials.Role, _ rotateRequest) (credentialsState, error) {
	return credentialsState{Secret: string(role)}, nil
}

func TestARotationThatIsRefusedOrADryRunIsNotAudited(t *testing.T) {
	f := setUp(t)
	f.authorizer.allows = func(string, management.Permission) bool { return true }
	const rotate, pushed = "/credentials/rotate ", shop + "/subscriptions/wh-1"
	expectField(t, f.send(t, "POST "+pushed+rotate+`{"dryRun":true}`), 200, "0.secret", "wh-1-signing")
	expectProblem(t, f.send(t, "POST "+pushed+rotate+`{"gracePeriod":"1m"}`), 400, "a signing secret has no grace period")
	expectProblem(t, f.send(t, "POST "+billing+rotate+`{"gracePeriod":"-1s"}`), 400, "from 0s to 24h")
	expectProblem(t, f.send(t, "POST "+billing+rotate+`{"gracePeriod":"25h"}`), 400, "from 0s to 24h")
	expectProblem(t, f.send(t, "POST /namespaces/rival/subscriptions/billing"+rotate), 404, "billing")
	expectProblem(t, f.send(t, "POST /components/controller"+rotate), 404, "name receiver or dispatcher")
	f.objects.subscriptions["shop"][1].Spec.HTTP.SignAs = v1alpha1.SignAsProvider
	expectProblem(t, f.send(t, "POST "+pushed+rotate), 409, "your own secrets")
	if strings.Contains(f.log.String(), "audit") {
		t.Errorf("the log is %q", f.log)
	}
}

package controllers

import (
	"testing"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/control/credentials"
)

func TestAGracePeriodSurvivesARestartWithUnreadableSecrets(t *testing.T) {
	t.Parallel()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	t.Cleanup(queue.ShutDown)
	later, earlier := credentials.Deadline(time.Now(), time.Hour), time.Unix(300, 0)
	for name, c := range map[string]struct {
		issued     credentials.Validity
		isAccepted bool
	}{
		"a running period":                      {credentials.Validity{Current: 200, Previous: 100, PreviousUntil: later}, true},
		"a period for the released credentials": {credentials.Validity{Current: 200, PreviousUntil: later}, true},
		"a period that has ended":               {credentials.Validity{Current: 200, Previous: 100, PreviousUntil: earlier}, false},
		"no period":                             {credentials.Validity{Current: 200}, false},
	} {
		client := &converge.Client{Object: &v1alpha1.WebhookSubscription{}}
		client.Object.Status.Credentials = statusOf(c.issued)
		(&clientAccess{queue: queue}).updateLogins([]*converge.Client{client}, nil, false)
		want := credentials.Validity{Current: c.issued.Current}
		if c.isAccepted {
			want = c.issued
		}
		if client.Grant.Validity != want {
			t.Errorf("%s: the account accepts %+v, want %+v", name, client.Grant.Validity, want)
		}
	}
}

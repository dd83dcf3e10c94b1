//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

const (
	// onceEndpoint gets the events of a sender that never retries, and has backfill.
	onceEndpoint = "once"
	// oncePeriod is the time between two of those events. A forgery follows every tenth event.
	oncePeriod = 50 * time.Millisecond
)

// startProviderAPI serves the stand-in for GitHub's API, and returns its URL.
func (in *installation) startProviderAPI() (url string) {
	in.github = &standin.GitHub{Hook: standin.Hook{Secret: githubSecret, Token: "api-token"}, Repository: "acme/shop", HookID: hookID}
	server := httptest.NewServer(in.github)
	in.Cleanup(server.Close)
	return "http://" + in.connect("the dispatchers to the provider's API", server.Listener.Addr().String())[0] + "/api/v3"
}

// createBackfill creates the Secret with the API's token, and returns the settings that use it.
func (in *installation) createBackfill(apiURL string) *v1alpha1.Backfill {
	in.create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "api", Labels: map[string]string{"hookjet.dev/use": "backfill"}},
		StringData: map[string]string{"token": in.github.Token},
	})
	return &v1alpha1.Backfill{
		SecretRef: v1alpha1.SecretKeyRef{Name: "api", Key: "token"}, GitHub: &v1alpha1.GitHubHook{Repository: in.github.Repository, HookID: hookID},
		APIURL: apiURL, Interval: &metav1.Duration{Duration: time.Second},
	}
}

func (in *installation) onceEndpointNow(ctx context.Context) (*v1alpha1.WebhookEndpoint, error) {
	endpoint := &v1alpha1.WebhookEndpoint{}
	return endpoint, in.client.Get(ctx, client.ObjectKeyFromObject(in.endpoints[onceEndpoint]), endpoint)
}

// startSendingOnce sends events and forgeries, each once, after backfill has made its first run. The function that it returns stops
// after the next 200, because backfill holds back while the provider's newest delivery has failed.
func (t *traffic) startSendingOnce() (stop func() error) {
	t.github.Client = &http.Client{Transport: onceTransport{t}}
	forger := &standin.GitHub{Hook: standin.Hook{Secret: "guessed", Client: t.github.Client}, HookID: hookID}
	t.call(func(ctx context.Context) error {
		endpoint, err := t.onceEndpointNow(ctx)
		if err == nil && !meta.IsStatusConditionTrue(endpoint.Status.Conditions, "Backfilled") {
			return fmt.Errorf("endpoint %s has the status %+v", endpoint.Name, endpoint.Status)
		}
		return err
	})
	send := func(from *standin.GitHub, id eventID) standin.Delivery {
		return from.Send(t.Context(), standin.Event{ID: fmt.Sprint(id), Type: "pull_request", Body: id.body()})
	}
	var sending sync.WaitGroup
	var count eventID
	active, end := context.WithCancel(t.Context())
	sending.Go(func() {
		for ; natsio.Sleep(active, oncePeriod); count++ {
			n := count
			sending.Go(func() { send(t.github, firstSentOnce+n) })
			if n%10 == 0 {
				sending.Go(func() { send(forger, firstForged+n) })
			}
		}
	})
	return func() error {
		end()
		sending.Wait()
		t.resendBeyondBackfill()
		return t.retryUntil(t.healedAt.Add(progressTime), func(context.Context) error {
			if count++; !send(t.github, firstSentOnce+count).Succeeded() {
				return errors.New("the sender that never retries does not get through")
			}
			return nil
		})
	}
}

// onceTransport sends each of a stand-in's requests on a random path, as a load balancer would, and records each 200.
type onceTransport struct{ *traffic }

func (t onceTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	via, id, started := t.paths[rand.IntN(len(t.paths))], testkit.Must(parseID(request.Header.Get("X-GitHub-Delivery"))), time.Now()
	request = request.Clone(request.Context())
	request.URL = testkit.Must(url.Parse(via.receiver.url + onceEndpoint))
	request.Header.Set(startHeader, fmt.Sprint(started.UnixNano()))
	if id.shape() == sentOnce {
		t.history.noteRequest(id, started)
	}
	response, err := via.client.Transport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusOK && !t.history.noteAck([]eventID{id}, started) {
		t.history.queueResend(id)
	}
	return response, err
}

// resendBeyondBackfill has the retrying senders post the missing events that backfill cannot know of. Its place is in the ledger's
// bucket. Without that place it starts at the creation of the endpoint, which a fault may have applied again.
func (in *installation) resendBeyondBackfill() {
	if !in.wasBucketDeleted {
		return
	}
	in.call(func(ctx context.Context) error {
		endpoint, err := in.onceEndpointNow(ctx)
		if err == nil {
			in.history.queueResend(in.history.missingSentOnce(endpoint.CreationTimestamp.Time)...)
		}
		return err
	})
}

// awaitSentOnce demands every event that was sent once. It allows more time if a dispatcher's clock has been wrong, and returns how much
// of that it has used. A slow clock takes new deliveries for future ones, and a fast clock puts the next run into the future.
func (in *installation) awaitSentOnce(deadline time.Time) (extension time.Duration) {
	started := time.Now()
	var missing []eventID
	_ = in.retryUntil(deadline.Add(2*in.dispatcherSkew), func(ctx context.Context) error { // The missing events are the error.
		if missing = in.history.missingSentOnce(started); len(missing) == 0 {
			return nil
		}
		endpoint, _ := in.onceEndpointNow(ctx) // It is only for the log.
		return fmt.Errorf("%d events that were sent once are missing: %v", len(missing), meta.FindStatusCondition(endpoint.Status.Conditions, "Backfilled"))
	})
	for _, id := range missing {
		in.history.report.add(neverArrived, id, "got", in.statusesOf(id))
	}
	return min(time.Since(started), 2*in.dispatcherSkew)
}

// statusesOf describes the requests that the stand-in has made for an event.
func (in *installation) statusesOf(id eventID) (statuses []string) {
	for _, delivery := range in.github.Deliveries() {
		if delivery.ID == fmt.Sprint(id) {
			statuses = append(statuses, fmt.Sprint(delivery.Status, " at ", delivery.At.Format(clock)))
		}
	}
	return statuses
}

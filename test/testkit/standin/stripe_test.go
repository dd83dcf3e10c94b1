package standin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stripe/stripe-go/v85"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/hookjet/hookjet/test/testkit/standin"
)

func TestStripesOwnLibraryUnderstandsTheStandIn(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event, err := webhook.ConstructEventWithOptions(body, r.Header.Get("Stripe-Signature"), "whsec_1",
			webhook.ConstructEventOptions{IgnoreAPIVersionMismatch: true})
		if err != nil {
			t.Error(err)
		}
		if event.Type != "invoice.paid" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer target.Close()
	account := &standin.Stripe{Hook: standin.Hook{URL: target.URL, Secret: "whsec_1", Token: "rk_1"}, EndpointID: "we_1", EnabledEvents: []string{"*"}}
	api := httptest.NewServer(account)
	defer api.Close()
	for i := range 9 {
		account.Send(t.Context(), standin.Event{ID: fmt.Sprint("evt_", i), Type: []string{"invoice.paid", "invoice.voided", "payout.paid"}[i%3]})
	}

	client := stripe.NewClient("rk_1", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{URL: &api.URL})))
	endpoint, err := client.V1WebhookEndpoints.Retrieve(t.Context(), "we_1", nil)
	if err != nil || endpoint.Status != "enabled" || !slices.Equal(endpoint.EnabledEvents, []string{"*"}) {
		t.Fatalf("got %+v, %v", endpoint, err)
	}
	var failed []string
	query := &stripe.EventListParams{ListParams: stripe.ListParams{Limit: new(int64(2))}, DeliverySuccess: new(false)}
	for event, err := range client.V1Events.List(t.Context(), query).All(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		failed = append(failed, event.ID)
	}
	if want := []string{"evt_8", "evt_7", "evt_5", "evt_4", "evt_2", "evt_1"}; !slices.Equal(failed, want) {
		t.Errorf("the failed events are %v, want %v", failed, want)
	}
}

package e2e

import (
	"strings"
	"testing"

	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// erasureNeedsItsRole checks the chart's roles against a real API server, and erases with the controller's own NATS credentials.
func erasureNeedsItsRole(t *testing.T, in *installation) {
	in.addTeam("privacy")
	eraser := in.tokenOf("privacy-eraser", "hookjet-eraser", "privacy")
	refused := []string{in.tokenOf("privacy-operator", "hookjet-operator", "privacy"), in.tokenOf("other-eraser", "hookjet-eraser", "default")}
	testkit.Eventually(t, func() error {
		return in.post("privacy", "one", provider.SampleRequest{ID: "evt_1", Body: []byte("{}")}, 200)
	})
	args := strings.Fields("events erase -n privacy evt_1 --yes")
	testkit.Eventually(t, func() error { // An earlier scenario may have just restarted the controller.
		_, err := in.tryHookjet(eraser, "events", "erase", "-n", "privacy", "evt_1", "--dry-run")
		return err
	})
	for _, token := range refused {
		if output, err := in.tryHookjet(token, args...); err == nil || !strings.Contains(output, "ask for the role hookjet-eraser") {
			t.Errorf("an erasure without the role: %s", output)
		}
	}
	if output, err := in.tryHookjet(eraser, args...); err != nil || !strings.Contains(output, "Erased 1 event") {
		t.Errorf("an erasure with the role: %s", output)
	}
}

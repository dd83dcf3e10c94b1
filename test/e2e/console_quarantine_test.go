//go:build browser

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestBrowserAWrongSecretByKeyboardAlone(t *testing.T) {
	t.Parallel()
	endpoint := githubEndpoint("shop", "shop.github") + "  allowedSources: [127.0.0.1]\n"
	s, file := devFromFile(t, githubSecret("shop", "wrong", "")+endpoint, "--quarantine-bytes", "128Ki")
	b := openTab(t, "http://"+s.admin+"/#/shop/quarantine")
	b.see("The quarantine is empty")
	s.send(provider.SampleRequest{ID: "evt_1"})
	s.send(provider.SampleRequest{ID: "evt_2"})
	testkit.Check(t, s.post("guess", provider.SampleRequest{ID: "forged", Body: []byte(`{"token":"abcd","note":"shown"}`)}))
	s.await("(?s)forged.*evt_1", "events", "requests")

	b.press("go")
	b.see(`github has 3 requests of known senders in the quarantine. Its Secret`)
	b.screenshot("quarantine-overview")
	b.activate("3 requests of known senders")
	b.see(`Usage.*github\s+3 requests.*Claimed id.*forged.*evt_2.*evt_1`)
	b.screenshot("quarantine")
	b.activate("Retry")
	b.see(`Retry 3 quarantined requests\?`)
	b.press(kb.Enter)
	b.see(`Retried 3 quarantined requests.*Left 3 in the quarantine: bad_signature`)
	b.activate("Dismiss")
	b.press("gn")
	b.see("forged.*Put in the quarantine")
	b.screenshot("quarantine-requests")
	b.find("forged")
	b.see("No stored event has this id.*Quarantined requests that claim this id")
	b.press("j" + kb.Enter)
	b.see(`Quarantined request #3.*"token": "\[hidden]".*"shown".*Claimed id\s+forged.*X-Hub-Signature-256\s+\[hidden]`)
	b.screenshot("quarantined-request")
	b.activate("Discard")
	b.see(`Discard 1 quarantined request\?\s+This applies to the request #3`)
	b.activate("Discard")
	b.see(`Usage.*github\s+2 requests.*Discarded 1 quarantined request`)
	b.activate("Dismiss")

	testkit.Check(t, os.WriteFile(file, []byte(githubSecret("shop", "one", "")+endpoint), 0o600))
	s.await("No quarantined requests", "quarantine", "list")
	b.find("evt_1")
	b.see("Arrival\\s+recovered.*rejected with status 401, and put in the quarantine.*Verified again, and stored from the quarantine")
	b.screenshot("recovered-event")

	for i := range 60 {
		testkit.Check(t, s.post("guess", provider.SampleRequest{ID: fmt.Sprint("forged_", i), Body: fmt.Appendf(nil, "%x", randomBytes(1000))}))
	}
	b.press("go")
	b.see("Its share is full")
	b.press("gq")
	b.see(`github\s+\d+ requests, \S+ kB\s+full.*A full share takes no new requests`)
	b.screenshot("quarantine-full")
	b.activate("Discard")
	b.see(`Discard \d+ quarantined requests\?\s+This applies to the whole quarantine`)
	b.activate("Discard")
	b.see("The quarantine is empty")
	if text := b.evaluate("document.body.innerText"); strings.Contains(text, "Usage") {
		t.Errorf("an empty quarantine has a usage:\n%s", text)
	}
}

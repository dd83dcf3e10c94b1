//go:build browser

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

var screenshots = flag.String("screenshots", "", "`directory` for a picture of each page, light and dark")

// tab is a tab of a headless Chromium. Any message in the browser's log fails the test, such as a Content-Security-Policy violation.
type tab struct {
	*testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.WindowSize(1400, 1000), chromedp.WSURLReadTimeout(time.Minute))
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(browser)
	b, browserLog := tab{t, ctx}, &testkit.Log{}
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		if browserLog.String() != "" {
			t.Errorf("the browser logged:\n%s", browserLog)
		}
	})
	b.do(chromedp.Navigate("about:blank"))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if text := fmt.Sprintf("%+v", message); err == nil && !strings.Contains(text, "status of 404") {
				fmt.Fprintln(browserLog, text)
			}
		}
	}()
	b.do(chromedp.Navigate(url))
	// The URL changes before the browser sends hashchange, and the old page is visible until then. With shownURL, see can wait for that.
	b.evaluate(`(window.shownURL = location.href, addEventListener('hashchange', (event) => { shownURL = event.newURL }))`)
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	testkit.Check(b, chromedp.Do(b.ctx, steps...))
}

func (b tab) evaluate(expression string) string {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	testkit.Check(b, err)
	return result
}

func (b tab) press(keys string) { b.Helper(); b.do(chromedp.KeyEvent(keys)) }

// fill replaces the text of the field that has the focus.
func (b tab) fill(text string) { b.evaluate("document.activeElement.select()"); b.press(text) }

func (b tab) find(id string) { b.press("/"); b.fill(id + kb.Enter) }

// see waits until the page has loaded and its text matches the pattern.
func (b tab) see(pattern string) {
	b.Helper()
	testkit.Eventually(b, func() error {
		text := b.evaluate(`shownURL === location.href && document.querySelector('main[aria-busy=false]') && document.body.innerText`)
		if !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
			return fmt.Errorf("want %s in:\n%.3000s", pattern, text)
		}
		return nil
	})
}

// activate tabs to the link or button with some text, and presses Enter.
func (b tab) activate(text string) {
	b.Helper()
	for range 200 {
		if b.evaluate("document.activeElement.innerText") == text {
			b.press(kb.Enter)
			return
		}
		b.press(kb.Tab)
	}
	b.Fatalf("the keyboard does not reach %q", text)
}

func (b tab) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		b.evaluate("document.documentElement.dataset.theme = '" + theme + "'")
		picture := testkit.Must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))
		testkit.Check(b, os.WriteFile(filepath.Join(*screenshots, name+"-"+theme+".png"), picture, 0o600))
	}
}

func TestBrowserAnIncidentByKeyboardAlone(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	b := openTab(t, "http://"+s.admin)
	b.see("Overview.*github.*billing")
	b.press("ge")
	b.see("No events yet.*hookjet send")
	b.screenshot("empty")

	s.deployBadly(4000)
	b.press("go")
	b.see(`Requests\s+4,000.*Dead letters\s+4,000`)
	b.screenshot("overview")
	b.activate("billing")
	b.see(`HTTP attempts\s+8,000.*Success rate\s+0%`)
	b.screenshot("subscription")
	b.press("gd")
	b.see(`4,000\s+500 Internal Server Error: cannot book \*: column amount_cents`)
	b.screenshot("dead-letters")
	b.press("j" + kb.Enter)
	b.see("Dead letters of billing.*Show more")
	b.screenshot("group")
	b.evaluate("document.querySelector('tbody input').click()")
	b.press("j" + kb.Enter)
	b.see("Last error.*Payload")
	b.screenshot("dead-letter")
	b.evaluate("history.back()")
	b.see("Excluded: evt_")
	b.activate("Discard")
	b.see(`Discard 3,999 dead letters\?\s+This applies to billing, in the namespace shop`)
	b.press(kb.Escape)

	b.find("evt_1234")
	b.see("evt_1234.*billing.*dead.*cannot book evt_1234: column amount_cents does not exist.*after 2 attempts")
	b.screenshot("event")
	b.activate("Replay others with this error")
	b.see("Replay 3,999 dead letters?")
	b.fill("200")
	b.screenshot("confirmation")
	b.press(kb.Enter)
	b.see("Replaying")
	b.press("gd")
	b.see(`[12],\d\d\d events that an application could not process`)
	b.screenshot("draining")
	b.see(`\b1 event that an application.*Replayed 3,999 dead letters`)
	s.awaitHandled(4000, "evt_1234")
	if log := s.Output.(*testkit.Log).String(); !strings.Contains(log, `\"rate\":200`) {
		t.Error("the replay had another rate")
	}
	b.activate("Dismiss")
	b.press("ge")
	b.see("Show more")
	b.screenshot("events")
}

func TestBrowserASendersTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert\(1\)><script>alert\(1\)</script>`
	s := openShop(t)
	b := openTab(t, "http://"+s.admin+"/#/shop/live")
	seeAsText := func(name, pattern string) {
		t.Helper()
		b.see(pattern)
		b.screenshot(name)
		hasMarkup := b.evaluate("document.querySelector('main img, main script, dialog img, dialog script')") != "null"
		if hasMarkup || strings.ContainsAny(b.evaluate("document.body.innerText"), "\x1b\u009b\u202e") {
			t.Errorf("%s has markup or an invisible character", name)
		}
	}
	b.see(`Live\s+Pause.*Waiting for events`)
	s.sendHostile()
	seeAsText("live", markup)
	b.press("ge")
	seeAsText("hostile-events", "newest first.*"+markup)
	b.press("j" + kb.Enter)
	seeAsText("hostile-event",
		markup+`.*1 duplicate.*was rejected.*billing.*`+markup+`.*Payload.*`+markup+
			`\\u001b\[2J\\u009b2J\\u202e.*ce-datacontenttype`)
	b.press("gn")
	seeAsText("requests", markup+".*unverified.*bad_signature")
	b.press("gq")
	seeAsText("hostile-quarantine", "Claimed id.*"+markup)
	b.press("jj" + kb.Enter)
	seeAsText("hostile-quarantined-request", "Payload.*"+markup+".*Claimed id.*"+markup+".*Content-Type.*"+markup)
	b.press("gd")
	seeAsText("hostile-groups", "By error.*"+markup)
	b.activate("Discard")
	seeAsText("hostile-confirmation", "Discard 1 dead letter\\?.*"+markup)
	b.press(kb.Escape)
	b.see("By error")
	b.press("j" + kb.Enter)
	seeAsText("hostile-group", "Dead letters of billing.*"+markup)
	b.press("j" + kb.Enter)
	seeAsText("hostile-dead-letter", "Last error.*"+markup+".*Payload")
	b.find("<b>nothing")
	seeAsText("not-found", "<b>nothing.*The id was not found")

	s.send(provider.SampleRequest{ID: "binary", Body: make([]byte, 9<<20)})
	b.find("binary")
	seeAsText("binary", `9.44 MB, binary.*Download the payload to see all.*00000000  00 00`)
	b.evaluate("URL.createObjectURL = (blob) => (document.title = blob.size, '#/shop')")
	b.activate("Download")
	testkit.Eventually(t, func() error {
		if title := b.evaluate("document.title"); title != fmt.Sprint(9<<20) {
			return fmt.Errorf("downloaded %s", title)
		}
		return nil
	})
}

//go:build browser

// Package browser drives the dashboard of a real cluster in headless Chromium.
package browser

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/systeminfo"
	"github.com/chromedp/chromedp"
)

// patience allows for 30,000 pods on a loaded machine.
const patience = 4 * time.Minute

// noteErrors keeps what a page's scripts throw, since waiting on a broken page is futile.
const noteErrors = `addEventListener("error", (event) => { window.thrown ||= event.message; })`

// Tab is the one tab of a browser. What goes wrong in it fails the test.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Launch starts a browser that draws without a GPU, at 1440 by 900.
func Launch(t testing.TB) *Tab {
	flags := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		flags = append(flags, chromedp.NoSandbox)
	}
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), flags...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	tab := &Tab{t, ctx}
	tab.must(chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)))
	_, err := chromedp.Call(ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: noteErrors})
	tab.must(err)
	return tab
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func (tab *Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	tab.must(chromedp.Do(ctx, steps...))
}

// Open loads a page afresh.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Evaluate returns the value of a script as a string.
func (tab *Tab) Evaluate(format string, args ...any) string {
	tab.t.Helper()
	value, err := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	tab.must(err)
	return value
}

// Await waits until the element is visible and has the text.
func (tab *Tab) Await(selector, want string) {
	tab.t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		got := tab.Evaluate(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent)`, selector)
		switch thrown := tab.Evaluate(`window.thrown ?? ""`); {
		case thrown != "":
			tab.t.Fatalf("a script failed: %s", thrown)
		case strings.Contains(got, want):
			return
		case time.Since(began) > patience:
			tab.t.Fatalf("%s never showed %q. It shows %q, on a page with:\n%s", selector, want, got, tab.Evaluate("document.body.innerText"))
		}
	}
}

// StopInspecting ends the reports of each change and download, which a user's browser does not make.
func (tab *Tab) StopInspecting() {
	tab.t.Helper()
	for _, disable := range []cdp.Command[cdp.Empty, cdp.Empty]{css.Disable, dom.Disable, network.Disable} {
		_, err := chromedp.Call(tab.ctx, disable, cdp.Empty{})
		tab.must(err)
	}
}

// PIDs lists the browser's processes.
func (tab *Tab) PIDs() (pids []int) {
	tab.t.Helper()
	info, err := chromedp.CallBrowser(tab.ctx, systeminfo.GetProcessInfo, cdp.Empty{})
	tab.must(err)
	for _, process := range info.ProcessInfo {
		pids = append(pids, int(process.ID))
	}
	return pids
}

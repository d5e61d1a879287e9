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

	"github.com/chromedp/chromedp"

	"github.com/skiff-k8s/skiff/skifftest"
)

// patience allows for 30,000 pods on a loaded machine.
const patience = 4 * time.Minute

// page is one tab, on the dashboard of a cluster.
type page struct {
	*skifftest.Cluster
	t   *testing.T
	ctx context.Context
	url string
}

// start gives the test a cluster, and a browser that has yet to be sent anywhere.
func start(t *testing.T, options skifftest.Options) *page {
	p := &page{Cluster: skifftest.Start(t, options), t: t}
	p.url = p.skiff("dashboard", "--print-url")
	flags := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		flags = append(flags, chromedp.NoSandbox)
	}
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), flags...)
	t.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	p.ctx = tab
	p.must(chromedp.Do(tab, chromedp.EmulateViewport(1440, 900)))
	return p
}

func (p *page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) skiff(args ...string) string {
	p.t.Helper()
	out, err := p.Command(args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("skiff %s: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	p.must(chromedp.Do(ctx, steps...))
}

func (p *page) open(url string) {
	p.t.Helper()
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (p *page) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// press clicks a process's button, such as "Kill scheduler-1".
func (p *page) press(verb, process string) {
	p.t.Helper()
	p.click(fmt.Sprintf(`button[aria-label="%s %s"]`, verb, process))
}

// evaluate returns the value of a script as a string.
func (p *page) evaluate(format string, args ...any) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	p.must(err)
	return value
}

// await waits until the element is visible and has the text.
func (p *page) await(selector, want string) {
	p.t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		got := p.evaluate(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent)`, selector)
		if strings.Contains(got, want) {
			return
		} else if time.Since(began) > patience {
			p.t.Fatalf("%s never showed %q. It shows %q, on a page with:\n%s", selector, want, got, p.evaluate("document.body.innerText"))
		}
	}
}

func (p *page) scaleSample(replicas int) {
	p.t.Helper()
	p.await("#sample", "Scale")
	p.evaluate(`document.querySelector("#replicas").value = %d`, replicas)
	p.click("#sample button")
	p.await("#sample-state", p.evaluate(`"N of N ready".replaceAll("N", (%d).toLocaleString("en"))`, replicas))
}

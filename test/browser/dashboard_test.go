//go:build browser

package browser

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	"github.com/skiff-k8s/skiff/skifftest"
)

func TestDashboard(t *testing.T) {
	shared := start(t, skifftest.Options{})
	step := func(name string, run func(*page)) {
		if !t.Run(name, func(t *testing.T) { run(&page{shared.Cluster, &Tab{t, shared.ctx}, shared.url}) }) {
			t.FailNow()
		}
	}

	step("is refused without the token", func(p *page) {
		address, _, _ := strings.Cut(p.url, "#")
		for _, url := range []string{address, address + "#token=wrong"} {
			p.Open(url)
			p.Await("#refused", "needs its token")
			if text := p.Evaluate("document.body.textContent"); strings.Contains(text, "apiserver-1") {
				p.t.Errorf("%s shows the cluster: %s", url, text)
			}
		}
		p.Open(p.url)
		p.Await("#verdict", "It survives 1 failure")
		if shown := p.Evaluate("location.href"); shown != address {
			p.t.Errorf("the address bar keeps %s", shown)
		}
	})

	step("kills a leader and shows the new term", func(p *page) {
		victim := p.Leader("scheduler")
		old, _ := p.Status().Leader(api.RoleScheduler)
		p.Await("#scheduler .lease", "held by "+victim)
		p.press("Kill", victim)
		term := fmt.Sprint("term ", old.Term+1)
		p.Await("#scheduler .head", term)
		p.Await("#log", "leads in "+term)
		p.Await("#log", "after the kill")
		p.Await("#timeline", term)
		p.Await("#"+victim, "stopped")
		p.press("Start", victim)
		p.Await("#"+victim, "standby")
	})

	step("isolates and heals", func(p *page) {
		victim := p.Leader("controller-manager")
		p.press("Isolate", victim)
		p.Await("#log", "after the cut")
		p.press("Heal", victim)
		p.Await("#"+victim, "standby")
	})

	step("marks a fenced write", func(p *page) {
		p.fenceAWrite()
		p.Await("#timeline path.refused", "under a fence that was no longer current")
	})

	step("shows markup as text", func(p *page) {
		const markup = `<img src=x onerror="document.title='ran'"><b>bold</b>`
		_, err := typedcore.NewForConfigOrDie(p.Config()).Events("default").Create(p.t.Context(), &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "markup"}, Reason: "<i>Odd</i>", Message: markup, Type: corev1.EventTypeNormal,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: "<u>pod</u>"},
		}, metav1.CreateOptions{})
		p.must(err)
		p.Await("#events", markup)
		if made := p.Evaluate(`document.querySelectorAll("#events :is(img, i, u, p b)").length`); made != "0" {
			p.t.Errorf("the event made %s elements", made)
		}
	})

	step("scales, rolls, and explains a pod by keyboard", func(p *page) {
		p.scaleSample(6)
		p.click("#roll")
		p.Await("#events", "from 1 to 0")
		p.Await("#census", "6 of 6 pods ready")
		p.do(chromedp.Focus(chromedp.CSS("#map canvas")), chromedp.KeyEvent(kb.ArrowRight+" "))
		p.Await("#dialog-title", "node-2: Ready")
		p.do(chromedp.Focus(chromedp.CSS("dialog td button")), chromedp.KeyEvent(kb.Enter))
		for _, want := range []string{"admin", "deployment-controller", "replicaset-controller", "bound to node-2", "Running, Ready"} {
			p.Await("dialog", want)
		}
		p.click("#close")
	})

	step("says that the quorum is lost, and marks what is stale", func(p *page) {
		p.press("Kill", "apiserver-1")
		p.Await("#verdict", "no further failure")
		p.press("Freeze", "apiserver-2")
		p.Await("#verdict", "No quorum")
		p.Await("#stale", "Stale")
		p.Await("#apiserver-3", "no leader")
		p.Await("#census", "6 of 6 pods ready")
		p.press("Thaw", "apiserver-2")
		p.Await("#log", "The quorum is back")
		p.scaleSample(7)
	})

	step("shows the command for what it cannot do under Compose", func(p *page) {
		path := filepath.Join(filepath.Dir(p.KubeconfigPath()), "cluster.json")
		spec, err := os.ReadFile(path)
		p.must(err)
		defer func() { p.must(atomicfile.Write(path, spec, 0o600)) }()
		p.must(atomicfile.Write(path, bytes.Replace(spec, []byte("{"), []byte(`{"compose": true,`), 1), 0o600))
		p.press("Freeze", "scheduler-1")
		p.Await("dialog pre", "docker compose pause scheduler-1")
		p.click("#close")
	})

	step("outlives the gateway", func(p *page) {
		p.Kill("gateway")
		p.Await("#verdict", "The gateway does not answer")
		p.Start("gateway")
		p.Await("#verdict", "Quorum held")
	})
}

//go:build browser

package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/skiff-k8s/skiff/skifftest"
)

var pictures = flag.String("pictures", "", "a folder for screenshots; without it none are taken")

// shoot saves NAME-light.png and NAME-dark.png.
func (p *page) shoot(name string) {
	p.t.Helper()
	for range 2 {
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		p.must(err)
		p.must(os.WriteFile(filepath.Join(*pictures, name+"-"+p.Evaluate("document.documentElement.dataset.theme")+".png"), picture, 0o644))
		p.Evaluate(`document.querySelector("#theme").click()`)
	}
}

func startForPictures(t *testing.T, nodes int) *page {
	if *pictures == "" {
		t.Skip("no -pictures folder was given")
	}
	p := start(t, skifftest.Options{Nodes: nodes})
	p.Open(p.url)
	return p
}

// TestPictureOfAFailover takes the README's picture: see picture.sh.
func TestPictureOfAFailover(t *testing.T) {
	p := startForPictures(t, 4)
	p.skiff("kubectl", "create", "deployment", "web", "--image", "nginx", "--replicas", "24")
	p.scaleSample(36)
	p.press("Kill", "nodelet-3")
	p.Await("#log", "NotReady")
	for _, fault := range [][3]string{{"Kill", "scheduler", "leads in term"}, {"Kill", "apiserver", "leads Raft"}, {"Freeze", "controller-manager", "after the freeze"}} {
		p.press(fault[0], p.Leader(fault[1]))
		p.Await("#log", fault[2])
		time.Sleep(4 * time.Second) // This only spreads the faults along the timeline.
	}
	p.click("#roll")
	p.Await("#owners", " 0/")
	p.shoot("failover")
}

// TestPicturesToLookAt shows a small and a large cluster, healthy and broken.
func TestPicturesToLookAt(t *testing.T) {
	for nodes, pods := range map[int]int{3: 24, 1000: 30_000} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			p := startForPictures(t, nodes)
			p.skiff("kubectl", "create", "deployment", "web", "--image", "nginx", "--replicas", "9")
			p.scaleSample(pods)
			p.shoot(fmt.Sprint(nodes, "-healthy"))
			p.do(chromedp.Focus(chromedp.CSS("#map canvas")), chromedp.KeyEvent(" "))
			p.click("dialog td button")
			p.Await("dialog", "Writer")
			p.shoot(fmt.Sprint(nodes, "-why"))
			p.click("#close")
			p.fenceAWrite()
			p.press("Isolate", "nodelet-2")
			p.Await("#log", "NotReady")
			p.press("Kill", "apiserver-1")
			p.press("Freeze", "apiserver-2")
			p.Await("#verdict", "No quorum")
			p.Await("#apiserver-3", "no leader")
			p.shoot(fmt.Sprint(nodes, "-broken"))
			p.do(chromedp.EmulateViewport(1280, 720))
			p.Await("#stale", "Stale")
			p.shoot(fmt.Sprint(nodes, "-laptop"))
		})
	}
}

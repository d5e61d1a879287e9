//go:build browser

package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

// page is a tab, and the cluster whose dashboard it is to show.
type page struct {
	*skifftest.Cluster
	*Tab
	url string
}

// start gives the test a cluster, and a browser that has yet to be sent anywhere.
func start(t testing.TB, options skifftest.Options) *page {
	p := &page{Cluster: skifftest.Start(t, options), Tab: Launch(t)}
	p.url = p.skiff("dashboard", "--print-url")
	return p
}

func (p *page) skiff(args ...string) string {
	p.t.Helper()
	out, err := p.Command(args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("skiff %s: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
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

// fenceAWrite sends a write as a deposed leader's arrives: under a fence that is not the current one.
func (p *page) fenceAWrite() {
	p.t.Helper()
	admin, err := pki.Load(p.CredentialsDir(pki.Admin))
	p.must(err)
	conn, err := grpc.NewClient("passthrough:///"+p.Process("apiserver-3").GRPC, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(admin.ClientTLS(pki.APIServerName))))
	p.must(err)
	defer conn.Close()
	_, err = skiffv1.NewObjectsClient(conn).Write(p.t.Context(), &skiffv1.WriteRequest{
		Fence:  &skiffv1.Fence{Lease: string(api.RoleControllerManager), Term: 1, Epoch: 1},
		Writes: []*skiffv1.Write{{Verb: skiffv1.Write_VERB_DELETE, Resource: api.Nodes.Name, Name: "node-1"}},
	})
	p.must(err)
	p.Await("#log", "apiserver-3 refused 1 write")
}

func (p *page) scaleSample(replicas int) {
	p.t.Helper()
	p.Await("#sample", "Scale")
	p.Evaluate(`document.querySelector("#replicas").value = %d`, replicas)
	p.click("#sample button")
	p.Await("#sample-state", p.Evaluate(`"N of N ready".replaceAll("N", (%d).toLocaleString("en"))`, replicas))
}

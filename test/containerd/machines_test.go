//go:build containerd

package containerd

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

// watcherOn is a pod that fetches the Service web by name, and passes the page on at its own port.
func watcherOn(node string) string {
	return `
---
apiVersion: v1
kind: Pod
metadata: {name: watcher, labels: {app: watcher}}
spec:
  nodeName: ` + node + `
  terminationGracePeriodSeconds: 0
  containers:
    - name: httpd
      image: busybox:test
      command: [sh, -c, 'mkdir /tmp/cgi-bin; printf "#!/bin/sh\necho; timeout 5 wget -qO- web" >/tmp/cgi-bin/index.cgi; chmod +x /tmp/cgi-bin/*; httpd -f -h /tmp']` +
		balancerFor("watcher")
}

func TestNetworkOutlivesTheControlPlane(t *testing.T) {
	e := shared(t)
	e.apply(nginxOn("node-1", "web") + balancerFor("web") + watcherOn("node-2"))
	_, watcher := e.awaitBalancer("watcher")
	serves(t, watcher, "web")
	before := e.awaitReady("web")

	e.Kill("apiserver/all scheduler/all controller-manager/all gateway nodelet-1 containerd-1")
	defer e.Up()
	for range 20 { // through the LoadBalancer, DNS, a cluster IP, and a route to a node that has only its pods left
		page, err := fetch(watcher)
		must(t, errors.Join(err, same(page, "web")))
	}
	e.Up()
	e.prints("web", "timeout 5 wget -qO- watcher", "web")
	must(t, same(e.awaitReady("web").Status.ContainerStatuses[0].ContainerID, before.Status.ContainerStatuses[0].ContainerID))
}

func TestLosingANode(t *testing.T) {
	e := shared(t)
	e.apply(watcherOn("node-1") + balancerFor("web") + `
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: nginx, image: "nginx:test"}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [node-1]}]}]`)
	awaitWeb := func(notOn string) (pod corev1.Pod) {
		eventually(t, "a Ready pod", func() error {
			list, err := e.client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{LabelSelector: "app=web"})
			i := slices.IndexFunc(list.Items, func(p corev1.Pod) bool { return podfacts.Ready(&p) && p.Spec.NodeName != notOn })
			if i >= 0 {
				pod = list.Items[i]
			}
			return errors.Join(err, same(i >= 0, true))
		})
		return pod
	}
	first := awaitWeb("")
	lost := first.Spec.NodeName
	_, watcher := e.awaitBalancer("watcher")
	serves(t, watcher, first.Name)

	e.skiff("kill", lost)
	defer e.Up()
	if _, err := e.sh("watcher", "timeout 1 wget -qO- "+first.Status.PodIP); err == nil {
		t.Error("the pod has outlived its node")
	}
	serves(t, watcher, awaitWeb(lost).Name)

	e.skiff("start", lost)
	e.apply(nginxOn(lost, "after"))
	e.prints("watcher", "timeout 5 wget -qO- "+e.awaitReady("after").Status.PodIP, "after")
	e.kubectl("wait", "--for=delete", "pod/"+first.Name, "--timeout=90s")
}

// traces lists what a cluster could leave on the machine. Cgroups are the whole machine's,
// so only those with the cluster's mark count.
func traces(t *testing.T, mark string) string {
	t.Helper()
	out, err := skifftest.Output(exec.Command("sh", "-c", `
		grep -ls "$0" /proc/[0-9]*/cgroup; find /sys/fs/cgroup -type d -name "$0*" -prune
		ps -eo pid,args | grep -E '[s]kiff (box|network)|[s]lirp4netns'
		cat /proc/self/mounts /proc/sys/net/ipv4/ip_forward; ip -o link; ip route; nft list ruleset`, mark))
	must(t, err)
	return out
}

func TestDeleteLeavesNothing(t *testing.T) {
	before := traces(t, "no cluster's mark")
	e := start(t, skifftest.Options{Nodes: 1, Members: 1, Replicas: 1})
	var mark string
	for _, word := range strings.FieldsFunc(traces(t, "no cluster's mark"), func(r rune) bool { return strings.ContainsRune(" @\n", r) }) {
		if strings.HasPrefix(word, "skiff-") && !strings.Contains(before, word) {
			mark = word // the name of its link, which starts those of its cgroups
		}
	}
	e.skiff("node", "add")
	e.loadImages()
	e.apply(nginxOn("node-1", "web") + nginxOn("node-2", "other"))
	e.prints("web", "timeout 5 wget -qO- "+e.awaitReady("other").Status.PodIP, "other")
	if during := traces(t, mark); mark == "" || !strings.Contains(during, mark+"-node-2") || !strings.Contains(during, "/cgroup\n") {
		t.Fatalf("the running cluster %q does not show in:\n%s", mark, during)
	}

	e.skiff("node", "remove", "node-2")
	must(t, same(strings.Contains(traces(t, mark), mark+"-node-2"), false))
	e.skiff("down")
	must(t, same(traces(t, mark), before))
	e.skiff("up")
	e.prints("web", "timeout 5 wget -qO- localhost", "web")
	e.skiff("delete")
	must(t, same(traces(t, mark), before))
}

func TestLoadImage(t *testing.T) {
	e := shared(t)
	zipped := filepath.Join(t.TempDir(), "nginx.tar.gz")
	must(t, exec.Command("sh", "-c", `gzip -1 <"$SKIFF_TEST_IMAGES/nginx.tar" >"$0"`, zipped).Run())
	must(t, same(e.skiff("load", "image", zipped), "Loaded "+zipped+" on 3 nodes."))
	must(t, os.Truncate(zipped, 1<<20))
	if out, err := skifftest.Output(e.Command("load", "image", zipped)); err == nil || !strings.Contains(err.Error(), "unexpected EOF") {
		t.Errorf("for half an archive, got %q, %v", out, err)
	}
}

func TestNodesUseAnAPIServerThatIsAddedLater(t *testing.T) {
	e := start(t, skifftest.Options{Nodes: 1, Members: 1, Replicas: 1})
	e.skiff("member", "add")
	e.skiff("member", "add")
	eventually(t, "the nodelet to hear of them", func() error {
		return same(strings.Contains(e.Log("nodelet-1"), strings.TrimPrefix(e.Process("apiserver-3").GRPC, "127.0.0.1")), true)
	})
	e.Kill("apiserver-1")
	eventually(t, "a new pod", func() error {
		_, err := e.tryKubectl(nginxOn("node-1", "web")+balancerFor("web"), "apply", "-f", "-")
		return err
	})
	_, balancer := e.awaitBalancer("web")
	serves(t, balancer, "web")
}

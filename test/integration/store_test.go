package integration

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/skifftest"
)

func (e *env) putConfigMap(name string, size int) (*corev1.ConfigMap, error) {
	return e.client.CoreV1().ConfigMaps(e.ns).Create(e.ctx,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"filler": strings.Repeat("x", size)}}, metav1.CreateOptions{})
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestClusterRunsOnAFolderOfFormat1(t *testing.T) { runOnFixture(t, "format-1.tar.gz") }
func TestClusterRunsOnAFolderOfFormat2(t *testing.T) { runOnFixture(t, "format-2.tar.gz") }

func runOnFixture(t *testing.T, archive string) {
	e := start(t, skifftest.Options{Members: 1, Nodes: 1, Replicas: 1})
	e.Down()
	dir := e.DataDir("apiserver-1")
	must(t, os.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o700))
	must(t, exec.Command("tar", "-xzf", "../../internal/store/testdata/"+archive, "-C", dir).Run())
	e.Up()
	e.ns = "kept"
	got := e.kubectl("get", "configmap/settings", "secret/password", "service/web", "boat/dinghy", "deployment/web", "-o",
		"jsonpath={range .items[*]}{.data.colour}{.data.word}{.spec.clusterIP}{.oars}{.spec.replicas} {end}")
	if want := "teal c3dvcmRmaXNo 10.96.0.77 2 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err := e.tryKubectl("", "get", "configmap", "doomed")
	wantRefusal(t, err, "not found")
	_, err = e.tryKubectl("", "create", "service", "clusterip", "rival", "--clusterip=10.96.0.77", "--tcp=80")
	wantRefusal(t, err, "already allocated")
	e.kubectl("scale", "deployment/web", "--replicas=3")
	e.kubectl("rollout", "status", "deployment/web", "--timeout=60s")
}

func TestFullStoreRecoversByItself(t *testing.T) {
	e := start(t, skifftest.Options{Nodes: 1, Replicas: 1, Flags: map[string]map[string]string{"apiserver": {"quota-bytes": "2000000"}}})
	e.kubectl("create", "deployment", "web", "--image=nginx", "--replicas=2")
	e.kubectl("rollout", "status", "deployment/web", "--timeout=60s")
	var err error
	for i := 0; err == nil && i < 20; i++ {
		_, err = e.putConfigMap(fmt.Sprint("big-", i), 500_000)
	}
	wantRefusal(t, err, "the store is full")

	e.KillAll()
	e.Up() // which needs elections and heartbeats
	_, err = e.putConfigMap("small", 1)
	wantRefusal(t, err, "the store is full")
	e.kubectl("get", "configmap", "big-0")
	// This takes updates, and the work of controllers and a nodelet.
	e.kubectl("delete", "deployment", "web", "--cascade=foreground", "--timeout=60s")
	e.kubectl("delete", "namespace", e.ns, "--timeout=60s")
	e.ns = metav1.NamespaceDefault
	e.kubectl("create", "deployment", "web", "--image=nginx")
	e.kubectl("rollout", "status", "deployment/web", "--timeout=60s")
}

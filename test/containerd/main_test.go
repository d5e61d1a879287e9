//go:build containerd

// Package containerd tests real pods on three real nodes: see `make test-containerd`.
//
// The tests run under sealed.sh, and play a user whose machine has no route out. They
// share one cluster, which has the images busybox:test and nginx:test, and each has a
// namespace. A test that breaks something mends it, and does not run in parallel.
package containerd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

// patience is how long a condition may take to come about, on a loaded machine.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == asUDPServer {
		log.Fatal(serveUDP())
	}
	if os.Getenv("SKIFF_TEST_SEALED") == "" {
		fmt.Fprintln(os.Stderr, "These tests make links and routes, so they run only under sealed.sh: use `make test-containerd`.")
		os.Exit(1)
	}
	m.Run()
	if sharedCluster != nil {
		if err := sharedCluster.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

var (
	sharedCluster *skifftest.Cluster
	launchShared  = sync.OnceValue(func() (err error) {
		sharedCluster, err = skifftest.Launch(context.Background(), skifftest.Options{Runtime: "containerd", Replicas: 1})
		return err
	})
	loadShared sync.Once
)

// env is a test's cluster, with the administrator's client and a namespace of its own.
type env struct {
	*skifftest.Cluster
	t      *testing.T
	ctx    context.Context
	client *kubernetes.Clientset
	ns     string
}

// shared gives the test a new namespace in the cluster that other tests use too.
func shared(t *testing.T) *env {
	t.Helper()
	must(t, launchShared())
	e := newEnv(t, sharedCluster.For(t))
	loadShared.Do(e.loadImages)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = e.client.CoreV1().Namespaces().Delete(ctx, e.ns, metav1.DeleteOptions{})
	})
	return e
}

// start gives the test a cluster of real nodes to itself.
func start(t *testing.T, options skifftest.Options) *env {
	t.Helper()
	options.Runtime = "containerd"
	e := newEnv(t, skifftest.Start(t, options))
	e.loadImages()
	return e
}

func newEnv(t *testing.T, cluster *skifftest.Cluster) *env {
	t.Helper()
	e := &env{Cluster: cluster, t: t, ctx: t.Context(), client: kubernetes.NewForConfigOrDie(cluster.Config())}
	eventually(t, "a namespace for the test", func() error {
		namespace, err := e.client.CoreV1().Namespaces().Create(e.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
		e.ns = namespace.Name
		return err
	})
	return e
}

func (e *env) loadImages() {
	e.t.Helper()
	images := os.Getenv("SKIFF_TEST_IMAGES")
	e.skiff("load", "image", filepath.Join(images, "busybox.tar"), filepath.Join(images, "nginx.tar"))
}

func (e *env) skiff(args ...string) string {
	e.t.Helper()
	out, err := skifftest.Output(e.Command(args...))
	must(e.t, err)
	return out
}

// kubectl runs the built-in kubectl in the test's namespace, and returns what it printed.
func (e *env) kubectl(args ...string) string {
	e.t.Helper()
	return e.skiff(append([]string{"kubectl", "--namespace", e.ns}, args...)...)
}

// tryKubectl is kubectl with input, for commands that may fail.
func (e *env) tryKubectl(stdin string, args ...string) (string, error) {
	return e.Kubectl(stdin, append([]string{"--namespace", e.ns}, args...)...)
}

// apply gives kubectl a manifest.
func (e *env) apply(manifest string) {
	e.t.Helper()
	_, err := e.tryKubectl(manifest, "apply", "-f", "-")
	must(e.t, err)
}

// sh runs a script in a pod, and returns what it printed.
func (e *env) sh(pod, script string) (string, error) {
	return e.tryKubectl("", "exec", pod, "--", "sh", "-c", script)
}

// prints waits until a script in a pod succeeds, and prints want.
func (e *env) prints(pod, script, want string) {
	e.t.Helper()
	eventually(e.t, script, func() error {
		got, err := e.sh(pod, script)
		return errors.Join(err, same(got, want))
	})
}

// awaitPod returns a pod once check passes it.
func (e *env) awaitPod(name string, check func(*corev1.Pod) bool) (pod *corev1.Pod) {
	e.t.Helper()
	eventually(e.t, "pod "+name, func() (err error) {
		if pod, err = e.client.CoreV1().Pods(e.ns).Get(e.ctx, name, metav1.GetOptions{}); err == nil && !check(pod) {
			err = fmt.Errorf("its status is %+v", pod.Status)
		}
		return err
	})
	return pod
}

// awaitReady returns a pod once it is Ready.
func (e *env) awaitReady(name string) *corev1.Pod {
	e.t.Helper()
	return e.awaitPod(name, podfacts.Ready)
}

// fetch gets a page from the user's machine, on a new connection.
func fetch(address string) (string, error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(page)), errors.Join(err, same(response.StatusCode, http.StatusOK))
}

// serves waits until the user's machine gets that page.
func serves(t *testing.T, address, want string) {
	t.Helper()
	eventually(t, "a page from "+address, func() error {
		got, err := fetch(address)
		return errors.Join(err, same(got, want))
	})
}

func same[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %#v, want %#v", got, want)
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	skifftest.Eventually(t, patience, what, check)
}

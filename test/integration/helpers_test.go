package integration

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/skiff-k8s/skiff/skifftest"
)

// patience is how long a condition may take to come about, on a loaded machine.
const patience = 60 * time.Second

// env is a test's cluster, with the administrator's client and a namespace of its own.
type env struct {
	*skifftest.Cluster
	t      *testing.T
	ctx    context.Context
	client *kubernetes.Clientset
	ns     string
}

// start gives the test a cluster to itself.
func start(t *testing.T, options skifftest.Options) *env {
	t.Helper()
	return newEnv(t, skifftest.Start(t, options))
}

// shared gives the test a new namespace in a default cluster that other tests use too.
func shared(t *testing.T) *env {
	t.Helper()
	must(t, launchShared())
	e := newEnv(t, sharedCluster.For(t))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = e.client.CoreV1().Namespaces().Delete(ctx, e.ns, metav1.DeleteOptions{})
	})
	return e
}

func newEnv(t *testing.T, cluster *skifftest.Cluster) *env {
	t.Helper()
	e := &env{Cluster: cluster, t: t, ctx: t.Context(), client: clientset(t, cluster.Config())}
	eventually(t, "a namespace for the test", func() error {
		namespace, err := e.client.CoreV1().Namespaces().Create(e.ctx,
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
		if err == nil {
			e.ns = namespace.Name
		}
		return err
	})
	return e
}

func clientset(t testing.TB, config *rest.Config) *kubernetes.Clientset {
	t.Helper()
	client, err := kubernetes.NewForConfig(config)
	must(t, err)
	return client
}

// kubectl runs the built-in kubectl in the test's namespace, and returns what it printed.
func (e *env) kubectl(args ...string) string {
	e.t.Helper()
	out, err := e.tryKubectl("", args...)
	must(e.t, err)
	return out
}

// tryKubectl is kubectl with input, for commands that may fail. The error holds kubectl's message.
func (e *env) tryKubectl(stdin string, args ...string) (string, error) {
	return e.Kubectl(stdin, append([]string{"--namespace", e.ns}, args...)...)
}

// apply gives kubectl a manifest.
func (e *env) apply(manifest string) {
	e.t.Helper()
	_, err := e.tryKubectl(manifest, "apply", "-f", "-")
	must(e.t, err)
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

// throughout fails if check returns an error at any time in the period.
func throughout(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for began := time.Now(); time.Since(began) < period; time.Sleep(50 * time.Millisecond) {
		if err := check(); err != nil {
			t.Fatalf("%s, but after %s: %v", what, time.Since(began).Round(time.Millisecond), err)
		}
	}
}

package bench

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

// BenchmarkNodeLoss times a killed nodelet's Deployment pods until they are Ready on
// other nodes, with default settings. Run it with -benchtime=1x.
func BenchmarkNodeLoss(b *testing.B) {
	const replicas, target = 30, 12 * time.Second
	cluster := skifftest.Start(b, skifftest.Options{})
	kubectl := func(args ...string) {
		b.Helper()
		if out, err := cluster.Command(append([]string{"kubectl"}, args...)...).CombinedOutput(); err != nil {
			b.Fatalf("kubectl %v: %v: %s", args, err, out)
		}
	}
	pods := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Pods(metav1.NamespaceDefault)
	ready := func(fields string) (count int) {
		list, err := pods.List(b.Context(), metav1.ListOptions{FieldSelector: fields})
		if err != nil {
			b.Fatal(err)
		}
		for i := range list.Items {
			if podfacts.Ready(&list.Items[i]) {
				count++
			}
		}
		return count
	}
	awaitAllReady := func(fields string) {
		began := time.Now()
		for ready(fields) != replicas {
			if time.Sleep(20 * time.Millisecond); time.Since(began) > time.Minute {
				b.Fatalf("only %d of %d pods are Ready", ready(fields), replicas)
			}
		}
	}

	var slowest time.Duration
	for b.Loop() {
		b.StopTimer()
		kubectl("create", "deployment", "web", "--image", "example.test/web", "--replicas", fmt.Sprint(replicas))
		if awaitAllReady(""); ready("spec.nodeName=node-1") == 0 {
			b.Fatal("node-1 has no pods to lose")
		}
		b.StartTimer()
		began := time.Now()
		cluster.Kill("nodelet-1")
		awaitAllReady("spec.nodeName!=node-1")
		slowest = max(slowest, time.Since(began))
		b.StopTimer()
		cluster.Start("nodelet-1")
		kubectl("delete", "deployment", "web", "--cascade=foreground")
		b.StartTimer()
	}
	if b.ReportMetric(slowest.Seconds(), "s-slowest"); slowest > target {
		b.Errorf("recovery took %s, and the target is %s", slowest, target)
	}
}

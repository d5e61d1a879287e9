package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/skiff-k8s/skiff/skifftest"
)

var (
	scaleNodes = flag.Int("nodes", 5000, "nodes in BenchmarkScale")
	scalePods  = flag.Int("pods", 100_000, "pods in BenchmarkScale")
)

// BenchmarkScale fills a large cluster as fast as it will go, which saturates the CPU, and
// counts the timers that misfire meanwhile. It then times takeovers at that size. Linux only.
func BenchmarkScale(b *testing.B) {
	const replicas = 100
	cluster := skifftest.Start(b, skifftest.Options{Nodes: *scaleNodes})
	config := cluster.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	clients := kubernetes.NewForConfigOrDie(config)
	termsBefore := sumOfTerms(cluster)

	took := deploy(b, clients, "app", *scalePods/replicas, replicas)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(*scalePods)/took.Seconds(), "pods/s")
	mib, cpu := usage(b, cluster)
	b.ReportMetric(mib, "filled-MiB")

	// Idle is the first five seconds that are no busier than the five before.
	for last, peak := 1e9, mib; ; {
		time.Sleep(5 * time.Second)
		before := cpu
		mib, cpu = usage(b, cluster)
		peak = max(peak, mib)
		if cores := (cpu - before) / 5; cores > 0.5 || cores < last*0.9 {
			last = cores
		} else {
			b.ReportMetric(cores, "idle-cores")
			b.ReportMetric(peak, "most-MiB")
			break
		}
	}
	b.ReportMetric(float64(sumOfTerms(cluster)-termsBefore), "elections")
	silent, err := clients.CoreV1().Events("").List(b.Context(), metav1.ListOptions{FieldSelector: "reason=NodeNotReady"})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(len(silent.Items)), "NotReady-events")

	for _, role := range []string{"scheduler", "controller-manager"} {
		leader := cluster.Leader(role)
		began := time.Now()
		cluster.Kill(leader)
		deploy(b, clients, role, 1, 1)
		b.ReportMetric(time.Since(began).Seconds(), role+"-takeover-s")
	}
	victim := cluster.Kill("apiserver/leader")
	began := time.Now()
	cluster.Start(victim)
	direct := kubernetes.NewForConfigOrDie(cluster.ConfigFor(victim)).CoreV1().Pods(metav1.NamespaceDefault)
	for _, err := direct.List(b.Context(), metav1.ListOptions{Limit: 1}); err != nil; _, err = direct.List(b.Context(), metav1.ListOptions{Limit: 1}) {
		if time.Sleep(50 * time.Millisecond); time.Since(began) > 5*time.Minute {
			b.Fatal(err)
		}
	}
	b.ReportMetric(time.Since(began).Seconds(), "apiserver-restart-s")
}

// deploy creates Deployments, and times them until all are available.
func deploy(b *testing.B, clients *kubernetes.Clientset, prefix string, count int, replicas int32) time.Duration {
	ctx, cancel := context.WithTimeout(b.Context(), 20*time.Minute)
	defer cancel()
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1 + 8)
	group.Go(func() error {
		available := map[string]bool{}
		source := cache.NewFilteredListWatchFromClient(clients.AppsV1().RESTClient(), "deployments", metav1.NamespaceDefault,
			func(o *metav1.ListOptions) { o.LabelSelector = "set=" + prefix })
		_, err := watchtools.UntilWithSync(ctx, source, &appsv1.Deployment{}, nil, func(event watch.Event) (bool, error) {
			if d := event.Object.(*appsv1.Deployment); d.Status.AvailableReplicas == replicas {
				available[d.Name] = true
			}
			return len(available) == count, nil
		})
		return err
	})
	for i := range count {
		labels := map[string]string{"app": fmt.Sprint(prefix, "-", i)}
		group.Go(func() error {
			_, err := clients.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{
				ObjectMeta: metav1.ObjectMeta{Name: labels["app"], Labels: map[string]string{"set": prefix}},
				Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "nginx:1.27-alpine"}}},
				}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return time.Since(began)
}

// sumOfTerms rises by one at each election, of Raft or of a lease.
func sumOfTerms(cluster *skifftest.Cluster) (sum uint64) {
	terms := map[string]uint64{}
	for _, p := range cluster.Status().Processes {
		terms[string(p.Role)] = max(terms[string(p.Role)], p.Term)
	}
	for _, term := range terms {
		sum += term
	}
	return sum
}

// usage sums the proportional memory and the CPU seconds of all the cluster's processes.
func usage(b *testing.B, cluster *skifftest.Cluster) (mib, cpu float64) {
	number := func(pid int, file, after string, position int) float64 {
		content, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/", file))
		if err != nil {
			b.Fatal(err)
		}
		_, rest, _ := strings.Cut(string(content), after)
		value, _ := strconv.ParseFloat(strings.Fields(rest)[position], 64)
		return value
	}
	for _, p := range cluster.Status().Processes {
		mib += number(p.PID, "smaps_rollup", "\nPss:", 0) / 1024
		cpu += (number(p.PID, "stat", ") ", 11) + number(p.PID, "stat", ") ", 12)) / 100
	}
	return mib, cpu
}

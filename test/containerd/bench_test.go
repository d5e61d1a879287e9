//go:build containerd

package containerd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/skifftest"
)

// BenchmarkPodStart times pods from created to Ready, and in turn with them the three
// bare CRI calls that start a pod, on the same containerd.
func BenchmarkPodStart(b *testing.B) {
	cluster := skifftest.Start(b, skifftest.Options{Runtime: "containerd", Nodes: 1})
	_, err := skifftest.Output(cluster.Command("load", "image", filepath.Join(os.Getenv("SKIFF_TEST_IMAGES"), "nginx.tar")))
	must(b, err)
	conn, err := grpc.NewClient("unix:"+filepath.Join(cluster.DataDir("node-1"), "run/containerd.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(b, err)
	defer conn.Close()
	race := startRace{b.Context(), kubernetes.NewForConfigOrDie(cluster.Config()), runtimev1.NewRuntimeServiceClient(conn)}
	race.throughSkiff(b, 1) // which unpacks the image

	for _, count := range []int{1, 30} {
		b.Run(fmt.Sprint("pods=", count), func(b *testing.B) {
			var bare, whole time.Duration
			for b.Loop() {
				bare += race.bare(b, count)
				whole += race.throughSkiff(b, count)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bare.Seconds()*1000/float64(b.N), "bare-ms")
			b.ReportMetric(whole.Seconds()*1000/float64(b.N), "skiff-ms")
			b.ReportMetric(float64(whole)/float64(bare), "x-bare")
		})
	}
}

// startRace has both ways to start pods. Each removes its pods, untimed, before it returns.
type startRace struct {
	ctx    context.Context
	client *kubernetes.Clientset
	cri    runtimev1.RuntimeServiceClient
}

func atOnce(b *testing.B, count int, do func(i int) error) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() {
			if err := do(i); err != nil {
				b.Error(err)
			}
		})
	}
	if all.Wait(); b.Failed() {
		b.FailNow()
	}
}

func (r startRace) bare(b *testing.B, count int) time.Duration {
	began, ids := time.Now(), make([]string, count)
	atOnce(b, count, func(i int) error {
		name := fmt.Sprint("bare-", i)
		config := &runtimev1.PodSandboxConfig{Metadata: &runtimev1.PodSandboxMetadata{Name: name, Namespace: name, Uid: name}, Linux: &runtimev1.LinuxPodSandboxConfig{}}
		sandbox, err := r.cri.RunPodSandbox(r.ctx, &runtimev1.RunPodSandboxRequest{Config: config})
		if err != nil {
			return err
		}
		ids[i] = sandbox.PodSandboxId
		container, err := r.cri.CreateContainer(r.ctx, &runtimev1.CreateContainerRequest{PodSandboxId: ids[i], SandboxConfig: config, Config: &runtimev1.ContainerConfig{
			Metadata: &runtimev1.ContainerMetadata{Name: "main"}, Image: &runtimev1.ImageSpec{Image: "nginx:test"},
		}})
		if err == nil {
			_, err = r.cri.StartContainer(r.ctx, &runtimev1.StartContainerRequest{ContainerId: container.ContainerId})
		}
		return err
	})
	took := time.Since(began)
	atOnce(b, count, func(i int) error {
		_, err := r.cri.RemovePodSandbox(r.ctx, &runtimev1.RemovePodSandboxRequest{PodSandboxId: ids[i]})
		return err
	})
	return took
}

func (r startRace) throughSkiff(b *testing.B, count int) time.Duration {
	pods := r.client.CoreV1().Pods(metav1.NamespaceDefault)
	changes, err := pods.Watch(r.ctx, metav1.ListOptions{TimeoutSeconds: new(int64(patience / time.Second))})
	must(b, err)
	defer changes.Stop()
	began := time.Now()
	atOnce(b, count, func(int) error {
		_, err := pods.Create(r.ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "timed-"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "nginx:test"}}, TerminationGracePeriodSeconds: new(int64(1))},
		}, metav1.CreateOptions{})
		return err
	})
	for ready := map[string]bool{}; len(ready) < count; {
		pod, isPod := (<-changes.ResultChan()).Object.(*corev1.Pod)
		if !isPod {
			b.Fatalf("the watch ended with %d of %d pods Ready", len(ready), count)
		} else if podfacts.Ready(pod) && pod.DeletionTimestamp == nil {
			ready[pod.Name] = true
		}
	}
	took := time.Since(began)
	must(b, pods.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	eventually(b, "the sandboxes to go", func() error {
		left, err := r.cri.ListPodSandbox(r.ctx, &runtimev1.ListPodSandboxRequest{})
		if err == nil {
			err = same(len(left.Items), 0)
		}
		return err
	})
	return took
}

package scheduler

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
)

func ownedBy(name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: "ReplicaSet", UID: types.UID(name), Controller: new(true)}}
}

// BenchmarkDecision times Decide and Assume for one more replica, among Deployments of 30.
func BenchmarkDecision(b *testing.B) {
	const selector = "labelSelector: {matchLabels: {app: %[1]s}}"
	const constrained = "affinity: {podAntiAffinity: {" + required + ": [{topologyKey: kubernetes.io/hostname, " + selector + "}]}}, " +
		"topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + selector + "}]"
	for _, kind := range []struct{ name, spec string }{{"plain", "hostname: %s"}, {"constrained", constrained}} {
		for _, size := range []struct{ nodes, pods int }{{100, 300}, {100, 9000}, {5000, 300}, {5000, 99_990}} {
			b.Run(fmt.Sprintf("%s/nodes=%d/pods=%d", kind.name, size.nodes, size.pods), func(b *testing.B) {
				model := placement.NewModel()
				for i := range size.nodes {
					model.SetNode(newNode(b, fmt.Sprint("n", i), fmt.Sprint("z", i%3), 32, ""))
				}
				place := func(pod *placement.Pod) {
					choice, failure := model.Decide(pod)
					if failure != nil {
						b.Fatal(failure.Message)
					}
					model.Assume(pod, choice)
				}
				var template *corev1.Pod
				var last *placement.Pod
				for i := range size.pods {
					if app := fmt.Sprint("app", i); i%30 == 0 {
						template = newPod(b, app, "10m", fmt.Sprintf(kind.spec, app))
						template.OwnerReferences = ownedBy(app)
						placement.Trim(template)
					}
					pod := *template
					pod.UID = types.UID(fmt.Sprint(i))
					model.SetPod(&pod)
					last = model.Pod(pod.UID)
					place(last)
				}
				b.ReportAllocs()
				for b.Loop() {
					model.Release(last)
					place(last)
				}
			})
		}
	}
}

// BenchmarkPreemption times a decision on full nodes, each with one pod of top priority and twenty of none.
func BenchmarkPreemption(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		model := placement.NewModel()
		set := func(template *corev1.Pod, uid, node string) *placement.Pod {
			pod := *template
			pod.UID, pod.Spec.NodeName, pod.OwnerReferences = types.UID(uid), node, ownedBy(pod.Name)
			model.SetPod(&pod)
			return model.Pod(pod.UID)
		}
		guard, low := newPod(b, "guard", "1", "priority: 1000"), newPod(b, "low", "1550m", "")
		for i := range nodes {
			name := fmt.Sprint("n", i)
			model.SetNode(newNode(b, name, fmt.Sprint("z", i%3), 32, ""))
			set(guard, name, name)
			for j := range 20 {
				set(low, fmt.Sprint(name, "-", j), name)
			}
		}
		for _, kind := range []struct {
			name, cpu string
			victims   int
		}{{"in-vain", "32", 0}, {"one-victim", "1550m", 1}} {
			b.Run(fmt.Sprintf("%s/nodes=%d", kind.name, nodes), func(b *testing.B) {
				pod := set(newPod(b, kind.name, kind.cpu, "priority: 100"), kind.name, "")
				for b.Loop() {
					if _, failure := model.Decide(pod); failure == nil || len(failure.Victims) != kind.victims {
						b.Fatalf("the failure is %+v, want %d victims", failure, kind.victims)
					}
				}
			})
		}
	}
}

package replicaset

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var now = time.Unix(10_000, 0)

func podOn(node string, phase corev1.PodPhase, readyFor time.Duration) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: phase}}
	if readyFor > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-readyFor))}}
	}
	return pod
}

func TestDeletionOrder(t *testing.T) {
	costing := func(cost string, pod *corev1.Pod) *corev1.Pod {
		pod.Annotations = map[string]string{corev1.PodDeletionCost: cost}
		return pod
	}
	restarted, younger := podOn("i", corev1.PodRunning, time.Hour), podOn("j", corev1.PodRunning, time.Hour)
	restarted.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 2}}
	younger.CreationTimestamp = metav1.NewTime(now)
	want := []*corev1.Pod{
		podOn("", corev1.PodPending, 0),
		podOn("a", corev1.PodPending, 0),
		podOn("b", corev1.PodUnknown, 0),
		podOn("c", corev1.PodRunning, 0),
		costing("9", podOn("d", corev1.PodRunning, time.Second)), // ready, but not available
		costing("-5", podOn("e", corev1.PodRunning, time.Hour)),
		podOn("crowded", corev1.PodRunning, time.Hour),
		podOn("h", corev1.PodRunning, time.Minute),
		restarted,
		younger,
		podOn("k", corev1.PodRunning, time.Hour),
		costing("1", podOn("l", corev1.PodRunning, time.Minute)),
	}
	pods := slices.Clone(want)
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	sortForDeletion(pods, map[string]int{"crowded": 1}, 10, now)
	for i := range want {
		if pods[i] != want[i] {
			t.Errorf("place %d: got the pod on %q, want that on %q", i, pods[i].Spec.NodeName, want[i].Spec.NodeName)
		}
	}
}

func TestScalingDownEvensOutTheNodes(t *testing.T) {
	var pods []*corev1.Pod
	for i, node := range "aaaabbbc" {
		pods = append(pods, podOn(string(node), corev1.PodRunning, time.Hour))
		pods[i].Name = strconv.Itoa(i)
	}
	sortForDeletion(pods, map[string]int{}, 0, now)
	left := ""
	for _, pod := range pods[5:] {
		left += pod.Spec.NodeName
	}
	if left != "abc" {
		t.Errorf("the last three are on %s, want one on each node", left)
	}
}

package replicaset

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// stage is how far a pod has come. Deleting one that has come less far loses less.
type stage int

const (
	unscheduled stage = iota
	pending
	unknown
	running
	ready
	available
)

// candidate is a pod with the facts that rank it, in the order of their weight.
type candidate struct {
	pod   *corev1.Pod
	stage stage
	cost  int
	// crowd is how many related pods on its node would outlast it.
	crowd      int
	readySince time.Time
	restarts   int32
}

// sortForDeletion puts first the pods that will be missed least. Available pods come
// last whatever their cost, which a rollout's maxUnavailable relies on. neighbours
// counts the related pods on each node, and is used up.
func sortForDeletion(pods []*corev1.Pod, neighbours map[string]int, minReadySeconds int32, now time.Time) {
	candidates := make([]candidate, len(pods))
	for i, pod := range pods {
		c := candidate{pod: pod, stage: stageOf(pod, minReadySeconds, now)}
		if cost, set := pod.Annotations[corev1.PodDeletionCost]; set {
			c.cost, _ = strconv.Atoi(cost) // The apiserver has checked it.
		}
		c.readySince, _ = podfacts.ReadySince(pod)
		for j := range pod.Status.ContainerStatuses {
			c.restarts = max(c.restarts, pod.Status.ContainerStatuses[j].RestartCount)
		}
		candidates[i] = c
	}
	slices.SortFunc(candidates, compareCandidates)
	for i := len(candidates) - 1; i >= 0; i-- {
		node := candidates[i].pod.Spec.NodeName
		candidates[i].crowd = neighbours[node]
		neighbours[node]++
	}
	slices.SortFunc(candidates, compareCandidates)
	for i, c := range candidates {
		pods[i] = c.pod
	}
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		cmp.Compare(a.stage, b.stage),
		cmp.Compare(a.cost, b.cost),
		cmp.Compare(b.crowd, a.crowd),
		b.readySince.Compare(a.readySince),
		cmp.Compare(b.restarts, a.restarts),
		b.pod.CreationTimestamp.Compare(a.pod.CreationTimestamp.Time),
		cmp.Compare(a.pod.Name, b.pod.Name),
	)
}

func stageOf(pod *corev1.Pod, minReadySeconds int32, now time.Time) stage {
	switch readiness := owned.ReadinessOf(pod); {
	case owned.NewProbation(minReadySeconds, now).Available(readiness):
		return available
	case readiness.Ready:
		return ready
	case pod.Spec.NodeName == "":
		return unscheduled
	case pod.Status.Phase == corev1.PodRunning:
		return running
	case pod.Status.Phase == corev1.PodUnknown:
		return unknown
	}
	return pending
}

package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

func podColumns() []Column[*corev1.Pod] {
	return columns(
		text("Ready", "How many of the pod's containers are ready.", podReadiness),
		text("Status", "What the pod is doing, or what keeps it from running.", podState),
		timed("Restarts", "How often its containers were restarted, and when last.", podRestarts),
		wide(text("IP", "The pod's address.", func(pod *corev1.Pod) string { return cmp.Or(pod.Status.PodIP, none) })),
		wide(text("Node", "The node that the pod is bound to.", func(pod *corev1.Pod) string { return cmp.Or(pod.Spec.NodeName, none) })),
		wide(text("Nominated Node", "The node where room is being made for it.", func(pod *corev1.Pod) string {
			return cmp.Or(pod.Status.NominatedNodeName, none)
		})),
		wide(text("Readiness Gates", "How many of its readiness gates are open.", podOpenGates)),
	)
}

// podCondition returns the condition of this type, or an empty one.
func podCondition(pod *corev1.Pod, wanted corev1.PodConditionType) corev1.PodCondition {
	return ptr.Deref(podfacts.Condition(&pod.Status, wanted), corev1.PodCondition{})
}

func isSidecar(c corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func namesSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && isSidecar(c) })
}

// blockingInit returns the index of the init container that the pod waits for, or -1.
func blockingInit(pod *corev1.Pod) int {
	return slices.IndexFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
		succeeded := s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
		return !succeeded && (!ptr.Deref(s.Started, false) || !namesSidecar(pod, s.Name))
	})
}

func podInitialized(pod *corev1.Pod) bool {
	return blockingInit(pod) < 0 || podCondition(pod, corev1.PodInitialized).Status == corev1.ConditionTrue
}

// lastingStatuses are those of the containers that run for the pod's whole life.
func lastingStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	sidecars := slices.DeleteFunc(slices.Clone(pod.Status.InitContainerStatuses), func(s corev1.ContainerStatus) bool { return !namesSidecar(pod, s.Name) })
	return append(sidecars, pod.Status.ContainerStatuses...)
}

func isServing(s corev1.ContainerStatus) bool { return s.Ready && s.State.Running != nil }

func podReadiness(pod *corev1.Pod) string {
	ready, total := 0, len(pod.Spec.Containers)
	for _, container := range pod.Spec.InitContainers {
		if isSidecar(container) {
			total++
		}
	}
	for _, status := range lastingStatuses(pod) {
		if isServing(status) {
			ready++
		}
	}
	return ratio(ready, total)
}

func podState(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil && pod.Status.Reason == "NodeLost":
		return "Unknown"
	case podfacts.Terminating(pod):
		return "Terminating"
	case podCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonSchedulingGated:
		return corev1.PodReasonSchedulingGated
	}
	state := cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	if i := blockingInit(pod); i >= 0 {
		why := whyNotRunning(pod.Status.InitContainerStatuses[i].State)
		if why == "" || why == "PodInitializing" {
			why = ratio(i, len(pod.Spec.InitContainers))
		}
		state = "Init:" + why
	}
	if !podInitialized(pod) {
		return state
	}
	return cmp.Or(containersState(pod), state)
}

// containersState is the first reason why a container is not running, if there is one.
// One that completed does not speak for others that still run or that failed.
func containersState(pod *corev1.Pod) string {
	var first, failure string
	for _, status := range pod.Status.ContainerStatuses {
		why := whyNotRunning(status.State)
		first = cmp.Or(first, why)
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			failure = cmp.Or(failure, why)
		}
	}
	serving := slices.ContainsFunc(pod.Status.ContainerStatuses, isServing)
	switch {
	case first != "Completed":
		return first
	case serving && podfacts.Ready(pod):
		return "Running"
	case serving:
		return cmp.Or(failure, "NotReady")
	default:
		return cmp.Or(failure, first)
	}
}

func whyNotRunning(state corev1.ContainerState) string {
	switch ended := state.Terminated; {
	case state.Waiting != nil:
		return state.Waiting.Reason
	case ended == nil:
		return ""
	case ended.Reason != "":
		return ended.Reason
	case ended.Signal != 0:
		return fmt.Sprintf("Signal:%d", ended.Signal)
	default:
		return fmt.Sprintf("ExitCode:%d", ended.ExitCode)
	}
}

func podRestarts(pod *corev1.Pod, now time.Time) string {
	statuses := pod.Status.InitContainerStatuses
	if podInitialized(pod) {
		statuses = lastingStatuses(pod)
	}
	restarts, last := 0, time.Time{}
	for _, status := range statuses {
		restarts += int(status.RestartCount)
		if ended := status.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(last) {
			last = ended.FinishedAt.Time
		}
	}
	if restarts == 0 || last.IsZero() {
		return strconv.Itoa(restarts)
	}
	return fmt.Sprintf("%d (%s ago)", restarts, since(last, now))
}

func podOpenGates(pod *corev1.Pod) string {
	if len(pod.Spec.ReadinessGates) == 0 {
		return none
	}
	open := 0
	for _, gate := range pod.Spec.ReadinessGates {
		if podCondition(pod, gate.ConditionType).Status == corev1.ConditionTrue {
			open++
		}
	}
	return ratio(open, len(pod.Spec.ReadinessGates))
}

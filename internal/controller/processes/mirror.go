package processes

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/config/inventory"
)

// noScheduler keeps the scheduler away from a mirror, and marks the pod as one of ours.
const noScheduler = "process.skiff.dev"

func isMirror(pod *corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && pod.Spec.SchedulerName == noScheduler
}

func newMirror(process inventory.Process) *corev1.Pod {
	role := string(process.Role)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: process.Name,
			Labels:      map[string]string{"component": role, "tier": "control-plane"},
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: process.Name},
		},
		Spec: corev1.PodSpec{
			SchedulerName: noScheduler, PriorityClassName: "system-node-critical",
			Containers: []corev1.Container{{Name: role, Image: "skiff"}},
		},
	}
}

// mirrorStatus folds a sighting into a mirror's status. The container's ID names the last
// run that was seen, so a new leader goes on counting restarts where the last one stopped.
func mirrorStatus(pod *corev1.Pod, seen sighting, now time.Time) corev1.PodStatus {
	status, container := *pod.Status.DeepCopy(), &pod.Spec.Containers[0]
	if len(status.ContainerStatuses) == 0 {
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Image: container.Image}}
		status.Phase, status.StartTime = corev1.PodRunning, new(metav1.NewTime(now))
	}
	cs := &status.ContainerStatuses[0]
	ended := cs.State.Terminated
	if ended == nil {
		// Only a parent learns an exit code. This one is what a container runtime gives for a lost process.
		ended = &corev1.ContainerStateTerminated{Reason: "Stopped", ExitCode: 137, FinishedAt: metav1.NewTime(now), ContainerID: cs.ContainerID}
		if cs.State.Running != nil {
			ended.StartedAt = cs.State.Running.StartedAt
		}
	}
	switch seen.state {
	case running:
		if cs.ContainerID != "" && cs.ContainerID != seen.run {
			cs.RestartCount++
			cs.LastTerminationState.Terminated = ended
		}
		cs.ContainerID = seen.run
		cs.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Unix(seen.started, 0)}}
	case frozen:
		cs.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "Frozen", Message: seen.problem}}
	case stopped:
		cs.State = corev1.ContainerState{Terminated: ended}
	}
	cs.Ready, cs.Started = seen.problem == "", new(seen.state != stopped)

	ready := corev1.PodCondition{Status: corev1.ConditionTrue}
	if !cs.Ready {
		ready = corev1.PodCondition{Status: corev1.ConditionFalse, Reason: "ContainersNotReady", Message: seen.problem}
	}
	for _, ready.Type = range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		podfacts.SetCondition(&status, ready, now)
	}
	return status
}

package lifecycle

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// Recall returns what a pod's status says was last known about it: nothing for a new
// pod, and for any other what an earlier nodelet left. It is the inverse of Status, so
// a restarted nodelet that finds things as recalled has nothing to do and nothing to
// write. TestRecallInvertsStatus guards this.
func Recall(pod *corev1.Pod) Pod {
	status := &pod.Status
	p := Pod{Object: pod, Containers: make([]Container, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))}
	if status.StartTime != nil {
		p.StartedAt = status.StartTime.Time
	}
	if status.PodIP != "" {
		p.Sandbox = SandboxState{Number: 1, IP: status.PodIP}
		if isTrue(status, corev1.PodReadyToStartContainers) {
			p.Sandbox.Phase = SandboxUp
		}
	}
	for _, statuses := range [...][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for j := range statuses {
			if i := p.Index(statuses[j].Name); i >= 0 {
				p.Containers[i] = recallContainer(&statuses[j], p.Sandbox.Number)
			}
		}
	}
	// Whoever wrote that a container runs, it cannot without a sandbox.
	if p.Sandbox.Phase == SandboxAbsent && p.anyActive() {
		p.Sandbox.Phase = SandboxBroken
	}
	return p
}

func recallContainer(status *corev1.ContainerStatus, sandbox uint32) Container {
	recall := func(state corev1.ContainerState, attempt int32) Run {
		run := Run{ID: status.ContainerID, Image: status.Image, ImageID: status.ImageID, Attempt: attempt, Sandbox: sandbox}
		if state.Running != nil {
			run.StartedAt = state.Running.StartedAt.Time
		} else if end := state.Terminated; end != nil {
			run.ID, run.StartedAt, run.FinishedAt = cmp.Or(end.ContainerID, run.ID), end.StartedAt.Time, end.FinishedAt.Time
			run.ExitCode, run.Reason, run.Message = end.ExitCode, end.Reason, end.Message
		} else {
			return Run{}
		}
		return run
	}
	c := Container{Run: recall(status.LastTerminationState, status.RestartCount), shortRuns: int(status.RestartCount)}
	if status.State.Waiting == nil {
		c.Run, c.Previous = recall(status.State, status.RestartCount), recall(status.LastTerminationState, status.RestartCount-1)
	}
	if c.Run.Running() {
		c.Started, c.Ready = status.Started != nil && *status.Started, status.Ready
	} else if c.Run.Exited() {
		c.shortRuns++
	}
	return c
}

package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// Status returns the status that the pod should have. What other writers own, such as
// their conditions, is carried over from the status that it has.
func Status(p *Pod, now time.Time) corev1.PodStatus {
	pod := p.Object
	status := pod.Status
	status.ObservedGeneration, status.Phase = pod.Generation, p.phase()
	if status.StartTime == nil {
		status.StartTime = &metav1.Time{Time: cmp.Or(p.StartedAt, now)}
	}
	if ending := p.Ending; ending != nil && ending.Reason != "" && p.Stopped() {
		status.Reason, status.Message = ending.Reason, ending.Message
	}
	if p.Stopped() && p.Sandbox.Number == 0 && len(status.ContainerStatuses) == 0 {
		return status // nothing of it ever ran
	}
	if ip := p.HostIP(); ip != "" {
		status.HostIP, status.HostIPs = ip, []corev1.HostIP{{IP: ip}}
	}
	if ip := p.Sandbox.IP; ip != "" {
		status.PodIP, status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	}
	containers, inits := make([]corev1.ContainerStatus, len(p.Containers)), len(pod.Spec.InitContainers)
	for i := range containers {
		containers[i] = p.containerStatus(i)
	}
	status.InitContainerStatuses, status.ContainerStatuses = containers[:inits:inits], containers[inits:]
	slices.SortFunc(status.ContainerStatuses, func(a, b corev1.ContainerStatus) int { return cmp.Compare(a.Name, b.Name) })
	status.Conditions = p.conditions(status.Phase, now)
	return status
}

// phase turns terminal only when nothing runs any longer, because the scheduler then
// gives the pod's room to another, and a StatefulSet its name.
func (p *Pod) phase() corev1.PodPhase {
	if podfacts.Finished(p.Object) {
		return p.Object.Status.Phase
	}
	allRan, allSucceeded := true, true
	for i := len(p.Object.Spec.InitContainers); i < len(p.Containers); i++ {
		run := &p.Containers[i].Run
		allRan, allSucceeded = allRan && run.Exists(), allSucceeded && run.Exited() && run.ExitCode == 0
	}
	switch stopped := p.Stopped(); {
	case stopped && allSucceeded && p.Ending.Reason == "":
		return corev1.PodSucceeded
	case stopped:
		return corev1.PodFailed
	case allRan:
		return corev1.PodRunning
	default:
		return corev1.PodPending
	}
}

func (p *Pod) containerStatus(i int) corev1.ContainerStatus {
	c, spec := &p.Containers[i], p.Spec(i)
	status := corev1.ContainerStatus{
		Name: spec.Name, Image: cmp.Or(c.Run.Image, spec.Image), ImageID: c.Run.ImageID, ContainerID: c.Run.ID,
		RestartCount: c.Run.Attempt, Started: new(c.Started), Ready: p.containerReady(i),
		State: stateOf(&c.Run), LastTerminationState: stateOf(&c.Previous),
	}
	if c.Run.Exists() && (c.Setback.Reason == "" || p.Ending != nil) {
		return status
	}
	waiting := &corev1.ContainerStateWaiting{Reason: c.Setback.Reason, Message: c.Setback.Message}
	if waiting.Reason == "" {
		if waiting.Reason = "ContainerCreating"; len(p.Object.Spec.InitContainers) > 0 {
			waiting.Reason = "PodInitializing"
		}
	}
	status.State, status.LastTerminationState = corev1.ContainerState{Waiting: waiting}, status.State
	return status
}

// LoggedRun returns the run of container i whose log goes with its status: that of its
// state, or if previous is set or it is waiting, that of its last state.
func (p *Pod) LoggedRun(i int, previous bool) (Run, error) {
	c, status := &p.Containers[i], p.containerStatus(i)
	run, waiting := c.Run, status.State.Waiting
	if previous && waiting == nil {
		run = c.Previous
	}
	switch {
	case run.Exists():
		return run, nil
	case previous:
		return run, fmt.Errorf("previous terminated container %q in pod %q not found", status.Name, p.Object.Name)
	}
	why := map[string]string{ReasonPullFailed: "image can't be pulled", ReasonPullBackOff: "trying and failing to pull image"}[waiting.Reason]
	return run, fmt.Errorf("container %q in pod %q is waiting to start: %s", status.Name, p.Object.Name, cmp.Or(why, waiting.Reason))
}

func (p *Pod) containerReady(i int) bool {
	if p.IsInit(i) && !p.IsSidecar(i) {
		return p.initDone(i)
	}
	return p.Containers[i].Started && p.Containers[i].Ready
}

func stateOf(run *Run) corev1.ContainerState {
	switch {
	case run.Running():
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(run.StartedAt)}}
	case run.Exited():
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ContainerID: run.ID, ExitCode: run.ExitCode, Reason: run.Reason, Message: run.Message,
			StartedAt: metav1.NewTime(run.StartedAt), FinishedAt: metav1.NewTime(run.FinishedAt),
		}}
	default:
		return corev1.ContainerState{}
	}
}

// verdict is a condition without its type and times.
type verdict struct {
	holds           bool
	reason, message string
}

// conditions lists those of other writers, then the node's own.
func (p *Pod) conditions(phase corev1.PodPhase, now time.Time) []corev1.PodCondition {
	type finding struct {
		kind corev1.PodConditionType
		verdict
	}
	containersReady := p.containersReady(phase)
	own := append(make([]finding, 0, 6),
		finding{corev1.PodReadyToStartContainers, verdict{holds: p.Sandbox.Phase == SandboxUp}},
		finding{corev1.PodInitialized, p.initialized(phase)},
		finding{corev1.PodReady, p.ready(containersReady)},
		finding{corev1.ContainersReady, containersReady},
		finding{corev1.PodScheduled, verdict{holds: true}},
	)
	if ending := p.Ending; ending != nil && ending.Reason == ReasonEvicted {
		own = append(own, finding{corev1.DisruptionTarget, verdict{true, corev1.PodReasonTerminationByKubelet, ending.Message}})
	}

	before := &p.Object.Status
	conditions := make([]corev1.PodCondition, 0, len(own))
	for _, condition := range before.Conditions {
		if !slices.ContainsFunc(own, func(f finding) bool { return f.kind == condition.Type }) {
			conditions = append(conditions, condition)
		}
	}
	for _, f := range own {
		condition := corev1.PodCondition{
			Type: f.kind, Status: corev1.ConditionFalse, Reason: f.reason, Message: f.message,
			LastTransitionTime: metav1.NewTime(now), ObservedGeneration: p.Object.Generation,
		}
		if f.holds {
			condition.Status = corev1.ConditionTrue
		}
		if was := podfacts.Condition(before, f.kind); was != nil && was.Status == condition.Status {
			condition.LastTransitionTime = was.LastTransitionTime
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

func (p *Pod) initialized(phase corev1.PodPhase) verdict {
	if phase == corev1.PodSucceeded {
		return verdict{holds: true, reason: "PodCompleted"}
	}
	incomplete := p.Object.Spec.InitContainers[p.reached():]
	if len(incomplete) == 0 || isTrue(&p.Object.Status, corev1.PodInitialized) {
		return verdict{holds: true}
	}
	names := make([]string, len(incomplete))
	for i := range incomplete {
		names[i] = incomplete[i].Name
	}
	return verdict{false, "ContainersNotInitialized", fmt.Sprintf("containers with incomplete status: %v", names)}
}

func (p *Pod) containersReady(phase corev1.PodPhase) verdict {
	switch phase {
	case corev1.PodSucceeded:
		return verdict{reason: "PodCompleted"}
	case corev1.PodFailed:
		return verdict{reason: "PodFailed"}
	}
	var unready []string
	for i := range p.Containers {
		if (!p.IsInit(i) || p.IsSidecar(i)) && !p.containerReady(i) {
			unready = append(unready, p.Spec(i).Name)
		}
	}
	if len(unready) > 0 {
		return verdict{false, "ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)}
	}
	return verdict{holds: true}
}

func (p *Pod) ready(containers verdict) verdict {
	if !containers.holds {
		return containers
	}
	var closed []string
	for _, gate := range p.Object.Spec.ReadinessGates {
		if condition := podfacts.Condition(&p.Object.Status, gate.ConditionType); condition == nil {
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		} else if condition.Status != corev1.ConditionTrue {
			closed = append(closed, fmt.Sprintf("the status of pod readiness gate %q is not \"True\", but %s", gate.ConditionType, condition.Status))
		}
	}
	if len(closed) > 0 {
		return verdict{false, "ReadinessGatesNotReady", strings.Join(closed, ", ")}
	}
	return verdict{holds: true}
}

func isTrue(status *corev1.PodStatus, kind corev1.PodConditionType) bool {
	condition := podfacts.Condition(status, kind)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// Advance takes a pod as far as it can go now, and returns when to advance it again
// though nothing has changed, or zero.
//
// The loop ends because each step changes the Pod so that Plan does not ask for it
// again, and a second failure in a row always earns a pause.
// TestRandomHistoriesKeepTheRules guards this.
func (p *Pod) Advance(sandbox Sandbox, now time.Time, backoff Backoff) time.Time {
	for {
		expected := sandbox.Observe(now)
		p.heed(now, backoff)
		decision := Plan(p, now, backoff)
		if len(decision.Steps) == 0 {
			decision.revisitAt(expected)
			return decision.Revisit
		}
		for _, step := range decision.Steps {
			if p.begin(step); step.Op != backOff {
				sandbox.Do(step, now)
			}
		}
	}
}

// heed notices the reasons for a pod to end, and forgives old crashes.
func (p *Pod) heed(now time.Time, backoff Backoff) {
	pod := p.Object
	if grace := pod.DeletionGracePeriodSeconds; pod.DeletionTimestamp != nil && grace != nil {
		p.End(now.Add(seconds(*grace)), "", "")
	}
	if p.Ending != nil {
		return
	}
	if pod.DeletionTimestamp != nil || podfacts.Finished(pod) || p.done() {
		p.End(now.Add(p.Grace()), "", "")
	} else if deadline := p.deadline(); !deadline.IsZero() && !deadline.After(now) {
		p.End(now.Add(p.Grace()), "DeadlineExceeded", "Pod was active on the node longer than the specified deadline")
	}
	for i := range p.Containers {
		if c := &p.Containers[i]; c.Run.Exited() && c.Run.FinishedAt.Sub(c.Run.StartedAt) > 2*backoff.Longest {
			c.shortRuns = 1
		}
	}
}

// begin notes that a step is under way.
func (p *Pod) begin(step Step) {
	if step.Op == StartSandbox || step.Op == StopSandbox {
		p.Sandbox.Phase = SandboxChanging
		return
	}
	i := step.Container
	switch c := &p.Containers[i]; step.Op {
	case StartContainer:
		c.Starting, c.StopBy = true, time.Time{}
	case StopContainer:
		if c.StopBy.IsZero() && c.Run.Running() {
			p.Tell(i, "Killing", step.Why)
		}
		c.StopBy = step.By
	case backOff:
		if c.Setback.Reason == ReasonPullFailed {
			pulling := fmt.Sprintf("Back-off pulling image %q", p.Spec(i).Image)
			c.Setback.Reason, c.Setback.Message = ReasonPullBackOff, pulling+": "+ReasonPullFailed+": "+c.Setback.Message
			p.Tell(i, "BackOff", pulling)
			p.Warn(i, "Failed", "Error: "+ReasonPullBackOff)
			return
		}
		name, pod := p.Spec(i).Name, fmt.Sprintf("%s_%s(%s)", p.Object.Name, p.Object.Namespace, p.Object.UID)
		c.Setback.Reason = ReasonCrashLoop
		c.Setback.Message = fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", step.By.Sub(c.Run.FinishedAt), name, pod)
		p.Warn(i, "BackOff", "Back-off restarting failed container "+name+" in pod "+pod)
	}
}

// Update takes in a newer version of the pod. A container whose image has changed
// starts afresh: the old image's failures say nothing about the new one.
func (p *Pod) Update(pod *corev1.Pod) {
	for i := range p.Containers {
		if SpecOf(pod, i).Image != p.Spec(i).Image {
			p.Containers[i].Setback, p.Containers[i].shortRuns = Setback{}, 0
		}
	}
	p.Object = pod
}

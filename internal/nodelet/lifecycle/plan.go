package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Op is a kind of Step.
type Op uint8

// What can be done to a pod.
const (
	// StartSandbox prepares the pod's volumes and gives it an address.
	StartSandbox Op = iota + 1
	// StopSandbox frees the address. No container is running by then.
	StopSandbox
	// StartContainer gets the image, and creates and starts a new run.
	StartContainer
	// StopContainer asks a run to end and kills it at Step.By. It cuts short a start that
	// is under way, and may be repeated with an earlier time.
	StopContainer
	// backOff shows that a container is sitting out a pause. No runtime sees it.
	backOff
)

// Step is one thing to do to a pod.
type Step struct {
	Op        Op
	Container int
	// By and Why belong to StopContainer, and By to backOff too.
	By  time.Time
	Why string
}

// Backoff is a pause that doubles with each failure in a row.
type Backoff struct{ First, Longest time.Duration }

func (b Backoff) after(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	return min(b.First<<min(failures-1, 16), b.Longest)
}

// Decision is what to do about a pod now.
type Decision struct {
	Steps []Step
	// Revisit, if not zero, is when the passing of time alone will change the decision.
	Revisit time.Time
}

func (d *Decision) revisitAt(at time.Time) {
	if !at.IsZero() && (d.Revisit.IsZero() || at.Before(d.Revisit)) {
		d.Revisit = at
	}
}

// due reports whether a time has come, and otherwise asks to be there when it does.
func (d *Decision) due(at, now time.Time) bool {
	if at.After(now) {
		d.revisitAt(at)
		return false
	}
	return true
}

// Plan decides the next steps for a pod. It changes nothing, and never asks for a step
// that is already under way, so it may be called at any time.
func Plan(p *Pod, now time.Time, backoff Backoff) Decision {
	var d Decision
	if p.Ending != nil {
		d.stopPod(p, p.Ending.By)
		return d
	}
	d.revisitAt(p.deadline())
	switch p.Sandbox.Phase {
	case SandboxAbsent:
		// What a sandbox waits for, such as a ConfigMap, is cheap to look for again.
		if setback := p.Sandbox.Setback; d.due(setback.At.Add(backoff.after(min(setback.Count, 2))), now) {
			d.Steps = append(d.Steps, Step{Op: StartSandbox})
		}
	case SandboxBroken:
		d.stopPod(p, now.Add(p.Grace()))
	case SandboxUp:
		d.runContainers(p, now, backoff)
	}
	return d
}

// stopPod stops the containers, then the sidecars that serve them from last to first,
// then the sandbox.
func (d *Decision) stopPod(p *Pod, by time.Time) {
	waiting := false
	for i := range p.Containers {
		if p.Containers[i].active() && !p.IsSidecar(i) {
			d.stop(p, i, by, "Stopping container "+p.Spec(i).Name)
			waiting = true
		}
	}
	for i := len(p.Object.Spec.InitContainers) - 1; i >= 0 && !waiting; i-- {
		if waiting = p.Containers[i].active(); waiting {
			d.stop(p, i, by, "Stopping container "+p.Spec(i).Name)
		}
	}
	if phase := p.Sandbox.Phase; !waiting && (phase == SandboxUp || phase == SandboxBroken) {
		d.Steps = append(d.Steps, Step{Op: StopSandbox})
	}
}

func (d *Decision) stop(p *Pod, i int, by time.Time, why string) {
	if told := p.Containers[i].StopBy; told.IsZero() || by.Before(told) {
		d.Steps = append(d.Steps, Step{Op: StopContainer, Container: i, By: by, Why: why})
	}
}

// runContainers goes through the containers in order, as far as initialization has come.
func (d *Decision) runContainers(p *Pod, now time.Time, backoff Backoff) {
	reached := p.reached()
	for i := range p.Containers {
		if i > reached && p.IsInit(reached) {
			return
		}
		if i < reached && !p.IsSidecar(i) {
			continue
		}
		d.runContainer(p, i, now, backoff)
		// People rely on a postStart hook to hold back the containers after it.
		if hooks := p.Spec(i).Lifecycle; hooks != nil && hooks.PostStart != nil && (p.Containers[i].Starting || d.starts(i)) {
			return
		}
	}
}

func (d *Decision) starts(i int) bool {
	last := len(d.Steps) - 1
	return last >= 0 && d.Steps[last].Op == StartContainer && d.Steps[last].Container == i
}

func (d *Decision) runContainer(p *Pod, i int, now time.Time, backoff Backoff) {
	c, spec := &p.Containers[i], p.Spec(i)
	switch {
	case c.Starting:
	case c.Run.Running() && c.Run.Image != spec.Image:
		d.stop(p, i, now.Add(p.Grace()), "Container "+spec.Name+" definition changed, will be restarted")
	case c.Run.Running() && c.Unhealthy != nil:
		grace, why := p.Grace(), "Container "+spec.Name+" failed "+c.Unhealthy.Check
		if c.Unhealthy.Grace != nil {
			grace = seconds(*c.Unhealthy.Grace)
		}
		if p.Object.Spec.RestartPolicy != corev1.RestartPolicyNever || p.IsSidecar(i) {
			why += ", will be restarted"
		}
		d.stop(p, i, now.Add(grace), why)
	case p.wantsRun(i):
		d.startWhenDue(p, i, now, backoff)
	}
}

func (d *Decision) startWhenDue(p *Pod, i int, now time.Time, backoff Backoff) {
	c := &p.Containers[i]
	var at time.Time
	announce := false
	switch setback := c.Setback; {
	case setback.Reason == ReasonPullFailed || setback.Reason == ReasonPullBackOff:
		// The error itself stays on show for a moment.
		at = setback.At.Add(backoff.after(setback.Count))
		announce = setback.Reason == ReasonPullFailed && d.due(setback.At.Add(backoff.First/2), now)
	case setback.Count > 0:
		at = setback.At.Add(backoff.after(min(setback.Count, 2)))
	case c.Run.Exited() && c.Run.Image == p.Spec(i).Image && c.Run.Sandbox == p.Sandbox.Number:
		// The first restart is at once.
		at = c.Run.FinishedAt.Add(backoff.after(c.shortRuns - 1))
		announce = setback.Reason == ""
	}
	if d.due(at, now) {
		d.Steps = append(d.Steps, Step{Op: StartContainer, Container: i})
	} else if announce {
		d.Steps = append(d.Steps, Step{Op: backOff, Container: i, By: at})
	}
}

// reached returns the index of the first init container that the pod still waits for,
// or that of its first ordinary container. Each new sandbox is initialized anew, and
// initialization never goes back: a sidecar that crashes later holds nothing up.
func (p *Pod) reached() int {
	inits := len(p.Object.Spec.InitContainers)
	for i := len(p.Containers) - 1; i >= 0; i-- {
		c := &p.Containers[i]
		inThisSandbox := c.Run.Exists() && c.Run.Sandbox == p.Sandbox.Number
		switch {
		case !inThisSandbox && !c.Starting:
		case i >= inits:
			return inits
		case inThisSandbox && p.initDone(i):
			return i + 1
		default:
			return i
		}
	}
	return 0
}

// initDone reports whether init container i lets the next one begin.
func (p *Pod) initDone(i int) bool {
	c := &p.Containers[i]
	if p.IsSidecar(i) {
		return c.Started
	}
	return c.Run.Exited() && c.Run.ExitCode == 0
}

// wantsRun reports whether container i is due a run, once its turn has come.
func (p *Pod) wantsRun(i int) bool {
	c, policy := &p.Containers[i], p.Object.Spec.RestartPolicy
	switch run := &c.Run; {
	case run.Running():
		return false
	case !run.Exists() || p.IsSidecar(i):
		return true
	case run.Image != p.Spec(i).Image && (!c.StopBy.IsZero() || c.Setback.Count > 0):
		return true // it was stopped to change its image
	case run.ExitCode != 0 || c.Unhealthy != nil:
		return policy != corev1.RestartPolicyNever
	case p.IsInit(i):
		return run.Sandbox != p.Sandbox.Number
	default:
		return policy == corev1.RestartPolicyAlways
	}
}

// done reports whether the pod's work is over: every ordinary container has exited for
// good, or an init container has failed for good.
func (p *Pod) done() bool {
	for i := range p.Containers {
		c := &p.Containers[i]
		over := c.Run.Exited() && !c.Starting && !p.wantsRun(i)
		if p.IsInit(i) && over && c.Run.ExitCode != 0 {
			return true
		}
		if !p.IsInit(i) && !over {
			return false
		}
	}
	return true
}

// deadline is when activeDeadlineSeconds runs out, or zero.
func (p *Pod) deadline() time.Time {
	if limit := p.Object.Spec.ActiveDeadlineSeconds; limit != nil {
		return p.StartedAt.Add(seconds(*limit))
	}
	return time.Time{}
}

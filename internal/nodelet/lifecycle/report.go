package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// This file is how a runtime says what has happened. Each report updates the Pod and
// tells the Event that goes with it.

// Tell notes a Normal event about container i, or about the WholePod.
func (p *Pod) Tell(i int, reason, message string) {
	p.Events = append(p.Events, Event{i, corev1.EventTypeNormal, reason, message})
}

// Warn notes a Warning event about container i, or about the WholePod.
func (p *Pod) Warn(i int, reason, message string) {
	p.Events = append(p.Events, Event{i, corev1.EventTypeWarning, reason, message})
}

// SandboxStarted answers StartSandbox.
func (p *Pod) SandboxStarted(ip string) {
	p.Sandbox = SandboxState{Phase: SandboxUp, Number: p.Sandbox.Number + 1, IP: ip}
}

// SandboxFailed answers a StartSandbox that left nothing behind.
func (p *Pod) SandboxFailed(now time.Time, reason string, err error) {
	p.Sandbox.Phase = SandboxAbsent
	p.Sandbox.Setback = Setback{reason, err.Error(), now, p.Sandbox.Setback.Count + 1}
	p.Warn(WholePod, reason, err.Error())
}

// SandboxBroke says that the sandbox has died by itself.
func (p *Pod) SandboxBroke() {
	if p.Sandbox.Phase == SandboxUp {
		p.Sandbox.Phase = SandboxBroken
		if p.Ending == nil {
			p.Tell(WholePod, "SandboxChanged", "Pod sandbox changed, it will be killed and re-created.")
		}
	}
}

// SandboxStopped answers StopSandbox.
func (p *Pod) SandboxStopped() { p.Sandbox.Phase = SandboxAbsent }

// NeedsPull applies container i's pull policy. If it says yes, the runtime pulls, and
// reports ImagePulled or PullFailed. If it says no though the image is not present,
// the start has failed.
func (p *Pod) NeedsPull(i int, present bool, now time.Time) bool {
	switch spec := p.Spec(i); {
	case present && spec.ImagePullPolicy != corev1.PullAlways:
		p.Tell(i, "Pulled", `Container image "`+spec.Image+`" already present on machine`)
	case spec.ImagePullPolicy == corev1.PullNever:
		message := fmt.Sprintf("Container image %q is not present with pull policy of Never", spec.Image)
		p.Warn(i, ReasonNeverPull, message)
		p.setBack(i, now, ReasonNeverPull, message)
	default:
		p.Tell(i, "Pulling", `Pulling image "`+spec.Image+`"`)
		return true
	}
	return false
}

// ImagePulled says that a pull has succeeded.
func (p *Pod) ImagePulled(i int, took time.Duration) {
	p.Tell(i, "Pulled", `Successfully pulled image "`+p.Spec(i).Image+`" in `+took.Round(time.Millisecond).String())
}

// PullFailed answers a StartContainer whose image could not be pulled.
func (p *Pod) PullFailed(i int, now time.Time, err error) {
	p.Warn(i, "Failed", fmt.Sprintf("Failed to pull image %q: %v", p.Spec(i).Image, err))
	p.Warn(i, "Failed", "Error: "+ReasonPullFailed)
	p.setBack(i, now, ReasonPullFailed, err.Error())
}

// StartFailed answers a StartContainer that failed before there was a container to run.
func (p *Pod) StartFailed(i int, now time.Time, reason string, err error) {
	p.Warn(i, "Failed", "Error: "+err.Error())
	p.setBack(i, now, reason, err.Error())
}

// StartAbandoned answers a StartContainer that a StopContainer cut short.
func (p *Pod) StartAbandoned(i int) { p.Containers[i].Starting = false }

func (p *Pod) setBack(i int, now time.Time, reason, message string) {
	c := &p.Containers[i]
	c.Starting, c.Setback = false, Setback{reason, message, now, c.Setback.Count + 1}
}

// NextRun returns the identity of the run that StartContainer asks for.
func (p *Pod) NextRun(i int) Run {
	run := Run{Image: p.Spec(i).Image, Sandbox: p.Sandbox.Number}
	if last := &p.Containers[i].Run; last.Exists() {
		run.Attempt = last.Attempt + 1
	}
	return run
}

// ContainerStarted answers StartContainer with a run that began, or that failed to and has exited.
func (p *Pod) ContainerStarted(i int, run Run) {
	c, name := &p.Containers[i], p.Spec(i).Name
	*c = Container{Run: run, Previous: c.Run, StopBy: c.StopBy, shortRuns: c.shortRuns}
	p.Tell(i, "Created", "Created container: "+name)
	if run.Exited() {
		c.shortRuns++
		p.Warn(i, "Failed", "Error: "+run.Message)
	} else {
		p.Tell(i, "Started", "Started container "+name)
	}
}

// ContainerExited says that the latest run of container i has ended. An empty reason
// is derived from the code.
func (p *Pod) ContainerExited(i int, at time.Time, code int32, reason, message string) {
	if reason == "" {
		if reason = "Completed"; code != 0 {
			reason = "Error"
		}
	}
	c := &p.Containers[i]
	c.Run.FinishedAt, c.Run.ExitCode, c.Run.Reason, c.Run.Message = at, code, reason, message
	c.Started, c.Ready = false, false
	c.shortRuns++
}

// ContainerLost says that the runtime knows nothing of a run that was believed to be going on.
func (p *Pod) ContainerLost(i int, now time.Time) {
	p.ContainerExited(i, now, ExitKilled, "ContainerStatusUnknown", "The container runtime no longer has this container")
}

// End makes the pod stop for good, by the given time at the latest. The first call's
// reason stands; a later call can only bring the time forward.
func (p *Pod) End(by time.Time, reason, message string) {
	switch {
	case p.Ending == nil:
		p.Ending = &Ending{by, reason, message}
		if reason != "" {
			p.Warn(WholePod, reason, message)
		}
	case by.Before(p.Ending.By):
		p.Ending.By = by
	}
}

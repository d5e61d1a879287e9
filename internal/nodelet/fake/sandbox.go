package fake

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// rootAuthority is the ConfigMap that every pod's token volume names. No fake pod waits for it.
const rootAuthority = "kube-root-ca.crt"

// sandbox is one fake pod.
type sandbox struct {
	runtime *Runtime
	node    *node
	pod     *lifecycle.Pod
	address netip.Addr

	// scripts and problems were read from readFrom. scripts is nil for a pod without any.
	readFrom *corev1.Pod
	scripts  []script
	problems []string
	// waits holds, for a container that is slow to start or to stop, when that began.
	waits map[int]time.Time
	// journal is the containers' output; see log.go.
	journal *journal
}

func (s *sandbox) script(i int) *script {
	if s.scripts == nil {
		return &unscripted
	}
	return &s.scripts[i]
}

// reread follows changes to the annotations, and warns once of each mistake in them.
func (s *sandbox) reread() {
	if s.readFrom == s.pod.Object {
		return
	}
	scripts, problems := readScripts(s.pod)
	for _, problem := range problems {
		if !slices.Contains(s.problems, problem) {
			s.pod.Warn(lifecycle.WholePod, "InvalidAnnotation", problem)
		}
	}
	s.readFrom, s.scripts, s.problems = s.pod.Object, scripts, problems
}

// Observe plays each container's script up to now.
func (s *sandbox) Observe(now time.Time) (next time.Time) {
	s.reread()
	passed := func(since time.Time, wait time.Duration) bool {
		at := since.Add(wait)
		if wait == 0 || !at.After(now) {
			return true
		}
		if wait < never && (next.IsZero() || at.Before(next)) {
			next = at
		}
		return false
	}
	for i := range s.pod.Containers {
		c, script := &s.pod.Containers[i], s.script(i)
		if since, waiting := s.waits[i]; waiting && c.Starting && passed(since, script.startTime) {
			s.run(i, now)
		}
		if c.Run.Running() {
			s.play(i, now, passed)
		}
	}
	return next
}

func (s *sandbox) play(i int, now time.Time, passed func(since time.Time, wait time.Duration) bool) {
	c, script := &s.pod.Containers[i], s.script(i)
	fate := script.fateOf(s.pod, i)
	termed, stopping := s.waits[i]
	switch {
	case passed(c.Run.StartedAt, fate.after):
		s.exit(i, now, fate.code, fate.reason)
	case stopping && passed(termed, script.stopTime):
		s.exit(i, now, s.codeWhenStopped(i), "")
	case stopping && passed(termed, max(c.StopBy.Sub(termed), 0)):
		s.exit(i, now, lifecycle.ExitKilled, "")
	default:
		// A container that is about to fail never gets as far as being ready.
		doomed := fate.code != 0 && script.runTime == nil
		ready := !doomed && passed(c.Run.StartedAt, script.readyAfter)
		if ready != c.Ready && script.readyAfter > 0 {
			s.note(i, now, map[bool]string{true: "ready", false: "not ready"}[ready])
		}
		c.Started, c.Ready = !doomed, ready
	}
}

// codeWhenStopped is 0 for a server, which shuts down cleanly. A task that is stopped
// has not done its work, and must not look as if it had.
func (s *sandbox) codeWhenStopped(i int) int32 {
	const terminated = 128 + 15
	if serves(s.pod, i) {
		return 0
	}
	return terminated
}

func (s *sandbox) exit(i int, now time.Time, code int32, reason string) {
	delete(s.waits, i)
	s.pod.ContainerExited(i, now, code, reason, "")
	s.wakeFollowers()
}

// Do carries out a step at once, unless it has to read from the cluster or is scripted to take time.
func (s *sandbox) Do(step lifecycle.Step, now time.Time) {
	switch i := step.Container; step.Op {
	case lifecycle.StartSandbox:
		s.mountVolumes(now)
	case lifecycle.StopSandbox:
		s.node.addresses.free(s.address)
		s.pod.SandboxStopped()
	case lifecycle.StartContainer:
		s.startContainer(i, now)
	case lifecycle.StopContainer:
		_, waiting := s.waits[i]
		if starting := s.pod.Containers[i].Starting; starting && waiting {
			delete(s.waits, i)
			s.pod.StartAbandoned(i)
		} else if !starting && !waiting {
			s.wait(i, now)
			s.note(i, now, "received SIGTERM")
		}
	}
}

// Close has nothing to remove.
func (s *sandbox) Close() {}

func (s *sandbox) wait(i int, now time.Time) {
	if s.waits == nil {
		s.waits = map[int]time.Time{}
	}
	s.waits[i] = now
}

// needed is one ConfigMap or Secret that a volume is made from.
type needed struct {
	volume string
	source corev1.VolumeProjection
}

func neededBy(pod *corev1.Pod) iter.Seq[needed] {
	return func(yield func(needed) bool) {
		for i := range pod.Spec.Volumes {
			projection := inputs.Projection(&pod.Spec.Volumes[i])
			if projection == nil {
				continue
			}
			for _, source := range projection.Sources {
				remote := source.Secret != nil || source.ConfigMap != nil && source.ConfigMap.Name != rootAuthority
				if remote && !yield(needed{pod.Spec.Volumes[i].Name, source}) {
					return
				}
			}
		}
	}
}

// mountVolumes mounts nothing, but like a real node it waits for what the volumes are made from.
func (s *sandbox) mountVolumes(now time.Time) {
	needs := slices.Collect(neededBy(s.pod.Object))
	if len(needs) == 0 {
		s.takeAddress(now)
		return
	}
	s.consult(func(reader *inputs.Reader, facts inputs.Facts) error {
		for _, need := range needs {
			if _, err := reader.Files(s.runtime.ctx, facts, need.source, nil); err != nil {
				return inputs.MountError(need.volume, err)
			}
		}
		return nil
	}, func(now time.Time, err error) {
		if err != nil {
			s.pod.SandboxFailed(now, lifecycle.ReasonMountFailed, err)
		} else {
			s.takeAddress(now)
		}
	})
}

// consult calls ask on a goroutine of its own, and then answer on the pod's.
func (s *sandbox) consult(ask func(*inputs.Reader, inputs.Facts) error, answer func(time.Time, error)) {
	facts := inputs.Facts{Pod: s.pod.Object}
	go func() {
		err := ask(inputs.NewReader(s.runtime.source, facts.Pod.Namespace), facts)
		s.pod.Later(func(now time.Time) { answer(now, err) })
	}()
}

func (s *sandbox) takeAddress(now time.Time) {
	if s.pod.Object.Spec.HostNetwork {
		s.pod.SandboxStarted(s.pod.HostIP())
		return
	}
	var err error
	if s.address, err = s.node.addresses.take(s.pod.Node.Spec.PodCIDR); err != nil {
		s.pod.SandboxFailed(now, lifecycle.ReasonSandboxFailed, err)
		return
	}
	s.pod.SandboxStarted(s.address.String())
}

func (s *sandbox) startContainer(i int, now time.Time) {
	p, spec := s.pod, s.pod.Spec(i)
	if !s.pull(i, now) {
		return
	}
	// A restart goes by what the first start read, so that it works without a control plane.
	if inputs.EnvIsLocal(spec) || p.Containers[i].Run.Exists() {
		s.create(i, now)
		return
	}
	s.consult(func(reader *inputs.Reader, facts inputs.Facts) error {
		_, err := reader.Env(s.runtime.ctx, facts, spec, nil)
		return err
	}, func(now time.Time, err error) {
		switch {
		case !p.Containers[i].StopBy.IsZero():
			p.StartAbandoned(i)
		case err != nil:
			p.StartFailed(i, now, lifecycle.ReasonBadConfig, err)
		default:
			s.create(i, now)
		}
	})
}

// pull reports whether container i has its image, and otherwise fails its start.
func (s *sandbox) pull(i int, now time.Time) bool {
	p, spec := s.pod, s.pod.Spec(i)
	present, pullable := s.runtime.has(s.node, spec.Image)
	if !p.NeedsPull(i, present, now) {
		return present
	}
	if !pullable {
		p.PullFailed(i, now, fmt.Errorf("the cluster file lists %s among its failingImages", spec.Image))
		return false
	}
	p.ImagePulled(i, 0)
	return true
}

func (s *sandbox) create(i int, now time.Time) {
	if s.script(i).startTime > 0 {
		s.wait(i, now)
	} else {
		s.run(i, now)
	}
}

func (s *sandbox) run(i int, now time.Time) {
	delete(s.waits, i)
	run := s.pod.NextRun(i)
	run.ID = "fake://" + string(s.pod.Object.UID) + "-" + strconv.Itoa(i) + "-" + strconv.Itoa(int(run.Attempt))
	run.ImageID, run.StartedAt = s.runtime.imageID(run.Image), now
	s.pod.ContainerStarted(i, run)
}

// Usage is as scripted, but CPU is held to its limit, as a real container's would be.
func (s *sandbox) Usage(i int) (lifecycle.Usage, bool) {
	usage := s.script(i).usage
	if limit := s.pod.Spec(i).Resources.Limits.Cpu(); !limit.IsZero() && limit.MilliValue() <= usage.NanoCores/1e6 {
		usage.NanoCores = limit.MilliValue() * 1e6
	}
	return usage, true
}

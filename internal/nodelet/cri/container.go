package cri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/nodelet/probe"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// afterHook is the least time to stop that a container has once its preStop hook is over.
const afterHook = 2 * time.Second

// container is the work that goes on for the latest run of one container.
type container struct {
	// interrupt cuts short the start or the stop that is under way.
	interrupt context.CancelFunc
	// stopping is set once its preStop hook has been begun.
	stopping bool
	// unprobe ends all its probes, and spare only those that could have it killed.
	unprobe, spare context.CancelFunc
	// ended is closed when the run has.
	ended chan struct{}
}

// runDir holds the log and the termination message of one run.
func (s *Sandbox) runDir(container string, attempt int32) string {
	return filepath.Join(s.dir, "logs", container, strconv.Itoa(int(attempt)))
}

// followContainer watches and probes the latest run of container i, which is running.
func (s *Sandbox) followContainer(i int) {
	c, spec, id := &s.pod.Containers[i], s.pod.Spec(i), s.ContainerID(i)
	probing, unprobe := context.WithCancel(s.runtime.ctx)
	judging, spare := context.WithCancel(probing)
	s.containers[i] = container{interrupt: func() {}, unprobe: unprobe, spare: spare, ended: make(chan struct{})}

	diskLimit := spec.Resources.Limits.StorageEphemeral()
	s.runtime.watch(id, &watch{
		logFile: filepath.Join(s.runDir(spec.Name, c.Run.Attempt), logName), diskLimit: diskLimit.Value(),
		overflowed: func() {
			s.evict(fmt.Sprintf("Container %s exceeded its local ephemeral storage limit %q.", spec.Name, diskLimit))
		},
		ended: func(status *runtimev1.ContainerStatus) {
			s.later(func(now time.Time) {
				if c.Run.Running() && s.ContainerID(i) == id {
					s.exited(i, status, now)
				}
			})
		},
	})

	condemn := func(kind string, check *corev1.Probe) {
		c.Unhealthy = &lifecycle.Unhealthy{Check: kind + " probe", Grace: check.TerminationGracePeriodSeconds}
	}
	started := func() {
		c.Started, c.Ready = true, c.Ready || spec.ReadinessProbe == nil
		s.probe(probing, i, "Readiness", spec.ReadinessProbe, func(healthy bool) { c.Ready = healthy })
		s.probe(judging, i, "Liveness", spec.LivenessProbe, func(healthy bool) {
			if !healthy {
				condemn("liveness", spec.LivenessProbe)
			}
		})
	}
	if c.Started || spec.StartupProbe == nil {
		started()
		return
	}
	starting, settled := context.WithCancel(judging)
	s.probe(starting, i, "Startup", spec.StartupProbe, func(healthy bool) {
		if settled(); healthy {
			started()
		} else {
			condemn("startup", spec.StartupProbe)
		}
	})
}

// probe runs check, if there is one, until ctx ends. verdict is called on the pod's goroutine.
func (s *Sandbox) probe(ctx context.Context, i int, kind string, check *corev1.Probe, verdict func(healthy bool)) {
	if check == nil {
		return
	}
	unlessOver := func(do func()) {
		s.later(func(time.Time) {
			if ctx.Err() == nil {
				do()
			}
		})
	}
	go s.target(s.pod.Spec(i), s.pod.Sandbox.IP, s.ContainerID(i)).Watch(ctx, check, s.pod.Containers[i].Run.StartedAt,
		func(err error) { unlessOver(func() { s.pod.Warn(i, "Unhealthy", kind+" probe failed: "+err.Error()) }) },
		func(healthy bool) { unlessOver(func() { verdict(healthy) }) })
}

func (s *Sandbox) target(spec *corev1.Container, ip, id string) probe.Target {
	return probe.Target{Container: spec, PodIP: ip, Exec: func(ctx context.Context, command []string) error {
		return s.runtime.exec(ctx, id, command)
	}}
}

// exec leaves ctx's deadline to containerd, which kills the command then. So a command
// that hangs is told apart from a containerd that does.
func (r *Runtime) exec(ctx context.Context, id string, command []string) error {
	request := &runtimev1.ExecSyncRequest{ContainerId: id, Cmd: command}
	call, cancel := context.WithCancel(r.ctx)
	defer cancel()
	if deadline, limited := ctx.Deadline(); limited {
		request.Timeout = max(wholeSeconds(time.Until(deadline)), 1)
	}
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			timings.Sleep(call, afterHook)
		}
		cancel()
	})()
	reply, err := r.Pods.ExecSync(call, request)
	switch code := status.Code(err); {
	case code == codes.DeadlineExceeded:
		return fmt.Errorf("command %q timed out after %ds", strings.Join(command, " "), request.Timeout)
	case code == codes.Unavailable || code == codes.Canceled || err != nil && strings.Contains(err.Error(), "not initialized yet"):
		return probe.ErrInconclusive
	case err != nil:
		return plain(err)
	case reply.ExitCode != 0:
		output := strings.TrimSpace(string(slices.Concat(reply.Stdout, reply.Stderr)))
		return errors.New(cmp.Or(output, fmt.Sprintf("command %q exited with %d", strings.Join(command, " "), reply.ExitCode)))
	}
	return nil
}

func wholeSeconds(d time.Duration) int64 { return int64(math.Ceil(max(d, 0).Seconds())) }

// exited reports the end of container i's latest run. status is nil if the container has vanished.
func (s *Sandbox) exited(i int, status *runtimev1.ContainerStatus, now time.Time) {
	work, spec := &s.containers[i], s.pod.Spec(i)
	work.interrupt()
	work.unprobe()
	close(work.ended)
	s.runtime.unwatch(s.ContainerID(i))
	if status == nil {
		s.pod.ContainerLost(i, now)
		return
	}
	if status.FinishedAt > 0 {
		now = time.Unix(0, status.FinishedAt)
	}
	fromLog := status.ExitCode != 0 && spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	message := lastWords(s.runDir(spec.Name, s.pod.Containers[i].Run.Attempt), fromLog)
	s.pod.ContainerExited(i, now, status.ExitCode, status.Reason, cmp.Or(message, status.Message))
}

// stopContainer runs the preStop hook, then has containerd send the stop signal, and kill at StopBy.
func (s *Sandbox) stopContainer(i int) {
	r, c, work := s.runtime, &s.pod.Containers[i], &s.containers[i]
	if work.interrupt(); c.Starting {
		return // launch.report comes back here if the container did start
	}
	work.spare()
	var hook *corev1.LifecycleHandler
	if hooks := s.pod.Spec(i).Lifecycle; hooks != nil && !work.stopping {
		hook = hooks.PreStop
	}
	ctx, cancel := context.WithCancel(r.ctx)
	work.interrupt, work.stopping = cancel, true
	id, by, target := s.ContainerID(i), c.StopBy, s.target(s.pod.Spec(i), s.pod.Sandbox.IP, s.ContainerID(i))
	go func() {
		if hook != nil && time.Until(by) > 0 {
			hooking, done := context.WithDeadline(ctx, by)
			if err := target.Hook(hooking, hook); err != nil && ctx.Err() == nil {
				s.later(func(time.Time) { s.pod.Warn(i, "FailedPreStopHook", "PreStopHook failed: "+err.Error()) })
			}
			done()
			by = time.Now().Add(max(time.Until(by), afterHook))
		}
		r.persist(ctx, "stop a container", func(context.Context) error {
			call, cancel := context.WithTimeout(ctx, max(time.Until(by), 0)+callPatience)
			defer cancel()
			if _, err := r.Pods.StopContainer(call, &runtimev1.StopContainerRequest{ContainerId: id, Timeout: wholeSeconds(time.Until(by))}); err != nil {
				return err
			}
			return r.settle(call, id)
		})
	}()
}

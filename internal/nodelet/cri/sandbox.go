package cri

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/nodelet/volumes"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// Sandbox is the runtime's hold on one pod.
type Sandbox struct {
	// Any goroutine may use these.
	runtime *Runtime
	uid     types.UID
	dir     string
	reader  *inputs.Reader
	volumes *volumes.Set
	facts   atomic.Pointer[inputs.Facts]
	later   func(func(time.Time))

	// These belong to the pod's goroutine.
	pod *lifecycle.Pod
	// id is that of the latest sandbox in containerd.
	id string
	// unfollow ends the upkeep of a sandbox that is up.
	unfollow   context.CancelFunc
	containers []container
}

// Open takes hold of a pod, and of whatever runs for it already.
func (r *Runtime) Open(p *lifecycle.Pod, now time.Time) lifecycle.Sandbox {
	uid := p.Object.UID
	s := &Sandbox{
		runtime: r, uid: uid, dir: r.podDir(uid), reader: inputs.NewReader(r.config.Source, p.Object.Namespace), later: p.Later,
		pod: p, unfollow: func() {}, containers: make([]container, len(p.Containers)),
	}
	s.volumes = volumes.NewSet(s.dir, r.local, r.config.Source, s.reader)
	s.adopt(cmp.Or(r.found[uid], &survivor{}), now)
	delete(r.found, uid)
	return s
}

// ID is that of the pod's sandbox in containerd, or empty if it has had none.
func (s *Sandbox) ID() string { return s.id }

// ContainerID is that of container i's latest run in containerd, or empty if it has had none.
func (s *Sandbox) ContainerID(i int) string {
	_, id, _ := strings.Cut(s.pod.Containers[i].Run.ID, "://")
	return id
}

// Observe only passes the pod on to the goroutines that work for it. They report by themselves.
func (s *Sandbox) Observe(time.Time) time.Time {
	s.snapshot()
	return time.Time{}
}

// snapshot returns what other goroutines may know of the pod, and leaves it in s.facts.
func (s *Sandbox) snapshot() inputs.Facts {
	p := s.pod
	facts := inputs.Facts{Pod: p.Object, PodIP: p.Sandbox.IP, HostIP: s.runtime.Machine("").IP, Allocatable: s.runtime.Machine("").Capacity}
	s.facts.Store(&facts)
	return facts
}

// Do begins a step.
func (s *Sandbox) Do(step lifecycle.Step, _ time.Time) {
	switch step.Op {
	case lifecycle.StartSandbox:
		go s.start(s.snapshot(), s.pod.Sandbox.Number)
	case lifecycle.StopSandbox:
		s.unfollow()
		go s.stop(s.pod.Ending != nil)
	case lifecycle.StartContainer:
		s.startContainer(step.Container)
	case lifecycle.StopContainer:
		s.stopContainer(step.Container)
	}
}

func (s *Sandbox) start(facts inputs.Facts, attempt uint32) {
	r := s.runtime
	if err := errors.Join(os.MkdirAll(filepath.Join(s.dir, "logs"), 0o700), s.volumes.Mount(r.ctx, facts)); err != nil {
		s.later(func(now time.Time) { s.pod.SandboxFailed(now, lifecycle.ReasonMountFailed, err) })
		return
	}
	s.removeSandboxes()
	id, ip, err := s.run(facts, attempt)
	if err != nil {
		s.removeSandboxes() // the failure may have been only that of the reply
		s.later(func(now time.Time) { s.pod.SandboxFailed(now, lifecycle.ReasonSandboxFailed, plain(err)) })
		return
	}
	s.later(func(time.Time) {
		s.id = id
		s.pod.SandboxStarted(ip)
		s.follow()
	})
}

func (s *Sandbox) run(facts inputs.Facts, attempt uint32) (id, ip string, _ error) {
	r := s.runtime
	ctx, cancel := context.WithTimeout(r.ctx, callPatience)
	defer cancel()
	config, err := r.sandboxConfig(facts.Pod, attempt)
	if err != nil {
		return "", "", err
	}
	made, err := r.Pods.RunPodSandbox(ctx, &runtimev1.RunPodSandboxRequest{Config: config})
	if err != nil {
		return "", "", err
	}
	reply, err := r.Pods.PodSandboxStatus(ctx, &runtimev1.PodSandboxStatusRequest{PodSandboxId: made.PodSandboxId})
	if ip = reply.GetStatus().GetNetwork().GetIp(); facts.Pod.Spec.HostNetwork {
		ip = facts.HostIP
	}
	return made.PodSandboxId, ip, err
}

// follow watches a sandbox that is up, and keeps its volumes current.
func (s *Sandbox) follow() {
	id := s.id
	ctx, cancel := context.WithCancel(s.runtime.ctx)
	s.unfollow = func() {
		cancel()
		s.runtime.unwatch(id)
	}
	s.runtime.watch(id, &watch{ended: func(*runtimev1.ContainerStatus) {
		s.later(func(time.Time) {
			if ctx.Err() == nil {
				s.pod.SandboxBroke()
			}
		})
	}})
	s.snapshot()
	go s.upkeep(ctx)
}

func (s *Sandbox) upkeep(ctx context.Context) {
	var last string
	for round := 0; timings.Sleep(ctx, s.runtime.refreshInterval()); round++ {
		facts := *s.facts.Load()
		if round == 0 {
			// An adopted pod has read nothing yet, and so has nothing to restart from in an outage.
			for i := range len(facts.Pod.Spec.InitContainers) + len(facts.Pod.Spec.Containers) {
				_, _ = s.environment(ctx, facts, lifecycle.SpecOf(facts.Pod, i))
			}
		}
		if err := cmp.Or(s.volumes.Mount(ctx, facts), s.volumes.Refresh(ctx, facts)); err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			s.later(func(time.Time) { s.pod.Warn(lifecycle.WholePod, lifecycle.ReasonMountFailed, err.Error()) })
		}
		if err := s.volumes.Overfull(facts.Pod); err != nil {
			s.evict("The " + err.Error() + ".")
		}
	}
}

func (s *Sandbox) evict(why string) {
	s.later(func(now time.Time) { s.pod.End(now, lifecycle.ReasonEvicted, why) })
}

// stop keeps the sandbox's containers, which are the only record of how they exited
// until the status is written.
func (s *Sandbox) stop(forGood bool) {
	r := s.runtime
	stopped := r.persist(r.ctx, "stop a sandbox", func(ctx context.Context) error {
		return s.eachSandbox(ctx, func(id string) error {
			_, err := r.Pods.StopPodSandbox(ctx, &runtimev1.StopPodSandboxRequest{PodSandboxId: id})
			return err
		})
	})
	if stopped && (!forGood || r.persist(r.ctx, "remove a pod's volumes", func(context.Context) error { return s.volumes.Remove() })) {
		s.later(func(time.Time) { s.pod.SandboxStopped() })
	}
}

// removeSandboxes removes all of the pod's, with their containers.
func (s *Sandbox) removeSandboxes() bool {
	r := s.runtime
	return r.persist(r.ctx, "remove a sandbox", func(ctx context.Context) error {
		return s.eachSandbox(ctx, func(id string) error {
			_, err := r.Pods.StopPodSandbox(ctx, &runtimev1.StopPodSandboxRequest{PodSandboxId: id})
			if err == nil {
				_, err = r.Pods.RemovePodSandbox(ctx, &runtimev1.RemovePodSandboxRequest{PodSandboxId: id})
			}
			return err
		})
	})
}

func (s *Sandbox) eachSandbox(ctx context.Context, do func(id string) error) error {
	sandboxes, err := s.runtime.listSandboxes(ctx, s.runtime.owned(s.uid))
	for _, sandbox := range sandboxes {
		if err := do(sandbox.Id); err != nil && !isNotFound(err) {
			return err
		}
	}
	return err
}

// Close removes the pod's folder last, so that a nodelet that dies meanwhile leaves a survivor to finish with.
func (s *Sandbox) Close() {
	go func() {
		if s.removeSandboxes() {
			s.runtime.persist(s.runtime.ctx, "remove a pod's folder", func(context.Context) error {
				if err := s.volumes.Remove(); err != nil {
					return err
				}
				return os.RemoveAll(s.dir)
			})
		}
	}()
}

func (s *Sandbox) environment(ctx context.Context, facts inputs.Facts, spec *corev1.Container) (inputs.Env, error) {
	services, err := s.reader.ServiceEnv(ctx, facts.Pod)
	if err != nil {
		return nil, err
	}
	return s.reader.Env(ctx, facts, spec, services)
}

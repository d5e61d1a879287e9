package cri

import (
	"context"
	"maps"
	"time"

	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// pollInterval is how long an exit may go unnoticed.
const pollInterval = 200 * time.Millisecond

// watch is a sandbox or a container that is believed to run.
type watch struct {
	// ended is called once it does not. A container's status is nil if it has vanished.
	ended func(*runtimev1.ContainerStatus)

	// The rest is for containers only.
	logFile string
	// overflowed is called if the container has written more than diskLimit, unless that is zero.
	diskLimit  int64
	overflowed func()
	// These are guarded by Runtime.mu.
	usage    lifecycle.Usage
	cpu      *runtimev1.CpuUsage
	measured bool
}

func (r *Runtime) watch(id string, w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watched[id] = w
}

// unwatch returns the watch to its first caller only.
func (r *Runtime) unwatch(id string) *watch {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.watched[id]
	delete(r.watched, id)
	return w
}

func (r *Runtime) watches() map[string]*watch {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.watched)
}

// poll notices what has stopped. While containerd does not answer, nothing has.
func (r *Runtime) poll() {
	for timings.Sleep(r.ctx, pollInterval) {
		// Taken before the lists, so that nothing in it can be too new to be listed.
		believed := r.watches()
		if len(believed) == 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(r.ctx, callPatience)
		if running, err := r.running(ctx); err == nil {
			for id, w := range believed {
				switch isContainer := w.logFile != ""; {
				case running[id] && isContainer:
					r.rotateLog(ctx, id, w.logFile)
				case isContainer:
					_ = r.settle(ctx, id) // the next round tries again
				case !running[id] && r.unwatch(id) != nil:
					w.ended(nil)
				}
			}
		}
		cancel()
	}
}

func (r *Runtime) running(ctx context.Context) (map[string]bool, error) {
	sandboxes, err := r.listSandboxes(ctx, r.owned(""))
	if err != nil {
		return nil, err
	}
	containers, err := r.listContainers(ctx, r.owned(""))
	running := map[string]bool{}
	for _, sandbox := range sandboxes {
		running[sandbox.Id] = sandbox.State == runtimev1.PodSandboxState_SANDBOX_READY
	}
	for _, container := range containers {
		running[container.Id] = container.State == runtimev1.ContainerState_CONTAINER_RUNNING
	}
	return running, err
}

// settle reports a container's end, if it has come. One whose state containerd has lost
// track of is killed, so that it cannot run beside its successor.
func (r *Runtime) settle(ctx context.Context, id string) error {
	reply, err := r.Pods.ContainerStatus(ctx, &runtimev1.ContainerStatusRequest{ContainerId: id})
	switch state := reply.GetStatus().GetState(); {
	case isNotFound(err) || state == runtimev1.ContainerState_CONTAINER_EXITED:
		if w := r.unwatch(id); w != nil {
			w.ended(reply.GetStatus())
		}
		return nil
	case state == runtimev1.ContainerState_CONTAINER_UNKNOWN:
		_, err = r.Pods.StopContainer(ctx, &runtimev1.StopContainerRequest{ContainerId: id})
	}
	return err
}

package cri

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/images"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// launch is one start of one container. It has copies of all that it needs from the Pod.
type launch struct {
	*Sandbox
	index     int
	facts     inputs.Facts
	spec      *corev1.Container
	run       lifecycle.Run
	sandboxID string
	// lastID is the container of the run before, which stays until the next start.
	lastID string
}

// startError is a failure before there was a container to run.
type startError struct {
	reason string
	error
}

// errReported ends a start whose failure the Pod knows already.
var errReported = errors.New("reported")

func (s *Sandbox) startContainer(i int) {
	l := &launch{s, i, s.snapshot(), s.pod.Spec(i), s.pod.NextRun(i), s.id, s.ContainerID(i)}
	ctx, cancel := context.WithCancel(s.runtime.ctx)
	s.containers[i] = container{interrupt: cancel}
	go func() {
		defer cancel()
		status, err := l.start(ctx)
		var hookErr error
		if hooks := l.spec.Lifecycle; status.GetState() == runtimev1.ContainerState_CONTAINER_RUNNING && hooks != nil && hooks.PostStart != nil {
			hookErr = s.target(l.spec, l.facts.PodIP, status.Id).Hook(ctx, hooks.PostStart)
		}
		interrupted := ctx.Err() != nil
		if interrupted {
			hookErr = nil
		}
		s.later(func(now time.Time) { l.report(status, err, hookErr, interrupted, now) })
	}()
}

// report runs on the pod's goroutine.
func (l *launch) report(status *runtimev1.ContainerStatus, err, hookErr error, interrupted bool, now time.Time) {
	p, i := l.pod, l.index
	var failure startError
	switch {
	case errors.Is(err, errReported):
		return
	case err != nil && interrupted:
		p.StartAbandoned(i)
		return
	case errors.As(err, &failure) && failure.reason == lifecycle.ReasonPullFailed:
		p.PullFailed(i, now, plain(failure.error))
		return
	case err != nil:
		p.StartFailed(i, now, failure.reason, plain(failure.error))
		return
	}
	run := l.runtime.runOf(status)
	if run.Sandbox = l.run.Sandbox; status.StartedAt == 0 {
		run.FinishedAt, run.ExitCode, run.Reason, run.Message = now, status.ExitCode, status.Reason, status.Message
	}
	if p.ContainerStarted(i, run); run.Exited() {
		return
	}
	l.followContainer(i)
	c := &p.Containers[i]
	if hookErr != nil {
		p.Warn(i, "FailedPostStartHook", "PostStartHook failed: "+hookErr.Error())
		l.containers[i].unprobe()
		c.Started, c.Ready, c.Unhealthy = false, false, &lifecycle.Unhealthy{Check: "its postStart hook"}
	}
	if status.State == runtimev1.ContainerState_CONTAINER_EXITED {
		l.exited(i, status, now)
	} else if !c.StopBy.IsZero() {
		l.stopContainer(i)
	}
}

// start returns the status of a container that was started, whether or not it still runs.
// Only what comes before the container exists may be interrupted through ctx.
func (l *launch) start(ctx context.Context) (*runtimev1.ContainerStatus, error) {
	r := l.runtime
	sandbox, err := r.sandboxConfig(l.facts.Pod, l.run.Sandbox-1)
	if err != nil {
		return nil, startError{lifecycle.ReasonBadConfig, err}
	}
	image, err := l.image(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	config, err := l.config(ctx, image)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, startError{lifecycle.ReasonBadConfig, err}
	}

	ctx, cancel := context.WithTimeout(r.ctx, callPatience)
	defer cancel()
	if err := l.collect(ctx); err != nil {
		return nil, startError{lifecycle.ReasonCreateFailed, err}
	}
	made, err := r.Pods.CreateContainer(ctx, &runtimev1.CreateContainerRequest{PodSandboxId: l.sandboxID, Config: config, SandboxConfig: sandbox})
	if err != nil {
		return nil, startError{lifecycle.ReasonCreateFailed, err}
	}
	// An error may be only that of the reply, so the container's status has the last word.
	_, err = r.Pods.StartContainer(ctx, &runtimev1.StartContainerRequest{ContainerId: made.ContainerId})
	var status *runtimev1.ContainerStatus
	r.persist(r.ctx, "read a container's status", func(ctx context.Context) error {
		reply, err := r.Pods.ContainerStatus(ctx, &runtimev1.ContainerStatusRequest{ContainerId: made.ContainerId})
		status = reply.GetStatus()
		return err
	})
	if status.GetState() == runtimev1.ContainerState_CONTAINER_CREATED {
		return nil, startError{"RunContainerError", fmt.Errorf("the container did not start: %w", plain(err))}
	}
	return status, nil
}

// collect removes the containers of this name, and their files, but for those of the last run.
func (l *launch) collect(ctx context.Context) error {
	labels := l.runtime.owned(l.uid)
	labels[labelContainer] = l.spec.Name
	containers, err := l.runtime.listContainers(ctx, labels)
	for _, old := range containers {
		if old.Id != l.lastID {
			if _, err := l.runtime.Pods.RemoveContainer(ctx, &runtimev1.RemoveContainerRequest{ContainerId: old.Id}); err != nil && !isNotFound(err) {
				return err
			}
		}
	}
	return errors.Join(err, os.RemoveAll(l.runDir(l.spec.Name, l.run.Attempt-2)))
}

// image returns the container's image, pulling it if its policy says so.
func (l *launch) image(ctx context.Context, sandbox *runtimev1.PodSandboxConfig) (*runtimev1.Image, error) {
	r, wanted := l.runtime, &runtimev1.ImageSpec{Image: l.spec.Image, UserSpecifiedImage: l.spec.Image}
	have, err := r.Images.ImageStatus(ctx, &runtimev1.ImageStatusRequest{Image: wanted})
	if err != nil {
		return nil, startError{"ImageInspectError", err}
	}
	decided := make(chan bool, 1)
	l.later(func(now time.Time) { decided <- l.pod.NeedsPull(l.index, have.Image != nil, now) })
	select {
	case <-r.ctx.Done():
		return nil, errReported
	case pull := <-decided:
		if !pull && have.Image == nil {
			return nil, errReported
		} else if !pull {
			return have.Image, nil
		}
	}

	began := time.Now()
	var pulled *runtimev1.PullImageResponse
	for _, login := range l.logins(ctx) {
		if pulled, err = r.Images.PullImage(ctx, &runtimev1.PullImageRequest{Image: wanted, Auth: login, SandboxConfig: sandbox}); err == nil {
			break
		}
	}
	if err == nil {
		have, err = r.Images.ImageStatus(ctx, &runtimev1.ImageStatusRequest{Image: &runtimev1.ImageSpec{Image: pulled.ImageRef}})
	}
	if err == nil && have.Image == nil {
		err = errors.New("the image was removed as soon as it was pulled")
	}
	if err != nil {
		return nil, startError{lifecycle.ReasonPullFailed, err}
	}
	l.later(func(now time.Time) { l.pod.ImagePulled(l.index, now.Sub(began)) })
	return have.Image, nil
}

// logins returns those of the pod's pull secrets that are for the image's registry, or one nil login.
func (l *launch) logins(ctx context.Context) (logins []*runtimev1.AuthConfig) {
	for _, ref := range l.facts.Pod.Spec.ImagePullSecrets {
		secret, err := l.reader.Secret(ctx, ref.Name)
		var found []images.Login
		if err == nil {
			found, err = images.Logins(secret, l.spec.Image)
		}
		if err != nil {
			l.later(func(time.Time) {
				l.pod.Warn(lifecycle.WholePod, "FailedToRetrieveImagePullSecret", fmt.Sprintf("Pulling without the secret %q: %v", ref.Name, err))
			})
		}
		for _, login := range found {
			logins = append(logins, &runtimev1.AuthConfig{Username: login.Username, Password: login.Password, Auth: login.Auth, IdentityToken: login.IdentityToken})
		}
	}
	if len(logins) == 0 {
		return []*runtimev1.AuthConfig{nil}
	}
	return logins
}

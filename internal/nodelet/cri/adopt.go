package cri

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// The labels and annotations of sandboxes and containers. crictl knows the first four.
const (
	labelPod       = "io.kubernetes.pod.name"
	labelNamespace = "io.kubernetes.pod.namespace"
	labelUID       = "io.kubernetes.pod.uid"
	labelContainer = "io.kubernetes.container.name"
	// labelOwner tells this node's pods from whatever else shares its containerd.
	labelOwner = "skiff.dev/owner"
	// annotationImage is the image as the spec named it.
	annotationImage = "skiff.dev/image"
)

// owned selects all that is this node's, or with a UID, one pod's.
func (r *Runtime) owned(uid types.UID) map[string]string {
	labels := map[string]string{labelOwner: r.config.Node + ":" + r.config.DataDir}
	if uid != "" {
		labels[labelUID] = string(uid)
	}
	return labels
}

func (r *Runtime) labels(pod *corev1.Pod) map[string]string {
	labels := r.owned(pod.UID)
	labels[labelPod], labels[labelNamespace] = pod.Name, pod.Namespace
	return labels
}

func (r *Runtime) listSandboxes(ctx context.Context, labels map[string]string) ([]*runtimev1.PodSandbox, error) {
	list, err := r.Pods.ListPodSandbox(ctx, &runtimev1.ListPodSandboxRequest{Filter: &runtimev1.PodSandboxFilter{LabelSelector: labels}})
	return list.GetItems(), err
}

func (r *Runtime) listContainers(ctx context.Context, labels map[string]string) ([]*runtimev1.Container, error) {
	list, err := r.Pods.ListContainers(ctx, &runtimev1.ListContainersRequest{Filter: &runtimev1.ContainerFilter{LabelSelector: labels}})
	return list.GetContainers(), err
}

// survivor is what there was of a pod when the runtime started.
type survivor struct {
	// sandbox is its latest, if it has one, and containers the latest of each name in that.
	sandbox    *runtimev1.PodSandboxStatus
	containers map[string]*runtimev1.ContainerStatus
}

func (r *Runtime) survey(ctx context.Context) (map[types.UID]*survivor, error) {
	found := map[types.UID]*survivor{}
	folders, _ := os.ReadDir(r.podDir("")) // there is none until the first pod
	for _, folder := range folders {
		found[types.UID(folder.Name())] = &survivor{}
	}
	sandboxes, err := r.listSandboxes(ctx, r.owned(""))
	if err != nil {
		return nil, err
	}
	containers, err := r.listContainers(ctx, r.owned(""))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sandboxes, func(a, b *runtimev1.PodSandbox) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	for _, sandbox := range sandboxes {
		reply, err := r.Pods.PodSandboxStatus(ctx, &runtimev1.PodSandboxStatusRequest{PodSandboxId: sandbox.Id})
		if err == nil {
			found[types.UID(sandbox.Metadata.Uid)] = &survivor{reply.Status, map[string]*runtimev1.ContainerStatus{}}
		} else if !isNotFound(err) {
			return nil, err
		}
	}
	slices.SortFunc(containers, func(a, b *runtimev1.Container) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	for _, container := range containers {
		pod := found[types.UID(container.Labels[labelUID])]
		if pod == nil || pod.sandbox.GetId() != container.PodSandboxId || container.State == runtimev1.ContainerState_CONTAINER_CREATED {
			continue
		}
		reply, err := r.Pods.ContainerStatus(ctx, &runtimev1.ContainerStatusRequest{ContainerId: container.Id})
		if err == nil {
			pod.containers[container.Metadata.Name] = reply.Status
		} else if !isNotFound(err) {
			return nil, err
		}
	}
	return found, nil
}

// Survivors lists the pods that had a sandbox or a folder when the runtime started.
func (r *Runtime) Survivors() (pods []*corev1.Pod) {
	for uid, found := range r.found {
		identity := found.sandbox.GetMetadata()
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: identity.GetNamespace(), Name: identity.GetName(), UID: uid},
			Spec:       corev1.PodSpec{NodeName: r.config.Node},
		}
		for _, name := range slices.Sorted(maps.Keys(found.containers)) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name})
		}
		pods = append(pods, pod)
	}
	return pods
}

// adopt corrects what the pod's status recalled by what containerd has.
func (s *Sandbox) adopt(found *survivor, now time.Time) {
	p := s.pod
	p.Sandbox.Phase = lifecycle.SandboxAbsent
	if sandbox := found.sandbox; sandbox != nil {
		s.id, p.StartedAt = sandbox.Id, cmp.Or(p.StartedAt, time.Unix(0, sandbox.CreatedAt))
		p.Sandbox = lifecycle.SandboxState{Phase: lifecycle.SandboxBroken, Number: sandbox.Metadata.Attempt + 1, IP: p.Sandbox.IP}
		if sandbox.State == runtimev1.PodSandboxState_SANDBOX_READY {
			p.Sandbox.Phase, p.Sandbox.IP = lifecycle.SandboxUp, cmp.Or(sandbox.Network.GetIp(), p.HostIP())
			s.follow()
		}
	}
	for i := range p.Containers {
		c := &p.Containers[i]
		status := found.containers[p.Spec(i).Name]
		if status != nil && c.Run.ID != s.runtime.statusID(status.Id) {
			// It was started after the last report.
			if c.Run.Running() {
				p.ContainerLost(i, now)
			}
			c.Previous, c.Run = c.Run, s.runtime.runOf(status)
		}
		if status == nil {
			if c.Run.Sandbox = 0; c.Run.Running() {
				p.ContainerLost(i, now)
			}
			continue
		}
		if c.Run.Sandbox = p.Sandbox.Number; !c.Run.Running() {
			continue
		}
		s.followContainer(i)
		if status.State == runtimev1.ContainerState_CONTAINER_EXITED {
			s.exited(i, status, now)
		}
	}
}

// runOf describes a container as having started.
func (r *Runtime) runOf(status *runtimev1.ContainerStatus) lifecycle.Run {
	return lifecycle.Run{
		ID: r.statusID(status.Id), Image: status.Annotations[annotationImage], ImageID: status.ImageRef,
		Attempt: int32(status.Metadata.Attempt), StartedAt: time.Unix(0, cmp.Or(status.StartedAt, status.CreatedAt)),
	}
}

func (r *Runtime) statusID(id string) string { return r.name + "://" + id }

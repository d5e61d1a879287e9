package owned

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// NodePods finds pods by the name of the node that they are bound to.
type NodePods struct {
	client.Index[string, *corev1.Pod]
}

// PodsByNode returns the one NodePods that all of a runner's controllers share.
func PodsByNode(r *controller.Runner) NodePods {
	return controller.Shared(r, func() NodePods {
		return NodePods{client.IndexBy(client.Watch(r.Cache, api.Pods), func(pod *corev1.Pod) string { return pod.Spec.NodeName })}
	})
}

// SetPodStatus replaces a pod's status, unless the pod has changed.
func SetPodStatus(pod *corev1.Pod, status corev1.PodStatus) client.Write {
	return client.UpdateStatus(api.Pods, &corev1.Pod{ObjectMeta: client.Identity(pod), Status: status})
}

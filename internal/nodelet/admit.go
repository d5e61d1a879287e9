package nodelet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// oneSlot is all that a pod without requests takes.
var oneSlot = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}

// requestsOf returns what a pod takes of its node. The result must not be changed.
func requestsOf(obj *corev1.Pod) corev1.ResourceList {
	spec := &obj.Spec
	asks := func(c corev1.Container) bool { return len(c.Resources.Requests) > 0 }
	if !slices.ContainsFunc(spec.Containers, asks) && !slices.ContainsFunc(spec.InitContainers, asks) && spec.Overhead == nil && spec.Resources == nil {
		return oneSlot
	}
	requests := resourcehelper.PodRequests(obj, resourcehelper.PodResourcesOptions{})
	maps.Copy(requests, oneSlot)
	return requests
}

// admit takes a pod on, or fails it. The scheduler sends none that does not fit, but a
// pod can name its node itself.
func (n *node) admit(p *pod, machine *lifecycle.Machine, now time.Time) {
	requests := requestsOf(p.Object)
	if reason, message := n.refusal(p.Object, requests, machine); reason != "" {
		p.End(now, reason, "Pod was rejected: "+message)
		return
	}
	p.StartedAt = now
	n.count(p, requests)
}

func (n *node) refusal(obj *corev1.Pod, requests corev1.ResourceList, machine *lifecycle.Machine) (reason, message string) {
	if short := n.lacks(requests); short != "" {
		amount := func(list corev1.ResourceList) int64 {
			quantity := list[short]
			if short == corev1.ResourceCPU {
				return quantity.MilliValue()
			}
			return quantity.Value()
		}
		return "OutOf" + string(short), fmt.Sprintf("Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d",
			short, amount(requests), amount(n.requested), amount(n.object.Status.Allocatable))
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(obj).Match(n.object); !matches {
		return "NodeAffinity", "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
	}
	for _, port := range hostPorts(obj) {
		for other := range n.pods {
			if other.counted && slices.ContainsFunc(hostPorts(other.Object), func(held corev1.ContainerPort) bool { return clash(port, held) }) {
				return "NodePorts", fmt.Sprintf("Predicate NodePorts failed: host port %d/%s is taken", port.HostPort, port.Protocol)
			}
		}
	}
	if os := obj.Spec.OS; os != nil && os.Name != corev1.Linux {
		return "PodOSNotSupported", "the pod's OS is " + string(os.Name) + ", and the node's is linux"
	}
	if machine.MemoryPressure && obj.Status.QOSClass == corev1.PodQOSBestEffort && !toleratesPressure(obj) {
		return lifecycle.ReasonEvicted, "The node had condition: [MemoryPressure]."
	}
	return "", ""
}

// lacks names a resource of which the node has too little left, the first by name.
func (n *node) lacks(requests corev1.ResourceList) (short corev1.ResourceName) {
	for name, request := range requests {
		total := n.requested[name].DeepCopy()
		total.Add(request)
		if !request.IsZero() && total.Cmp(n.object.Status.Allocatable[name]) > 0 && (short == "" || name < short) {
			short = name
		}
	}
	return short
}

func toleratesPressure(obj *corev1.Pod) bool {
	return slices.ContainsFunc(obj.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == corev1.TaintNodeMemoryPressure || t.Key == "" && t.Effect != corev1.TaintEffectNoExecute
	})
}

// hostPorts lists the ports of the node that a pod holds for as long as it runs.
func hostPorts(obj *corev1.Pod) (ports []corev1.ContainerPort) {
	for i := range len(obj.Spec.InitContainers) + len(obj.Spec.Containers) {
		container := lifecycle.SpecOf(obj, i)
		for _, port := range container.Ports {
			if port.HostPort != 0 && (i >= len(obj.Spec.InitContainers) || container.RestartPolicy != nil) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func clash(a, b corev1.ContainerPort) bool {
	anywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || anywhere(a.HostIP) || anywhere(b.HostIP))
}

func (n *node) count(p *pod, requests corev1.ResourceList) {
	p.counted = true
	n.tally(requests, (*resource.Quantity).Add)
}

// uncount relies on a pod's requests never changing.
func (n *node) uncount(p *pod) {
	if p.counted {
		p.counted = false
		n.tally(requestsOf(p.Object), (*resource.Quantity).Sub)
	}
}

func (n *node) tally(requests corev1.ResourceList, change func(*resource.Quantity, resource.Quantity)) {
	if n.requested == nil {
		n.requested = corev1.ResourceList{}
	}
	for name, request := range requests {
		total := n.requested[name]
		change(&total, request)
		n.requested[name] = total
	}
}

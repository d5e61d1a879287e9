package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// fits: at the version of each binding, the pod had no node, and this one could take it.
func fits(h *History) Verdict {
	now, bindings := state{}, 0
	for change, old := range now.replay(h.Changes) {
		pod, isPod := change.Object.(*corev1.Pod)
		before, _ := old.(*corev1.Pod)
		if !isPod || before == nil || before.Spec.NodeName == pod.Spec.NodeName {
			continue
		}
		bound := change.event("bound %s to %s", pod.Name, pod.Spec.NodeName)
		if before.Spec.NodeName != "" {
			return violated(pod.Name+" was bound again, from "+before.Spec.NodeName, bound)
		}
		if roleOf(change.Process) != api.RoleScheduler {
			continue
		}
		bindings++
		if node := now.node(pod.Spec.NodeName); node != nil {
			if why, inTheWay := now.misfit(pod, node); why != "" {
				proof := []Event{bound}
				for _, other := range inTheWay[:min(len(inTheWay), 5)] {
					proof = append(proof, now[api.Pods.Name][other.UID].event("last wrote %s, on %s", other.Name, other.Spec.NodeName))
				}
				return violated(fmt.Sprintf("%s was bound to %s, which %s", pod.Name, node.Name, why), proof...)
			}
		}
	}
	if bindings == 0 || h.faultsOn(api.RoleScheduler, api.RoleAPIServer) == 0 {
		return notExercised("no scheduler or apiserver failed while pods were being bound")
	}
	return held("%d bindings, each to a node that could take the pod", bindings)
}

func (s state) node(name string) *corev1.Node {
	for _, change := range s[api.Nodes.Name] {
		if change.Key.Name == name {
			return change.Object.(*corev1.Node)
		}
	}
	return nil
}

// misfit says why node cannot take pod, if it cannot, and which pods are in the way.
func (s state) misfit(pod *corev1.Pod, node *corev1.Node) (why string, inTheWay []*corev1.Pod) {
	if why := unsuitable(pod, node); why != "" {
		return why, nil
	}
	requested := requestsOf(pod)
	for _, change := range s[api.Pods.Name] {
		other := change.Object.(*corev1.Pod)
		if other.UID == pod.UID || other.Spec.NodeName == "" || podfacts.Finished(other) {
			continue
		}
		if s.repels(pod, other, node, other.Spec.NodeName) || s.repels(other, pod, node, other.Spec.NodeName) {
			return "breaks its anti-affinity with " + other.Name, []*corev1.Pod{other}
		}
		if other.Spec.NodeName != node.Name {
			continue
		}
		if slices.ContainsFunc(hostPorts(other), func(port corev1.ContainerPort) bool { return slices.Contains(hostPorts(pod), port) }) {
			return "has given its host port to " + other.Name, []*corev1.Pod{other}
		}
		inTheWay = append(inTheWay, other)
		for name, amount := range requestsOf(other) {
			if sum, wanted := requested[name]; wanted {
				sum.Add(amount)
				requested[name] = sum
			}
		}
	}
	for name, sum := range requested {
		if has := node.Status.Allocatable[name]; sum.Cmp(has) > 0 {
			inTheWay = slices.DeleteFunc(inTheWay, func(other *corev1.Pod) bool { _, uses := requestsOf(other)[name]; return !uses })
			return fmt.Sprintf("has %s %s for the %s then requested", has.String(), name, sum.String()), inTheWay
		}
	}
	return "", nil
}

// unsuitable says why pod may not use node even when that is empty. The taints that follow a
// node's health are left out, since one may arrive while a binding is on its way.
func unsuitable(pod *corev1.Pod, node *corev1.Node) string {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return "does not match its node selector or affinity"
	}
	lasting := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, lasting, false); found {
		return "has the taint " + taint.ToString()
	}
	return ""
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if !amount.IsZero() {
			requests[name] = amount.DeepCopy()
		}
	}
	return requests
}

func hostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports = append(ports, corev1.ContainerPort{HostIP: port.HostIP, HostPort: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	return ports
}

// repels reports whether pod's required anti-affinity picks other, with one of them on each of the two nodes.
func (s state) repels(pod, other *corev1.Pod, node *corev1.Node, otherNode string) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		inScope := slices.Contains(term.Namespaces, other.Namespace) || len(term.Namespaces) == 0 && term.NamespaceSelector == nil && pod.Namespace == other.Namespace
		if err != nil || !inScope || !selector.Matches(labels.Set(other.Labels)) {
			return false
		}
		domain, there := node.Labels[term.TopologyKey], s.node(otherNode)
		return domain != "" && there != nil && there.Labels[term.TopologyKey] == domain
	})
}

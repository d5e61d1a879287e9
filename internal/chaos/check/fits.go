package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// fits: at the version of each binding, the pod had no node, and this one could take it.
// Topology spread and pod affinity are judged as company.go explains.
func fits(h *History) Verdict {
	now, bindings := state{}, 0
	var steps []step
	takeovers := h.takeovers(api.RoleScheduler)
	for change, old := range now.replay(h.Changes) {
		if change.Resource == api.Pods.Name || change.Resource == api.Nodes.Name {
			steps = append(steps, step{change, old})
		}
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
		node := now.node(pod.Spec.NodeName)
		if node == nil {
			continue
		}
		why, others := now.misfit(pod, node)
		if why == "" && len(hardSpread(pod))+len(requiredAffinity(pod)) > 0 {
			why, others = now.badCompany(steps, takeovers[change.Term])
		}
		if why != "" {
			proof := []Event{bound}
			for _, other := range others[:min(len(others), 5)] {
				if last, exists := now[api.Pods.Name][other.UID]; exists {
					proof = append(proof, last.event("last wrote %s, on %s", other.Name, last.Object.(*corev1.Pod).Spec.NodeName))
				}
			}
			return violated(fmt.Sprintf("%s was bound to %s, which %s", pod.Name, node.Name, why), proof...)
		}
	}
	if bindings == 0 || h.faultsOn(api.RoleScheduler, api.RoleAPIServer) == 0 {
		return notExercised("no scheduler or apiserver failed while pods were being bound")
	}
	return held("%d bindings, each to a node that could take the pod", bindings)
}

// takeovers returns the version at which each of a role's terms began, if the record shows that.
func (h *History) takeovers(role api.Role) map[uint64]api.Version {
	began, term := map[uint64]api.Version{}, uint64(0)
	for _, change := range h.Changes {
		if change.Lease == string(role) && change.Term > term {
			if !change.Initial && term > 0 {
				began[change.Term] = change.Version
			}
			term = change.Term
		}
	}
	return began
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
		if !picks(pod, term, other) {
			return false
		}
		domain, there := node.Labels[term.TopologyKey], s.node(otherNode)
		return domain != "" && there != nil && there.Labels[term.TopologyKey] == domain
	})
}

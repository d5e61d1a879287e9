package scheduler

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
)

// plain states the hard constraints as simply as possible: it walks every pod for every question.
type plain struct {
	nodes      map[string]*corev1.Node
	namespaces map[string]labels.Set
	// others are the unfinished pods that have a node, without the one in question.
	others []*corev1.Pod
}

// The claims that random pods use. Both are bound.
const (
	claimInZoneA   = "in-zone-a"
	claimForOnePod = "for-one-pod"
)

// objection names a constraint that pod would break on node, if there is one.
func (p plain) objection(pod *corev1.Pod, node *corev1.Node) string {
	for name, holds := range map[string]func(*corev1.Pod, *corev1.Node) bool{
		"taints": tolerates, "node affinity": selects, "resources": p.hasRoom, "ports": p.portsAreFree,
		"volumes": p.volumesAllow, "pod affinity": p.affinityHolds, "spread": p.spreadHolds,
	} {
		if !holds(pod, node) {
			return name
		}
	}
	return ""
}

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	taints := slices.Clone(node.Spec.Taints)
	if node.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: "NoSchedule"})
	}
	if !nodefacts.Ready(node) {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: "NoSchedule"})
	}
	return !slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != "PreferNoSchedule" &&
			!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, false) })
	})
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches
}

func request(pod *corev1.Pod, name corev1.ResourceName) int64 {
	of := func(list corev1.ResourceList) int64 { return new(list[name]).MilliValue() }
	var running, peak int64
	for _, c := range pod.Spec.InitContainers {
		if peak = max(peak, running+of(c.Resources.Requests)); c.RestartPolicy != nil {
			running += of(c.Resources.Requests)
		}
	}
	for _, c := range pod.Spec.Containers {
		running += of(c.Resources.Requests)
	}
	return max(running, peak) + of(pod.Spec.Overhead)
}

func (p plain) on(node *corev1.Node) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.others), func(other *corev1.Pod) bool { return other.Spec.NodeName != node.Name })
}

func (p plain) hasRoom(pod *corev1.Pod, node *corev1.Node) bool {
	for _, name := range []corev1.ResourceName{"cpu", "memory", "example.com/gpu"} {
		sum := request(pod, name)
		for _, other := range p.on(node) {
			sum += request(other, name)
		}
		if request(pod, name) > 0 && sum > new(node.Status.Allocatable[name]).MilliValue() {
			return false
		}
	}
	return int64(len(p.on(node))) < node.Status.Allocatable.Pods().Value()
}

func (p plain) portsAreFree(pod *corev1.Pod, node *corev1.Node) bool {
	for _, other := range p.on(node) {
		for _, mine := range pod.Spec.Containers[0].Ports {
			for _, theirs := range other.Spec.Containers[0].Ports {
				if mine.HostPort == theirs.HostPort && mine.Protocol == theirs.Protocol && (mine.HostIP == "" || theirs.HostIP == "" || mine.HostIP == theirs.HostIP) {
					return false
				}
			}
		}
	}
	return true
}

func (p plain) volumesAllow(pod *corev1.Pod, node *corev1.Node) bool {
	uses := func(pod *corev1.Pod, claim string) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim.ClaimName == claim })
	}
	taken := slices.ContainsFunc(p.others, func(other *corev1.Pod) bool { return other.Namespace == pod.Namespace && uses(other, claimForOnePod) })
	return (!uses(pod, claimInZoneA) || node.Labels["zone"] == "a") && (!uses(pod, claimForOnePod) || !taken)
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, _ := metav1.LabelSelectorAsSelector(selector)
	return parsed.Matches(set)
}

// names reports whether holder's term is about pod.
func (p plain) names(holder *corev1.Pod, term corev1.PodAffinityTerm, pod *corev1.Pod) bool {
	inScope := slices.Contains(term.Namespaces, pod.Namespace) || matches(term.NamespaceSelector, p.namespaces[pod.Namespace])
	if term.Namespaces == nil && term.NamespaceSelector == nil {
		inScope = holder.Namespace == pod.Namespace
	}
	return inScope && matches(term.LabelSelector, pod.Labels)
}

// domain is empty where there is none: no label in these tests has an empty value.
func (p plain) domain(pod *corev1.Pod, key string) string {
	if node := p.nodes[pod.Spec.NodeName]; node != nil {
		return node.Labels[key]
	}
	return ""
}

func requiredTerms(pod *corev1.Pod) (near, apart []corev1.PodAffinityTerm) {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	return ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
}

func (p plain) affinityHolds(pod *corev1.Pod, node *corev1.Node) bool {
	together := func(other *corev1.Pod, key string) bool {
		return node.Labels[key] != "" && p.domain(other, key) == node.Labels[key]
	}
	near, apart := requiredTerms(pod)
	for _, term := range near {
		here, anywhere := false, false
		for _, other := range p.others {
			here = here || p.names(pod, term, other) && together(other, term.TopologyKey)
			anywhere = anywhere || p.names(pod, term, other) && p.domain(other, term.TopologyKey) != ""
		}
		if first := !anywhere && p.names(pod, term, pod) && node.Labels[term.TopologyKey] != ""; !here && !first {
			return false
		}
	}
	shuns := func(holder *corev1.Pod, terms []corev1.PodAffinityTerm, target, other *corev1.Pod) bool {
		return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
			return p.names(holder, term, target) && together(other, term.TopologyKey)
		})
	}
	return !slices.ContainsFunc(p.others, func(other *corev1.Pod) bool {
		_, theirs := requiredTerms(other)
		return shuns(pod, apart, other, other) || shuns(other, theirs, pod, other)
	})
}

func (p plain) spreadHolds(pod *corev1.Pod, node *corev1.Node) bool {
	hard := slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
	labelled := func(node *corev1.Node) bool {
		return !slices.ContainsFunc(hard, func(c corev1.TopologySpreadConstraint) bool { return node.Labels[c.TopologyKey] == "" })
	}
	for _, c := range hard {
		counts := map[string]int32{}
		for _, n := range p.nodes {
			if !labelled(n) || ptr.Deref(c.NodeAffinityPolicy, "Honor") == "Honor" && !selects(pod, n) || ptr.Deref(c.NodeTaintsPolicy, "") == "Honor" && !tolerates(pod, n) {
				continue
			}
			counts[n.Labels[c.TopologyKey]] += 0
			for _, other := range p.on(n) {
				if other.Namespace == pod.Namespace && other.DeletionTimestamp == nil && matches(c.LabelSelector, other.Labels) {
					counts[n.Labels[c.TopologyKey]]++
				}
			}
		}
		fewest, here := int32(math.MaxInt32), counts[node.Labels[c.TopologyKey]]
		for _, count := range counts {
			fewest = min(fewest, count)
		}
		if len(counts) < int(ptr.Deref(c.MinDomains, 1)) {
			fewest = 0
		}
		if matches(c.LabelSelector, pod.Labels) {
			here++
		}
		if here-fewest > c.MaxSkew {
			return false
		}
	}
	return labelled(node)
}

package check

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// Topology spread and pod affinity are about the company that a pod keeps. Unlike room on a
// node, they can be spoiled by a deletion while a binding is on its way, so the state in which
// the binding commits proves nothing. A binding is wrong only if it is wrong in every view
// that the scheduler can have had:
//
//  1. Its cache showed a real state, with the pod in it, and no older than its takeover.
//  2. It also counted bindings that its cache did not show yet. One that committed before this
//     one is counted on its node, if that pod has the same rules: it may have been decided
//     later, but then its own decision passed the same test with both pods counted.
//  3. Any other unbound pod may have been counted on any node, or on none.

// view is what a scheduler may have known of the pods besides the one that it placed.
type view struct {
	nodes map[string]*corev1.Node
	// placed gives the nodes of the pods that it surely counted, and loose holds the rest.
	placed map[*corev1.Pod]*corev1.Node
	loose  []*corev1.Pod
}

// viewFor returns the view of s. bound has the nodes that pods were given after s.
func (s state) viewFor(pod *corev1.Pod, bound map[types.UID]string) view {
	v := view{nodes: map[string]*corev1.Node{}, placed: map[*corev1.Pod]*corev1.Node{}}
	for _, change := range s[api.Nodes.Name] {
		v.nodes[change.Key.Name] = change.Object.(*corev1.Node)
	}
	for _, change := range s[api.Pods.Name] {
		switch other := change.Object.(*corev1.Pod); {
		case other.UID == pod.UID || podfacts.Finished(other):
		case other.Spec.NodeName != "":
			v.placed[other] = v.nodes[other.Spec.NodeName]
		case bound[other.UID] != "" && sameRules(pod, other):
			v.placed[other] = v.nodes[bound[other.UID]]
		default:
			v.loose = append(v.loose, other)
		}
	}
	return v
}

func sameRules(a, b *corev1.Pod) bool {
	rules := func(pod *corev1.Pod) corev1.PodSpec {
		s := &pod.Spec
		return corev1.PodSpec{NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations, TopologySpreadConstraints: s.TopologySpreadConstraints}
	}
	return a.Namespace == b.Namespace && equality.Semantic.DeepEqual(rules(a), rules(b))
}

// badCompany says which of pod's rules node breaks in this view, if any, and which pods show it.
func (v view) badCompany(pod *corev1.Pod, node *corev1.Node) (why string, others []*corev1.Pod) {
	for _, rule := range hardSpread(pod) {
		if why, others = v.skews(pod, node, rule); why != "" {
			return why, others
		}
	}
	for _, term := range requiredAffinity(pod) {
		if why, others = v.strands(pod, node, term); why != "" {
			return why, others
		}
	}
	return "", nil
}

func (v view) skews(pod *corev1.Pod, node *corev1.Node, rule corev1.TopologySpreadConstraint) (why string, crowd []*corev1.Pod) {
	home, labelled := node.Labels[rule.TopologyKey]
	if !labelled {
		return "lacks the label " + rule.TopologyKey + " to spread by", nil
	}
	counts := func(other *corev1.Pod) bool {
		return other.Namespace == pod.Namespace && other.DeletionTimestamp == nil && selects(rule.LabelSelector, other)
	}
	domains := map[string][]*corev1.Pod{}
	for _, n := range v.nodes {
		if spreadsOver(pod, rule, n) {
			domains[n.Labels[rule.TopologyKey]] = nil
		}
	}
	for other, n := range v.placed {
		if n != nil && counts(other) && spreadsOver(pod, rule, n) {
			domains[n.Labels[rule.TopologyKey]] = append(domains[n.Labels[rule.TopologyKey]], other)
		}
	}
	size := len(domains[home])
	if counts(pod) {
		size++
	}
	// Every domain must have least pods, and the loose ones may have made up what is lacking.
	least, lacking := size-int(rule.MaxSkew), 0
	for _, pods := range domains {
		lacking += max(least-len(pods), 0)
	}
	for _, other := range v.loose {
		if counts(other) {
			lacking--
		}
	}
	if lacking > 0 || least > 0 && len(domains) < int(ptr.Deref(rule.MinDomains, 1)) {
		return fmt.Sprintf("makes %d such pods where %s is %s, beyond a skew of %d", size, rule.TopologyKey, home, rule.MaxSkew), domains[home]
	}
	return "", nil
}

// spreadsOver reports whether node belongs to one of the domains of pod's rule.
func spreadsOver(pod *corev1.Pod, rule corev1.TopologySpreadConstraint, node *corev1.Node) bool {
	for _, each := range hardSpread(pod) {
		if _, labelled := node.Labels[each.TopologyKey]; !labelled {
			return false
		}
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	hard := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, tainted := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, hard, false)
	return (matches || ptr.Deref(rule.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore) &&
		(!tainted || ptr.Deref(rule.NodeTaintsPolicy, "") != corev1.NodeInclusionPolicyHonor)
}

func (v view) strands(pod *corev1.Pod, node *corev1.Node, term corev1.PodAffinityTerm) (why string, elsewhere []*corev1.Pod) {
	home, labelled := node.Labels[term.TopologyKey]
	if !labelled {
		return "lacks the label " + term.TopologyKey + " of its pod affinity", nil
	}
	wanted := func(other *corev1.Pod) bool { return picks(pod, term, other) }
	if needsNamespaceLabels(term) || slices.ContainsFunc(v.loose, wanted) {
		return "", nil
	}
	for other, n := range v.placed {
		if n == nil || !wanted(other) {
			continue
		}
		if domain, labelled := n.Labels[term.TopologyKey]; labelled && domain == home {
			return "", nil
		} else if labelled {
			elsewhere = append(elsewhere, other)
		}
	}
	if elsewhere == nil && wanted(pod) {
		return "", nil // It is the first of a group that wants to be together.
	}
	return "is near no pod that its affinity asks for", elsewhere
}

func hardSpread(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(rule corev1.TopologySpreadConstraint) bool {
		return rule.WhenUnsatisfiable != corev1.DoNotSchedule
	})
}

func requiredAffinity(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	return pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// needsNamespaceLabels reports whether a term is beyond the checker, which has no record of those.
func needsNamespaceLabels(term corev1.PodAffinityTerm) bool {
	return term.NamespaceSelector != nil && len(term.NamespaceSelector.MatchLabels)+len(term.NamespaceSelector.MatchExpressions) > 0
}

// picks reports whether pod's term is surely about other.
func picks(pod *corev1.Pod, term corev1.PodAffinityTerm, other *corev1.Pod) bool {
	inScope := slices.Contains(term.Namespaces, other.Namespace)
	if term.NamespaceSelector != nil {
		inScope = inScope || !needsNamespaceLabels(term)
	} else if len(term.Namespaces) == 0 {
		inScope = pod.Namespace == other.Namespace
	}
	return inScope && selects(term.LabelSelector, other)
}

func selects(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

// step is a change to a pod or a node, with the object as it was before.
type step struct {
	Change
	before api.Object
}

// badCompany judges the binding that is the last of the steps, which have led to s. It goes back
// through them, at most to the takeover, until it finds a view that allows the binding.
func (s state) badCompany(steps []step, takeover api.Version) (why string, others []*corev1.Pod) {
	pod := steps[len(steps)-1].Object.(*corev1.Pod)
	past := state{api.Pods.Name: maps.Clone(s[api.Pods.Name]), api.Nodes.Name: maps.Clone(s[api.Nodes.Name])}
	bound := map[types.UID]string{}
	for _, last := range slices.Backward(steps) {
		uid := last.Object.GetUID()
		switch {
		case last.Version < takeover, last.Created && uid == pod.UID:
			return why, others
		case last.Initial:
			return "", nil // It may have been decided before the record began.
		case last.before == nil:
			delete(past[last.Resource], uid)
		default:
			past[last.Resource][uid] = Change{Key: last.Key, Object: last.before}
		}
		if changed, isPod := last.Object.(*corev1.Pod); isPod && changed.Spec.NodeName != "" {
			bound[uid] = changed.Spec.NodeName
		}
		v := past.viewFor(pod, bound)
		if node := v.nodes[pod.Spec.NodeName]; node != nil {
			if fault, shownBy := v.badCompany(past[api.Pods.Name][pod.UID].Object.(*corev1.Pod), node); fault == "" {
				return "", nil
			} else if why == "" {
				why, others = fault, shownBy
			}
		}
	}
	return why, others
}

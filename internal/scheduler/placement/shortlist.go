package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// keptShortlists bounds the memory spent on shortlists. Few clusters need more than a handful.
const keptShortlists = 256

// nodeRules are a pod's wishes about a node itself, whatever runs there.
type nodeRules struct {
	required    nodeaffinity.RequiredNodeAffinity
	preferred   *nodeaffinity.PreferredSchedulingTerms
	tolerations []corev1.Toleration
	// named, unless nil, are the only nodes that can match, as for a DaemonSet's pod.
	named []string

	// Rules with the same keys are the same.
	key, affinityKey, tolerationsKey string
}

func nodeRulesOf(spec *corev1.PodSpec) *nodeRules {
	var affinity *corev1.Affinity
	rules := &nodeRules{tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		wishes := spec.Affinity.NodeAffinity
		affinity = &corev1.Affinity{NodeAffinity: wishes}
		rules.named = namedNodes(wishes.RequiredDuringSchedulingIgnoredDuringExecution)
		rules.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(wishes.PreferredDuringSchedulingIgnoredDuringExecution) // invalid terms prefer nothing
	}
	rules.required = nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, affinity)
	keyOf := func(part *corev1.PodSpec) string {
		encoded, _ := part.Marshal() // it was decoded from such bytes
		return string(encoded)
	}
	rules.affinityKey = keyOf(&corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: affinity})
	rules.tolerationsKey = keyOf(&corev1.PodSpec{Tolerations: spec.Tolerations})
	rules.key = rules.affinityKey + rules.tolerationsKey
	return rules
}

// namedNodes returns the names that selector is limited to, or nil if some term is not.
func namedNodes(selector *corev1.NodeSelector) (names []string) {
	if selector == nil {
		return nil
	}
	for _, term := range selector.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == metav1.ObjectNameField && r.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 {
			return nil
		}
		names = append(names, term.MatchFields[i].Values...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *nodeRules) selects(node *traits) bool {
	matches, _ := r.required.Match(node.labelled) // an invalid term matches nothing
	return matches
}

func (r *nodeRules) tolerates(taint *corev1.Taint) bool {
	return slices.ContainsFunc(r.tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, taint, false) })
}

// untolerated returns the first taint that keeps the pod off node, or nil.
func (r *nodeRules) untolerated(node *traits) *corev1.Taint {
	for i := range node.taints {
		if taint := &node.taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !r.tolerates(taint) {
			return taint
		}
	}
	return nil
}

func (r *nodeRules) allows(node *traits) bool {
	return node != nil && r.untolerated(node) == nil && r.selects(node)
}

// objection says why the rules do not allow node. It is empty if they do.
func (r *nodeRules) objection(node *traits) string {
	if r.named != nil && !slices.Contains(r.named, node.labelled.Name) {
		return wordsNodeAffinity
	}
	switch taint := r.untolerated(node); {
	case taint != nil && taint.Key == corev1.TaintNodeUnschedulable:
		return wordsCordoned
	case taint != nil:
		return wordsTaint
	case !r.selects(node):
		return wordsNodeAffinity
	}
	return ""
}

// candidate is a node that a pod's nodeRules allow, and what they think of it.
type candidate struct {
	*Node
	// preference sums the weights of the preferred terms that the node meets.
	preference int32
	// softTaints counts its PreferNoSchedule taints that are not tolerated.
	softTaints int32
}

func (r *nodeRules) rate(node *Node) candidate {
	c := candidate{Node: node}
	if r.preferred != nil {
		c.preference = int32(r.preferred.Score(node.labelled))
	}
	for i := range node.taints {
		if taint := &node.taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !r.tolerates(taint) {
			c.softTaints++
		}
	}
	return c
}

// shortlist is the verdict of one nodeRules on every node. It lasts until a node changes.
type shortlist struct {
	// The nodes that the rules like best are apart from the rest, so that no sample misses them.
	favourites, rest ring
	// objections counts the other nodes by reason.
	objections map[string]int
}

// ring is a list whose every search starts where the last one stopped.
type ring struct {
	candidates []candidate
	next       int
}

func (r *ring) step() candidate {
	c := r.candidates[r.next]
	if r.next++; r.next == len(r.candidates) {
		r.next = 0
	}
	return c
}

func (l *shortlist) rings() [2]*ring { return [2]*ring{&l.favourites, &l.rest} }

func (m *Model) shortlistFor(rules *nodeRules) *shortlist {
	if known := m.shortlists[rules.key]; known != nil {
		return known
	}
	list, nodes := &shortlist{objections: map[string]int{}}, m.slots
	if rules.named != nil {
		nodes = nil
		for _, name := range rules.named {
			nodes = append(nodes, m.nodes[name])
		}
	}
	var allowed []candidate
	var best candidate
	unseen := m.nodeCount
	for _, node := range nodes {
		if node == nil || node.traits == nil {
			continue
		}
		unseen--
		if objection := rules.objection(node.traits); objection != "" {
			list.objections[objection]++
			continue
		}
		c := rules.rate(node)
		if best.Node == nil || c.softTaints < best.softTaints || c.softTaints == best.softTaints && c.preference > best.preference {
			best = c
		}
		allowed = append(allowed, c)
	}
	if unseen > 0 {
		list.objections[wordsNodeAffinity] += unseen
	}
	for _, c := range allowed {
		into := &list.rest
		if c.softTaints == best.softTaints && c.preference == best.preference {
			into = &list.favourites
		}
		into.candidates = append(into.candidates, c)
	}
	if rules.named == nil {
		if len(m.shortlists) == keptShortlists {
			clear(m.shortlists)
		}
		m.shortlists[rules.key] = list
	}
	return list
}

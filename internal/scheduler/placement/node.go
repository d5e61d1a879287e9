package placement

import (
	"maps"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
)

// Node is a node and what is on it.
type Node struct {
	// traits is nil if only a pod names this node.
	*traits
	name string
	slot int

	requested resources
	// weighed is requested, with a nominal amount for each container that asks for none.
	weighed  struct{ cpu, memory int64 }
	podCount int64
	ports    []hostPort
	// pods is sorted by rising priority, so possible victims come first.
	pods []*Pod
	// tiers sums those pods up by priority, in no order.
	tiers    []tier
	nominees []*Pod
	images   []string
}

// tier is a node's pods of one priority.
type tier struct {
	priority  int32
	podCount  int64
	requested resources
}

// traits are all that filters read from a Node object. They never change.
type traits struct {
	// labelled has only the name and labels, for node selectors to match.
	labelled    *corev1.Node
	taints      []corev1.Taint
	allocatable resources
	maxPods     int64
}

// traitsOf turns a cordon or a lack of readiness into its taint at once, without
// waiting for the controller that adds it.
func traitsOf(obj *corev1.Node) *traits {
	t := &traits{
		labelled:    &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: obj.Name, Labels: obj.Labels}},
		allocatable: resourcesOf(obj.Status.Allocatable),
		maxPods:     obj.Status.Allocatable.Pods().Value(),
	}
	add := func(taint corev1.Taint) {
		if taint.TimeAdded = nil; !slices.Contains(t.taints, taint) {
			t.taints = append(t.taints, taint)
		}
	}
	if obj.Spec.Unschedulable {
		add(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	switch nodefacts.Status(obj, corev1.NodeReady) {
	case corev1.ConditionTrue:
	case corev1.ConditionUnknown:
		add(corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
	default:
		add(corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, taint := range obj.Spec.Taints {
		add(taint)
	}
	return t
}

func (t *traits) sameSize(other *traits) bool {
	return t.maxPods == other.maxPods && t.allocatable.equal(other.allocatable)
}

// SetNode takes in a new or changed node.
func (m *Model) SetNode(obj *corev1.Node) {
	node, now := m.nodeNamed(obj.Name), traitsOf(obj)
	m.setImages(node, obj.Status.Images)
	if was := node.traits; was == nil || !was.sameSize(now) || !slices.Equal(was.taints, now.taints) || !maps.Equal(was.labelled.Labels, obj.Labels) {
		m.setTraits(node, now)
	}
}

// RemoveNode forgets a node. Its pods are remembered, in case it registers again.
func (m *Model) RemoveNode(name string) {
	if node := m.nodes[name]; node != nil && node.traits != nil {
		m.setImages(node, nil)
		m.setTraits(node, nil)
		m.forgetIfUnused(node)
	}
}

// setTraits moves the node's pods to the domains that the node is now in.
func (m *Model) setTraits(node *Node, now *traits) {
	was := node.traits
	for _, pod := range node.pods {
		pod.countInTallies(node, -1)
	}
	node.traits = now
	for _, partition := range m.partitions {
		partition.assign(node)
	}
	for _, pod := range node.pods {
		pod.countInTallies(node, +1)
	}
	if was == nil {
		m.nodeCount++
	} else if now == nil {
		m.nodeCount--
	}
	m.nodeEpoch++
	clear(m.shortlists)
	if m.Listener != nil {
		m.Listener.NodeChanged(NodeChange{was, now})
	}
}

func (m *Model) nodeNamed(name string) *Node {
	node := m.nodes[name]
	if node != nil {
		return node
	}
	node = &Node{name: name, slot: len(m.slots)}
	if last := len(m.freeSlots) - 1; last >= 0 {
		node.slot, m.freeSlots = m.freeSlots[last], m.freeSlots[:last]
	} else {
		m.slots = append(m.slots, nil)
	}
	m.nodes[name], m.slots[node.slot] = node, node
	return node
}

func (m *Model) forgetIfUnused(node *Node) {
	if node != nil && node.traits == nil && len(node.pods)+len(node.nominees) == 0 && m.slots[node.slot] == node {
		delete(m.nodes, node.name)
		m.slots[node.slot], m.freeSlots = nil, append(m.freeSlots, node.slot)
	}
}

func (n *Node) count(s *shape, sign int32) {
	n.podCount += int64(sign)
	n.requested.add(s.requests, int64(sign))
	n.weighed.cpu += s.weighed.cpu * int64(sign)
	n.weighed.memory += s.weighed.memory * int64(sign)
	for _, port := range s.ports {
		if sign > 0 {
			n.ports = append(n.ports, port)
		} else {
			n.ports = without(n.ports, port)
		}
	}
}

// below returns the node's pods of a lower priority than the given one.
func (n *Node) below(priority int32) []*Pod {
	if len(n.pods) == 0 || n.pods[0].Priority() >= priority {
		return nil
	}
	return n.pods[:sort.Search(len(n.pods), func(i int) bool { return n.pods[i].Priority() >= priority })]
}

func (n *Node) add(pod *Pod) {
	n.pods = slices.Insert(n.pods, len(n.below(pod.Priority())), pod)
	n.countInTier(pod.shape, +1)
}

func (n *Node) remove(pod *Pod) {
	n.pods = without(n.pods, pod)
	n.countInTier(pod.shape, -1)
}

func (n *Node) countInTier(s *shape, sign int64) {
	i := slices.IndexFunc(n.tiers, func(t tier) bool { return t.priority == s.priority })
	if i < 0 {
		i, n.tiers = len(n.tiers), append(n.tiers, tier{priority: s.priority})
	}
	n.tiers[i].requested.add(s.requests, sign)
	if n.tiers[i].podCount += sign; n.tiers[i].podCount == 0 {
		n.tiers = slices.Delete(n.tiers, i, i+1)
	}
}

// image is a container image that some nodes have pulled.
type image struct {
	bytes int64
	nodes int
	// on is indexed by slot.
	on []bool
}

func (m *Model) setImages(node *Node, pulled []corev1.ContainerImage) {
	for _, name := range node.images {
		known := m.images[name]
		known.on[node.slot] = false
		if known.nodes--; known.nodes == 0 {
			delete(m.images, name)
		}
	}
	node.images = node.images[:0]
	for _, entry := range pulled {
		for _, name := range entry.Names {
			name = shortImageName(name)
			known := m.images[name]
			if known == nil {
				known = &image{}
				m.images[name] = known
			}
			if known.on = withSlot(known.on, node.slot); !known.on[node.slot] {
				known.on[node.slot], known.bytes = true, entry.SizeBytes
				known.nodes++
				node.images = append(node.images, name)
			}
		}
	}
}

// shortImageName drops the parts of a name that are implied, as runtimes spell them out and people do not.
func shortImageName(name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(name, "docker.io/"), "library/"), ":latest")
}

// withSlot extends a slice that is indexed by slot, if it is too short for this one.
func withSlot[T any](bySlot []T, slot int) []T {
	return append(bySlot, make([]T, max(0, slot+1-len(bySlot)))...)
}

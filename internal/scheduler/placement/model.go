// Package placement decides where pods go. It has no goroutine, socket or clock: objects
// are folded into a Model, and Decide reads a verdict from it.
//
// A decision never looks at the cluster's pods one by one. Whatever a rule needs to
// know about them is counted as they come and go:
//
//   - a node keeps the sum of its pods' requests, and their host ports;
//   - a tally keeps, for one selector, how many pods are in each topology domain.
//
// Nor is anything worked out twice for pods that are alike:
//
//   - a shape is a spec, parsed once for all the pods that have it;
//   - a labelSet knows which selectors match it;
//   - a shortlist is the nodes that one set of node selectors and tolerations allows.
//
// TestDecisionsMatchThePlainRules compares all of this with rules that count nothing ahead.
package placement

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// Model is what placement knows of a cluster. It is not safe for concurrent use.
type Model struct {
	// Listener, if set, hears of changes that may let a waiting pod in.
	Listener Listener

	pods    map[types.UID]*Pod
	unbound map[types.UID]*Pod
	doomed  map[*Pod]struct{}

	nodes map[string]*Node
	// slots numbers the nodes, so that facts about them can be kept in slices.
	slots     []*Node
	freeSlots []int
	nodeCount int
	// nodeEpoch rises whenever a node comes, goes, or changes in a way that filters see.
	nodeEpoch uint64
	images    map[string]*image

	shapes     pool[*shape]
	tallies    pool[*tally]
	partitions pool[*partition]
	shortlists map[string]*shortlist
	labelIndex
	storage
	// budgets is keyed by namespace, then by name.
	budgets map[string]map[string]*budget

	// Scratch space, so that the usual decision allocates nothing.
	key     []byte
	attempt attempt
	sample  []scored
}

// NewModel returns the model of an empty cluster.
func NewModel() *Model {
	return &Model{
		pods: map[types.UID]*Pod{}, unbound: map[types.UID]*Pod{}, doomed: map[*Pod]struct{}{},
		nodes: map[string]*Node{}, images: map[string]*image{},
		shapes: pool[*shape]{}, tallies: pool[*tally]{}, partitions: pool[*partition]{}, shortlists: map[string]*shortlist{},
		labelIndex: newLabelIndex(), storage: newStorage(), budgets: map[string]map[string]*budget{},
	}
}

// Pod is a pod that has not finished.
type Pod struct {
	// Object is the latest version seen, as Trim left it.
	Object *corev1.Pod

	shape  *shape
	labels *labelSet
	claims []claimRef
	// node is where the pod takes up room: it is bound there, or assumed to be.
	node *Node
	// nominated is where room is kept for it while its victims stop.
	nominated *Node
	// earmarks are the free volumes that an assumed pod counts on.
	earmarks    []*volume
	terminating bool
	// doomed marks a victim whose deletion has been asked for.
	doomed bool
}

// Priority is the pod's, or zero if it has none.
func (p *Pod) Priority() int32 { return p.shape.priority }

// Bound reports whether the cluster has been seen to give the pod a node.
func (p *Pod) Bound() bool { return p.Object.Spec.NodeName != "" }

// Leaving reports whether the pod is on its way out already.
func (p *Pod) Leaving() bool { return p.terminating || p.doomed }

// Pod returns the pod with this UID, or nil if it is finished or gone.
func (m *Model) Pod(uid types.UID) *Pod { return m.pods[uid] }

// Unbound yields the pods that have no node yet, assumed ones included.
func (m *Model) Unbound() iter.Seq[*Pod] { return maps.Values(m.unbound) }

// SetPod takes in a pod that has been through Trim, and swaps its spec and labels for
// equal ones that its siblings share. It reports whether the pod is new, or asks for
// something else than before.
func (m *Model) SetPod(obj *corev1.Pod) (changed bool) {
	if podfacts.Finished(obj) {
		m.RemovePod(obj.UID)
		return false
	}
	pod := m.pods[obj.UID]
	if pod == nil {
		pod = &Pod{claims: claimsOf(obj)}
		m.pods[obj.UID] = pod
	}
	// Nothing in a bound pod's spec that matters to other pods can change.
	bound := obj.Spec.NodeName != ""
	shape, labels := pod.shape, pod.labels
	if shape == nil || !bound {
		shape = m.acquireShape(obj)
		defer m.releaseShape(pod.shape)
	}
	if labels == nil || !labels.describes(obj) {
		labels = m.acquireLabels(obj, pod)
		defer m.releaseLabels(pod.labels, pod)
	}
	obj.Spec, obj.Labels = withOwnFields(shape.spec, &obj.Spec), labels.labels
	pod.Object = obj

	node, nominated := pod.node, pod.nominated
	if bound {
		delete(m.unbound, obj.UID)
		m.dropEarmarks(pod)
		node, nominated = m.nodeNamed(obj.Spec.NodeName), nil
	} else {
		m.unbound[obj.UID] = pod
	}
	changed = shape != pod.shape || labels != pod.labels
	terminating := obj.DeletionTimestamp != nil
	if changed || terminating != pod.terminating || node != pod.node || nominated != pod.nominated {
		m.move(pod, node, nominated, func() { pod.shape, pod.labels, pod.terminating = shape, labels, terminating })
	}
	return changed
}

// RemovePod forgets a pod, and frees its room.
func (m *Model) RemovePod(uid types.UID) {
	pod := m.pods[uid]
	if pod == nil {
		return
	}
	m.dropEarmarks(pod)
	m.move(pod, nil, nil, nil)
	m.releaseLabels(pod.labels, pod)
	m.releaseShape(pod.shape)
	delete(m.pods, uid)
	delete(m.unbound, uid)
	delete(m.doomed, pod)
}

// Assume counts an unbound pod on the node that Decide chose, from now until the pod
// is seen bound or gone, or is released.
func (m *Model) Assume(pod *Pod, choice Choice) {
	m.move(pod, choice.node, nil, nil)
	m.earmark(pod, choice.volumes)
}

// Nominate keeps room for an unbound pod on a node, against pods of no higher priority.
// An empty or unknown name keeps none.
func (m *Model) Nominate(pod *Pod, node string) {
	if nominated := m.nodes[node]; nominated != pod.nominated {
		m.move(pod, nil, nominated, nil)
	}
}

// Release takes back what Assume and Nominate did. A bound pod stays where it is.
func (m *Model) Release(pod *Pod) {
	if !pod.Bound() {
		m.dropEarmarks(pod)
		m.move(pod, nil, nil, nil)
	}
}

// DropAssumptions leaves only what the model was told about the cluster.
func (m *Model) DropAssumptions() {
	for pod := range m.Unbound() {
		m.Release(pod)
	}
	for pod := range m.doomed {
		m.Spare(pod)
	}
}

// move takes a pod out of all counts, lets alter change it, and counts it on node.
func (m *Model) move(pod *Pod, node, nominated *Node, alter func()) {
	was, wasNominated := pod.node, pod.nominated
	if was != nil {
		m.count(pod, was, -1)
		was.remove(pod)
		m.announceDeparture(pod, was)
	}
	if wasNominated != nil {
		wasNominated.nominees = without(wasNominated.nominees, pod)
		m.announceDeparture(pod, wasNominated)
	}
	if alter != nil {
		alter()
	}
	pod.node, pod.nominated = node, nominated
	if node != nil {
		m.count(pod, node, +1)
		node.add(pod)
		m.announceArrival(pod, node)
	}
	if nominated != nil {
		m.announceArrival(pod, nominated)
		nominated.nominees = append(nominated.nominees, pod)
	}
	m.forgetIfUnused(was)
	m.forgetIfUnused(wasNominated)
}

// count adds a pod on node to everything that filters read, or with sign -1 takes it
// out. Nobody is told, so it also serves to try out what would be if.
func (m *Model) count(pod *Pod, node *Node, sign int32) {
	node.count(pod.shape, sign)
	pod.countInTallies(node, sign)
	for _, claim := range pod.claims {
		addCount(m.claimUsers, api.Key{Namespace: pod.labels.namespace, Name: claim.name}, sign)
	}
}

// pooled is embedded in values that are shared by key and dropped with their last user.
type pooled struct {
	key   string
	users int
}

func (p *pooled) usage() *pooled { return p }

type pool[T interface{ usage() *pooled }] map[string]T

func (p pool[T]) acquire(key string, create func() T) T {
	value, found := p[key]
	if !found {
		value = create()
		value.usage().key, p[key] = key, value
	}
	value.usage().users++
	return value
}

// release reports whether the last user has gone.
func (p pool[T]) release(value T) bool {
	usage := value.usage()
	if usage.users--; usage.users == 0 {
		delete(p, usage.key)
	}
	return usage.users == 0
}

// addCount keeps zeros out of counts, and returns the new value.
func addCount[K comparable, N int | int32 | int64](counts map[K]N, key K, delta N) N {
	sum := counts[key] + delta
	if sum == 0 {
		delete(counts, key)
	} else {
		counts[key] = sum
	}
	return sum
}

// without removes the first item that equals item.
func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}

package placement

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	operator "k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
)

// labelSet is all that a selector can see of a pod, shared by the pods that agree in it.
type labelSet struct {
	pooled
	namespace string
	owner     types.UID
	labels    labels.Set
	pods      map[*Pod]struct{}
	// tallies are those whose selection matches.
	tallies []*tally
}

func (s *labelSet) describes(obj *corev1.Pod) bool {
	return s.owner == replicaOwner(obj) && maps.Equal(s.labels, obj.Labels)
}

// podQuery says which pods a rule is about.
type podQuery struct {
	// They have this owner if it is set, and otherwise these labels.
	owner  types.UID
	labels *metav1.LabelSelector
	// They are in a namespace that either of these picks.
	namespaces      []string
	namespaceLabels *metav1.LabelSelector
	// staying leaves out terminating pods.
	staying bool
}

func (q podQuery) key() string {
	return fmt.Sprintf("%s %q %q %q %t", q.owner, selectorKey(q.labels), q.namespaces, selectorKey(q.namespaceLabels), q.staying)
}

func selectorKey(selector *metav1.LabelSelector) []byte {
	if selector == nil {
		return []byte("none")
	}
	encoded, _ := selector.Marshal() // it was decoded from such bytes
	return encoded
}

// parseSelector matches nothing if selector is absent or invalid.
func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// selection is a podQuery, parsed.
type selection struct {
	podQuery
	selector, namespaceSelector labels.Selector
	// anchors are marks of which every match has one.
	anchors []mark
}

// mark is something that a labelSet has: a label, or one of the three things below.
type mark struct{ key, value string }

// No label has a space in its key.
const markOwner, markNamespace, markAny = "owned by", "in namespace", "any pod"

func (s *labelSet) marks() iter.Seq[mark] {
	return func(yield func(mark) bool) {
		for key, value := range s.labels {
			if !yield(mark{key, value}) {
				return
			}
		}
		_ = yield(mark{markOwner, string(s.owner)}) && yield(mark{markNamespace, s.namespace}) && yield(mark{key: markAny})
	}
}

// labelIndex pairs label sets with the tallies that select them. Each side finds the
// other through marks, so neither has to look at all of the other.
type labelIndex struct {
	labelSets       pool[*labelSet]
	setsWith        multimap[mark, *labelSet]
	talliesAt       multimap[mark, *tally]
	namespaceLabels map[string]labels.Set
}

func newLabelIndex() labelIndex {
	return labelIndex{pool[*labelSet]{}, multimap[mark, *labelSet]{}, multimap[mark, *tally]{}, map[string]labels.Set{}}
}

// newSelection anchors a query at the requirement that the fewest label sets meet.
func (x *labelIndex) newSelection(query podQuery) selection {
	s := selection{podQuery: query, selector: parseSelector(query.labels), namespaceSelector: parseSelector(query.namespaceLabels)}
	if query.owner != "" {
		s.selector, s.anchors = labels.Everything(), []mark{{markOwner, string(query.owner)}}
		return s
	}
	s.anchors = []mark{{key: markAny}}
	fewest := len(x.labelSets)
	consider := func(key string, values []string) {
		var anchors []mark
		sets := 0
		for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
			anchors = append(anchors, mark{key, value})
			sets += len(x.setsWith[mark{key, value}])
		}
		if sets <= fewest {
			s.anchors, fewest = anchors, sets
		}
	}
	if query.namespaceLabels == nil {
		consider(markNamespace, query.namespaces)
	}
	requirements, _ := s.selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == operator.In || r.Operator() == operator.Equals {
			consider(r.Key(), r.ValuesUnsorted())
		}
	}
	return s
}

func (x *labelIndex) matches(s *selection, set *labelSet) bool {
	return (slices.Contains(s.namespaces, set.namespace) || s.namespaceSelector.Matches(x.namespaceLabels[set.namespace])) &&
		s.selector.Matches(set.labels)
}

// anchoredAt yields the label sets that a selection may match.
func (x *labelIndex) anchoredAt(s *selection) iter.Seq[*labelSet] {
	return func(yield func(*labelSet) bool) {
		for _, anchor := range s.anchors {
			for set := range x.setsWith[anchor] {
				if !yield(set) {
					return
				}
			}
		}
	}
}

func (x *labelIndex) talliesMatching(set *labelSet) (matching []*tally) {
	for mark := range set.marks() {
		for t := range x.talliesAt[mark] {
			if x.matches(&t.selection, set) {
				matching = append(matching, t)
			}
		}
	}
	return matching
}

func (m *Model) acquireLabels(obj *corev1.Pod, pod *Pod) *labelSet {
	owner := replicaOwner(obj)
	m.key = appendFields(m.key[:0], obj.Namespace, string(owner))
	for _, key := range slices.Sorted(maps.Keys(obj.Labels)) {
		m.key = appendFields(m.key, key, obj.Labels[key])
	}
	set := m.labelSets.acquire(string(m.key), func() *labelSet {
		set := &labelSet{namespace: obj.Namespace, owner: owner, labels: obj.Labels, pods: map[*Pod]struct{}{}}
		for mark := range set.marks() {
			m.setsWith.add(mark, set)
		}
		set.tallies = m.talliesMatching(set)
		return set
	})
	set.pods[pod] = struct{}{}
	return set
}

func (m *Model) releaseLabels(set *labelSet, pod *Pod) {
	if set == nil {
		return
	}
	if delete(set.pods, pod); m.labelSets.release(set) {
		for mark := range set.marks() {
			m.setsWith.remove(mark, set)
		}
	}
}

// SetNamespace takes in a new or changed namespace, whose labels may bring its pods under other rules.
func (m *Model) SetNamespace(obj *corev1.Namespace) {
	m.namespaceLabels[obj.Name] = obj.Labels
	m.rematch(obj.Name)
}

// RemoveNamespace forgets a namespace.
func (m *Model) RemoveNamespace(name string) {
	delete(m.namespaceLabels, name)
	m.rematch(name)
}

func (m *Model) rematch(namespace string) {
	for set := range m.setsWith[mark{markNamespace, namespace}] {
		matching := m.talliesMatching(set)
		if len(matching) == len(set.tallies) && !slices.ContainsFunc(matching, func(t *tally) bool { return !slices.Contains(set.tallies, t) }) {
			continue
		}
		for _, t := range set.tallies {
			t.countSet(set, -1)
		}
		set.tallies = matching
		for _, t := range set.tallies {
			t.countSet(set, +1)
		}
		m.fire(Trigger{kind: namespaceRelabelled})
	}
}

// multimap keeps a set of values for each key.
type multimap[K, V comparable] map[K]map[V]struct{}

func (m multimap[K, V]) add(key K, value V) {
	if m[key] == nil {
		m[key] = map[V]struct{}{}
	}
	m[key][value] = struct{}{}
}

func (m multimap[K, V]) remove(key K, value V) {
	if delete(m[key], value); len(m[key]) == 0 {
		delete(m, key)
	}
}

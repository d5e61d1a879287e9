package placement

import (
	"fmt"
	"slices"
)

// nodeQuery says how a rule divides nodes into domains: by their value for a label.
type nodeQuery struct {
	key string
	// A node is left out if it lacks one of otherKeys, or fails an honoured part of rules.
	otherKeys                    []string
	rules                        *nodeRules
	honourAffinity, honourTaints bool
}

func (q nodeQuery) String() string {
	var affinity, tolerations string
	if q.honourAffinity {
		affinity = q.rules.affinityKey
	}
	if q.honourTaints {
		tolerations = "tolerating " + q.rules.tolerationsKey
	}
	return fmt.Sprintf("%q %q %q %q", q.key, q.otherKeys, affinity, tolerations)
}

func (q nodeQuery) lacksLabel(node *traits) bool {
	lacks := func(key string) bool { _, has := node.labelled.Labels[key]; return !has }
	return lacks(q.key) || slices.ContainsFunc(q.otherKeys, lacks)
}

func (q nodeQuery) includes(node *traits) bool {
	return node != nil && !q.lacksLabel(node) &&
		(!q.honourAffinity || q.rules.selects(node)) && (!q.honourTaints || q.rules.untolerated(node) == nil)
}

// partition is the answer to a nodeQuery, kept up to date.
type partition struct {
	pooled
	query   nodeQuery
	domains map[string]*domain
	bySlot  []*domain
}

// domain is a group of nodes, such as a zone.
type domain struct {
	name  string
	nodes int
}

// domainOf returns nil for a node that is in no domain.
func (p *partition) domainOf(node *Node) *domain {
	if node.slot < len(p.bySlot) {
		return p.bySlot[node.slot]
	}
	return nil
}

// assign puts a node in its domain. No tally may be counting the node's pods meanwhile.
func (p *partition) assign(node *Node) {
	if was := p.domainOf(node); was != nil {
		p.bySlot[node.slot] = nil
		if was.nodes--; was.nodes == 0 {
			delete(p.domains, was.name)
		}
	}
	if !p.query.includes(node.traits) {
		return
	}
	name := node.labelled.Labels[p.query.key]
	if p.domains[name] == nil {
		p.domains[name] = &domain{name: name}
	}
	p.bySlot = withSlot(p.bySlot, node.slot)
	p.bySlot[node.slot] = p.domains[name]
	p.domains[name].nodes++
}

// tally counts pods by domain for one selector and topology key, on behalf of all the
// rules that name this pair. It counts both the pods that the selector matches and the
// pods that have such a rule, since affinity works in both directions.
type tally struct {
	pooled
	selection selection
	*partition

	// matched counts the pods that selection matches.
	matched map[*domain]int32
	// reaching[n] is the number of domains with more than n matched pods.
	reaching []int32
	// repelling counts the pods that must not share their domain with a match.
	repelling map[*domain]int32
	// attraction sums the weights with which pods would like a match in their domain.
	attraction map[*domain]int32
}

func (t *tally) usage() *pooled { return &t.pooled }

// acquireTally counts the matching pods once, if nobody has asked the same before.
func (m *Model) acquireTally(pods podQuery, nodes nodeQuery) *tally {
	nodesKey := nodes.String()
	return m.tallies.acquire(pods.key()+nodesKey, func() *tally {
		t := &tally{selection: m.newSelection(pods), matched: map[*domain]int32{}, repelling: map[*domain]int32{}, attraction: map[*domain]int32{}}
		t.partition = m.partitions.acquire(nodesKey, func() *partition {
			p := &partition{query: nodes, domains: map[string]*domain{}}
			for _, node := range m.nodes {
				p.assign(node)
			}
			return p
		})
		for _, anchor := range t.selection.anchors {
			m.talliesAt.add(anchor, t)
		}
		for set := range m.anchoredAt(&t.selection) {
			if m.matches(&t.selection, set) {
				set.tallies = append(set.tallies, t)
				t.countSet(set, +1)
			}
		}
		return t
	})
}

func (m *Model) releaseTally(t *tally) {
	if !m.tallies.release(t) {
		return
	}
	for _, anchor := range t.selection.anchors {
		m.talliesAt.remove(anchor, t)
	}
	for set := range m.anchoredAt(&t.selection) {
		set.tallies = without(set.tallies, t)
	}
	m.partitions.release(t.partition)
}

func (t *tally) countSet(set *labelSet, sign int32) {
	for pod := range set.pods {
		if pod.node != nil {
			t.countMatch(pod, pod.node, sign)
		}
	}
}

func (t *tally) countMatch(pod *Pod, node *Node, sign int32) {
	domain := t.domainOf(node)
	if domain == nil || pod.terminating && t.selection.staying {
		return
	}
	step := addCount(t.matched, domain, sign)
	if sign > 0 {
		step--
	}
	if int(step) == len(t.reaching) {
		t.reaching = append(t.reaching, 0)
	}
	t.reaching[step] += sign
}

// everyDomainHas reports whether no domain has fewer than n matched pods.
func (t *tally) everyDomainHas(n int32) bool {
	return n <= 0 || int(n) <= len(t.reaching) && int(t.reaching[n-1]) == len(t.domains)
}

// requiredAttraction is the weight with which a pod draws in those that it had to be near.
const requiredAttraction = 1

func (p *Pod) countInTallies(node *Node, sign int32) {
	for _, t := range p.labels.tallies {
		t.countMatch(p, node, sign)
	}
	add := func(t *tally, counts map[*domain]int32, amount int32) {
		if domain := t.domainOf(node); domain != nil {
			addCount(counts, domain, sign*amount)
		}
	}
	for _, t := range p.shape.apart {
		add(t, t.repelling, 1)
	}
	for _, t := range p.shape.near {
		add(t, t.attraction, requiredAttraction)
	}
	for _, l := range p.shape.leanings {
		add(l.tally, l.attraction, l.weight)
	}
}

package placement

import "slices"

// attempt is one pod's search for a node. It reads the counts as they are at each
// call, so pods may be counted in or out between calls to see what would be if.
type attempt struct {
	*shape
	model   *Model
	pod     *Pod
	volumes volumeNeeds
	// ownSpread[i] is 1 if the pod itself counts in hardSpread[i].
	ownSpread []int32
	// repellers are the tallies in which other pods' anti-affinity may name this pod.
	repellers []*tally
}

// begin starts an attempt, and ends the one before. obstacle, unless empty, rules out every node.
func (m *Model) begin(pod *Pod) (a *attempt, obstacle string) {
	a = &m.attempt
	*a = attempt{shape: pod.shape, model: m, pod: pod, ownSpread: a.ownSpread[:0], repellers: a.repellers[:0]}
	for _, rule := range a.hardSpread {
		own := int32(0)
		if a.isMatchedBy(rule.tally) {
			own = 1
		}
		a.ownSpread = append(a.ownSpread, own)
	}
	for _, t := range pod.labels.tallies {
		if !t.selection.staying { // only spreading skips terminating pods
			a.repellers = append(a.repellers, t)
		}
	}
	a.volumes, obstacle = m.volumeNeedsOf(pod)
	return a, obstacle
}

func (a *attempt) isMatchedBy(t *tally) bool { return slices.Contains(a.pod.labels.tallies, t) }

// check says why the pod cannot go on a node that its nodeRules allow, or returns zero.
// Pods nominated for the node may or may not come, so it must fit in both cases.
func (a *attempt) check(node *Node) refusal {
	if why := a.checkAsItIs(node); why != 0 || len(node.nominees) == 0 {
		return why
	}
	a.countNominees(node, +1)
	defer a.countNominees(node, -1)
	return a.checkAsItIs(node)
}

func (a *attempt) countNominees(node *Node, sign int32) {
	for _, nominee := range node.nominees {
		if nominee != a.pod && nominee.Priority() >= a.priority {
			a.model.count(nominee, node, sign)
		}
	}
}

// checkAsItIs stops at the first filter that refuses. The order is Kubernetes'.
func (a *attempt) checkAsItIs(node *Node) refusal {
	for _, port := range a.ports {
		if slices.ContainsFunc(node.ports, port.collides) {
			return portsTaken
		}
	}
	if why := a.shortage(node.traits, &node.requested, node.podCount); why != 0 {
		return why
	}
	if len(a.pod.claims) > 0 {
		if why := a.checkVolumes(node); why != 0 {
			return why
		}
	}
	for i, rule := range a.hardSpread {
		domain := rule.domainOf(node)
		if domain == nil {
			return spreadLabelMissing
		}
		// The skew is measured from the emptiest domain, or from zero if there are too few.
		least := rule.matched[domain] + a.ownSpread[i] - rule.maxSkew
		if least > 0 && (len(rule.domains) < int(rule.minDomains) || !rule.everyDomainHas(least)) {
			return tooSkewed
		}
	}
	for _, t := range a.near {
		// The first of a group that wants to be together has nobody to be near.
		domain := t.domainOf(node)
		if domain == nil || t.matched[domain] == 0 && (len(t.matched) > 0 || !a.isMatchedBy(t)) {
			return notNear
		}
	}
	for _, t := range a.apart {
		if t.matched[t.domainOf(node)] > 0 {
			return notApart
		}
	}
	for _, t := range a.repellers {
		if t.repelling[t.domainOf(node)] > 0 {
			return repelled
		}
	}
	return 0
}

// shortage names each resource that a node with these pods on it has too little of.
// A pod that asks for none of a resource fits even where it is overcommitted.
func (s *shape) shortage(node *traits, requested *resources, pods int64) (why refusal) {
	if pods >= node.maxPods {
		why |= tooManyPods
	}
	if s.requests.cpu > 0 && s.requests.cpu > node.allocatable.cpu-requested.cpu {
		why |= tooLittleCPU
	}
	if s.requests.memory > 0 && s.requests.memory > node.allocatable.memory-requested.memory {
		why |= tooLittleMemory
	}
	for i, name := range s.otherRequests {
		if s.requests.other[name] > node.allocatable.other[name]-requested.other[name] {
			why |= tooLittleOf(i)
		}
	}
	return why
}

// shortageAfterPreemption is the shortage on node once all the pods that this one may displace have gone.
func (s *shape) shortageAfterPreemption(node *Node) refusal {
	var staying tier
	for _, t := range node.tiers {
		if !s.preempts || t.priority >= s.priority {
			staying.podCount += t.podCount
			staying.requested.add(t.requested, +1)
		}
	}
	return s.shortage(node.traits, &staying.requested, staying.podCount)
}

// outgrows reports whether the pod would not fit on node even alone.
func (s *shape) outgrows(node *traits) bool { return s.shortage(node, &resources{}, 0) != 0 }

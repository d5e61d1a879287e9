package placement

import "math"

// The criteria by which nodes that fit are compared.
const (
	byTaints = iota
	byNodeAffinity
	byPodAffinity
	bySpread
	byFreeRoom
	byImages
	criteriaCount
)

// Criterion is one way to compare nodes. It gives from 0 to 100 points, times its weight.
type Criterion struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
}

var criteria = [criteriaCount]Criterion{
	byTaints:       {"taints", 3},
	byNodeAffinity: {"node-affinity", 2},
	byPodAffinity:  {"pod-affinity", 2},
	bySpread:       {"spread", 2},
	byFreeRoom:     {"least-allocated", 1},
	byImages:       {"image-locality", 1},
}

const fullMarks = 100

// scored is a node that fits, with its points before weighting.
type scored struct {
	candidate
	points [criteriaCount]float64
}

func (s *scored) total() (sum float64) {
	for i := range criteria {
		sum += s.points[i] * criteria[i].Weight
	}
	return sum
}

// score gives the nodes their points and returns the first of the best. A criterion
// that has no bearing on the pod gives none.
func (a *attempt) score(nodes []scored) *scored {
	scoreNodeRules(nodes)
	a.scorePodAffinity(nodes)
	a.scoreSpread(nodes)
	a.scoreImages(nodes)
	best, highest := 0, math.Inf(-1)
	for i := range nodes {
		node := &nodes[i]
		node.points[byFreeRoom] = fullMarks / 2 * (freeShare(node.weighed.cpu+a.weighed.cpu, node.allocatable.cpu) +
			freeShare(node.weighed.memory+a.weighed.memory, node.allocatable.memory))
		if total := node.total(); total > highest {
			best, highest = i, total
		}
	}
	return &nodes[best]
}

func freeShare(used, allocatable int64) float64 {
	if used >= allocatable {
		return 0
	}
	return float64(allocatable-used) / float64(allocatable)
}

func scoreNodeRules(nodes []scored) {
	var mostTaints, mostPreferred int32
	for i := range nodes {
		mostTaints, mostPreferred = max(mostTaints, nodes[i].softTaints), max(mostPreferred, nodes[i].preference)
	}
	for i := 0; mostTaints > 0 && i < len(nodes); i++ {
		nodes[i].points[byTaints] = fullMarks * float64(mostTaints-nodes[i].softTaints) / float64(mostTaints)
	}
	for i := 0; mostPreferred > 0 && i < len(nodes); i++ {
		nodes[i].points[byNodeAffinity] = fullMarks * float64(nodes[i].preference) / float64(mostPreferred)
	}
}

// scorePodAffinity weighs the pod's liking for its neighbours together with theirs for it.
func (a *attempt) scorePodAffinity(nodes []scored) {
	felt := false
	add := func(t *tally, counts map[*domain]int32, weight int32) {
		for i := 0; len(counts) > 0 && i < len(nodes); i++ {
			nodes[i].points[byPodAffinity] += float64(weight) * float64(counts[t.domainOf(nodes[i].Node)])
			felt = true
		}
	}
	for _, l := range a.leanings {
		add(l.tally, l.matched, l.weight)
	}
	for _, t := range a.pod.labels.tallies {
		add(t, t.attraction, 1)
	}
	if !felt {
		return
	}
	lowest, highest := span(nodes, byPodAffinity)
	for i := range nodes {
		points := &nodes[i].points[byPodAffinity]
		*points = fullMarks * (*points - lowest) / max(highest-lowest, 1)
	}
}

// scoreSpread favours the least crowded domains. A pod in one of many small domains
// crowds more than one in a large domain, and a generous maxSkew flattens the differences.
func (a *attempt) scoreSpread(nodes []scored) {
	if len(a.softSpread) == 0 {
		return
	}
	for _, rule := range a.softSpread {
		perPod := math.Log(float64(min(len(rule.domains), len(nodes)) + 2))
		for i := range nodes {
			nodes[i].points[bySpread] += float64(rule.matched[rule.domainOf(nodes[i].Node)])*perPod + float64(rule.maxSkew-1)
		}
	}
	lowest, highest := span(nodes, bySpread)
	for i := range nodes {
		points := &nodes[i].points[bySpread]
		*points = fullMarks - fullMarks/max(highest, 1)*(*points-lowest)
		// All of a pod's own soft constraints leave out the nodes that lack any of their labels.
		if !a.spreadsByDefault && a.softSpread[0].domainOf(nodes[i].Node) == nil {
			*points = 0
		}
	}
}

func span(nodes []scored, criterion int) (lowest, highest float64) {
	lowest, highest = math.Inf(+1), math.Inf(-1)
	for i := range nodes {
		points := nodes[i].points[criterion]
		if points < lowest {
			lowest = points
		}
		if points > highest {
			highest = points
		}
	}
	return lowest, highest
}

// scoreImages favours nodes that need not pull. An image counts for less the fewer
// nodes have it, or else the first node to pull it would draw every replica.
func (a *attempt) scoreImages(nodes []scored) {
	const fullMarksBytes = 1000 << 20
	for _, name := range a.images {
		pulled := a.model.images[name]
		if pulled == nil {
			continue
		}
		worth := fullMarks * min(float64(pulled.bytes)*float64(pulled.nodes)/float64(a.model.nodeCount)/fullMarksBytes, 1) / float64(len(a.images))
		for i := range nodes {
			if slot := nodes[i].slot; slot < len(pulled.on) && pulled.on[slot] {
				nodes[i].points[byImages] += worth
			}
		}
	}
}

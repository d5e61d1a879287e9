package placement

import (
	"cmp"
	"slices"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Explanation is a decision with its workings, over every node and not a sample.
type Explanation struct {
	Criteria []Criterion `json:"criteria"`
	// Nodes has those that fit first, the best at the top.
	Nodes []NodeVerdict `json:"nodes"`
	// Message is set if no node fits. Preemption would then clear Nominated, if set, of Victims.
	Message   string   `json:"message,omitempty"`
	Nominated string   `json:"nominated,omitempty"`
	Victims   []string `json:"victims,omitempty"`
}

// NodeVerdict is why a node was filtered out, or else how it scored.
type NodeVerdict struct {
	Name    string   `json:"name"`
	Fits    bool     `json:"fits"`
	Reasons []string `json:"reasons,omitempty"`
	// Points has each criterion's, by name. Score is their weighted sum.
	Points map[string]float64 `json:"points,omitempty"`
	Score  float64            `json:"score"`
}

// Explain decides about a pod as if it had no node yet, and leaves the model as it was.
func (m *Model) Explain(pod *Pod) Explanation {
	if home := pod.node; home != nil {
		m.move(pod, nil, nil, nil)
		defer func() { m.move(pod, m.nodeNamed(home.name), nil, nil) }()
	}
	x := Explanation{Criteria: criteria[:], Nodes: []NodeVerdict{}}
	a, obstacle := m.begin(pod)
	var fitting []scored
	for _, node := range m.slots {
		if node == nil || node.traits == nil {
			continue
		}
		if reasons := a.reasonsAgainst(node, obstacle); len(reasons) > 0 {
			x.Nodes = append(x.Nodes, NodeVerdict{Name: node.name, Reasons: reasons})
		} else {
			fitting = append(fitting, scored{candidate: a.nodeRules.rate(node)})
		}
	}
	if len(fitting) > 0 {
		a.score(fitting)
	} else if _, failure := m.Decide(pod); failure != nil {
		x.Message, x.Nominated = failure.Message, failure.Nominated
		for _, victim := range failure.Victims {
			x.Victims = append(x.Victims, api.KeyOf(victim.Object).String())
		}
	}
	for _, node := range fitting {
		verdict := NodeVerdict{Name: node.name, Fits: true, Points: map[string]float64{}, Score: node.total()}
		for i, criterion := range criteria {
			verdict.Points[criterion.Name] = node.points[i]
		}
		x.Nodes = append(x.Nodes, verdict)
	}
	slices.SortFunc(x.Nodes, func(p, q NodeVerdict) int {
		return cmp.Or(falseFirst(!p.Fits, !q.Fits), cmp.Compare(q.Score, p.Score), cmp.Compare(len(p.Name), len(q.Name)), cmp.Compare(p.Name, q.Name))
	})
	return x
}

func (a *attempt) reasonsAgainst(node *Node, obstacle string) []string {
	switch objection := cmp.Or(obstacle, a.nodeRules.objection(node.traits)); objection {
	case "":
	case wordsTaint:
		return []string{objection + ": " + a.nodeRules.untolerated(node.traits).ToString()}
	default:
		return []string{objection}
	}
	words := a.words(a.check(node))
	if len(words) > 0 && a.checkAsItIs(node) == 0 {
		words = append(words, "the room is kept for a nominated pod")
	}
	return words
}

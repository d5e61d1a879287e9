package placement

import (
	"cmp"
	"math"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// eviction is a way to make room on one node.
type eviction struct {
	node *Node
	// victims leaves out the pods that are leaving anyway.
	victims []*Pod
	// overBudget counts the victims whose PodDisruptionBudget cannot spare them.
	overBudget int
	// highest and sum are of the victims' priorities.
	highest, sum int64
}

func (e *eviction) cheaperThan(other *eviction) bool {
	return other == nil || cmp.Or(
		cmp.Compare(e.overBudget, other.overBudget), cmp.Compare(e.highest, other.highest),
		cmp.Compare(len(e.victims), len(other.victims)), cmp.Compare(e.sum, other.sum)) < 0
}

// unbeatableAmong reports whether no choice among these pods, lowest first, could be cheaper.
func (e *eviction) unbeatableAmong(pods []*Pod) bool {
	return e != nil && e.overBudget == 0 && len(e.victims) == 1 && e.highest <= int64(pods[0].Priority()) && !slices.ContainsFunc(pods, (*Pod).Leaving)
}

// preempt returns the cheapest way to make room on one of nodes. If there is none, it
// counts the nodes that have pods of lower priority by why they would still refuse.
func (a *attempt) preempt(nodes []*Node) (best *eviction, refused census) {
	refused = census{}
	// A pod that is waiting for its victims to stop must not go and find more.
	if i := slices.Index(nodes, a.pod.nominated); i > 0 {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	budgets := budgetFinder{a.model, map[*labelSet][]*budget{}}
	compared := 0
	for _, node := range nodes {
		lower := node.below(a.priority)
		if len(lower) == 0 {
			continue
		}
		if !best.unbeatableAmong(lower) {
			if option, why := a.evictionOn(node, lower, budgets); option == nil {
				refused[why]++
			} else if option.cheaperThan(best) {
				best = option
			}
		}
		if best == nil {
			continue
		}
		if compared++; len(best.victims) == 0 || compared >= searchLength && best.overBudget == 0 {
			break
		}
	}
	return best, refused
}

// evictionOn takes all of lower off node, then puts back as many as leave room for the
// pod, beginning with those that it would be worst to lose.
func (a *attempt) evictionOn(node *Node, lower []*Pod, budgets budgetFinder) (*eviction, refusal) {
	// The usual refusal needs no look at the pods. Only a taken port would be named before it.
	if why := a.shortageAfterPreemption(node); why != 0 && len(a.ports) == 0 {
		return nil, why
	}
	count := func(pods []*Pod, sign int32) {
		for _, pod := range pods {
			a.model.count(pod, node, sign)
		}
	}
	count(lower, -1)
	if why := a.check(node); why != 0 {
		count(lower, +1)
		return nil, why
	}
	// Of equals, keeping the small ones leaves the fewest victims, and the old ones have done the most work.
	order := slices.SortedFunc(slices.Values(lower), func(x, y *Pod) int {
		return cmp.Or(falseFirst(x.Leaving(), y.Leaving()), cmp.Compare(y.Priority(), x.Priority()),
			cmp.Compare(x.shape.shareOf(node), y.shape.shareOf(node)), x.Object.CreationTimestamp.Compare(y.Object.CreationTimestamp.Time))
	})
	slices.Reverse(order)
	protected := budgets.overdrawnBy(order)
	slices.Reverse(order)
	slices.SortStableFunc(order, func(x, y *Pod) int { return falseFirst(!protected[x], !protected[y]) })

	var gone []*Pod
	for _, pod := range order {
		if a.model.count(pod, node, +1); a.check(node) != 0 {
			a.model.count(pod, node, -1)
			gone = append(gone, pod)
		}
	}
	count(gone, +1)
	e := &eviction{node: node, victims: slices.DeleteFunc(gone, (*Pod).Leaving), highest: math.MinInt64}
	for _, victim := range e.victims {
		e.highest, e.sum = max(e.highest, int64(victim.Priority())), e.sum+int64(victim.Priority())
	}
	e.overBudget = len(budgets.overdrawnBy(e.victims))
	return e, 0
}

func falseFirst(x, y bool) int {
	switch {
	case x == y:
		return 0
	case y:
		return -1
	default:
		return +1
	}
}

func (s *shape) shareOf(node *Node) float64 {
	share := 2 - freeShare(s.requests.cpu, node.allocatable.cpu) - freeShare(s.requests.memory, node.allocatable.memory)
	for _, name := range s.otherRequests {
		share += 1 - freeShare(s.requests.other[name], node.allocatable.other[name])
	}
	return share
}

// Doom notes that a victim's deletion has been asked for. It keeps its room until it is gone.
func (m *Model) Doom(victim *Pod) {
	victim.doomed, m.doomed[victim] = true, struct{}{}
	for _, b := range m.budgetsOf(victim.labels) {
		b.allowed--
	}
}

// Spare takes back Doom.
func (m *Model) Spare(victim *Pod) {
	victim.doomed = false
	delete(m.doomed, victim)
}

// budget is a PodDisruptionBudget.
type budget struct {
	selector labels.Selector
	// allowed is what its status last said, less the victims chosen since.
	allowed int32
}

// SetBudget takes in a new or changed PodDisruptionBudget.
func (m *Model) SetBudget(obj *policyv1.PodDisruptionBudget) {
	if m.budgets[obj.Namespace] == nil {
		m.budgets[obj.Namespace] = map[string]*budget{}
	}
	m.budgets[obj.Namespace][obj.Name] = &budget{parseSelector(obj.Spec.Selector), obj.Status.DisruptionsAllowed}
}

// RemoveBudget forgets a PodDisruptionBudget.
func (m *Model) RemoveBudget(obj *policyv1.PodDisruptionBudget) {
	if delete(m.budgets[obj.Namespace], obj.Name); len(m.budgets[obj.Namespace]) == 0 {
		delete(m.budgets, obj.Namespace)
	}
}

func (m *Model) budgetsOf(set *labelSet) (covering []*budget) {
	for _, b := range m.budgets[set.namespace] {
		if b.selector.Matches(set.labels) {
			covering = append(covering, b)
		}
	}
	return covering
}

// budgetFinder remembers, for one preemption, which budgets cover which pods.
type budgetFinder struct {
	model *Model
	known map[*labelSet][]*budget
}

// overdrawnBy returns the pods that their budgets could not spare, if they went in this order.
func (f budgetFinder) overdrawnBy(pods []*Pod) map[*Pod]bool {
	if len(f.model.budgets) == 0 {
		return nil
	}
	overdrawn, spent := map[*Pod]bool{}, map[*budget]int32{}
	for _, pod := range pods {
		if pod.Leaving() {
			continue
		}
		covering, found := f.known[pod.labels]
		if !found {
			covering = f.model.budgetsOf(pod.labels)
			f.known[pod.labels] = covering
		}
		for _, b := range covering {
			if spent[b]++; spent[b] > b.allowed {
				overdrawn[pod] = true
			}
		}
	}
	return overdrawn
}

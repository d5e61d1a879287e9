package placement

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

const (
	// sampleSize is how many nodes that fit are compared. A smaller cluster is compared whole.
	sampleSize = 100
	// searchLength is how many nodes are tried before a smaller sample will do.
	searchLength = 4 * sampleSize
)

// Choice is a node on which a pod fits.
type Choice struct {
	Node string
	// Unbound are the pod's claims that must first be given volumes for that node.
	Unbound []*corev1.PersistentVolumeClaim
	// Wait, if there are such claims, says when to decide again.
	Wait *Wait

	node    *Node
	volumes []*volume
}

// Failure says why a pod fits nowhere, and what could change that.
type Failure struct {
	Message string
	// Nominated, unless empty, is a node where it will fit once Victims, and the pods
	// that are already leaving, have gone.
	Nominated string
	Victims   []*Pod
	Wait      *Wait
}

// Decide finds a node for an unbound pod, or says why there is none. The pod gives up a
// node that it was assumed on, but gets that or its nominated node if it fits there.
// Nothing else changes until the caller acts on the verdict.
func (m *Model) Decide(pod *Pod) (Choice, *Failure) {
	earlier := cmp.Or(pod.node, pod.nominated)
	if pod.node != nil {
		m.Release(pod)
	}
	a, obstacle := m.begin(pod)
	if obstacle != "" {
		return Choice{}, &Failure{Message: m.noneAvailable(obstacle), Wait: a.waitForClaims()}
	}
	if earlier != nil && a.nodeRules.allows(earlier.traits) && a.check(earlier) == 0 {
		return a.choose(earlier), nil
	}
	list := m.shortlistFor(a.nodeRules)
	if m.sample = a.search(list, m.sample[:0]); len(m.sample) == 0 {
		return Choice{}, a.fail(list)
	}
	return a.choose(a.score(m.sample).Node), nil
}

// search collects a sample of the nodes that fit. It comes back empty only if none does.
func (a *attempt) search(list *shortlist, sample []scored) []scored {
	tried := 0
	for _, ring := range list.rings() {
		for range ring.candidates {
			if len(sample) == sampleSize || len(sample) > 0 && tried >= searchLength {
				return sample
			}
			tried++
			if c := ring.step(); a.check(c.Node) == 0 {
				sample = append(sample, scored{candidate: c})
			}
		}
	}
	return sample
}

func (a *attempt) choose(node *Node) Choice {
	choice := Choice{Node: node.name, node: node}
	if len(a.volumes.delayed) > 0 {
		choice.volumes, _ = a.findVolumes(node)
		for _, delayed := range a.volumes.delayed {
			choice.Unbound = append(choice.Unbound, delayed.claim)
		}
		choice.Wait = a.waitForVolumes(choice)
	}
	return choice
}

// fail counts the nodes by reason, and looks for one that preemption could clear.
func (a *attempt) fail(list *shortlist) *Failure {
	refused := census{}
	// reasons are those that a change to other pods or to volumes could remove.
	var reasons refusal
	var crowded []*Node
	for _, ring := range list.rings() {
		for _, c := range ring.candidates {
			why := a.check(c.Node)
			if refused[why]++; a.outgrows(c.traits) {
				continue
			}
			if reasons |= why; why&evictionMayHelp != 0 {
				crowded = append(crowded, c.Node)
			}
		}
	}
	failure := &Failure{Message: a.summarise(refused, list.objections)}
	var nominated *Node
	if a.model.nodeCount == 0 {
		failure.Message = "no nodes available to schedule pods"
	} else if !a.preempts {
		failure.Message += " preemption: not eligible due to preemptionPolicy=Never."
	} else if best, stillRefused := a.preempt(crowded); best != nil {
		nominated, failure.Nominated, failure.Victims = best.node, best.node.name, best.victims
	} else {
		reasons |= stillRefused.all()
		spared := len(crowded)
		for _, nodes := range stillRefused {
			spared -= nodes
		}
		failure.Message += " preemption: " + a.summarise(stillRefused, map[string]int{wordsNoVictims: spared, wordsNotHelpful: a.model.nodeCount - len(crowded)})
	}
	failure.Wait = a.waitFor(reasons, nominated)
	return failure
}

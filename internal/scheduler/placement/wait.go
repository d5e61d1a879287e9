package placement

import "github.com/skiff-k8s/skiff/internal/api"

// Listener hears of changes to a Model. It is called in the middle of them, so it
// should only take note.
type Listener interface {
	// Fired tells of a change that ends every Wait that lists trigger.
	Fired(trigger Trigger)
	// RoomFreed tells that a pod has left a node: see Wait.FitsOn.
	RoomFreed(node *Node)
	// NodeChanged tells that a node has come, gone or changed: see Wait.EndedBy.
	NodeChanged(change NodeChange)
}

// Trigger is a kind of change. It can be a map's key.
type Trigger struct {
	kind  triggerKind
	tally *tally
	node  *Node
	use   volumeUse
}

type triggerKind int

const (
	matchArrived triggerKind = iota
	matchLeft
	repellerLeft
	namespaceRelabelled
	// nominationDisturbed: a pod came to, or left, a node that has nominees.
	nominationDisturbed
	// volumeChanged is about a claim and its volume, or the unclaimed volumes of a class.
	volumeChanged
	classChanged
	claimVacated
	earmarkDropped
)

// NodeChange is a node before and after. Either may be absent.
type NodeChange struct{ was, now *traits }

// Likeness is shared by pods for which the same verdict holds. It can be a map's key.
type Likeness struct {
	shape *shape
	// labels is set if the verdict rests on the pod's labels, pod if on the pod itself.
	labels *labelSet
	pod    *Pod
}

// Likenesses returns those under which another pod's verdict may hold for this one.
func (p *Pod) Likenesses() []Likeness {
	if len(p.claims) > 0 || p.nominated != nil {
		return nil
	}
	return []Likeness{{shape: p.shape}, {shape: p.shape, labels: p.labels}}
}

// Wait says which changes make it worth deciding about a pod again. No others can help
// it: TestNoWaitingPodIsForgotten guards that.
type Wait struct {
	Likeness Likeness
	Triggers []Trigger
	// ForRoom says that some node would take the pod if it were less full.
	ForRoom bool

	// forAnyNode is set if nodes matter to the verdict even where the pod may not go.
	forAnyNode bool
	nodeEpoch  uint64
}

// FitsOn reports whether node has the resources for the waiting pod, or would after preemption.
func (w *Wait) FitsOn(node *Node) bool {
	s := w.Likeness.shape
	return node.traits != nil && s.shortageAfterPreemption(node) == 0 && s.nodeRules.allows(node.traits)
}

// EndedBy reports whether a change to a node calls for a new decision.
func (w *Wait) EndedBy(change NodeChange) bool {
	rules := w.Likeness.shape.nodeRules
	return w.forAnyNode || rules.allows(change.now) && (!rules.allows(change.was) || !change.was.sameSize(change.now))
}

// IsFresh reports whether the nodes are still as the verdict counted them.
func (m *Model) IsFresh(w *Wait) bool { return w.nodeEpoch == m.nodeEpoch }

// waitFor lists what could remove one of the reasons for which nodes refused.
func (a *attempt) waitFor(reasons refusal, nominated *Node) *Wait {
	w := a.waitForClaims()
	w.ForRoom = reasons&noRoom != 0
	w.forAnyNode = reasons&(badTopology|volumeElsewhere|noVolume) != 0 || nominated != nil || a.model.nodeCount == 0
	on := func(reason refusal, t *tally, kinds ...triggerKind) {
		for i := 0; reasons&reason != 0 && i < len(kinds); i++ {
			w.Triggers = append(w.Triggers, Trigger{kind: kinds[i], tally: t})
		}
	}
	for _, rule := range a.hardSpread {
		on(tooSkewed, rule.tally, matchArrived, matchLeft)
	}
	for _, t := range a.near {
		on(notNear, t, matchArrived, matchLeft)
	}
	for _, t := range a.apart {
		on(notApart, t, matchLeft)
	}
	for _, t := range a.repellers {
		on(repelled, t, repellerLeft)
	}
	on(badTopology, nil, namespaceRelabelled)
	on(noVolume, nil, earmarkDropped)
	for _, claim := range a.volumes.exclusive {
		w.Triggers = append(w.Triggers, Trigger{kind: claimVacated, use: volumeUse{claim: claim}})
	}
	if reasons&noVolume != 0 {
		a.alsoForFreeVolumes(w)
	}
	if reasons&badTopology != 0 {
		w.Likeness.labels = a.pod.labels
	}
	if nominated != nil {
		w.Likeness.pod = a.pod
		w.Triggers = append(w.Triggers, Trigger{kind: nominationDisturbed, node: nominated})
	}
	return w
}

func (a *attempt) waitForClaims() *Wait {
	w := &Wait{Likeness: Likeness{shape: a.shape}, nodeEpoch: a.model.nodeEpoch}
	if len(a.pod.claims) > 0 {
		w.Likeness.pod, w.Triggers = a.pod, []Trigger{{kind: classChanged}}
	}
	for _, claim := range a.pod.claims {
		w.Triggers = append(w.Triggers, Trigger{kind: volumeChanged, use: volumeUse{claim: api.Key{Namespace: a.pod.labels.namespace, Name: claim.name}}})
	}
	return w
}

// waitForVolumes is the Wait of a pod that has its node, until its claims are bound.
func (a *attempt) waitForVolumes(choice Choice) *Wait {
	w := a.waitForClaims()
	if w.forAnyNode = true; len(choice.volumes) > 0 {
		a.alsoForFreeVolumes(w)
	}
	return w
}

func (a *attempt) alsoForFreeVolumes(w *Wait) {
	for _, d := range a.volumes.delayed {
		w.Triggers = append(w.Triggers, Trigger{kind: volumeChanged, use: volumeUse{class: *d.claim.Spec.StorageClassName}})
	}
}

func (m *Model) fire(trigger Trigger) {
	if m.Listener != nil {
		m.Listener.Fired(trigger)
	}
}

func (m *Model) announceArrival(pod *Pod, node *Node) {
	for _, t := range pod.labels.tallies {
		m.fire(Trigger{kind: matchArrived, tally: t})
	}
	m.disturbNominees(node)
}

func (m *Model) announceDeparture(pod *Pod, node *Node) {
	if m.Listener == nil {
		return
	}
	m.Listener.RoomFreed(node)
	for _, t := range pod.labels.tallies {
		m.fire(Trigger{kind: matchLeft, tally: t})
	}
	for _, t := range pod.shape.apart {
		m.fire(Trigger{kind: repellerLeft, tally: t})
	}
	for _, claim := range pod.claims {
		m.fire(Trigger{kind: claimVacated, use: volumeUse{claim: api.Key{Namespace: pod.labels.namespace, Name: claim.name}}})
	}
	m.disturbNominees(node)
}

func (m *Model) disturbNominees(node *Node) {
	if len(node.nominees) > 0 {
		m.fire(Trigger{kind: nominationDisturbed, node: node})
	}
}

package scheduler

import (
	"container/heap"
	"container/list"
	"maps"
	"slices"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
)

// entry is a pod that is this scheduler's to place.
type entry struct {
	*placement.Pod
	// arrival orders pods of equal priority.
	arrival uint64
	// position is its index in the ready heap, or -1.
	position int
	// cohort is the one that it waits with, if any, and place is where in it.
	cohort *cohort
	place  *list.Element

	// binding is set from the decision until the pod is seen bound, or the binding is refused.
	binding bool
	// failures counts refused writes, which make it back off.
	failures int
	// done is set once it is bound or gone.
	done bool

	// message and nominated are what its status should say.
	message, nominated string
	toReport           bool
	// reportedOn is the version of the pod that the last status write was to replace.
	reportedOn api.Version
}

// cohort is pods that wait for the same reason. When that may have passed, they are
// tried one by one, and the first to fail sends all the others back to sleep. So ten
// thousand replicas that fit nowhere cost as much as one.
type cohort struct {
	wait    *placement.Wait
	message string
	members list.List
	// awake means that one member is ready or being decided, and the others will follow.
	awake bool
	// freed, unless nil, are the nodes whose free room is all that woke it.
	freed []*placement.Node
}

// queue holds the pods that are ready for a decision, and those that wait for a change.
type queue struct {
	ready   readyHeap
	cohorts map[placement.Likeness]*cohort
	// Each cohort is listed under what it waits for.
	byTrigger map[placement.Trigger]map[*cohort]struct{}
	forRoom   map[*cohort]struct{}
	waiting   int

	// What the model has told since the last call of wakeForNodes.
	freed   map[*placement.Node]struct{}
	changes []placement.NodeChange
}

func newQueue() *queue {
	return &queue{
		cohorts: map[placement.Likeness]*cohort{}, byTrigger: map[placement.Trigger]map[*cohort]struct{}{},
		forRoom: map[*cohort]struct{}{}, freed: map[*placement.Node]struct{}{},
	}
}

// push makes a pod ready for a decision of its own.
func (q *queue) push(e *entry) {
	q.remove(e)
	heap.Push(&q.ready, e)
}

// pop returns the most important ready pod, or nil. The caller must park or remove it.
func (q *queue) pop() *entry {
	for len(q.ready) > 0 {
		e := heap.Pop(&q.ready).(*entry)
		c := e.cohort
		if c == nil || c.freed == nil || slices.ContainsFunc(c.freed, c.wait.FitsOn) {
			return e
		}
		c.awake, c.freed = false, nil // others have taken the room
	}
	return nil
}

// remove takes a pod out of the queue. If its cohort is awake, the next member takes its turn.
func (q *queue) remove(e *entry) {
	if e.position >= 0 {
		heap.Remove(&q.ready, e.position)
	}
	c := e.cohort
	if c == nil {
		return
	}
	c.members.Remove(e.place)
	e.cohort, e.place = nil, nil
	q.waiting--
	if c.members.Len() == 0 {
		q.unlist(c)
	} else if c.awake {
		q.readyFirst(c)
	}
}

// park has a pod wait with all the others for which its verdict holds, and returns them.
func (q *queue) park(e *entry, wait *placement.Wait) *cohort {
	c := q.cohorts[wait.Likeness]
	if c == nil {
		c = &cohort{}
	} else {
		q.unlist(c)
		if first := c.first(); first.position >= 0 {
			heap.Remove(&q.ready, first.position)
		}
	}
	c.wait, c.awake, c.freed = wait, false, nil
	q.list(c)
	q.join(e, c)
	return c
}

func (q *queue) join(e *entry, c *cohort) {
	if e.cohort != c {
		q.remove(e)
		e.cohort, e.place = c, c.members.PushBack(e)
		q.waiting++
	}
}

func (c *cohort) first() *entry { return c.members.Front().Value.(*entry) }

func (q *queue) list(c *cohort) {
	q.cohorts[c.wait.Likeness] = c
	if c.wait.ForRoom {
		q.forRoom[c] = struct{}{}
	}
	for _, trigger := range c.wait.Triggers {
		if q.byTrigger[trigger] == nil {
			q.byTrigger[trigger] = map[*cohort]struct{}{}
		}
		q.byTrigger[trigger][c] = struct{}{}
	}
}

func (q *queue) unlist(c *cohort) {
	delete(q.cohorts, c.wait.Likeness)
	delete(q.forRoom, c)
	for _, trigger := range c.wait.Triggers {
		if delete(q.byTrigger[trigger], c); len(q.byTrigger[trigger]) == 0 {
			delete(q.byTrigger, trigger)
		}
	}
}

func (q *queue) readyFirst(c *cohort) {
	if first := c.first(); first.position < 0 {
		heap.Push(&q.ready, first)
	}
}

func (q *queue) wake(c *cohort) {
	c.awake, c.freed = true, nil
	q.readyFirst(c)
}

// Fired implements placement.Listener.
func (q *queue) Fired(trigger placement.Trigger) {
	for c := range q.byTrigger[trigger] {
		q.wake(c)
	}
}

// RoomFreed implements placement.Listener.
func (q *queue) RoomFreed(node *placement.Node) {
	if len(q.forRoom) > 0 {
		q.freed[node] = struct{}{}
	}
}

// NodeChanged implements placement.Listener.
func (q *queue) NodeChanged(change placement.NodeChange) {
	if len(q.cohorts) > 0 {
		q.changes = append(q.changes, change)
	}
}

// wakeForNodes wakes the cohorts that changed or emptier nodes could help.
func (q *queue) wakeForNodes() {
	if len(q.changes) > 0 {
		for _, c := range q.cohorts {
			if slices.ContainsFunc(q.changes, c.wait.EndedBy) {
				q.wake(c)
			}
		}
		q.changes = nil
	}
	if len(q.freed) == 0 {
		return
	}
	freed := slices.Collect(maps.Keys(q.freed))
	clear(q.freed)
	for c := range q.forRoom {
		if slices.ContainsFunc(freed, c.wait.FitsOn) {
			wasAwake := c.awake
			if q.wake(c); !wasAwake {
				c.freed = freed
			}
		}
	}
}

// readyHeap has the highest priority first, and of equals the earliest.
type readyHeap []*entry

func (h readyHeap) Len() int { return len(h) }

func (h readyHeap) Less(i, j int) bool {
	if a, b := h[i].Priority(), h[j].Priority(); a != b {
		return a > b
	}
	return h[i].arrival < h[j].arrival
}

func (h readyHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i, j
}

func (h *readyHeap) Push(item any) {
	e := item.(*entry)
	e.position, *h = len(*h), append(*h, e)
}

func (h *readyHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h, e.position = nil, (*h)[:last], -1
	return e
}

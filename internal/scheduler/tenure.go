package scheduler

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
)

const (
	// name is the schedulerName that it answers to, the actor of its writes and the source of its Events.
	name = corev1.DefaultSchedulerName
	// decisionsPerTurn is how many are made before the model is brought up to date again.
	decisionsPerTurn = 256
	// maxBindings is how many may be unanswered. It keeps the writer busy, yet lets an
	// important pod overtake a long burst.
	maxBindings  = 2048
	firstBackoff = 5 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// outside is all that a tenure does to the world. Callbacks run on the model's
// goroutine, and a write that is answered with an error was surely not committed.
type outside struct {
	submit func(write client.Write, done func(client.Result))
	record func(client.Event)
	after  func(delay time.Duration, do func())
}

// tenure is all that a scheduler knows only while it leads.
type tenure struct {
	outside
	model    *placement.Model
	queue    *queue
	entries  map[types.UID]*entry
	arrivals uint64
	// toReport are the pods whose status may be out of date.
	toReport []*entry
	// The numbers of unanswered writes.
	bindings, reports int
}

func (s *Scheduler) begin(world outside) {
	t := &tenure{outside: world, model: s.model, queue: newQueue(), entries: map[types.UID]*entry{}}
	oldestFirst := func(a, b *placement.Pod) int {
		return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), cmp.Compare(a.Object.Name, b.Object.Name))
	}
	for _, pod := range slices.SortedFunc(s.model.Unbound(), oldestFirst) {
		t.podChanged(pod.Object.UID, true)
	}
	s.tenure, s.model.Listener = t, t.queue
}

func (s *Scheduler) end() {
	s.tenure, s.model.Listener = nil, nil
	s.model.DropAssumptions()
	setPending(0, 0)
}

// whyNotOurs says why an unbound pod is not this scheduler's to place now, if it is not.
func whyNotOurs(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "it is being deleted"
	case cmp.Or(pod.Spec.SchedulerName, name) != name:
		return "it is left to the scheduler named " + pod.Spec.SchedulerName
	case len(pod.Spec.SchedulingGates) > 0:
		return "it is held back by the scheduling gate " + pod.Spec.SchedulingGates[0].Name
	}
	return ""
}

// podChanged follows the model. asksAnew says that an earlier verdict on the pod is void.
func (t *tenure) podChanged(uid types.UID, asksAnew bool) {
	pod, e := t.model.Pod(uid), t.entries[uid]
	switch {
	case pod == nil || pod.Bound() || whyNotOurs(pod.Object) != "":
		if e != nil {
			e.done = true
			delete(t.entries, uid)
			t.queue.remove(e)
			t.model.Release(e.Pod)
		}
	case e == nil:
		t.arrivals++
		e = &entry{Pod: pod, arrival: t.arrivals, position: -1, nominated: pod.Object.Status.NominatedNodeName}
		t.entries[uid] = e
		t.model.Nominate(pod, e.nominated)
		t.queue.push(e)
	case asksAnew:
		t.retry(e)
	default:
		t.noteStatus(e)
	}
}

func (t *tenure) retry(e *entry) {
	if !e.done && !e.binding {
		t.queue.push(e)
	}
}

// turn makes some decisions, and reports whether more can be made at once.
func (t *tenure) turn() (more bool) {
	for i := 0; i < decisionsPerTurn && t.bindings < maxBindings; i++ {
		t.queue.wakeForNodes()
		e := t.queue.pop()
		if e == nil {
			break
		}
		t.decide(e)
	}
	t.queue.wakeForNodes()
	t.sendReports()
	setPending(len(t.queue.ready), t.queue.waiting)
	return len(t.queue.ready) > 0 && t.bindings < maxBindings
}

func (t *tenure) decide(e *entry) {
	if t.joinLookalikes(e) {
		return
	}
	began := time.Now()
	choice, failure := t.model.Decide(e.Pod)
	decisionSeconds.Observe(time.Since(began).Seconds())
	switch {
	case failure != nil:
		t.fail(e, failure)
	case len(choice.Unbound) > 0:
		t.askForVolumes(e, choice)
	default:
		t.bind(e, choice)
	}
}

// joinLookalikes spares a new pod its decision if one just like it is known to fit nowhere.
func (t *tenure) joinLookalikes(e *entry) bool {
	if e.cohort != nil || len(t.queue.cohorts) == 0 {
		return false
	}
	for _, likeness := range e.Likenesses() {
		if c := t.queue.cohorts[likeness]; c != nil && !c.awake && t.model.IsFresh(c.wait) {
			t.queue.join(e, c)
			t.setStatus(e, c.message, "")
			return true
		}
	}
	return false
}

func (t *tenure) bind(e *entry, choice placement.Choice) {
	decisionsScheduled.Inc()
	t.queue.remove(e)
	t.model.Assume(e.Pod, choice)
	e.binding = true
	t.bindings++
	pod, node := e.Object, choice.Node
	t.write(e, client.Bind(pod, node), func(result client.Result) {
		if t.bindings--; result.Err == nil {
			t.tell(client.Normal(api.Pods.Resource, pod, "Scheduled", "Successfully assigned "+pod.Namespace+"/"+pod.Name+" to "+node))
			return
		}
		if !e.done {
			e.binding = false
			t.model.Release(e.Pod)
			t.backOff(e, "bind the pod", result.Err, func() { t.retry(e) })
		}
	})
}

// askForVolumes holds the pod's room while its claims are given volumes. It is decided
// again when they change, so the binding that follows rests on the cluster as it then is.
func (t *tenure) askForVolumes(e *entry, choice placement.Choice) {
	decisionsAwaitingVolumes.Inc()
	t.model.Assume(e.Pod, choice)
	t.queue.park(e, choice.Wait)
	t.setStatus(e, "", "")
	for _, claim := range choice.Unbound {
		if claim.Annotations[storagefacts.AnnotationSelectedNode] == choice.Node {
			continue
		}
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagefacts.AnnotationSelectedNode, choice.Node)
		t.write(e, client.Update(api.PersistentVolumeClaims, claim), func(result client.Result) {
			if result.Err != nil {
				t.backOff(e, "select a node for claim "+claim.Name, result.Err, func() { t.retry(e) })
			}
		})
	}
}

func (t *tenure) fail(e *entry, failure *placement.Failure) {
	decisionsUnschedulable.Inc()
	t.model.Nominate(e.Pod, failure.Nominated)
	c := t.queue.park(e, failure.Wait)
	t.setStatus(e, failure.Message, failure.Nominated)
	if c.message != failure.Message {
		c.message = failure.Message
		for member := c.members.Front(); member != nil; member = member.Next() {
			t.setStatus(member.Value.(*entry), failure.Message, failure.Nominated)
		}
	}
	for _, victim := range failure.Victims {
		t.evict(victim, e, failure.Nominated)
	}
}

// write submits a write that is made for the sake of e.
func (t *tenure) write(e *entry, write client.Write, done func(client.Result)) {
	write.Actor, write.Cause = name, api.VersionOf(e.Object)
	t.submit(write, done)
}

func (t *tenure) tell(event client.Event) {
	event.Source = name
	t.record(event)
}

// backOff calls again later, and later still each time that a write for e is refused.
func (t *tenure) backOff(e *entry, what string, err error, again func()) {
	refusedWrites.Inc()
	// Losing a race to another writer is everyday business: the cache will show what it did.
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		slog.Warn("cannot "+what, "pod", api.KeyOf(e.Object), "error", err)
		t.tell(client.Warning(api.Pods.Resource, e.Object, reasonFailed, "cannot "+what+": "+err.Error()))
	}
	t.after(min(firstBackoff<<min(e.failures, 16), maxBackoff), again)
	e.failures++
}

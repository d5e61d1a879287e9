package nodehealth

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

const evictionReason = "DeletionByTaintManager"

// evictor deletes the pods that no longer tolerate their node's NoExecute taints. Its keys are nodes.
type evictor struct {
	health *health
	queue  *controller.Queue
	// tainted holds the NoExecute taints of the nodes that have any. It belongs to one tenure.
	tainted map[string][]timedTaint
}

// timedTaint is a taint, and when its tolerations began to run, on the monotonic clock.
type timedTaint struct {
	corev1.Taint
	since time.Time
}

func registerEviction(r *controller.Runner, h *health) {
	e := &evictor{health: h}
	e.queue = r.Add("taint-eviction-controller", e.reconcile)
	r.OnStart(func(context.Context) { e.tainted = map[string][]timedTaint{} })
	controller.On(e.queue, h.nodes, e.nodeChanged)
	controller.On(e.queue, client.Watch(r.Cache, api.Pods), func(old, pod *corev1.Pod) {
		// The last leader may have marked a pod just before its node's taint went.
		if pod != nil && pod.DeletionTimestamp == nil && (e.tainted[pod.Spec.NodeName] != nil || old == nil && marked(pod)) {
			e.queue.Add(api.Key{Name: pod.Spec.NodeName})
		}
	})
}

func (e *evictor) nodeChanged(old, node *corev1.Node) {
	if node == nil {
		delete(e.tainted, old.Name)
		return
	}
	before := e.tainted[node.Name]
	after := timeTaints(node.Spec.Taints, before, time.Now(), old != nil)
	if e.tainted[node.Name] = after; after == nil {
		delete(e.tainted, node.Name)
	}
	if before != nil || after != nil {
		e.queue.Add(api.KeyOf(node))
	}
}

// timeTaints dates a node's NoExecute taints. One that is not among known counts from
// now if its arrival was witnessed, and otherwise from its timeAdded.
func timeTaints(taints []corev1.Taint, known []timedTaint, now time.Time, witnessed bool) (timed []timedTaint) {
	for _, taint := range taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		since := now
		if i := slices.IndexFunc(known, func(k timedTaint) bool {
			return k.Key == taint.Key && k.Value == taint.Value && k.TimeAdded.Equal(taint.TimeAdded)
		}); i >= 0 {
			since = known[i].since
		} else if !witnessed && taint.TimeAdded != nil {
			since = now.Add(-max(0, now.Sub(endOfSecond(taint.TimeAdded.Time))))
		}
		timed = append(timed, timedTaint{taint, since})
	}
	return timed
}

// endOfSecond is the latest moment that a stored time may stand for. Counting from it
// never cuts a toleration short.
func endOfSecond(stored time.Time) time.Time { return stored.Add(time.Second) }

// tolerationEnd returns when a pod must leave for a taint, unless it may stay for ever.
// Of several tolerations that match, the first counts, as in Kubernetes.
func tolerationEnd(pod *corev1.Pod, taint timedTaint) (end time.Time, limited bool) {
	i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint.Taint, false) })
	if i < 0 {
		return taint.since, true
	}
	seconds := pod.Spec.Tolerations[i].TolerationSeconds
	if seconds == nil {
		return time.Time{}, false
	}
	start, arrived := taint.since, pod.CreationTimestamp.Time
	if scheduled := podfacts.Condition(&pod.Status, corev1.PodScheduled); scheduled != nil && scheduled.LastTransitionTime.After(arrived) {
		arrived = scheduled.LastTransitionTime.Time
	}
	if arrived = endOfSecond(arrived); arrived.After(start) {
		start = arrived
	}
	if stay, shortened := podfacts.ShortToleration(pod, &pod.Spec.Tolerations[i]); shortened {
		return start.Add(stay), true
	}
	// Much more would overflow a time.Duration, and so end at once.
	return start.Add(time.Duration(max(0, min(*seconds, math.MaxInt32))) * time.Second), true
}

func (e *evictor) reconcile(pass *controller.Pass) {
	for pod := range e.health.pods.Get(pass.Key.Name) {
		if pod.DeletionTimestamp != nil {
			continue
		}
		// The mark tells a Job that the pod did not fail by its own fault, so it goes first.
		switch taint := e.overdue(pass, pod); {
		case taint == nil && marked(pod):
			mark(pass, pod, corev1.PodCondition{Status: corev1.ConditionFalse})
		case taint == nil:
		case marked(pod) || podfacts.Finished(pod):
			message := fmt.Sprintf("Marking for deletion Pod %s", api.KeyOf(pod))
			pass.Write(client.Delete(api.Pods.Name, pod, nil), client.Normal(api.Pods.Resource, pod, "TaintManagerEviction", message))
		default:
			message := fmt.Sprintf("The pod does not, or no longer, tolerate its node's taint %s.", taint.ToString())
			mark(pass, pod, corev1.PodCondition{Status: corev1.ConditionTrue, Reason: evictionReason, Message: message})
		}
	}
}

// overdue returns a taint for which pod must leave now, or else asks for a pass when there may be one.
func (e *evictor) overdue(pass *controller.Pass, pod *corev1.Pod) *corev1.Taint {
	for _, taint := range e.tainted[pod.Spec.NodeName] {
		switch end, limited := tolerationEnd(pod, taint); {
		case !limited:
		case pass.Now.Before(end):
			pass.RevisitAt(end)
		case aboutReadiness(taint.Taint) && !e.stillFailed(pod.Spec.NodeName, pass.Now):
			pass.RevisitAt(pass.Now.Add(e.health.timings.Renew))
		default:
			return &taint.Taint
		}
	}
	return nil
}

// stillFailed keeps a taint that has outlasted its cause from evicting: the node may
// have come back during an outage, or a moment ago.
func (e *evictor) stillFailed(name string, now time.Time) bool {
	return e.health.monitor.sure(now) && !nodefacts.Ready(e.health.nodes.Get(api.Key{Name: name}))
}

func marked(pod *corev1.Pod) bool {
	condition := podfacts.Condition(&pod.Status, corev1.DisruptionTarget)
	return condition != nil && condition.Status == corev1.ConditionTrue && condition.Reason == evictionReason
}

func mark(pass *controller.Pass, pod *corev1.Pod, condition corev1.PodCondition) {
	condition.Type, condition.ObservedGeneration = corev1.DisruptionTarget, pod.Generation
	status := pod.Status
	podfacts.SetCondition(&status, condition, pass.Now)
	pass.Write(owned.SetPodStatus(pod, status))
}

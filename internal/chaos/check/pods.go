package check

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// single: by the nodelets' journals, no two sandboxes of one StatefulSet pod's name ran at once.
func single(h *History) Verdict {
	stateful := map[types.UID]bool{}
	for _, change := range h.Changes {
		if pod, ok := change.Object.(*corev1.Pod); ok && ownerOf(pod).Kind == api.StatefulSets.Kind {
			stateful[pod.UID] = true
		}
	}
	runs := slices.DeleteFunc(h.runs(), func(r *run) bool { return !stateful[r.UID] })
	if first, second := overlap(runs, func(r *run) string { return r.Pod.String() }); first != nil {
		return violated(first.Pod.Name+" started on "+second.Node+" while it ran on "+first.Node, first.event(), second.event())
	}
	for _, fault := range h.Faults {
		if slices.ContainsFunc(runs, func(r *run) bool { return slices.Contains(fault.Victims, r.nodelet) && r.runsAt(fault.From) }) {
			return held("%d runs of StatefulSet pods, no two of one name at once", len(runs))
		}
	}
	return notExercised("no nodelet failed under a StatefulSet's pod")
}

// steady: no node is given up, and no pod marked unready or evicted, unless its own nodelet was
// hit by a fault. And a nodelet ends only the pods that the cluster has told it to.
func steady(h *History) Verdict {
	now := state{}
	// ready and doomed hold when each pod was first reported Ready, and first told to end.
	ready, doomed := map[types.UID]Change{}, map[types.UID]time.Time{}
	blameless := func(node *corev1.Node, change Change) bool {
		return node != nil && roleOf(change.Process) == api.RoleControllerManager && !slices.ContainsFunc(h.Faults, func(f Fault) bool {
			return slices.Contains(f.Victims, node.Annotations[api.AnnotationNodelet]) && f.Begun.Before(change.At) && change.At.Before(f.To.Add(h.NodeGrace))
		})
	}
	for change, old := range now.replay(h.Changes) {
		switch obj := change.Object.(type) {
		case *corev1.Node:
			if old != nil && nodeReady(old.(*corev1.Node)) && !nodeReady(obj) && blameless(obj, change) {
				return violated(obj.Name+" was given up, though its nodelet was sound", append(h.lastFault(change.At), change.event("marked %s not Ready", obj.Name))...)
			}
		case *corev1.Pod:
			if _, known := ready[obj.UID]; !known && podfacts.Ready(obj) && obj.Spec.RestartPolicy == corev1.RestartPolicyAlways && obj.Spec.ActiveDeadlineSeconds == nil {
				ready[obj.UID] = change
			}
			if _, known := doomed[obj.UID]; !known && (change.Deleted || obj.DeletionTimestamp != nil) {
				doomed[obj.UID] = change.At
			}
			if before, _ := old.(*corev1.Pod); before != nil && podfacts.Ready(before) && (!podfacts.Ready(obj) || evicted(obj) && !evicted(before)) && blameless(now.node(obj.Spec.NodeName), change) {
				return violated(obj.Name+" was disturbed, though its nodelet was sound", append(h.lastFault(change.At), change.event("evicted %s, or marked it not ready", obj.Name))...)
			}
		}
	}
	survivors := 0
	for _, r := range h.runs() {
		reported, serves := ready[r.UID]
		// A run that was never reported may be lost with its nodelet, and start again.
		if told, ok := doomed[r.UID]; serves && !r.to.IsZero() && reported.At.Before(r.to) && (!ok || told.After(r.to)) && (r.stopped || h.restarted(r)) {
			return violated(r.Pod.Name+" stopped, though nobody had deleted it", append(h.lastFault(r.to), r.event(), event(r.to, r.nodelet, "no longer ran %s", r.Pod.Name))...)
		}
		if slices.ContainsFunc(h.Faults, func(f Fault) bool {
			return f.hits(api.RoleAPIServer, api.RoleControllerManager) && r.runsAt(f.From) && r.runsAt(f.To)
		}) {
			survivors++
		}
	}
	if survivors == 0 {
		return notExercised("no apiserver or controller-manager failed under a running pod")
	}
	return held("%d pods ran on through faults of the control plane", survivors)
}

// restarted reports whether a run's pod was started anew after it. One that its nodelet just
// has not found yet, for want of a quorum, was not.
func (h *History) restarted(r *run) bool {
	return slices.ContainsFunc(h.runs(), func(other *run) bool { return other.UID == r.UID && other.At.After(r.At) })
}

// lastFault describes the last fault to begin before t, if any did.
func (h *History) lastFault(t time.Time) []Event {
	for _, f := range slices.Backward(h.Faults) {
		if f.Begun.Before(t) {
			return []Event{event(f.From, f.Victims[0], "fault: %s", f)}
		}
	}
	return nil
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func evicted(pod *corev1.Pod) bool {
	condition := podfacts.Condition(&pod.Status, corev1.DisruptionTarget)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

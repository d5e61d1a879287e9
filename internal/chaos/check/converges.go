package check

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// converges: at the end every process is ready, and the pods that really run are those that the specs ask for.
func converges(h *History) Verdict {
	if unsettled := append(slices.Clone(h.Casualties), Unsettled(h)...); len(unsettled) > 0 {
		return violated("with every fault undone, "+unsettled[0].Text, unsettled[:min(len(unsettled), 6)]...)
	}
	if len(h.Faults) == 0 || !slices.ContainsFunc(h.Changes, func(c Change) bool { return c.Resource == api.Pods.Name && c.Key.Namespace == h.Namespace }) {
		return notExercised("there was no fault, or no pod")
	}
	return held("every workload reached its spec")
}

// Unsettled lists what still keeps the workload from its spec, at the end of a history.
func Unsettled(h *History) (unsettled []Event) {
	now := state{}
	for range now.replay(h.Changes) {
	}
	note := func(process, text string) { unsettled = append(unsettled, event(h.End, process, "%s", text)) }
	running := map[types.UID]bool{}
	for _, r := range h.runs() {
		if _, exists := now[api.Pods.Name][r.UID]; r.to.IsZero() && !exists {
			note(r.nodelet, r.Pod.Name+" runs on, though it is gone from the cluster")
		}
		running[r.UID] = r.to.IsZero()
	}
	for _, resource := range Inspected {
		for _, change := range now[resource.Name] {
			if change.Key.Namespace != h.Namespace {
				continue
			}
			if why := now.shortfall(change.Object, running); why != "" {
				note("", fmt.Sprint(resource.Kind, " ", change.Key.Name, " ", why))
			}
		}
	}
	return unsettled
}

// shortfall says how an object is not yet as its spec asks, if it is not.
func (s state) shortfall(obj api.Object, running map[types.UID]bool) string {
	owner := ownerOf(obj)
	for _, resource := range Inspected {
		if _, exists := s[resource.Name][owner.UID]; owner.Kind == resource.Kind && owner.APIVersion == resource.GroupVersion().String() && !exists {
			return "has outlived its owner"
		}
	}
	count := func(what string, has int, wants int32) string {
		if has != int(wants) {
			return fmt.Sprintf("has %d %s, and should have %d", has, what, wants)
		}
		return ""
	}
	switch obj := obj.(type) {
	case *corev1.Pod:
		return s.podShortfall(obj, running[obj.UID])
	case *appsv1.ReplicaSet:
		return count("pods", len(s.activePods(obj.UID)), ptr.Deref(obj.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		return count("pods", len(s.activePods(obj.UID)), ptr.Deref(obj.Spec.Replicas, 1))
	case *appsv1.Deployment:
		current := 0
		for _, set := range all(s, api.ReplicaSets) {
			if pods := len(s.activePods(set.UID)); ownerOf(set).UID != obj.UID || pods == 0 {
				continue
			} else if current += pods; !equality.Semantic.DeepEqual(set.Spec.Template.Spec, obj.Spec.Template.Spec) && !obj.Spec.Paused {
				return "still has pods of an old template"
			}
		}
		return count("pods", current, ptr.Deref(obj.Spec.Replicas, 1))
	case *appsv1.DaemonSet:
		nodes := slices.DeleteFunc(all(s, api.Nodes), func(node *corev1.Node) bool { return unsuitable(&corev1.Pod{Spec: obj.Spec.Template.Spec}, node) != "" })
		return count("pods", len(s.activePods(obj.UID)), int32(len(nodes)))
	case *batchv1.Job:
		over := slices.ContainsFunc(obj.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed || c.Type == batchv1.JobSuspended)
		})
		if !over && len(s.activePods(obj.UID)) == 0 {
			return "has not finished, and has no pod"
		}
	}
	return ""
}

func (s state) podShortfall(pod *corev1.Pod, runs bool) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "is still terminating"
	case podfacts.Finished(pod):
	case pod.Spec.NodeName == "":
		// Where the checker cannot tell whether a pod fits, it takes the scheduler's word that it does not.
		beyond := len(pod.Spec.SchedulingGates) > 0 || slices.ContainsFunc(requiredAffinity(pod), needsNamespaceLabels) ||
			slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
		if beyond && podfacts.Condition(&pod.Status, corev1.PodScheduled) != nil {
			return ""
		}
		settled := s.viewFor(pod, nil)
		settled.loose = nil
		for _, node := range all(s, api.Nodes) {
			why, _ := s.misfit(pod, node)
			if why == "" {
				why, _ = settled.badCompany(pod, node)
			}
			if why == "" && !node.Spec.Unschedulable {
				return "is not bound, though it fits on " + node.Name
			}
		}
	case !runs:
		return "does not run on " + pod.Spec.NodeName
	case !podfacts.Ready(pod):
		return "is not Ready"
	}
	return ""
}

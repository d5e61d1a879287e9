// Package podfacts answers the questions that every component asks about a pod.
package podfacts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Finished reports whether the pod has ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Active reports whether the pod counts as a replica: it has neither ended nor been deleted.
func Active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !Finished(pod) }

// Terminating reports whether the pod has been deleted but may still run.
func Terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && !Finished(pod) }

// Ready reports whether the pod's Ready condition is True. A terminating pod's may be.
func Ready(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// ReadySince returns when the pod turned ready, to the second, if it is ready.
func ReadySince(pod *corev1.Pod) (since time.Time, ready bool) {
	condition := Condition(&pod.Status, corev1.PodReady)
	if condition == nil || condition.Status != corev1.ConditionTrue {
		return time.Time{}, false
	}
	return condition.LastTransitionTime.Time, true
}

// Condition returns the condition of that type, or nil.
func Condition(status *corev1.PodStatus, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range status.Conditions {
		if status.Conditions[i].Type == kind {
			return &status.Conditions[i]
		}
	}
	return nil
}

// SetCondition adds or replaces a condition, and reports whether that changed anything.
// The transition time moves to now only if the condition's status does. The list is
// copied first, so status may be a shallow copy of a shared one.
func SetCondition(status *corev1.PodStatus, condition corev1.PodCondition, now time.Time) (changed bool) {
	condition.LastTransitionTime = metav1.NewTime(now)
	old := Condition(status, condition.Type)
	if old == nil {
		status.Conditions = append(slices.Clip(status.Conditions), condition)
		return true
	}
	if old.Status == condition.Status {
		if old.Reason == condition.Reason && old.Message == condition.Message && old.ObservedGeneration == condition.ObservedGeneration {
			return false
		}
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions = slices.Clone(status.Conditions)
	*Condition(status, condition.Type) = condition
	return true
}

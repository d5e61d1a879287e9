package podfacts

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestReadinessFollowsTheReadyCondition(t *testing.T) {
	began, pod := time.Unix(1000, 0), &corev1.Pod{}
	if Ready(pod) {
		t.Error("a pod with no conditions is ready")
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	if !SetCondition(&pod.Status, ready, began) || SetCondition(&pod.Status, ready, began.Add(time.Second)) {
		t.Error("only the first of two equal conditions is a change")
	}
	ready.Message = "still ready"
	SetCondition(&pod.Status, ready, began.Add(time.Second))
	if since, ready := ReadySince(pod); !ready || !since.Equal(began) {
		t.Errorf("a new message moved the transition: %v, %v", since, ready)
	}
	shallow := *pod
	SetCondition(&shallow.Status, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, began)
	if Ready(&shallow) || !Ready(pod) {
		t.Error("the change must reach the copy, and only the copy")
	}
}

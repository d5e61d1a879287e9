package podfacts

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestAvailabilityFollowsTheReadyCondition(t *testing.T) {
	began, pod := time.Unix(1000, 0), &corev1.Pod{}
	if available, later := Available(pod, 5, began); available || !later.IsZero() {
		t.Errorf("a pod with no conditions: %v, %v", available, later)
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	if !SetCondition(&pod.Status, ready, began) || SetCondition(&pod.Status, ready, began.Add(time.Second)) {
		t.Error("only the first of two equal conditions is a change")
	}
	ready.Message = "still ready"
	SetCondition(&pod.Status, ready, began.Add(time.Second))
	if available, later := Available(pod, 5, began.Add(4*time.Second)); available || !later.Equal(began.Add(5*time.Second)) {
		t.Errorf("after 4 of 5 seconds: %v, %v", available, later)
	}
	if available, _ := Available(pod, 5, began.Add(5*time.Second)); !available {
		t.Error("not available after 5 of 5 seconds")
	}
	shallow := *pod
	SetCondition(&shallow.Status, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, began)
	if Ready(&shallow) || !Ready(pod) {
		t.Error("the change must reach the copy, and only the copy")
	}
}

package dashboard

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestSkimmedPodHasTheSameRow(t *testing.T) {
	crashing := []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	skimmed := &corev1.Pod{} // Nothing may carry over from one pod to the next.
	for name, c := range map[string]struct {
		change func(*corev1.Pod)
		want   pod
	}{
		"starting":     {func(*corev1.Pod) {}, pod{"node-1", "Job/j", podStarting}},
		"terminating":  {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, pod{"node-1", "Job/j", podTerminating}},
		"done":         {func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, pod{"node-1", "Job/j", podDone}},
		"ready":        {func(p *corev1.Pod) { p.Status.Conditions[1].Status = corev1.ConditionTrue }, pod{"node-1", "Job/j", podReady}},
		"failing":      {func(p *corev1.Pod) { p.Status.ContainerStatuses = crashing }, pod{"node-1", "Job/j", podFailing}},
		"failing init": {func(p *corev1.Pod) { p.Status.InitContainerStatuses = crashing }, pod{"node-1", "Job/j", podFailing}},
		"mirror": {func(p *corev1.Pod) {
			p.Spec.NodeName, p.Annotations = "", map[string]string{corev1.MirrorPodAnnotationKey: "x"}
		}, pod{}},
	} {
		whole := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "p", Generation: 1, OwnerReferences: []metav1.OwnerReference{{Kind: "Other"}, {Kind: "Job", Name: "j", Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "web"}}},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled}, {Type: corev1.PodReady}}},
		}
		c.change(whole)
		body, _ := whole.Marshal()
		err := skimPod(body, skimmed)
		if got := ptr.Deref(podRow(skimmed), pod{}); err != nil || got != c.want || got != ptr.Deref(podRow(whole), pod{}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		if skimPod(body[:len(body)-1], skimmed) == nil {
			t.Errorf("%s: a truncated pod was accepted", name)
		}
	}
}

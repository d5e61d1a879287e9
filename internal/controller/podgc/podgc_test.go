package podgc

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSurplusIsTheEvictedAndThenTheOldest(t *testing.T) {
	finished := func(name string, created int64, reason string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))},
			Status:     corev1.PodStatus{Reason: reason},
		}
	}
	for limit, want := range []string{"evicted old new ", "evicted old ", "evicted ", "", ""} {
		got := ""
		for _, pod := range surplus([]*corev1.Pod{finished("new", 2, ""), finished("evicted", 3, "Evicted"), finished("old", 1, "")}, limit) {
			got += pod.Name + " "
		}
		if got != want {
			t.Errorf("limit %d: deletes %q, want %q", limit, got, want)
		}
	}
}

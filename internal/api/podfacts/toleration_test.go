package podfacts

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyDefaultedTolerationsAreShortened(t *testing.T) {
	pod := &corev1.Pod{}
	ShortenToleration(pod, corev1.TaintNodeNotReady, 5*time.Second)
	for _, c := range []struct {
		taint   string
		seconds int64
		want    time.Duration
	}{
		{corev1.TaintNodeNotReady, DefaultTolerationSeconds, 5 * time.Second},
		{corev1.TaintNodeNotReady, 600, 0},
		{corev1.TaintNodeUnreachable, DefaultTolerationSeconds, 0},
	} {
		if got, shortened := ShortToleration(pod, &corev1.Toleration{Key: c.taint, TolerationSeconds: &c.seconds}); got != c.want || shortened != (c.want != 0) {
			t.Errorf("%+v: got %v, %t", c, got, shortened)
		}
	}
}

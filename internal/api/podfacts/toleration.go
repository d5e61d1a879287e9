package podfacts

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultTolerationSeconds is what a pod's spec shows for the tolerations that it gets by default.
const DefaultTolerationSeconds = 300

// AnnotationShortTolerations says how long those of a pod's tolerations that it got by
// default really last, where the cluster's timings are shorter than its spec shows:
// "not-ready=5s,unreachable=5s". The spec stays what tools expect of Kubernetes, and
// a toleration that the pod's author wrote is never shortened.
const AnnotationShortTolerations = "skiff.dev/short-tolerations"

const nodeTaintPrefix = "node.kubernetes.io/"

// ShortenToleration notes on pod that its default toleration of a taint lasts only for stay.
func ShortenToleration(pod *corev1.Pod, taint string, stay time.Duration) {
	note := strings.TrimPrefix(taint, nodeTaintPrefix) + "=" + stay.String()
	if earlier := pod.Annotations[AnnotationShortTolerations]; strings.Contains(earlier, note) {
		return
	} else if earlier != "" {
		note = earlier + "," + note
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, AnnotationShortTolerations, note)
}

// ShortToleration returns how long one of pod's tolerations lasts, if it has been shortened.
func ShortToleration(pod *corev1.Pod, toleration *corev1.Toleration) (stay time.Duration, shortened bool) {
	if toleration.TolerationSeconds == nil || *toleration.TolerationSeconds != DefaultTolerationSeconds {
		return 0, false
	}
	for note := range strings.SplitSeq(pod.Annotations[AnnotationShortTolerations], ",") {
		if taint, length, _ := strings.Cut(note, "="); nodeTaintPrefix+taint == toleration.Key {
			stay, err := time.ParseDuration(length)
			return stay, err == nil
		}
	}
	return 0, false
}

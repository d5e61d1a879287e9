package storagefacts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// NodeOf names the node that the local provisioner tied a volume to. It is empty if the
// volume is not tied to exactly one.
func NodeOf(v *corev1.PersistentVolume) string {
	affinity := v.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) != 1 {
		return ""
	}
	term := affinity.Required.NodeSelectorTerms[0]
	for _, need := range slices.Concat(term.MatchFields, term.MatchExpressions) {
		if (need.Key == metav1.ObjectNameField || need.Key == corev1.LabelHostname) && need.Operator == corev1.NodeSelectorOpIn && len(need.Values) == 1 {
			return need.Values[0]
		}
	}
	return ""
}

// AwaitsWipe reports whether a volume's node is to delete its folder: the volume is
// deleted, no claim holds it, and its policy is Delete.
func AwaitsWipe(v *corev1.PersistentVolume) bool {
	return v.DeletionTimestamp != nil && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete &&
		slices.Contains(v.Finalizers, api.FinalizerLocalFolder) && !slices.Contains(v.Finalizers, api.FinalizerVolumeProtection)
}

// Wiped returns the volume as its node leaves it once the folder is gone.
func Wiped(v *corev1.PersistentVolume) *corev1.PersistentVolume {
	v = v.DeepCopy()
	v.Finalizers = slices.DeleteFunc(v.Finalizers, func(f string) bool { return f == api.FinalizerLocalFolder })
	return v
}

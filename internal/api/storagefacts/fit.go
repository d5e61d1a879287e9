package storagefacts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
)

// Misfit says why a volume cannot serve a claim, classes apart. It is empty if it can.
func Misfit(v *corev1.PersistentVolume, c *corev1.PersistentVolumeClaim) string {
	switch {
	case v.DeletionTimestamp != nil:
		return "it is being deleted"
	case v.Spec.Capacity.Storage().Cmp(*c.Spec.Resources.Requests.Storage()) < 0:
		return "it is too small"
	case !ptr.Equal(v.Spec.VolumeMode, c.Spec.VolumeMode):
		return "its volumeMode differs"
	case ptr.Deref(v.Spec.VolumeAttributesClassName, "") != ptr.Deref(c.Spec.VolumeAttributesClassName, ""):
		return "its volumeAttributesClassName differs"
	}
	for _, mode := range c.Spec.AccessModes {
		if !slices.Contains(v.Spec.AccessModes, mode) {
			return "it lacks the access mode " + string(mode)
		}
	}
	return ""
}

// Allows reports whether a class may make volumes for a node.
func Allows(class *storagev1.StorageClass, node *corev1.Node) bool {
	unmet := func(need corev1.TopologySelectorLabelRequirement) bool {
		value, has := node.Labels[need.Key]
		return !has || !slices.Contains(need.Values, value)
	}
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		return len(term.MatchLabelExpressions) > 0 && !slices.ContainsFunc(term.MatchLabelExpressions, unmet)
	})
}

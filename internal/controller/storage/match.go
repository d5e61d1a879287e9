package storage

import (
	"cmp"
	"iter"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

func className(c *claim) string { return ptr.Deref(c.Spec.StorageClassName, "") }

func waitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// isFree reports whether any claim may take the volume.
func isFree(v *volume) bool {
	return v.Spec.ClaimRef == nil && v.Status.Phase == corev1.VolumeAvailable && v.DeletionTimestamp == nil
}

// heldBy reports whether step 1 has given the volume to this very claim.
func heldBy(v *volume, c *claim) bool { return v.Spec.ClaimRef != nil && v.Spec.ClaimRef.UID == c.UID }

// bestFit returns the volume that serves a claim with the least to spare, or nil. If
// node is not nil, the volume must be within its reach.
func bestFit(c *claim, candidates iter.Seq[*volume], node *corev1.Node) (best *volume) {
	selector := owned.Compile(c.Spec.Selector)
	for v := range candidates {
		if best != nil && compareFit(v, best) > 0 || storagefacts.Misfit(v, c) != "" {
			continue
		}
		if (c.Spec.Selector == nil || selector.Matches(v.Labels)) && (node == nil || reaches(node, v)) {
			best = v
		}
	}
	return best
}

// compareFit saves the volumes that can do more, and then the larger ones, for claims that need them.
func compareFit(a, b *volume) int {
	return cmp.Or(len(a.Spec.AccessModes)-len(b.Spec.AccessModes), a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
}

func reaches(node *corev1.Node, v *volume) bool {
	if v.Spec.NodeAffinity == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(v.Spec.NodeAffinity.Required).Match(node) // A faulty term matches nothing.
	return matches
}

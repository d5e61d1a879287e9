package kinds

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

type volumeClaim = corev1.PersistentVolumeClaim

var _ = define(api.PersistentVolumeClaims, Rules[*volumeClaim]{
	ShortNames: []string{"pvc"}, ReturnDeleted: true,
	Default: func(claim *volumeClaim) { podspec.DefaultClaim(&claim.Spec) },
	Prepare: func(claim, old *volumeClaim) {
		if old == nil {
			claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
			protect(claim, "kubernetes.io/pvc-protection")
		}
	},
	Admit:      admitClaim,
	Validate:   checked(validateClaim),
	CopyStatus: func(to, from *volumeClaim) { to.Status = from.Status },
	Columns: columns(
		text("Status", "Its phase.", func(claim *volumeClaim) string { return unlessTerminating(claim, string(claim.Status.Phase)) }),
		text("Volume", "The volume that it is bound to.", func(claim *volumeClaim) string { return claim.Spec.VolumeName }),
		text("Capacity", "The size of that volume.", func(claim *volumeClaim) string {
			if claim.Spec.VolumeName == "" {
				return ""
			}
			return claim.Status.Capacity.Storage().String()
		}),
		text("Access Modes", "How that volume can be mounted.", func(claim *volumeClaim) string { return showAccessModes(claim.Status.AccessModes) }),
		text("StorageClass", "Its class.", func(claim *volumeClaim) string { return ptr.Deref(claim.Spec.StorageClassName, "") }),
		text("VolumeAttributesClass", "Its class of attributes.", func(claim *volumeClaim) string { return ptr.Deref(claim.Spec.VolumeAttributesClassName, unset) }),
		wide(text("VolumeMode", "Filesystem, or Block.", func(claim *volumeClaim) string { return string(ptr.Deref(claim.Spec.VolumeMode, unset)) })),
	),
})

func admitClaim(cluster Cluster, claim, old *volumeClaim) error {
	if old == nil {
		if claim.Spec.StorageClassName == nil {
			claim.Spec.StorageClassName = storagefacts.DefaultClass(cluster.List(api.StorageClasses.Resource, ""))
		}
		return nil
	}
	if claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) > 0 && old.Status.Phase == corev1.ClaimBound {
		return forbidden(api.PersistentVolumeClaims.Resource, claim, errors.New("skiff cannot resize a volume: make a new claim"))
	}
	return nil
}

func validateClaim(root *check.Field, claim, old *volumeClaim) {
	f := root.Child("spec")
	podspec.ValidateClaim(f, &claim.Spec)
	if old == nil {
		return
	}
	// The volume and the class may each be set once, and nothing else changed.
	was := old.Spec
	fill.Zero(&was.VolumeName, claim.Spec.VolumeName)
	fill.Zero(&was.StorageClassName, claim.Spec.StorageClassName)
	if !check.Same(&claim.Spec, &was) {
		f.Forbidden("spec is immutable after creation")
	}
}

package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.PersistentVolumes, Rules[*corev1.PersistentVolume]{
	ShortNames: []string{"pv"}, ReturnDeleted: true,
	Default: defaultVolume,
	Prepare: func(pv, old *corev1.PersistentVolume) {
		if old == nil {
			pv.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: new(metav1.Now())}
			protect(pv, api.FinalizerVolumeProtection)
		}
	},
	Validate:   checked(validateVolume),
	Warnings:   warned(warnOfVolume),
	CopyStatus: copyVolumeStatus,
	Columns: columns(
		text("Capacity", "Its size.", func(pv *corev1.PersistentVolume) string { return pv.Spec.Capacity.Storage().String() }),
		text("Access Modes", "How it can be mounted.", func(pv *corev1.PersistentVolume) string { return showAccessModes(pv.Spec.AccessModes) }),
		text("Reclaim Policy", "What becomes of it after its claim.", func(pv *corev1.PersistentVolume) string { return string(pv.Spec.PersistentVolumeReclaimPolicy) }),
		text("Status", "Its phase.", func(pv *corev1.PersistentVolume) string { return unlessTerminating(pv, string(pv.Status.Phase)) }),
		text("Claim", "The claim that it is bound to.", func(pv *corev1.PersistentVolume) string {
			if claim := pv.Spec.ClaimRef; claim != nil {
				return claim.Namespace + "/" + claim.Name
			}
			return ""
		}),
		text("StorageClass", "Its class.", func(pv *corev1.PersistentVolume) string { return pv.Spec.StorageClassName }),
		text("VolumeAttributesClass", "Its class of attributes.", func(pv *corev1.PersistentVolume) string { return ptr.Deref(pv.Spec.VolumeAttributesClassName, unset) }),
		text("Reason", "Why it failed.", func(pv *corev1.PersistentVolume) string { return pv.Status.Reason }),
		wide(text("VolumeMode", "Filesystem, or Block.", func(pv *corev1.PersistentVolume) string { return string(ptr.Deref(pv.Spec.VolumeMode, unset)) })),
	),
})

// protect adds the finalizer by which a controller keeps obj while it is in use.
func protect(obj api.Object, finalizer string) {
	if !slices.Contains(obj.GetFinalizers(), finalizer) {
		obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
	}
}

func defaultVolume(pv *corev1.PersistentVolume) {
	spec := &pv.Spec
	fill.Zero(&spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	fill.Nil(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	podspec.RoundUp(spec.Capacity)
	if spec.HostPath != nil {
		fill.Nil(&spec.HostPath.Type, corev1.HostPathUnset)
	}
	if spec.ISCSI != nil {
		fill.Zero(&spec.ISCSI.ISCSIInterface, "default")
	}
	if rbd := spec.RBD; rbd != nil {
		podspec.DefaultRBD(&rbd.RBDPool, &rbd.RadosUser, &rbd.Keyring)
	}
}

// copyVolumeStatus notes when the phase changed, unless the writer did.
func copyVolumeStatus(to, from *corev1.PersistentVolume) {
	was := to.Status
	to.Status = from.Status
	if to.Status.Phase == was.Phase {
		fill.Zero(&to.Status.LastPhaseTransitionTime, was.LastPhaseTransitionTime)
	} else if at := to.Status.LastPhaseTransitionTime; at == nil || at.Equal(was.LastPhaseTransitionTime) {
		to.Status.LastPhaseTransitionTime = new(metav1.Now())
	}
}

func validateVolume(root *check.Field, pv, old *corev1.PersistentVolume) {
	f, spec := root.Child("spec"), &pv.Spec
	podspec.ValidateAccess(f, spec.AccessModes, spec.VolumeMode)
	if len(spec.Capacity) == 0 {
		f.Child("capacity").Required("")
		check.OneOf(f.Child("capacity"), "", corev1.ResourceStorage)
	}
	for name, size := range spec.Capacity {
		check.OneOf(f.Child("capacity"), name, corev1.ResourceStorage)
		f.Child("capacity").Key(string(name)).Positive(&size)
	}
	check.OneOf(f.Child("persistentVolumeReclaimPolicy"), spec.PersistentVolumeReclaimPolicy,
		corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRecycle, corev1.PersistentVolumeReclaimRetain)
	f.Child("storageClassName").OptionalIs(spec.StorageClassName, check.DNSSubdomain)
	validateVolumeSource(f, &spec.PersistentVolumeSource)
	switch affinity := f.Child("nodeAffinity"); {
	case spec.NodeAffinity == nil && spec.Local != nil:
		affinity.Required("a local volume must say which node has it")
	case spec.NodeAffinity == nil:
	case spec.NodeAffinity.Required == nil:
		affinity.Child("required").Required("")
	default:
		podspec.ValidateNodeSelector(affinity.Child("required"), spec.NodeAffinity.Required)
	}
	if old == nil {
		return
	}
	if !check.Same(&spec.PersistentVolumeSource, &old.Spec.PersistentVolumeSource) {
		f.Child("persistentvolumesource").Forbidden("a volume's source cannot change")
	}
	root.Child("volumeMode").Immutable(spec.VolumeMode, ptr.Equal(spec.VolumeMode, old.Spec.VolumeMode))
	root.Child("nodeAffinity").Immutable(spec.NodeAffinity, old.Spec.NodeAffinity == nil || check.Same(spec.NodeAffinity, old.Spec.NodeAffinity))
}

func validateVolumeSource(f *check.Field, source *corev1.PersistentVolumeSource) {
	podspec.ValidateOneSource(f, source)
	podspec.ValidateHostPath(f.Child("hostPath"), source.HostPath)
	podspec.ValidateNFS(f.Child("nfs"), source.NFS)
	if source.Local != nil {
		f.Child("local").Child("path").RequiredIs(source.Local.Path, check.NoBacksteps)
	}
	if source.CSI != nil {
		f.Child("csi").Child("driver").Present(source.CSI.Driver)
		f.Child("csi").Child("volumeHandle").Present(source.CSI.VolumeHandle)
	}
	if source.RBD != nil {
		podspec.ValidateRBD(f.Child("rbd"), source.RBD.CephMonitors, source.RBD.RBDImage)
	}
}

func warnOfVolume(root *check.Field, pv *corev1.PersistentVolume) {
	f := root.Child("spec")
	podspec.WarnOfSource(f, &pv.Spec.PersistentVolumeSource, "hostPath", "local")
	f.Child("mountOptions").Ignored(len(pv.Spec.MountOptions) > 0)
	if pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		f.Child("persistentVolumeReclaimPolicy").Warn("skiff does not recycle: once released, the volume turns Failed")
	}
}

func showAccessModes(modes []corev1.PersistentVolumeAccessMode) string {
	var present []string
	for i, mode := range []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod} {
		if slices.Contains(modes, mode) {
			present = append(present, []string{"RWO", "ROX", "RWX", "RWOP"}[i])
		}
	}
	return commas(present)
}

func unlessTerminating(obj api.Object, phase string) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return phase
}

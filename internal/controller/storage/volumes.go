package storage

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

func (b *binder) reconcileVolume(pass *controller.Pass) {
	v := b.volumes.Get(pass.Key)
	if v == nil {
		return
	}
	// The cache is a state that the cluster was in, so a claim that it lacks is truly gone.
	c := b.claims.Get(claimKeyOf(v))
	held := c != nil && heldBy(v, c)
	switch {
	case held && c.Spec.VolumeName == v.Name:
		setPhase(pass, v, corev1.VolumeBound, "")
	case held && c.Spec.VolumeName == "": // step 2 is still to come
	case unprotect(pass, api.PersistentVolumes.Name, v, api.FinalizerVolumeProtection):
	case !b.awaitsNode(v) && unprotect(pass, api.PersistentVolumes.Name, v, api.FinalizerLocalFolder):
	case v.Spec.ClaimRef == nil || v.Spec.ClaimRef.UID == "":
		setPhase(pass, v, corev1.VolumeAvailable, "")
	case held && v.Annotations[api.AnnotationProvisionedBy] == "":
		giveBack(pass, v)
	default:
		reclaim(pass, v)
	}
}

// awaitsNode reports whether a volume's folder is to be deleted, and a node is there to do it.
func (b *binder) awaitsNode(v *volume) bool {
	return storagefacts.AwaitsWipe(v) && keepsFolders(b.nodes.Get(api.Key{Name: storagefacts.NodeOf(v)}))
}

// giveBack undoes step 1 for a claim whose user then chose another volume.
func giveBack(pass *controller.Pass, v *volume) {
	v = v.DeepCopy()
	if v.Spec.ClaimRef.UID = ""; v.Annotations[boundByController] != "" {
		v.Spec.ClaimRef = nil
		delete(v.Annotations, boundByController)
	}
	pass.Write(client.Update(api.PersistentVolumes, v))
}

// reclaim deals with a volume whose claim has no more use for it. It is never offered
// to another claim, since it still holds the last one's data.
func reclaim(pass *controller.Pass, v *volume) {
	policy, maker := v.Spec.PersistentVolumeReclaimPolicy, v.Annotations[api.AnnotationProvisionedBy]
	switch {
	case policy == corev1.PersistentVolumeReclaimRecycle:
		setPhase(pass, v, corev1.VolumeFailed, "skiff does not recycle volumes: clean it, then remove its claimRef")
	case policy == corev1.PersistentVolumeReclaimDelete && maker == "":
		setPhase(pass, v, corev1.VolumeFailed, fmt.Sprintf("no provisioner made volume %q, so none can delete its data", v.Name))
	case policy == corev1.PersistentVolumeReclaimDelete && maker == api.LocalProvisioner && v.DeletionTimestamp == nil:
		// If the policy has just been changed to Retain, this conflicts.
		write := client.Delete(api.PersistentVolumes.Name, v, nil)
		write.IfVersion = api.VersionOf(v)
		pass.Write(write)
	case v.Status.Phase != corev1.VolumeFailed || policy == corev1.PersistentVolumeReclaimRetain:
		setPhase(pass, v, corev1.VolumeReleased, "")
	}
}

// setPhase records a volume's phase, with what went wrong, if anything.
func setPhase(pass *controller.Pass, v *volume, phase corev1.PersistentVolumePhase, problem string) {
	if v.Status.Phase == phase && v.Status.Message == problem {
		return
	}
	status := corev1.PersistentVolumeStatus{Phase: phase, Message: problem}
	step := pass.Write(client.UpdateStatus(api.PersistentVolumes, &volume{ObjectMeta: client.Identity(v), Status: status}))
	if problem != "" {
		step.Events = append(step.Events, client.Warning(api.PersistentVolumes.Resource, v, "VolumeFailed"+string(v.Spec.PersistentVolumeReclaimPolicy), problem))
	}
}

package storage

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// rejectionPause keeps a claim that no node suits from going back and forth to the scheduler at full speed.
const rejectionPause = 2 * time.Second

func (b *binder) reconcileClaim(pass *controller.Pass) {
	c := b.claims.Get(pass.Key)
	if c == nil || c.Spec.VolumeName != "" {
		delete(b.rejectedAt, pass.Key)
	}
	switch {
	case c == nil:
	case c.Spec.VolumeName != "":
		b.settle(pass, c)
	case c.DeletionTimestamp == nil:
		b.findVolume(pass, c)
	}
}

// findVolume serves a claim that names no volume yet.
func (b *binder) findVolume(pass *controller.Pass, c *claim) {
	var reserved *volume
	for v := range b.promised.Get(pass.Key) {
		if heldBy(v, c) {
			complete(pass, c, v)
			return
		}
		if v.Spec.ClaimRef.UID == "" && storagefacts.Misfit(v, c) == "" && (reserved == nil || compareFit(v, reserved) < 0) {
			reserved = v
		}
	}
	if reserved != nil {
		b.take(pass, c, reserved)
		return
	}

	class, nodeName := b.classes.Get(api.Key{Name: className(c)}), c.Annotations[storagefacts.AnnotationSelectedNode]
	node := b.nodes.Get(api.Key{Name: nodeName})
	switch {
	case nodeName == "" && waitsForConsumer(class):
		pass.Record(tell(c, "WaitForFirstConsumer", "waiting for first consumer to be created before binding"))
		return
	case nodeName != "" && node == nil:
		b.rejectNode(pass, c)
		return
	}
	untaken := func(yield func(*volume) bool) {
		for v := range b.free.Get(classKey{className(c), true}) {
			if !b.taken[v.Name] && !yield(v) {
				return
			}
		}
	}
	if v := bestFit(c, untaken, node); v != nil {
		b.take(pass, c, v)
		return
	}
	b.provide(pass, c, class, node)
}

// provide serves a claim that no existing volume fits. node is the one selected for it, or nil.
func (b *binder) provide(pass *controller.Pass, c *claim, class *storagev1.StorageClass, node *corev1.Node) {
	switch standard := storagefacts.DefaultClass(b.classes.All()); {
	case c.Spec.StorageClassName == nil && standard != nil:
		// The claim is older than the default class.
		c = c.DeepCopy()
		c.Spec.StorageClassName = standard
		pass.Write(client.Update(api.PersistentVolumeClaims, c))
		return
	case className(c) == "":
		pass.Record(tell(c, "FailedBinding", "no persistent volumes available for this claim and no storage class is set"))
	case class == nil:
		pass.Record(warn(c, "ProvisioningFailed", fmt.Sprintf("storageclass.storage.k8s.io %q not found", className(c))))
	case class.Provisioner == "kubernetes.io/no-provisioner":
		pass.Record(tell(c, "FailedBinding", fmt.Sprintf("no volume of class %q fits this claim, and the class makes none", class.Name)))
	case class.Provisioner != api.LocalProvisioner:
		if c.Annotations[wantedProvisioner] != class.Provisioner {
			c = c.DeepCopy()
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, wantedProvisioner, class.Provisioner)
			pass.Write(client.Update(api.PersistentVolumeClaims, c))
		}
		pass.Record(tell(c, "ExternalProvisioning", fmt.Sprintf("Waiting for the external provisioner %q, or an administrator, to create a volume", class.Provisioner)))
		return
	default:
		if node == nil {
			node = pickNode(c, class, b.nodes.All())
		}
		v, err := localVolume(c, class, node)
		if err == nil {
			pass.Write(client.Create(api.PersistentVolumes, v), tell(c, "ProvisioningSucceeded", "Successfully provisioned volume "+v.Name))
			return
		}
		pass.Record(warn(c, "ProvisioningFailed", err.Error()))
	}
	b.rejectNode(pass, c)
}

// rejectNode asks the scheduler to choose again, if it has chosen.
func (b *binder) rejectNode(pass *controller.Pass, c *claim) {
	if c.Annotations[storagefacts.AnnotationSelectedNode] == "" {
		return
	}
	if next := b.rejectedAt[pass.Key].Add(rejectionPause); pass.Now.Before(next) {
		pass.RevisitAt(next)
		return
	}
	b.rejectedAt[pass.Key] = pass.Now
	c = c.DeepCopy()
	delete(c.Annotations, storagefacts.AnnotationSelectedNode)
	pass.Write(client.Update(api.PersistentVolumeClaims, c))
}

// take is step 1.
func (b *binder) take(pass *controller.Pass, c *claim, v *volume) {
	v = v.DeepCopy()
	if v.Spec.ClaimRef == nil {
		metav1.SetMetaDataAnnotation(&v.ObjectMeta, boundByController, "yes")
	}
	v.Spec.ClaimRef = refTo(c)
	b.taken[v.Name] = true
	pass.Write(client.Update(api.PersistentVolumes, v)).Done = func(result client.Result) {
		if result.Err != nil {
			delete(b.taken, v.Name)
			b.wake(v.Spec.StorageClassName)
		}
	}
}

func refTo(c *claim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: api.PersistentVolumeClaims.Kind,
		Namespace: c.Namespace, Name: c.Name, UID: c.UID, ResourceVersion: c.ResourceVersion,
	}
}

// complete is step 2.
func complete(pass *controller.Pass, c *claim, v *volume) {
	c = c.DeepCopy()
	if c.Spec.VolumeName == "" {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, boundByController, "yes")
	}
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, bindCompleted, "yes")
	c.Spec.VolumeName = v.Name
	pass.Write(client.Update(api.PersistentVolumeClaims, c))
}

// settle serves a claim that names a volume, by its user's choice or by step 2.
func (b *binder) settle(pass *controller.Pass, c *claim) {
	v, wasBound := b.volumes.Get(api.Key{Name: c.Spec.VolumeName}), c.Annotations[bindCompleted] != ""
	switch {
	case v == nil && wasBound:
		lose(pass, c, "ClaimLost", fmt.Sprintf("The claim's volume %q is gone, and its data with it", c.Spec.VolumeName))
	case v == nil:
		pass.Record(tell(c, "FailedBinding", fmt.Sprintf("waiting for volume %q to be created", c.Spec.VolumeName)))
	case heldBy(v, c) && !wasBound:
		complete(pass, c, v)
	case heldBy(v, c):
		status := c.Status
		status.Phase, status.AccessModes, status.Capacity = corev1.ClaimBound, v.Spec.AccessModes, v.Spec.Capacity
		setClaimStatus(pass, c, status)
	case v.Spec.ClaimRef != nil && (v.Spec.ClaimRef.UID != "" || claimKeyOf(v) != pass.Key):
		message := fmt.Sprintf("volume %q already bound to a different claim.", v.Name)
		if wasBound {
			lose(pass, c, "ClaimMisbound", message)
		} else {
			pass.Record(warn(c, "FailedBinding", message))
		}
	case c.DeletionTimestamp == nil:
		why := storagefacts.Misfit(v, c)
		if v.Spec.ClaimRef == nil && v.Spec.StorageClassName != className(c) {
			why = "its storageClassName differs"
		}
		if why == "" {
			b.take(pass, c, v)
		} else {
			pass.Record(warn(c, "VolumeMismatch", fmt.Sprintf("Cannot bind to requested volume %q: %s", v.Name, why)))
		}
	}
}

func lose(pass *controller.Pass, c *claim, reason, message string) {
	setClaimStatus(pass, c, corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimLost}, warn(c, reason, message))
}

func setClaimStatus(pass *controller.Pass, c *claim, status corev1.PersistentVolumeClaimStatus, events ...client.Event) {
	if status.Phase != c.Status.Phase || !slices.Equal(status.AccessModes, c.Status.AccessModes) || !status.Capacity.Storage().Equal(*c.Status.Capacity.Storage()) {
		pass.Write(client.UpdateStatus(api.PersistentVolumeClaims, &claim{ObjectMeta: client.Identity(c), Status: status}), events...)
	}
}

func tell(c *claim, reason, message string) client.Event {
	return client.Normal(api.PersistentVolumeClaims.Resource, c, reason, message)
}

func warn(c *claim, reason, message string) client.Event {
	return client.Warning(api.PersistentVolumeClaims.Resource, c, reason, message)
}

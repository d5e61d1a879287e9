// Package storage binds claims to volumes, makes local volumes, keeps both while they
// are in use, and reclaims volumes afterwards.
//
// A binding is two objects that point at each other, and no write changes two objects.
// So it is made in steps, each of which follows from what is stored:
//
//  1. The volume's claimRef is set to the claim's UID. This is the decision.
//  2. The claim's volumeName is set to the volume that points at it.
//  3. The status of each becomes Bound.
//
// One volume never goes to two claims, because step 1 is conditional on the version at
// which the volume was seen to be free. One claim never takes two volumes, because a
// claim's next pass, under any leader, sees its step 1 and goes on to step 2.
// TestEachVolumeGoesToOneClaim guards both.
package storage

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

const actor = "persistentvolume-controller"

// The annotations and finalizers that Kubernetes' storage components agree on.
const (
	wantedProvisioner = "volume.kubernetes.io/storage-provisioner"
	bindCompleted     = "pv.kubernetes.io/bind-completed"
	boundByController = "pv.kubernetes.io/bound-by-controller"
	claimProtection   = "kubernetes.io/pvc-protection"
)

type (
	claim  = corev1.PersistentVolumeClaim
	volume = corev1.PersistentVolume
)

type binder struct {
	claims  client.Table[*claim]
	volumes client.Table[*volume]
	classes client.Table[*storagev1.StorageClass]
	nodes   client.Table[*corev1.Node]
	// waiting has the claims with no volume, and free the volumes with no claim.
	waiting client.Index[classKey, *claim]
	free    client.Index[classKey, *volume]
	// wanting has the claims by the volume that they name, and promised the reverse.
	wanting  client.Index[string, *claim]
	promised client.Index[api.Key, *volume]

	claimQueue, volumeQueue *controller.Queue

	// These belong to one tenure.
	// taken holds the volumes for which a step 1 is on its way. It only saves claims from conflicts.
	taken map[string]bool
	// rejectedAt is when each waiting claim last sent its selected node back to the scheduler.
	rejectedAt map[api.Key]time.Time
}

// classKey is a class's name as an index key, whose zero value would otherwise hide the class "".
type classKey struct {
	name    string
	indexed bool
}

// Register adds the controllers of claims, volumes, their protection, and ephemeral volumes.
func Register(r *controller.Runner) {
	b := &binder{
		claims: client.Watch(r.Cache, api.PersistentVolumeClaims), volumes: client.Watch(r.Cache, api.PersistentVolumes),
		classes: client.Watch(r.Cache, api.StorageClasses), nodes: client.Watch(r.Cache, api.Nodes),
	}
	b.waiting = client.IndexBy(b.claims, func(c *claim) classKey {
		if c.Spec.VolumeName != "" {
			return classKey{}
		}
		return classKey{className(c), true}
	})
	b.free = client.IndexBy(b.volumes, func(v *volume) classKey {
		if !isFree(v) {
			return classKey{}
		}
		return classKey{v.Spec.StorageClassName, true}
	})
	b.wanting = client.IndexBy(b.claims, func(c *claim) string { return c.Spec.VolumeName })
	b.promised = client.IndexBy(b.volumes, claimKeyOf)
	b.claimQueue, b.volumeQueue = r.Add(actor, b.reconcileClaim), r.Add(actor, b.reconcileVolume)
	r.OnStart(func(context.Context) { b.taken, b.rejectedAt = map[string]bool{}, map[api.Key]time.Time{} })

	controller.On(b.claimQueue, b.claims, func(old, c *claim) {
		key := api.KeyOf(cmp.Or(c, old))
		b.claimQueue.Add(key)
		for v := range b.promised.Get(key) {
			b.volumeQueue.Add(api.KeyOf(v))
		}
	})
	controller.On(b.volumeQueue, b.volumes, b.volumeChanged)
	controller.On(b.claimQueue, b.classes, func(old, class *storagev1.StorageClass) {
		b.wake(cmp.Or(class, old).Name)
		b.wake("")
	})
	controller.On(b.claimQueue, b.nodes, func(old, node *corev1.Node) {
		if node != nil && nodefacts.Ready(node) && (old == nil || !nodefacts.Ready(old)) {
			for class := range b.classes.All() {
				if class.Provisioner == api.LocalProvisioner && !waitsForConsumer(class) {
					b.wake(class.Name)
				}
			}
		}
	})
	onNode := client.IndexBy(b.volumes, storagefacts.NodeOf)
	controller.On(b.volumeQueue, b.nodes, func(old, node *corev1.Node) {
		if keepsFolders(old) && !keepsFolders(node) {
			for v := range onNode.Get(old.Name) {
				b.volumeQueue.Add(api.KeyOf(v))
			}
		}
	})
	registerConsumers(r, b.claims)
}

func (b *binder) volumeChanged(old, v *volume) {
	latest := cmp.Or(v, old)
	delete(b.taken, latest.Name)
	b.volumeQueue.Add(api.KeyOf(latest))
	if latest.Spec.ClaimRef != nil {
		b.claimQueue.Add(claimKeyOf(latest))
	}
	for c := range b.wanting.Get(latest.Name) {
		b.claimQueue.Add(api.KeyOf(c))
	}
	if v != nil && isFree(v) {
		b.wake(v.Spec.StorageClassName)
	}
}

// wake has the waiting claims of a class looked at again.
func (b *binder) wake(class string) {
	for c := range b.waiting.Get(classKey{class, true}) {
		b.claimQueue.Add(api.KeyOf(c))
	}
}

// claimKeyOf names the claim that a volume points at, if it does.
func claimKeyOf(v *volume) api.Key {
	if ref := v.Spec.ClaimRef; ref != nil {
		return api.Key{Namespace: ref.Namespace, Name: ref.Name}
	}
	return api.Key{}
}

// unprotect removes a finalizer from an object that is being deleted, and reports whether it had to.
func unprotect(pass *controller.Pass, resource string, obj metav1.Object, finalizer string) bool {
	if obj.GetDeletionTimestamp() == nil || !slices.Contains(obj.GetFinalizers(), finalizer) {
		return false
	}
	pass.Write(owned.SetFinalizers(resource, obj, slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return f == finalizer })))
	return true
}

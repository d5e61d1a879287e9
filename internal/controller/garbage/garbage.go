// Package garbage deletes the objects whose owners are all gone, and carries out
// foreground and orphaning deletions, for objects of every kind.
//
// Deleting an object whose owner is merely late would lose data. It cannot happen here:
//
//  1. All kinds arrive on one ordered stream, and a reference holds a UID, which exists
//     only once its object does. An owner that the cache lacks is therefore gone.
//  2. An owner of a kind that is not served is never in the cache, so it counts as present.
//  3. A delete is conditional on the dependent's version, so it fails if an owner was just added.
//
// TestCollector and TestGarbageCollection guard them.
package garbage

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// maxBurst is the most dependents that one pass orphans.
const maxBurst = 500

type collector struct {
	*graph
	// add asks for a pass over an object. A key's name is the object's UID.
	add func(types.UID)
}

// Register adds the garbage collector.
func Register(r *controller.Runner) {
	c := &collector{graph: newGraph(r.Cache.Lookup, watchKinds(r.Cache))}
	queue := r.Add("garbage-collector", c.reconcile)
	c.add = func(uid types.UID) { queue.Add(api.Key{Name: string(uid)}) }
	r.Cache.WatchEverything(c.observe)
	controller.OnEverything(queue, c.trigger)
}

func (c *collector) trigger(resource string, old, obj api.Object) {
	rewired := old == nil || obj == nil || !sameOwners(old, obj)
	if rewired && old != nil {
		for _, ref := range old.GetOwnerReferences() {
			if owner := c.get(ref.UID); owner.Object != nil && owner.GetDeletionTimestamp() != nil {
				c.add(ref.UID)
			}
		}
	}
	if obj == nil {
		c.addDependents(old.GetUID())
		return
	}
	if heldBy(obj, metav1.FinalizerDeleteDependents) && (old == nil || !heldBy(old, metav1.FinalizerDeleteDependents)) {
		c.addDependents(obj.GetUID())
	}
	if heldBy(obj, metav1.FinalizerDeleteDependents) || heldBy(obj, metav1.FinalizerOrphanDependents) ||
		rewired && slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return c.standingOf(obj, ref) != present }) {
		c.add(obj.GetUID())
	}
	if resource == definitions.Name && old == nil {
		// Owners that were of an unknown kind may now be known not to exist.
		for uid := range c.families {
			if _, exists := c.objects[uid]; !exists {
				c.addDependents(uid)
			}
		}
	}
}

func (c *collector) addDependents(owner types.UID) {
	if f := c.families[owner]; f != nil {
		for uid := range f.dependents {
			c.add(uid)
		}
	}
}

func (c *collector) reconcile(pass *controller.Pass) {
	switch obj := c.get(types.UID(pass.Key.Name)); {
	case obj.Object == nil:
	case heldBy(obj, metav1.FinalizerOrphanDependents):
		c.orphanDependents(pass, obj)
	case heldBy(obj, metav1.FinalizerDeleteDependents):
		c.awaitDependents(pass, obj)
	case obj.GetDeletionTimestamp() == nil:
		c.collect(pass, obj)
	}
}

// orphanDependents lets owner go only in a pass that finds nothing still naming it.
func (c *collector) orphanDependents(pass *controller.Pass, owner node) {
	for dependent := range c.dependentsOf(owner) {
		if pass.Write(owned.SetOwners(dependent.resource, dependent, owned.OwnersWithout(dependent, owner.GetUID()))); len(pass.Steps) == maxBurst {
			break
		}
	}
	if len(pass.Steps) == 0 {
		removeFinalizer(pass, owner, metav1.FinalizerOrphanDependents)
	}
}

// awaitDependents lets owner go once no dependent blocks it. One that in turn waits for
// owner does not count, or a cycle would wait for ever.
func (c *collector) awaitDependents(pass *controller.Pass, owner node) {
	ancestors := map[types.UID]bool{}
	c.findWaitingAncestors(owner, ancestors)
	for dependent, blocking := range c.dependentsOf(owner) {
		if blocking && !ancestors[dependent.GetUID()] {
			return
		}
	}
	removeFinalizer(pass, owner, metav1.FinalizerDeleteDependents)
}

func (c *collector) findWaitingAncestors(obj api.Object, found map[types.UID]bool) {
	for _, ref := range obj.GetOwnerReferences() {
		if !found[ref.UID] && blocks(ref) && c.standingOf(obj, ref) == waiting {
			found[ref.UID] = true
			c.findWaitingAncestors(c.get(ref.UID), found)
		}
	}
}

func removeFinalizer(pass *controller.Pass, obj node, finalizer string) {
	rest := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool { return name == finalizer })
	pass.Write(owned.SetFinalizers(obj.resource, obj, rest))
}

// collect deletes obj if no owner keeps it. If one does, obj forgets the others.
func (c *collector) collect(pass *controller.Pass, obj node) {
	var kept []metav1.OwnerReference
	awaited := false
	for _, ref := range obj.GetOwnerReferences() {
		switch c.standingOf(obj, ref) {
		case present:
			kept = append(kept, ref)
		case waiting:
			awaited = true
		}
	}
	if len(kept) == len(obj.GetOwnerReferences()) {
		return
	}
	if len(kept) > 0 {
		pass.Write(owned.SetOwners(obj.resource, obj, kept))
		return
	}
	policy := metav1.DeletePropagationBackground
	switch {
	case awaited && c.families[obj.GetUID()] != nil, slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	}
	pass.Write(client.Delete(obj.resource, obj, &metav1.DeleteOptions{PropagationPolicy: &policy})).IfVersion = api.VersionOf(obj)
}

package garbage

import (
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
)

// graph is who owns whom, among all objects. Standbys keep it too.
type graph struct {
	lookup func(resource string, key api.Key) api.Object
	// scopeOf reports whether a kind's objects reach the cache, and where they live.
	scopeOf  func(schema.GroupKind) (scope api.Scope, served bool)
	objects  map[types.UID]address
	families map[types.UID]*family
}

type address struct {
	resource string
	key      api.Key
}

// family is the dependents that name one owner.
type family struct {
	// dependents says of each whether it blocks the owner's deletion.
	dependents map[types.UID]bool
	// bereaved is set once the owner has been seen to go, which tells even if its kind has gone too.
	bereaved bool
}

func newGraph(lookup func(string, api.Key) api.Object, scopeOf func(schema.GroupKind) (api.Scope, bool)) *graph {
	return &graph{lookup, scopeOf, map[types.UID]address{}, map[types.UID]*family{}}
}

// observe takes in one change. Most leave the owners as they were, and cost one comparison.
func (g *graph) observe(resource string, old, obj api.Object, _ api.Version) {
	switch {
	case old == nil:
		g.objects[obj.GetUID()] = address{resource, api.KeyOf(obj)}
		g.link(obj)
	case obj == nil:
		delete(g.objects, old.GetUID())
		if f := g.families[old.GetUID()]; f != nil {
			f.bereaved = true
		}
		g.unlink(old, nil)
	case !sameOwners(old, obj):
		g.link(obj)
		g.unlink(old, obj.GetOwnerReferences())
	}
}

func (g *graph) link(obj api.Object) {
	for _, ref := range obj.GetOwnerReferences() {
		f := g.families[ref.UID]
		if f == nil {
			f = &family{dependents: map[types.UID]bool{}}
			g.families[ref.UID] = f
		}
		f.dependents[obj.GetUID()] = blocks(ref)
	}
}

func (g *graph) unlink(obj api.Object, kept []metav1.OwnerReference) {
	for _, ref := range obj.GetOwnerReferences() {
		f := g.families[ref.UID]
		if f == nil || slices.ContainsFunc(kept, func(other metav1.OwnerReference) bool { return other.UID == ref.UID }) {
			continue
		}
		if delete(f.dependents, obj.GetUID()); len(f.dependents) == 0 {
			delete(g.families, ref.UID)
		}
	}
}

func blocks(ref metav1.OwnerReference) bool {
	return ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
}

func sameOwners(a, b api.Object) bool {
	return slices.EqualFunc(a.GetOwnerReferences(), b.GetOwnerReferences(), func(x, y metav1.OwnerReference) bool {
		return x.UID == y.UID && x.Kind == y.Kind && x.APIVersion == y.APIVersion && blocks(x) == blocks(y)
	})
}

// node is an object with the name of its resource. Its Object is nil if it does not exist.
type node struct {
	api.Object
	resource string
}

func (g *graph) get(uid types.UID) node {
	if at, exists := g.objects[uid]; exists {
		// While the cache tells of a run of changes, it is ahead of the graph.
		if obj := g.lookup(at.resource, at.key); obj != nil && obj.GetUID() == uid {
			return node{obj, at.resource}
		}
	}
	return node{}
}

// dependentsOf yields the objects that owner owns, and whether each blocks its deletion.
func (g *graph) dependentsOf(owner api.Object) iter.Seq2[node, bool] {
	return func(yield func(node, bool) bool) {
		f := g.families[owner.GetUID()]
		if f == nil {
			return
		}
		for uid, blocking := range f.dependents {
			if dependent := g.get(uid); reaches(dependent, owner) && !yield(dependent, blocking) {
				return
			}
		}
	}
}

// reaches reports whether a reference from dependent can mean owner.
func reaches(dependent, owner api.Object) bool {
	return owner.GetNamespace() == "" || owner.GetNamespace() == dependent.GetNamespace()
}

// standing is what has become of an owner.
type standing int

const (
	// present owners exist, or may for all that can be known. They keep their dependents.
	present standing = iota
	// waiting owners are being deleted in the foreground.
	waiting
	// gone owners do not exist, and never will again.
	gone
)

func (g *graph) standingOf(dependent api.Object, ref metav1.OwnerReference) standing {
	if owner := g.get(ref.UID); owner.Object != nil {
		switch {
		case reaches(dependent, owner) && heldBy(owner, metav1.FinalizerDeleteDependents):
			return waiting
		case reaches(dependent, owner) || dependent.GetNamespace() == "":
			return present
		}
		return gone
	}
	switch scope, served := g.scopeOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()); {
	case scope == api.Namespaced && dependent.GetNamespace() == "":
		return present // The reference does not say in which namespace to look.
	case served, g.families[ref.UID] != nil && g.families[ref.UID].bereaved:
		return gone
	}
	return present
}

// heldBy reports whether obj has been deleted, and waits for finalizer.
func heldBy(obj api.Object, finalizer string) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), finalizer)
}

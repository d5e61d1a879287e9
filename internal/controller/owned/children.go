// Package owned is what the workload controllers share: finding an owner's children,
// adopting and releasing them by label, and making pods from a template.
package owned

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// A pass reads all of an owner's children, and each child's change asks for a pass.
// So that this does not make a large burst quadratic, an owner of more than
// manyChildren rests between passes, for some twenty times as long as one takes.
const (
	manyChildren = 250
	restPerChild = 4 * time.Microsecond
)

// Index finds a table's objects by their controller.
type Index[C api.Object] struct {
	controlled client.Index[parent, C]
	orphans    client.Index[Label, C]
}

// parent has a namespace because an owner reference does not reach into another.
type parent struct {
	namespace string
	uid       types.UID
}

// IndexOf returns the one Index that all of a runner's controllers share for a table.
func IndexOf[C api.Object](r *controller.Runner, children client.Table[C]) Index[C] {
	return controller.Shared(r, func() Index[C] {
		return Index[C]{
			controlled: client.IndexBy(children, func(child C) parent {
				if ref := metav1.GetControllerOfNoCopy(child); ref != nil {
					return parent{child.GetNamespace(), ref.UID}
				}
				return parent{}
			}),
			orphans: client.IndexByEach(children, func(child C) []Label {
				if !adoptable(child) {
					return nil
				}
				return LabelsOf(child)
			}),
		}
	})
}

// Of yields the objects that owner controls, whatever their labels.
func (i Index[C]) Of(owner metav1.Object) iter.Seq[C] {
	return i.controlled.Get(parent{owner.GetNamespace(), owner.GetUID()})
}

// Count is how many objects Of yields.
func (i Index[C]) Count(owner metav1.Object) int {
	return i.controlled.Len(parent{owner.GetNamespace(), owner.GetUID()})
}

// Pace makes the key of a pass that read this many objects rest in proportion.
func Pace(pass *controller.Pass, objects int) {
	if objects > manyChildren {
		pass.Rest = max(pass.Rest, time.Duration(objects)*restPerChild)
	}
}

func adoptable(child metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(child) == nil && child.GetDeletionTimestamp() == nil
}

// ControllerOf returns the object in owners that controls child, if there is one.
func ControllerOf[O api.Object](owners client.Table[O], child metav1.Object) (owner O, found bool) {
	var none O
	ref := metav1.GetControllerOfNoCopy(child)
	if ref == nil || ref.Kind != owners.Kind {
		return none, false
	}
	owner = owners.Get(api.Key{Namespace: child.GetNamespace(), Name: ref.Name})
	if Absent(owner) || owner.GetUID() != ref.UID {
		return none, false
	}
	return owner, true
}

// Absent reports whether obj is nil, which generic code cannot ask directly.
func Absent[T api.Object](obj T) bool {
	var none T
	return api.Object(obj) == api.Object(none)
}

// Children ties the objects of one table to their owners in another.
type Children[O, C api.Object] struct {
	Index[C]
	owners     client.Table[O]
	children   client.Table[C]
	selectorOf func(O) *metav1.LabelSelector
}

// Track makes each change to a child add its owner's key to q, and a new orphan the
// keys of the owners that select it. selectorOf is nil for owners that never Claim.
func Track[O, C api.Object](r *controller.Runner, q *controller.Queue, owners client.Table[O], children client.Table[C],
	selectorOf func(O) *metav1.LabelSelector,
) Children[O, C] {
	var suitors Selectors[O]
	if selectorOf != nil {
		suitors = IndexSelectors(owners, selectorOf)
	}
	controller.On(q, children, func(old, child C) {
		for _, state := range [...]C{old, child} {
			if Absent(state) {
				continue
			}
			if ref := metav1.GetControllerOfNoCopy(state); ref != nil && ref.Kind == owners.Kind {
				q.Add(api.Key{Namespace: state.GetNamespace(), Name: ref.Name})
			}
		}
		if selectorOf == nil || Absent(child) || !adoptable(child) {
			return
		}
		if Absent(old) || !adoptable(old) || !maps.Equal(old.GetLabels(), child.GetLabels()) {
			for owner := range suitors.Selecting(child) {
				q.Add(api.KeyOf(owner))
			}
		}
	})
	children.OnChange(func(old, child C, version api.Version) {
		if !Absent(child) {
			return
		}
		if ref := metav1.GetControllerOfNoCopy(old); ref != nil && ref.Kind == owners.Kind {
			q.Lost(api.Key{Namespace: old.GetNamespace(), Name: ref.Name}, version)
		}
	})
	return Children[O, C]{IndexOf(r, children), owners, children, selectorOf}
}

// Claim returns the children that owner controls and selects, in no fixed order. It
// asks to release those that it no longer selects, and to adopt the orphans that it does.
//
// settled is false if it asked to adopt any. The caller must then create and delete
// nothing: another pass follows, which sees who won them. An owner that is being
// deleted neither adopts nor releases.
func (c Children[O, C]) Claim(pass *controller.Pass, owner O) (claimed []C, settled bool) {
	return c.ClaimIf(pass, owner, func(C) bool { return true })
}

// ClaimIf is Claim for an owner whose children must also pass a test, such as of their name.
func (c Children[O, C]) ClaimIf(pass *controller.Pass, owner O, fits func(C) bool) (claimed []C, settled bool) {
	selector, leaving := Compile(c.selectorOf(owner)), owner.GetDeletionTimestamp() != nil
	claimed = make([]C, 0, c.Count(owner))
	Pace(pass, cap(claimed))
	for child := range c.Of(owner) {
		switch {
		case selector.Matches(child.GetLabels()) && fits(child):
			claimed = append(claimed, child)
		case !leaving:
			pass.Write(SetOwners(c.children.Name, child, OwnersWithout(child, owner.GetUID())))
		}
	}
	if leaving {
		return claimed, true
	}
	settled = true
	for orphan := range selected(c.orphans, owner.GetNamespace(), selector) {
		if fits(orphan) {
			refs := append(OwnersWithout(orphan, owner.GetUID()), c.owners.ControllerRef(owner))
			pass.Write(SetOwners(c.children.Name, orphan, refs))
			settled = false
		}
	}
	return claimed, settled
}

// OwnersWithout returns a copy of obj's owner references, less those to uid.
func OwnersWithout(obj metav1.Object, uid types.UID) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool { return ref.UID == uid })
}

// SetOwners replaces obj's owner references, unless obj has changed: of two owners
// that reach for one orphan, one wins.
func SetOwners(resource string, obj metav1.Object, refs []metav1.OwnerReference) client.Write {
	return replaceList(resource, obj, "ownerReferences", refs)
}

// SetFinalizers replaces obj's finalizers, unless obj has changed.
func SetFinalizers(resource string, obj metav1.Object, finalizers []string) client.Write {
	return replaceList(resource, obj, "finalizers", finalizers)
}

func replaceList[T string | metav1.OwnerReference](resource string, obj metav1.Object, field string, list []T) client.Write {
	if len(list) == 0 {
		list = nil
	}
	patch, _ := json.Marshal(map[string]map[string][]T{"metadata": {field: list}}) // Both types always encode.
	write := client.Patch(resource, obj, types.MergePatchType, patch)
	write.IfVersion = api.VersionOf(obj)
	return write
}

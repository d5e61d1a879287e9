// Package history keeps the pod templates that a StatefulSet or a DaemonSet has had,
// each as a ControllerRevision, in the form that `kubectl rollout history` and
// `kubectl rollout undo` read: a patch that puts the template back.
package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// Rules is what differs from one kind of owner to another.
type Rules[O api.Object] struct {
	Selector func(O) *metav1.LabelSelector
	Template func(O) *corev1.PodTemplateSpec
	// Collisions is the owner's status.collisionCount.
	Collisions func(O) *int32
	// HashLabel is the label under which a revision bears its template's hash.
	HashLabel string
}

// Keeper keeps the revisions of one kind of owner.
type Keeper[O api.Object] struct {
	rules     Rules[O]
	owners    client.Table[O]
	revisions client.Table[*appsv1.ControllerRevision]
	children  owned.Children[O, *appsv1.ControllerRevision]
	matches   owned.Memos[match]
}

// match saves decoding revisions in every pass. Their data never changes.
type match struct {
	generation int64
	revision   types.UID
	// collisions is the count with which the newest revision was named.
	collisions int32
}

// Keep makes each change to a revision add its owner's key to q.
func Keep[O api.Object](r *controller.Runner, q *controller.Queue, owners client.Table[O], rules Rules[O]) *Keeper[O] {
	revisions := client.Watch(r.Cache, api.ControllerRevisions)
	return &Keeper[O]{rules, owners, revisions, owned.Track(r, q, owners, revisions, rules.Selector), owned.KeepMemos[match](r, q, owners)}
}

// History is one owner's revisions.
type History struct {
	// Revisions are in order, the oldest first.
	Revisions []*appsv1.ControllerRevision
	// Latest holds the owner's template. It is nil if that is not stored yet.
	Latest *appsv1.ControllerRevision
	// Collisions is what status.collisionCount should be.
	Collisions int32
}

// Sync asks that owner's template be stored as its newest revision. While Latest is nil
// the caller must wait for another pass, so no pod is ever of an unrecorded revision.
func (k *Keeper[O]) Sync(pass *controller.Pass, owner O) History {
	revisions, settled := k.children.Claim(pass, owner)
	if !settled {
		return History{}
	}
	slices.SortFunc(revisions, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	h := History{Revisions: revisions, Latest: k.matching(owner, revisions), Collisions: ptr.Deref(k.rules.Collisions(owner), 0)}
	next := int64(1)
	if len(revisions) > 0 {
		next = revisions[len(revisions)-1].Revision + 1
	}
	switch {
	case owner.GetDeletionTimestamp() != nil:
	case h.Latest == nil:
		k.create(pass, owner, next)
	case h.Latest != revisions[len(revisions)-1]:
		// A template that comes back, as by an undo, becomes the newest again.
		renumbered := *h.Latest
		renumbered.Revision = next
		pass.Write(client.Update(api.ControllerRevisions, &renumbered))
	}
	if h.Latest != nil {
		h.Collisions = max(h.Collisions, k.matches.On(owner).collisions)
	}
	return h
}

func (k *Keeper[O]) matching(owner O, revisions []*appsv1.ControllerRevision) *appsv1.ControllerRevision {
	known := k.matches.On(owner)
	if known.generation == owner.GetGeneration() {
		if at := slices.IndexFunc(revisions, func(r *appsv1.ControllerRevision) bool { return r.UID == known.revision }); at >= 0 {
			return revisions[at]
		}
	}
	// JSON does not keep everything apart that protobuf does, so equal bytes count too:
	// a template that never matched its own revision would be stored without end.
	wanted := k.rules.Template(owner)
	encoded := patchFor(wanted)
	for _, revision := range slices.Backward(revisions) {
		if template, err := TemplateOf(revision); bytes.Equal(revision.Data.Raw, encoded) || err == nil && equality.Semantic.DeepEqual(template, wanted) {
			known.generation, known.revision = owner.GetGeneration(), revision.UID
			return revision
		}
	}
	return nil
}

// create stores owner's template under the first of its names that is free.
func (k *Keeper[O]) create(pass *controller.Pass, owner O, number int64) {
	const longestPrefix = 223
	template, collisions := k.rules.Template(owner), ptr.Deref(k.rules.Collisions(owner), 0)
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), Annotations: maps.Clone(owner.GetAnnotations()),
			OwnerReferences: []metav1.OwnerReference{k.owners.ControllerRef(owner)},
		},
		Data: runtime.RawExtension{Raw: patchFor(template)}, Revision: number,
	}
	for ; ; collisions++ {
		hash := owned.TemplateHash(template, &collisions)
		revision.Name = owner.GetName()[:min(len(owner.GetName()), longestPrefix)] + "-" + hash
		revision.Labels = labels.Merge(template.Labels, labels.Set{k.rules.HashLabel: hash})
		if k.revisions.Get(api.KeyOf(revision)) == nil {
			break
		}
	}
	k.matches.On(owner).collisions = collisions
	pass.Write(client.Create(api.ControllerRevisions, revision)).Failure = func(err error) client.Event {
		return client.Warning(k.owners.Resource, owner, "FailedCreate", "Error recording the template as a revision: "+err.Error())
	}
}

// Named returns the revision of that name, or nil.
func (h History) Named(name string) *appsv1.ControllerRevision {
	if at := slices.IndexFunc(h.Revisions, func(r *appsv1.ControllerRevision) bool { return r.Name == name }); at >= 0 {
		return h.Revisions[at]
	}
	return nil
}

// Prune asks to delete the oldest revisions that are out of use, until limit are left.
func (h History) Prune(pass *controller.Pass, limit int32, inUse func(*appsv1.ControllerRevision) bool) {
	if len(h.Revisions)-1 <= int(limit) {
		return
	}
	unused := slices.DeleteFunc(slices.Clone(h.Revisions), func(r *appsv1.ControllerRevision) bool { return r == h.Latest || inUse(r) })
	for _, revision := range unused[:max(len(unused)-max(int(limit), 0), 0)] {
		pass.Write(client.Delete(api.ControllerRevisions.Name, revision, nil))
	}
}

// patch is a revision's data.
type patch[T any] struct {
	Spec struct {
		Template T `json:"template"`
	} `json:"spec"`
}

// patchFor writes keys in sorted order, as kubectl does: it compares the bytes.
func patchFor(template *corev1.PodTemplateSpec) []byte {
	var p patch[map[string]any]
	p.Spec.Template, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(template) // Every template converts and encodes.
	p.Spec.Template["$patch"] = "replace"
	encoded, _ := json.Marshal(p)
	return encoded
}

// TemplateOf returns the template that a revision holds.
func TemplateOf(revision *appsv1.ControllerRevision) (*corev1.PodTemplateSpec, error) {
	var p patch[corev1.PodTemplateSpec]
	if err := json.Unmarshal(revision.Data.Raw, &p); err != nil {
		return nil, fmt.Errorf("read ControllerRevision %s: %w", revision.Name, err)
	}
	return &p.Spec.Template, nil
}

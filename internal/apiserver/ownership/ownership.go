// Package ownership keeps metadata.managedFields, the record of who set each field,
// and merges server-side applies by it. The merging itself is apimachinery's.
package ownership

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

// Tracker follows ownership in the objects of one kind.
type Tracker struct {
	kind  *kinds.Kind
	model *model
	empty *typed.TypedValue
	// unowned are the fields that the server sets, and that so belong to no one.
	unowned *fieldpath.Set
	// byPart holds a *managedfields.FieldManager for each subresource's name.
	byPart sync.Map
}

// New returns the tracker of kind. It parses the kind's schema, so it is worth keeping.
func New(kind *kinds.Kind) (*Tracker, error) {
	model, err := newModel(kind.Shown(kind.Resource))
	if err != nil {
		return nil, err
	}
	t := &Tracker{kind: kind, model: model, unowned: fieldpath.NewSet(fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"))}
	for _, name := range []string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink"} {
		t.unowned.Insert(fieldpath.MakePathOrDie("metadata", name))
	}
	if kind.CopyStatus != nil {
		t.unowned.Insert(fieldpath.MakePathOrDie("status"))
	}
	t.empty, err = model.ObjectToTyped(model.resource.New())
	return t, err
}

func (t *Tracker) manager(subresource string) (*managedfields.FieldManager, error) {
	if known, ok := t.byPart.Load(subresource); ok {
		return known.(*managedfields.FieldManager), nil
	}
	var ignored map[fieldpath.APIVersion]fieldpath.Filter
	if subresource == "" && t.kind.CopyStatus != nil {
		ignored = fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{
			fieldpath.APIVersion(t.kind.GroupVersion().String()): fieldpath.NewSet(fieldpath.MakePathOrDie("status")),
		})
	}
	made, err := managedfields.NewDefaultFieldManager(t.model, t.model, t.model, t.model, t.kind.GroupVersionKind, t.kind.GroupVersion(), subresource, ignored)
	if err == nil {
		t.byPart.Store(subresource, made)
	}
	return made, err
}

// Update gives manager the fields in which obj differs from old, which is nil on create.
func (t *Tracker) Update(obj, old api.Object, manager, subresource string) (err error) {
	shown := t.kind.Show(obj)
	if old == nil && obj.GetManagedFields() == nil {
		err = t.create(shown, manager)
	} else {
		err = t.update(shown, t.kind.Show(old), manager, subresource)
	}
	obj.SetManagedFields(shown.GetManagedFields())
	return err
}

func (t *Tracker) update(obj, old api.Object, manager, subresource string) error {
	fields, err := t.manager(subresource)
	if err != nil {
		return err
	}
	if old == nil {
		old = t.model.resource.New()
	}
	// An object that names its version is spared a conversion for each of its owners.
	for _, one := range []api.Object{obj, old} {
		one.GetObjectKind().SetGroupVersionKind(t.kind.GroupVersionKind)
		defer one.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	_, err = fields.Update(old, obj, manager)
	return err
}

// create is update for a new object, which has no other owners to take fields from.
// TestCreateAgreesWithUpdate keeps the two alike.
func (t *Tracker) create(obj api.Object, manager string) error {
	value, err := t.model.ObjectToTyped(obj)
	if err != nil {
		return err
	}
	changes, err := t.empty.Compare(value)
	if err != nil {
		return err
	}
	owned := changes.Added.Union(changes.Modified).RecursiveDifference(t.unowned)
	if owned.Empty() {
		return nil
	}
	encoded, err := owned.ToJSON()
	if err != nil {
		return err
	}
	obj.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: t.kind.GroupVersion().String(),
		Time: &metav1.Time{Time: time.Now().Truncate(time.Second)}, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(encoded)),
	}})
	return nil
}

// Apply returns live with manager's configuration merged in, and with the ownership that
// results. live is nil if the object does not exist. For a subresource, only the fields
// that it stands for are taken from config, which is of the subresource's own kind.
func (t *Tracker) Apply(live api.Object, config map[string]any, manager, subresource string, force bool) (*unstructured.Unstructured, error) {
	fields, err := t.manager(subresource)
	if err != nil {
		return nil, err
	}
	if live = t.kind.Show(live); live == nil {
		live = t.model.resource.New()
	}
	current, err := toUnstructured(live)
	if err != nil {
		return nil, err
	}
	current.SetGroupVersionKind(t.kind.GroupVersionKind)
	applied, err := t.partOf(config, subresource)
	if err != nil {
		return nil, err
	}
	merged, err := fields.Apply(current, applied, manager, force)
	if err != nil {
		if apierrors.ReasonForError(err) == metav1.StatusReasonUnknown { // config does not fit the schema
			err = apierrors.NewBadRequest(err.Error())
		}
		return nil, err
	}
	return merged.(*unstructured.Unstructured), nil
}

// partOf returns config as a configuration of the tracker's kind.
func (t *Tracker) partOf(config map[string]any, subresource string) (*unstructured.Unstructured, error) {
	var from, to []string
	switch subresource {
	case "":
		if t.kind.CopyStatus != nil && !t.kind.CreateWithStatus {
			delete(config, "status")
		}
		return &unstructured.Unstructured{Object: config}, nil
	case "status":
		from, to = []string{"status"}, []string{"status"}
	case "scale":
		if from, to = []string{"spec", "replicas"}, t.kind.ReplicasPath; to == nil {
			to = from
		}
	default:
		return &unstructured.Unstructured{Object: config}, nil
	}
	part := &unstructured.Unstructured{}
	part.SetGroupVersionKind(t.kind.GroupVersionKind)
	value, present, err := unstructured.NestedFieldNoCopy(config, from...)
	if err == nil && present {
		err = unstructured.SetNestedField(part.Object, value, to...)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot apply to %s: %v", subresource, err))
	}
	return part, nil
}

// SameButForTimes reports whether two records name the same owners of the same fields.
func SameButForTimes(a, b []metav1.ManagedFieldsEntry) bool {
	type owner struct{ manager, operation, apiVersion, subresource, fields string }
	balance := map[owner]int{}
	for side, entries := range [][]metav1.ManagedFieldsEntry{a, b} {
		for _, e := range entries {
			fields := cmp.Or(e.FieldsV1, &metav1.FieldsV1{})
			balance[owner{e.Manager, string(e.Operation), e.APIVersion, e.Subresource, fields.GetRawString()}] += 1 - 2*side
		}
	}
	for _, count := range balance {
		if count != 0 {
			return false
		}
	}
	return true
}

package apiserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
	"github.com/skiff-k8s/skiff/internal/apiserver/ownership"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

type lazyTracker = func() (*ownership.Tracker, error)

func newLazyTracker(kind *kinds.Kind) lazyTracker {
	return sync.OnceValues(func() (*ownership.Tracker, error) { return ownership.New(kind) })
}

func (p *planner) tracker() (*ownership.Tracker, error) {
	if tracker := p.server.Kinds().trackers[p.Kind]; tracker != nil {
		return tracker()
	}
	return ownership.New(p.Kind) // its definition has just changed
}

// trackOwnership sets the managedFields of obj, the next state of the object.
func (p *planner) trackOwnership(obj api.Object) error {
	switch {
	case p.Verb == Patch && p.PatchType == types.ApplyYAMLPatchType:
		obj.SetManagedFields(p.appliedOwners)
	case p.FieldManager != "":
		tracker, err := p.tracker()
		if err != nil {
			return err
		}
		if tracker.Update(obj, p.old, p.FieldManager, p.Subresource) == nil {
			return nil
		}
		// It does not fit its schema, which validation will say better.
		obj.SetManagedFields(nil)
		fallthrough
	default:
		if p.old != nil && len(obj.GetManagedFields()) == 0 {
			obj.SetManagedFields(p.old.GetManagedFields())
		}
	}
	return nil
}

// keepOwnersIfUnchanged stops a write that would change only the times in managedFields,
// as when it leaves out a field that a default then puts back.
func (p *planner) keepOwnersIfUnchanged(obj api.Object) {
	owners := obj.GetManagedFields()
	if p.FieldManager == "" || len(owners) == 0 || !ownership.SameButForTimes(owners, p.old.GetManagedFields()) {
		return
	}
	obj.SetManagedFields(p.old.GetManagedFields())
	if entry, err := newEntry(p.Kind.Resource, obj, 0); err != nil || !bytes.Equal(entry.Body(), p.oldBody) {
		obj.SetManagedFields(owners)
	}
}

// apply merges the write's configuration into the object, and returns the result as resource shows it.
func (p *planner) apply(resource *api.Resource) (api.Object, error) {
	config, doubts, err := p.readConfiguration(resource)
	if err != nil {
		return nil, err
	}
	tracker, err := p.tracker()
	if err != nil {
		return nil, err
	}
	merged, err := tracker.Apply(p.old, config.Object, p.FieldManager, p.Subresource, p.Force)
	if err != nil {
		return nil, err
	}
	document, err := json.Marshal(merged.Object)
	if err != nil {
		return nil, err
	}
	obj, err := p.decodePatched(p.Kind.Shown(p.Kind.Resource), document, doubts)
	if err != nil {
		return nil, err
	}
	p.appliedOwners = obj.GetManagedFields()
	if resource.Kind == p.Kind.Kind {
		return obj, nil
	}
	p.Kind.Default(obj)
	return p.Kind.Subresource(p.Subresource).View(obj)
}

func (p *planner) readConfiguration(resource *api.Resource) (config unstructured.Unstructured, doubts manifest.Doubts, err error) {
	if p.FieldManager == "" {
		return config, nil, apierrors.NewBadRequest("an apply patch needs a field manager")
	}
	text, doubts, err := manifest.FromYAML(p.Body)
	if err != nil {
		return config, nil, err
	}
	repeated, err := manifest.Unmarshal(text, &config.Object)
	switch uid := config.GetUID(); {
	case err != nil:
		err = badPatch(err)
	case config.GroupVersionKind() != resource.GroupVersionKind:
		err = apierrors.NewBadRequest(fmt.Sprintf("the apply patch has apiVersion %q and kind %q, and must have %q and %q",
			config.GetAPIVersion(), config.GetKind(), resource.GroupVersion(), resource.Kind))
	case p.old == nil && uid != "":
		err = p.conflict(fmt.Sprintf("uid mismatch: the provided object specified UID %s, and no existing object was found", uid))
	case p.old != nil:
		err = p.require(uid, config.GetResourceVersion())
	}
	return config, append(doubts, repeated...), err
}

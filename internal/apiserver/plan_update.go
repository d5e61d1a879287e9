package apiserver

import (
	"github.com/skiff-k8s/skiff/internal/api"
)

// requested returns the state that the caller asks for: the body, or current with the
// patch applied. current may be nil for an apply patch.
func (p *planner) requested(resource *api.Resource, current api.Object) (obj api.Object, err error) {
	shown := p.Kind.Shown(resource)
	if p.Verb != Patch {
		obj, err = p.decodeBody(shown)
	} else if obj, err = p.patch(shown, p.Kind.Show(current)); err == nil {
		err = p.placeAtTarget(obj)
	}
	if err == nil {
		obj = p.Kind.Store(obj, p.old)
	}
	if err != nil || p.old == nil {
		return obj, err
	}
	return obj, p.require(obj.GetUID(), obj.GetResourceVersion())
}

// update replaces all of an object but its status and the server's own metadata.
func (p *planner) update() (api.Object, error) {
	obj, err := p.requested(p.Kind.Resource, p.old)
	if err != nil {
		return nil, err
	}
	if p.old == nil {
		return obj, p.create(obj)
	}
	p.Kind.Default(obj)
	copyServerFields(obj, p.old)
	if p.Kind.CopyStatus != nil {
		// The rules may change the status of obj, and must not reach that of old through it.
		p.Kind.CopyStatus(obj, p.old.DeepCopyObject().(api.Object))
	}
	if err := p.trackOwnership(obj); err != nil {
		return nil, err
	}
	if err := p.check(obj); err != nil {
		return nil, err
	}
	p.countGeneration(obj)
	return obj, nil
}

// updateSubresource changes one part of an object.
func (p *planner) updateSubresource() (api.Object, error) {
	sub := p.Kind.Subresource(p.Subresource)
	var current api.Object
	var err error
	if p.Verb == Patch {
		if current, err = sub.View(p.old); err != nil {
			return nil, err
		}
	}
	body, err := p.requested(sub.Body, current)
	if err != nil {
		return nil, err
	}
	// Most writes in a cluster are of a status or a binding, so these spare themselves a
	// copy where nothing will compare the old object with the new.
	obj, compared := p.old, p.FieldManager != "" || p.Subresource != "status" && p.Verb != Create
	if compared {
		obj = p.old.DeepCopyObject().(api.Object)
	}
	if err := sub.Apply(obj, body); err != nil || !compared {
		return obj, err
	}
	if p.Verb != Create {
		p.countGeneration(obj)
	}
	return obj, p.trackOwnership(obj)
}

func (p *planner) countGeneration(obj api.Object) {
	if p.Kind.SpecChanged != nil && p.Kind.SpecChanged(obj, p.old) {
		obj.SetGeneration(p.old.GetGeneration() + 1)
	}
}

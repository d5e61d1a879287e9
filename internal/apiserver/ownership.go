package apiserver

import "github.com/skiff-k8s/skiff/internal/api"

// trackOwnership sets the managedFields of obj, the next state of the object.
func (p *planner) trackOwnership(obj api.Object) error {
	if p.old != nil && len(obj.GetManagedFields()) == 0 {
		obj.SetManagedFields(p.old.GetManagedFields())
	}
	return nil
}

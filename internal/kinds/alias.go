package kinds

import "github.com/skiff-k8s/skiff/internal/api"

// alias says how a kind's objects look under another group or version.
type alias struct {
	resource *api.Resource
	show     func(stored api.Object) api.Object
	store    func(shown, old api.Object) api.Object
}

// defineAlias serves the objects of kind as those of resource too. They are stored, and
// held to the rules, as kind's. store is given the object being replaced, or nil, so that
// it can keep what resource cannot show. Neither function may change its arguments.
func defineAlias[Stored, Shown api.Object](kind *Kind, resource api.Type[Shown], show func(Stored) Shown, store func(shown Shown, old Stored) Stored) *Kind {
	named := *resource.Resource
	named.Name, named.New = kind.Name, kind.New
	k := &Kind{Resource: &named, Rules: kind.Rules, builtIn: true, alias: &alias{
		resource: resource.Resource,
		show:     func(stored api.Object) api.Object { return show(api.As[Stored](stored)) },
		store:    func(shown, old api.Object) api.Object { return store(api.As[Shown](shown), api.As[Stored](old)) },
	}}
	if k.Subresources = nil; k.CopyStatus != nil {
		k.Subresources = append(k.Subresources, k.statusSubresource())
	}
	aliases = append(aliases, k)
	return k
}

var aliases []*Kind

// Aliases returns the further groups and versions under which built-in kinds are served.
func Aliases() []*Kind { return aliases }

// Shown returns what clients send and get in place of body: body itself, unless that is an alias.
func (k *Kind) Shown(body *api.Resource) *api.Resource {
	if k.alias != nil && body == k.Resource {
		return k.alias.resource
	}
	return body
}

// Show returns a stored object, or nil, as this kind's clients see it. The two may share fields.
func (k *Kind) Show(stored api.Object) api.Object {
	if k.alias == nil || stored == nil {
		return stored
	}
	return k.alias.show(stored)
}

// Store undoes Show, for an object that replaces old.
func (k *Kind) Store(shown, old api.Object) api.Object {
	if k.alias == nil {
		return shown
	}
	return k.alias.store(shown, old)
}

package apiserver

import (
	"context"
	"iter"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
	"github.com/skiff-k8s/skiff/internal/timings"
)

// admit is the first step of every request: the caller may do this, and it can be done.
func (s *Server) admit(ctx context.Context, caller Caller, verb Verb, target Target) error {
	if err := s.Authorize(ctx, caller, verb, target); err != nil {
		return err
	}
	catalog := s.Kinds()
	verbs := catalog.Verbs(target.Kind)
	if target.Subresource != "" {
		sub := catalog.Subresource(target.Kind, target.Subresource)
		if sub == nil || sub.Stream != nil {
			return apierrors.NewNotFound(schema.GroupResource{Group: target.Kind.Group, Resource: target.Kind.Plural + "/" + target.Subresource}, target.Name)
		}
		verbs = sub.Verbs
	}
	if !slices.Contains(verbs, string(verb)) {
		return apierrors.NewMethodNotSupported(target.Kind.GroupResource(), string(verb))
	}
	if target.Namespace != "" && !target.Kind.Namespaced {
		return apierrors.NewBadRequest(target.Kind.Name + " do not live in namespaces")
	}
	return nil
}

// cachedCluster is what a kind's rules see of other objects.
type cachedCluster struct{ *Server }

func (c cachedCluster) Get(resource *api.Resource, key api.Key) api.Object {
	return shared(resource, c.store.Get(resource.Name, key))
}

func (c cachedCluster) List(resource *api.Resource, namespace string) iter.Seq[api.Object] {
	return func(yield func(api.Object) bool) {
		for entry := range c.store.Snapshot(resource.Name).Range(resource.Name, namespace, api.Key{}) {
			if obj := shared(resource, entry); obj != nil && !yield(obj) {
				return
			}
		}
	}
}

func (c cachedCluster) Claimed(claim string) bool { return c.store.Claimed(claim) }

func (c cachedCluster) Timings() timings.Profile { return c.process.Timings }

// shared returns an entry's shared object, or nil.
func shared(resource *api.Resource, entry *store.Entry) api.Object {
	if entry == nil {
		return nil
	}
	obj, _ := entry.Shared(resource)
	return obj
}

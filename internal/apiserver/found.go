package apiserver

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

var _ = extend(func(s *Server, _ *Catalog) {
	for _, name := range kinds.SystemNamespaces {
		s.addFounding(api.Namespaces.Resource, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for name, value := range kinds.SystemPriorities {
		s.addFounding(api.PriorityClasses.Resource, &schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, Description: "For pods that the cluster itself depends on.",
		})
	}
})

// addFounding has obj created, whenever an apiserver starts and finds it missing.
func (s *Server) addFounding(resource *api.Resource, obj api.Object) {
	s.founding = append(s.founding, s.ownWrite(Create, resource, obj))
}

// ownWrite is a write of obj by the apiserver itself.
func (s *Server) ownWrite(verb Verb, resource *api.Resource, obj api.Object) *Write {
	body, _ := obj.Marshal() // the API types' encoders do not fail
	return &Write{Verb: verb, Target: Target{Kind: s.Kinds().ByName(resource.Name), Key: api.KeyOf(obj)}, Body: body, Actor: "apiserver"}
}

// found waits for a quorum, and reports whether the founding objects now all exist.
func (s *Server) found(ctx context.Context) bool {
	if s.store.AwaitQuorum(ctx) != nil || s.store.Barrier(ctx) != nil {
		return false
	}
	// Namespaces go first, for what lives in them.
	for _, namespaced := range []bool{false, true} {
		var missing []*Write
		for _, write := range s.founding {
			if write.Kind.Namespaced == namespaced && s.store.Get(write.Kind.Name, write.Key) == nil {
				missing = append(missing, write)
			}
		}
		for i, result := range s.Write(ctx, s.self, missing...) {
			if result.Err != nil && !apierrors.IsAlreadyExists(result.Err) {
				slog.Warn("cannot create a founding object", "resource", missing[i].Kind.Name, "key", missing[i].Key, "error", result.Err)
				return false
			}
		}
	}
	return s.store.Barrier(ctx) == nil
}

package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
)

var _ = extend(func(s *Server, _ *Catalog) {
	roles, bindings := auth.DefaultRoles()
	for _, role := range roles {
		s.addFounding(api.ClusterRoles.Resource, role)
	}
	for _, binding := range bindings {
		s.addFounding(api.ClusterRoleBindings.Resource, binding)
	}
})

// Authorize returns nil if the caller may do verb to target.
func (s *Server) Authorize(ctx context.Context, caller Caller, verb Verb, target Target) error {
	action := auth.Action{Verb: string(verb), Group: target.Kind.Group, Resource: target.Kind.Plural, Subresource: target.Subresource, Key: target.Key}
	if verb == Create && target.Subresource == "" || verb == DeleteCollection {
		action.Name = "" // a right to one name is no right to these
	}
	if target.Kind.Name == api.Namespaces.Name {
		action.Namespace = action.Name // a right within a namespace reaches the Namespace itself
	}
	if err := s.require(ctx, caller.User, action); err != nil {
		return err
	}
	role, process := auth.RoleOf(caller.User)
	elected := role == api.RoleScheduler || role == api.RoleControllerManager
	switch writes := verb != Get && verb != List && verb != Watch; {
	case elected && writes && caller.Fence.GetLease() != string(role):
		return forbid(action, fmt.Sprintf("a %s writes only under the fence of its term", role))
	case !elected && caller.Fence != nil && !caller.isMaster():
		return forbid(action, fmt.Sprintf("User %q cannot write under a fence", caller.Name))
	case role == api.RoleNodelet:
		return s.confirmed(ctx, func() error { return s.keepToOwnNodes(process, action, target) })
	}
	return nil
}

// AuthorizePath returns nil if the caller may get a path that is no resource's, such as /metrics.
func (s *Server) AuthorizePath(ctx context.Context, caller Caller, path string) error {
	return s.require(ctx, caller.User, auth.Action{Verb: string(Get), Path: path})
}

func (c Caller) isMaster() bool { return slices.Contains(c.Groups, api.GroupMasters) }

// require returns nil if the user's fixed rights or roles allow an action.
func (s *Server) require(ctx context.Context, user *User, action auth.Action) error {
	if action.AllowedBy(auth.FixedRules(user)) {
		return nil
	}
	return s.confirmed(ctx, func() error {
		if s.allows(user, action) {
			return nil
		}
		return forbid(action, action.Refusal(user))
	})
}

// confirmed runs a check of the cache. A refusal stands only once the cache is known to
// be current, so a right works through every apiserver as soon as it is granted. One
// that is withdrawn lasts at most mostLag longer, even on an apiserver that was frozen.
func (s *Server) confirmed(ctx context.Context, check func() error) error {
	const mostLag = 250 * time.Millisecond
	if s.store.Lag() < mostLag && check() == nil {
		return nil
	}
	if err := s.store.Barrier(ctx); err != nil {
		return err
	}
	return check()
}

func (s *Server) allows(user *User, action auth.Action) bool {
	return action.AllowedBy(s.policy().Rules(user, action.Namespace))
}

func forbid(action auth.Action, why string) error {
	return apierrors.NewForbidden(schema.GroupResource{Group: action.Group, Resource: action.Resource}, action.Name, errors.New(why))
}

var policyResources = [...]*api.Resource{api.Roles.Resource, api.ClusterRoles.Resource, api.RoleBindings.Resource, api.ClusterRoleBindings.Resource}

// knownPolicy is the policy as of the given changes to its resources.
type knownPolicy struct {
	*auth.Policy
	asOf [len(policyResources)]api.Version
}

// policy returns the roles and bindings in the cache, arranged anew if any has changed.
func (s *Server) policy() *auth.Policy {
	next := &knownPolicy{}
	for i, resource := range policyResources {
		next.asOf[i] = s.store.LastChange(resource.Name)
	}
	if known := s.knownPolicy.Load(); known != nil && known.asOf == next.asOf {
		return known.Policy
	}
	snapshot := s.store.Snapshot()
	next.Policy = auth.NewPolicy(func(yield func(api.Object) bool) {
		for _, resource := range policyResources {
			for entry := range snapshot.Range(resource.Name, "", api.Key{}) {
				if !yield(shared(resource, entry)) {
					return
				}
			}
		}
	})
	s.knownPolicy.Store(next)
	return next.Policy
}

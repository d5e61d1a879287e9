package apiserver

import (
	"context"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
	"github.com/skiff-k8s/skiff/internal/kinds"
)

// A review is a question about access. It is sent as a create, and nothing is stored.
var _ = extend(func(s *Server, catalog *Catalog) {
	identity, access := authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion
	addReview(s, catalog, identity, "SelfSubjectReview", api.ClusterWide,
		func(_ context.Context, caller Caller, _ Target, review *authenticationv1.SelfSubjectReview) error {
			review.Status.UserInfo = userInfo(caller.User)
			return nil
		})
	addReview(s, catalog, identity, "TokenReview", api.ClusterWide, s.reviewToken)
	addReview(s, catalog, access, "SelfSubjectRulesReview", api.ClusterWide, s.reviewRules)
	addReview(s, catalog, access, "SelfSubjectAccessReview", api.ClusterWide,
		func(_ context.Context, caller Caller, _ Target, review *authorizationv1.SelfSubjectAccessReview) (err error) {
			review.Status, err = s.reviewAccess(caller.User, review.Spec.ResourceAttributes, review.Spec.NonResourceAttributes)
			return err
		})
	addReview(s, catalog, access, "SubjectAccessReview", api.ClusterWide,
		func(_ context.Context, _ Caller, _ Target, review *authorizationv1.SubjectAccessReview) (err error) {
			review.Status, err = s.reviewAccess(subjectOf(review.Spec), review.Spec.ResourceAttributes, review.Spec.NonResourceAttributes)
			return err
		})
	addReview(s, catalog, access, "LocalSubjectAccessReview", api.Namespaced,
		func(_ context.Context, _ Caller, target Target, review *authorizationv1.LocalSubjectAccessReview) (err error) {
			if asked := review.Spec.ResourceAttributes; asked == nil || asked.Namespace != target.Namespace {
				return apierrors.NewBadRequest("spec.resourceAttributes.namespace must be " + target.Namespace)
			}
			review.Status, err = s.reviewAccess(subjectOf(review.Spec), review.Spec.ResourceAttributes, review.Spec.NonResourceAttributes)
			return err
		})
})

func addReview[S any, T interface {
	*S
	api.Object
}](s *Server, catalog *Catalog, version schema.GroupVersion, kind string, scope api.Scope, fill func(context.Context, Caller, Target, T) error) {
	resource := api.Define[S, T](version, kind, strings.ToLower(kind)+"s", scope)
	catalog.addComputed(kinds.New(resource, kinds.Rules[T]{}), computed{create: answer(s, resource, fill)})
}

// answer is an action that returns the body as fill, looking at a current cache, leaves it.
func answer[T api.Object](s *Server, resource api.Type[T], fill func(context.Context, Caller, Target, T) error) action {
	return func(ctx context.Context, caller Caller, write *Write) (result Result) {
		body := resource.New().(T)
		if err := body.Unmarshal(write.Body); err != nil {
			return Result{Err: apierrors.NewBadRequest(fmt.Sprintf("the body is not a %s: %v", resource.Kind, err))}
		}
		if err := s.store.Barrier(ctx); err != nil {
			return Result{Err: err}
		}
		// Nothing is committed, so etcd will not check the fence: a deposed leader would get tokens.
		if fence := caller.fence(); fence.Lease != "" && fence != s.store.Fence(fence.Lease) {
			return Result{Err: api.NewFenced(fence.Lease, fence.Term)}
		}
		if result.Err = fill(ctx, caller, write.Target, body); result.Err == nil {
			result.Created = true
			result.Entry, result.Err = newEntry(resource.Resource, body, 0)
		}
		return result
	}
}

func subjectOf(spec authorizationv1.SubjectAccessReviewSpec) *User {
	return &User{Name: spec.User, Groups: spec.Groups}
}

func userInfo(user *User) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{Username: user.Name, UID: user.UID, Groups: user.Groups, Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range user.Extra {
		info.Extra[key] = values
	}
	return info
}

func (s *Server) reviewToken(ctx context.Context, _ Caller, _ Target, review *authenticationv1.TokenReview) error {
	token, err := s.verifyToken(ctx, review.Spec.Token, review.Spec.Audiences)
	switch {
	case apierrors.IsUnauthorized(err):
		review.Status = authenticationv1.TokenReviewStatus{Error: err.Error()}
	case err != nil:
		return err
	default:
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: userInfo(token.User()), Audiences: token.Audience}
	}
	return nil
}

func (s *Server) reviewAccess(user *User, resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes) (status authorizationv1.SubjectAccessReviewStatus, err error) {
	switch {
	case (resource == nil) == (path == nil):
		return status, apierrors.NewBadRequest("exactly one of spec.resourceAttributes and spec.nonResourceAttributes must be set")
	case path != nil:
		status.Allowed = path.Path != "" && s.allows(user, auth.Action{Verb: path.Verb, Path: path.Path})
	default:
		status.Allowed = s.allows(user, auth.Action{
			Verb: resource.Verb, Group: resource.Group, Resource: resource.Resource, Subresource: resource.Subresource,
			Key: api.Key{Namespace: resource.Namespace, Name: resource.Name},
		})
	}
	return status, nil
}

func (s *Server) reviewRules(_ context.Context, caller Caller, _ Target, review *authorizationv1.SelfSubjectRulesReview) error {
	if review.Spec.Namespace == "" {
		return apierrors.NewBadRequest("spec.namespace is required")
	}
	var status authorizationv1.SubjectRulesReviewStatus
	for _, rule := range s.policy().Rules(caller.User, review.Spec.Namespace) {
		if len(rule.NonResourceURLs) > 0 {
			status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		} else {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
	}
	review.Status = status
	return nil
}

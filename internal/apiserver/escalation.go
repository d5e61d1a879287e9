package apiserver

import (
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver/auth"
)

// grant is what an RBAC object gives, and to whom.
type grant struct {
	// Labels are a ClusterRole's: they choose the roles that its rules are added to.
	Labels      map[string]string
	Rules       []rbacv1.PolicyRule
	Aggregation *rbacv1.AggregationRule
	Role        *rbacv1.RoleRef
	Subjects    []rbacv1.Subject
}

func grantOf(obj api.Object) grant {
	switch obj := obj.(type) {
	case *rbacv1.Role:
		return grant{Rules: obj.Rules}
	case *rbacv1.ClusterRole:
		return grant{Labels: obj.Labels, Rules: obj.Rules, Aggregation: obj.AggregationRule}
	case *rbacv1.RoleBinding:
		return grant{Role: &obj.RoleRef, Subjects: obj.Subjects}
	case *rbacv1.ClusterRoleBinding:
		return grant{Role: &obj.RoleRef, Subjects: obj.Subjects}
	}
	return grant{}
}

// preventEscalation keeps a caller from granting what it does not hold itself, unless it
// may escalate that role or bind to it.
func (p *planner) preventEscalation(obj api.Object) error {
	if p.Kind.Group != rbacv1.GroupName || p.caller.isMaster() {
		return nil
	}
	given := grantOf(obj)
	if p.old != nil && equality.Semantic.DeepEqual(given, grantOf(p.old)) {
		return nil
	}
	policy := p.server.policy()
	held, rules := policy.Rules(p.caller.User, p.key.Namespace), given.Rules
	exemption := auth.Action{Verb: "escalate", Group: rbacv1.GroupName, Resource: p.Kind.Plural, Key: p.key}
	if given.Role != nil {
		exemption.Verb, exemption.Resource, exemption.Name = "bind", strings.ToLower(given.Role.Kind)+"s", given.Role.Name
	}
	if exemption.AllowedBy(held) {
		return nil
	}
	if given.Aggregation != nil {
		// It could come to hold anything.
		rules = auth.FixedRules(p.server.self.User)
	} else if given.Role != nil {
		var exists bool
		if rules, exists = policy.Role(p.key.Namespace, *given.Role); !exists {
			return apierrors.NewNotFound(rbacv1.Resource(exemption.Resource), given.Role.Name)
		}
	}
	covered, missing := validation.Covers(held, rules)
	if covered {
		return nil
	}
	const mostShown = 10
	var shown []string
	for _, rule := range missing[:min(len(missing), mostShown)] {
		shown = append(shown, fmt.Sprintf("{Verbs:%q, APIGroups:%q, Resources:%q, NonResourceURLs:%q}", rule.Verbs, rule.APIGroups, rule.Resources, rule.NonResourceURLs))
	}
	return apierrors.NewForbidden(p.Kind.GroupResource(), p.key.Name,
		fmt.Errorf("user %q is attempting to grant RBAC permissions not currently held:\n%s", p.caller.Name, strings.Join(shown, "\n")))
}

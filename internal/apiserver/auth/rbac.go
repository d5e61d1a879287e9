// Package auth decides who may do what: role-based access control, the roles that every
// cluster has, and ServiceAccount tokens. It does no I/O.
package auth

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Authenticated is the group of everyone who has shown credentials.
const Authenticated = "system:authenticated"

// User is an authenticated identity.
type User struct {
	Name   string
	UID    string
	Groups []string
	Extra  map[string][]string
}

// Action is something that a user wants to do: to a resource, or else to a path.
type Action struct {
	Verb                         string
	Group, Resource, Subresource string
	api.Key
	Path string
}

func (a Action) resourcePath() string {
	if a.Subresource == "" {
		return a.Resource
	}
	return a.Resource + "/" + a.Subresource
}

// Refusal says that user may not do this, in the words that Kubernetes clients expect.
func (a Action) Refusal(user *User) string {
	cannot := fmt.Sprintf("User %q cannot %s ", user.Name, a.Verb)
	if a.Path != "" {
		return cannot + fmt.Sprintf("path %q", a.Path)
	}
	cannot += fmt.Sprintf("resource %q in API group %q ", a.resourcePath(), a.Group)
	if a.Namespace == "" {
		return cannot + "at the cluster scope"
	}
	return cannot + fmt.Sprintf("in the namespace %q", a.Namespace)
}

// AllowedBy reports whether one of the rules grants the action.
func (a Action) AllowedBy(rules []rbacv1.PolicyRule) bool {
	for i := range rules {
		if rule := &rules[i]; covers(rule.Verbs, a.Verb) && a.within(rule) {
			return true
		}
	}
	return false
}

func (a Action) within(rule *rbacv1.PolicyRule) bool {
	if a.Path != "" {
		return slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return pattern == a.Path || open && strings.HasPrefix(a.Path, prefix)
		})
	}
	return covers(rule.APIGroups, a.Group) && slices.ContainsFunc(rule.Resources, a.isNamedBy) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name))
}

func (a Action) isNamedBy(pattern string) bool {
	resource, subresource, _ := strings.Cut(pattern, "/")
	return pattern == "*" || subresource == a.Subresource && (resource == a.Resource || resource == "*")
}

func covers(patterns []string, value string) bool {
	return slices.Contains(patterns, value) || slices.Contains(patterns, "*")
}

// Policy is a cluster's roles and bindings, arranged for look-up.
type Policy struct {
	// roles has ClusterRoles under the empty namespace.
	roles  map[api.Key][]rbacv1.PolicyRule
	grants map[grantee][]api.Key
}

// grantee is a user or a group, within a namespace or everywhere.
type grantee struct {
	namespace, name string
	isGroup         bool
}

// NewPolicy arranges Roles, ClusterRoles and their bindings, given in any order.
func NewPolicy(objects iter.Seq[api.Object]) *Policy {
	p := &Policy{roles: map[api.Key][]rbacv1.PolicyRule{}, grants: map[grantee][]api.Key{}}
	for obj := range objects {
		switch obj := obj.(type) {
		case *rbacv1.Role:
			p.roles[api.KeyOf(obj)] = obj.Rules
		case *rbacv1.ClusterRole:
			p.roles[api.KeyOf(obj)] = obj.Rules
		case *rbacv1.RoleBinding:
			p.bind(obj.Namespace, obj.RoleRef, obj.Subjects)
		case *rbacv1.ClusterRoleBinding:
			p.bind("", obj.RoleRef, obj.Subjects)
		}
	}
	return p
}

func roleKey(namespace string, role rbacv1.RoleRef) api.Key {
	if role.Kind == api.ClusterRoles.Kind {
		namespace = ""
	}
	return api.Key{Namespace: namespace, Name: role.Name}
}

func (p *Policy) bind(namespace string, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
	for _, subject := range subjects {
		to := grantee{namespace: namespace, name: subject.Name, isGroup: subject.Kind == rbacv1.GroupKind}
		if subject.Kind == rbacv1.ServiceAccountKind {
			to.name = AccountUser(api.Key{Namespace: cmp.Or(subject.Namespace, namespace), Name: subject.Name}).Name
		}
		p.grants[to] = append(p.grants[to], roleKey(namespace, role))
	}
}

// Role returns the rules that a binding in namespace would grant by referring to role.
func (p *Policy) Role(namespace string, role rbacv1.RoleRef) (rules []rbacv1.PolicyRule, exists bool) {
	rules, exists = p.roles[roleKey(namespace, role)]
	return rules, exists
}

// Rules returns all that user may do in a namespace, or at the cluster scope if it is empty.
func (p *Policy) Rules(user *User, namespace string) []rbacv1.PolicyRule {
	rules := slices.Clone(FixedRules(user))
	for _, scope := range slices.Compact([]string{"", namespace}) {
		roles := p.grants[grantee{scope, user.Name, false}]
		for _, group := range user.Groups {
			roles = slices.Concat(roles, p.grants[grantee{scope, group, true}])
		}
		for _, role := range roles {
			rules = append(rules, p.roles[role]...)
		}
	}
	return rules
}

const accountPrefix = "system:serviceaccount:"

// AccountUser is the identity of a ServiceAccount.
func AccountUser(account api.Key) *User {
	return &User{
		Name:   accountPrefix + account.Namespace + ":" + account.Name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, Authenticated},
	}
}

// AccountOf returns the ServiceAccount that a user name stands for, if it does.
func AccountOf(userName string) (account api.Key, ok bool) {
	rest, isAccount := strings.CutPrefix(userName, accountPrefix)
	account.Namespace, account.Name, ok = strings.Cut(rest, ":")
	return account, isAccount && ok
}

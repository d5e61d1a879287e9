package kinds

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

var _ = define(api.RoleBindings, bindingRules(api.Namespaced, func(b *rbacv1.RoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) {
	return &b.RoleRef, b.Subjects
}))

// bindingRules are the rules of a RoleBinding or, by scope, of a ClusterRoleBinding.
func bindingRules[T api.Object](scope api.Scope, parts func(T) (*rbacv1.RoleRef, []rbacv1.Subject)) Rules[T] {
	subjectColumn := func(name, kind string) Column[T] {
		return wide(text(name, "Its subjects of kind "+kind+".", func(binding T) string {
			_, subjects := parts(binding)
			return showSubjects(subjects, kind)
		}))
	}
	return Rules[T]{
		ValidName: pathSegmentName,
		Default:   func(binding T) { defaultBinding(parts(binding)) },
		Validate: checked(func(root *check.Field, binding, old T) {
			role, subjects := parts(binding)
			validateRoleRef(root.Child("roleRef"), role, scope)
			for i, subject := range subjects {
				validateSubject(root.Child("subjects").Index(i), subject, scope)
			}
			if exists(old) {
				if was, _ := parts(old); *role != *was {
					root.Child("roleRef").Invalid(role, "cannot change roleRef")
				}
			}
		}),
		CreateOnUpdate: true,
		Columns: columns(
			text("Role", "The role that it grants.", func(binding T) string { role, _ := parts(binding); return role.Kind + "/" + role.Name }),
			subjectColumn("Users", rbacv1.UserKind), subjectColumn("Groups", rbacv1.GroupKind), subjectColumn("ServiceAccounts", rbacv1.ServiceAccountKind),
		),
	}
}

func defaultBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill.Zero(&role.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			fill.Zero(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func validateRoleRef(f *check.Field, role *rbacv1.RoleRef, scope api.Scope) {
	check.OneOf(f.Child("apiGroup"), role.APIGroup, rbacv1.GroupName)
	if scope == api.Namespaced {
		check.OneOf(f.Child("kind"), role.Kind, "Role", "ClusterRole")
	} else {
		check.OneOf(f.Child("kind"), role.Kind, "ClusterRole")
	}
	f.Child("name").RequiredIs(role.Name, content.IsPathSegmentName)
}

func validateSubject(f *check.Field, subject rbacv1.Subject, scope api.Scope) {
	f.Child("name").Present(subject.Name)
	check.OneOf(f.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		f.Child("name").OptionalIs(subject.Name, check.DNSSubdomain)
		check.OneOf(f.Child("apiGroup"), subject.APIGroup, "")
		if scope == api.ClusterWide {
			f.Child("namespace").Present(subject.Namespace)
		}
	case rbacv1.UserKind, rbacv1.GroupKind:
		check.OneOf(f.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)
	}
}

func showSubjects(subjects []rbacv1.Subject, kind string) string {
	var names []string
	for _, subject := range subjects {
		switch {
		case subject.Kind != kind:
		case kind == rbacv1.ServiceAccountKind:
			names = append(names, subject.Namespace+"/"+subject.Name)
		default:
			names = append(names, subject.Name)
		}
	}
	return strings.Join(names, ", ")
}

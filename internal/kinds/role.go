package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var _ = define(api.Roles, Rules[*rbacv1.Role]{
	ValidName: pathSegmentName,
	Validate: checked(func(root *check.Field, role, _ *rbacv1.Role) {
		validatePolicyRules(root.Child("rules"), role.Rules, api.Namespaced)
	}),
	CreateOnUpdate: true,
	Columns:        creationColumns[*rbacv1.Role](),
})

func validatePolicyRules(list *check.Field, rules []rbacv1.PolicyRule, scope api.Scope) {
	for i, rule := range rules {
		f := list.Index(i)
		if len(rule.Verbs) == 0 {
			f.Child("verbs").Required("")
		}
		if len(rule.NonResourceURLs) > 0 {
			if scope == api.Namespaced {
				f.Child("nonResourceURLs").Invalid(rule.NonResourceURLs, "only a ClusterRole can have them")
			}
			if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
				f.Child("nonResourceURLs").Invalid(rule.NonResourceURLs, "cannot share a rule with resources")
			}
			continue
		}
		if len(rule.APIGroups) == 0 {
			f.Child("apiGroups").Required(`the core group is ""`)
		}
		if len(rule.Resources) == 0 {
			f.Child("resources").Required("")
		}
	}
}

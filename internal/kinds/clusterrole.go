package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var _ = define(api.ClusterRoles, Rules[*rbacv1.ClusterRole]{
	ValidName:      pathSegmentName,
	Validate:       checked(validateClusterRole),
	CreateOnUpdate: true,
	Columns:        creationColumns[*rbacv1.ClusterRole](),
})

func validateClusterRole(root *check.Field, role, _ *rbacv1.ClusterRole) {
	validatePolicyRules(root.Child("rules"), role.Rules, api.ClusterWide)
	if role.AggregationRule == nil {
		return
	}
	list, selectors := root.Child("aggregationRule").Child("clusterRoleSelectors"), role.AggregationRule.ClusterRoleSelectors
	if len(selectors) == 0 {
		list.Required("")
	}
	for i := range selectors {
		list.Index(i).Selector(&selectors[i])
	}
}

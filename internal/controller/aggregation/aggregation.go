// Package aggregation keeps each aggregated ClusterRole the sum of the roles that it selects.
package aggregation

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
)

// Register adds the aggregation controller.
func Register(r *controller.Runner) {
	roles := client.Watch(r.Cache, api.ClusterRoles)
	aggregated := client.IndexBy(roles, func(role *rbacv1.ClusterRole) bool { return role.AggregationRule != nil })
	queue := r.Add("clusterrole-aggregation-controller", func(pass *controller.Pass) {
		role := roles.Get(pass.Key)
		if role == nil || role.AggregationRule == nil {
			return
		}
		byName := slices.SortedFunc(roles.All(), func(a, b *rbacv1.ClusterRole) int { return strings.Compare(a.Name, b.Name) })
		if rules := sum(role, byName); !slices.EqualFunc(rules, role.Rules, sameRule) {
			role = role.DeepCopy()
			role.Rules = rules
			pass.Write(client.Update(api.ClusterRoles, role))
		}
	})
	controller.On(queue, roles, func(_, _ *rbacv1.ClusterRole) {
		for role := range aggregated.Get(true) {
			queue.Add(api.KeyOf(role))
		}
	})
}

// sum returns the distinct rules of the plain roles that role reaches. It follows
// aggregated roles to their sources rather than copying their rules, so that two which
// select each other cannot keep a withdrawn rule alive between them.
func sum(role *rbacv1.ClusterRole, all []*rbacv1.ClusterRole) (rules []rbacv1.PolicyRule) {
	reached := []*rbacv1.ClusterRole{role}
	for i := 0; i < len(reached); i++ {
		if reached[i].AggregationRule == nil {
			for _, rule := range reached[i].Rules {
				if !slices.ContainsFunc(rules, func(other rbacv1.PolicyRule) bool { return sameRule(rule, other) }) {
					rules = append(rules, rule)
				}
			}
			continue
		}
		for _, given := range reached[i].AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&given)
			for _, other := range all {
				if err == nil && selector.Matches(labels.Set(other.Labels)) && !slices.Contains(reached, other) {
					reached = append(reached, other)
				}
			}
		}
	}
	return rules
}

func sameRule(a, b rbacv1.PolicyRule) bool {
	return slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) && slices.Equal(a.Resources, b.Resources) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}

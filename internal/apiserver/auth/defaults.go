package auth

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// workloadResources are what a namespace's viewers may read and its editors may change.
var workloadResources = []struct{ group, resources string }{
	{"", "pods services endpoints configmaps serviceaccounts persistentvolumeclaims replicationcontrollers replicationcontrollers/scale events"},
	{"apps", "deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale daemonsets"},
	{"batch", "jobs cronjobs"},
	{"autoscaling", "horizontalpodautoscalers"},
	{"policy", "poddisruptionbudgets"},
	{"networking.k8s.io", "ingresses networkpolicies"},
	{"events.k8s.io", "events"},
}

func viewRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		rule(read, "", "namespaces namespaces/status limitranges resourcequotas resourcequotas/status pods/log pods/status "+
			"services/status persistentvolumeclaims/status replicationcontrollers/status"),
		rule(read, "apps", "controllerrevisions deployments/status replicasets/status statefulsets/status daemonsets/status"),
		rule(read, "batch", "jobs/status cronjobs/status"),
		rule(read, "autoscaling", "horizontalpodautoscalers/status"),
		rule(read, "policy", "poddisruptionbudgets/status"),
		rule(read, "networking.k8s.io", "ingresses/status"),
		rule(read, "discovery.k8s.io", "endpointslices"),
		rule(read, "metrics.k8s.io", "pods"),
	}
	for _, w := range workloadResources {
		rules = append(rules, rule(read, w.group, w.resources))
	}
	return rules
}

func editRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		rule(read+" "+change, "", "secrets pods/exec pods/attach pods/portforward"),
		rule(read+" "+change, "coordination.k8s.io", "leases"),
		rule("create", "", "pods/eviction serviceaccounts/token"),
		rule("impersonate", "", "serviceaccounts"),
	}
	for _, w := range workloadResources {
		writable := rule(change, w.group, w.resources)
		// Whoever writes Endpoints can draw traffic into another namespace.
		writable.Resources = slices.DeleteFunc(writable.Resources, func(resource string) bool { return resource == "endpoints" })
		rules = append(rules, writable)
	}
	return rules
}

func aggregateLabel(role string) map[string]string {
	return map[string]string{rbacv1.GroupName + "/aggregate-to-" + role: "true"}
}

// DefaultRoles returns the ClusterRoles and bindings that every cluster starts with.
// They have the names, and grant the things, that charts and people count on.
func DefaultRoles() (roles []*rbacv1.ClusterRole, bindings []*rbacv1.ClusterRoleBinding) {
	add := func(name, boundTo string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
		roles = append(roles, role)
		if boundTo != "" {
			bindings = append(bindings, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				RoleRef:    rbacv1.RoleRef{Kind: api.ClusterRoles.Kind, Name: name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: boundTo}},
			})
		}
		return role
	}
	add("cluster-admin", api.GroupMasters, everything...)
	add("system:discovery", Authenticated, pathRule("get", "/ /api /api/* /apis /apis/* /openapi /openapi/* /healthz /livez /readyz /version /version/"))
	add("system:basic-user", Authenticated,
		rule("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
		rule("create", "authentication.k8s.io", "selfsubjectreviews"))
	add("system:monitoring", "system:monitoring", pathRule("get", "/metrics"))
	add("system:auth-delegator", "",
		rule("create", "authentication.k8s.io", "tokenreviews"), rule("create", "authorization.k8s.io", "subjectaccessreviews"))

	// view, edit and admin are each the sum of the roles labelled for it, the one before included.
	for _, level := range []struct {
		name, partOf string
		rules        []rbacv1.PolicyRule
	}{
		{"view", "edit", viewRules()},
		{"edit", "admin", editRules()},
		{"admin", "", []rbacv1.PolicyRule{
			rule(read+" "+change, rbacv1.GroupName, "roles rolebindings"), rule("create", "authorization.k8s.io", "localsubjectaccessreviews"),
		}},
	} {
		add("system:aggregate-to-"+level.name, "", level.rules...).Labels = aggregateLabel(level.name)
		sum := add(level.name, "")
		sum.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: aggregateLabel(level.name)}}}
		if level.partOf != "" {
			sum.Labels = aggregateLabel(level.partOf)
		}
	}
	return roles, bindings
}

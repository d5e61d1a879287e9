package auth

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

const (
	read   = "get list watch"
	change = "create update patch delete deletecollection"
)

// rule grants space-separated verbs on space-separated resources of one API group.
func rule(verbs, group, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources)}
}

func pathRule(verbs, paths string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), NonResourceURLs: strings.Fields(paths)}
}

var (
	everything   = []rbacv1.PolicyRule{rule("*", "*", "*"), pathRule("*", "*")}
	recordEvents = rule("create update", "", "events")
)

// fixedRules are the rights of the administrator and of the cluster's own processes, by
// group. They are code, not objects, so that no edit to a role can stop the cluster from
// healing or lock its owner out. The apiserver narrows them further: a leader needs its
// fence to write, and a nodelet is kept to its own nodes.
var fixedRules = map[string][]rbacv1.PolicyRule{
	api.GroupMasters: everything,
	api.RoleScheduler.Group(): {
		rule("create", "", "pods/binding"),
		recordEvents,
		rule("update patch", "", "pods/status persistentvolumeclaims"),
		rule("delete", "", "pods"),
		rule(read, "", "pods nodes namespaces persistentvolumeclaims persistentvolumes"),
		rule(read, "storage.k8s.io", "storageclasses"),
		rule(read, "policy", "poddisruptionbudgets"),
	},
	api.RoleControllerManager.Group(): {
		// Collecting garbage and emptying namespaces reach every kind. Creating does not.
		rule(read+" update patch delete deletecollection", "*", "*"),
		rule("create", "", "pods events configmaps endpoints persistentvolumeclaims persistentvolumes serviceaccounts serviceaccounts/token services"),
		rule("create", "apps", "replicasets controllerrevisions"),
		rule("create", "batch", "jobs"),
		rule("create", "storage.k8s.io", "storageclasses"),
		rule("create", "scheduling.k8s.io", "priorityclasses"),
		rule("create", "discovery.k8s.io", "endpointslices"),
		rule("escalate", rbacv1.GroupName, "clusterroles"),
	},
	api.RoleNodelet.Group(): {
		rule("update patch", "", "pods/status nodes/status nodes"),
		rule("update", "", "persistentvolumes"),
		recordEvents,
		rule("delete", "", "pods"),
		rule("create", "", "nodes serviceaccounts/token"),
		rule("get create update", "coordination.k8s.io", "leases"),
		rule(read, "", "pods nodes services persistentvolumeclaims persistentvolumes configmaps secrets"),
		rule(read, "discovery.k8s.io", "endpointslices"),
	},
}

// FixedRules returns the rights that user has whatever the roles say. They must not be changed.
func FixedRules(user *User) []rbacv1.PolicyRule {
	for _, group := range user.Groups {
		if rules := fixedRules[group]; rules != nil {
			return rules
		}
	}
	return nil
}

// RoleOf returns the role of a user that has a component's rights, and its process name.
func RoleOf(user *User) (role api.Role, process string) {
	for _, group := range user.Groups {
		if role := roleOfGroup[group]; role != "" {
			return role, strings.TrimPrefix(user.Name, api.ProcessUser(""))
		}
	}
	return "", ""
}

var roleOfGroup = map[string]api.Role{
	api.RoleScheduler.Group(): api.RoleScheduler, api.RoleControllerManager.Group(): api.RoleControllerManager,
	api.RoleNodelet.Group(): api.RoleNodelet,
}

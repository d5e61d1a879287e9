package api

// Role is what a process does. An elected role's Lease in kube-system bears its name.
type Role string

// The roles of a cluster's processes.
const (
	RoleAPIServer         Role = "apiserver"
	RoleScheduler         Role = "scheduler"
	RoleControllerManager Role = "controller-manager"
	RoleNodelet           Role = "nodelet"
	RoleGateway           Role = "gateway"
)

// Group is the group in the certificate of every process of this role.
func (r Role) Group() string { return "skiff:" + string(r) + "s" }

// ProcessUser is the user name in the certificate of the named process.
func ProcessUser(process string) string { return "skiff:" + process }

// GroupMasters may do anything. The administrator's certificate has it.
const GroupMasters = "system:masters"

// AnnotationNodelet, on a Node, names the nodelet that hosts it. That nodelet renews
// one Lease of its own name in kube-node-lease, as the heartbeat of all its nodes.
const AnnotationNodelet = "skiff.dev/nodelet"

// EveryResource, in a watch, stands for all resources but Events.
const EveryResource = "*"

// The annotations by which a Deployment keeps track of its ReplicaSets. kubectl reads them too.
const (
	AnnotationRevision        = "deployment.kubernetes.io/revision"
	AnnotationRevisionHistory = "deployment.kubernetes.io/revision-history"
	AnnotationDesiredReplicas = "deployment.kubernetes.io/desired-replicas"
	AnnotationMaxReplicas     = "deployment.kubernetes.io/max-replicas"
)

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

// AnnotationNodelet names the nodelet that hosts a Node. That nodelet renews
// one Lease of its own name in kube-node-lease, as the heartbeat of all its nodes.
const AnnotationNodelet = "skiff.dev/nodelet"

// AnnotationNodeletAddress is the HOST:PORT of the admin port of a Node's nodelet.
const AnnotationNodeletAddress = "skiff.dev/nodelet-address"

// EveryResource stands in a watch for all resources but Events.
const EveryResource = "*"

// The annotations by which a Deployment keeps track of its ReplicaSets. kubectl reads them too.
const (
	AnnotationRevision        = "deployment.kubernetes.io/revision"
	AnnotationRevisionHistory = "deployment.kubernetes.io/revision-history"
	AnnotationDesiredReplicas = "deployment.kubernetes.io/desired-replicas"
	AnnotationMaxReplicas     = "deployment.kubernetes.io/max-replicas"
)

// KubernetesService is the Service by which pods reach the apiservers.
var KubernetesService = Key{Namespace: "default", Name: "kubernetes"}

// Each apiserver keeps a Lease of its own name in kube-system, labelled
// LabelIdentity=IdentityAPIServer. Its AnnotationAddress is the IP address and port of its REST API.
const (
	LabelIdentity     = "apiserver.kubernetes.io/identity"
	IdentityAPIServer = "kube-apiserver"
	AnnotationAddress = "skiff.dev/address"
)

// LocalProvisioner makes volumes that are folders on one node. Each is a hostPath volume
// at LocalVolumeRoot/NAME, annotated AnnotationProvisionedBy=LocalProvisioner. The node
// creates the folder when it is first mounted, and removes it if the volume is deleted
// with the Delete policy.
const (
	LocalProvisioner        = "skiff.dev/local"
	LocalVolumeRoot         = "/var/lib/skiff/volumes"
	AnnotationProvisionedBy = "pv.kubernetes.io/provisioned-by"
)

const (
	// FinalizerVolumeProtection keeps a deleted volume while a claim holds it.
	FinalizerVolumeProtection = "kubernetes.io/pv-protection"
	// FinalizerLocalFolder keeps a deleted local volume until its node has removed the folder.
	FinalizerLocalFolder = "skiff.dev/local-folder"
)

// FakeRuntime starts the containerRuntimeVersion of a fake node.
const FakeRuntime = "fake://"

package kinds

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.Nodes, Rules[*corev1.Node]{
	Prepare:    keepNodelet,
	ShortNames: []string{"no"},
	Default:    defaultNode,
	Validate:   checked(validateNode),
	Claims:     nodeClaims,
	Warnings: warned(func(root *check.Field, node *corev1.Node) {
		root.Child("spec").Child("configSource").Ignored(node.Spec.ConfigSource != nil) //nolint:staticcheck // That it is deprecated is why it is ignored.
		root.Child("spec").Child("podPreemptionPolicy").Ignored(node.Spec.PodPreemptionPolicy != nil)
	}),
	CopyStatus:       func(to, from *corev1.Node) { to.Status = from.Status; allocateCapacity(&to.Status) },
	CreateWithStatus: true,
	ValidateStatus:   checked(validateNodeStatus),
	Node:             func(node *corev1.Node) string { return node.Name },
	Fields: map[string]func(*corev1.Node) string{
		"spec.unschedulable": func(node *corev1.Node) string { return strconv.FormatBool(node.Spec.Unschedulable) },
	},
	Columns: slices.Insert(columns(
		text("Status", "Whether the node is ready, and takes new pods.", nodeState),
		text("Roles", "The roles that its labels give it.", nodeRoles),
		nodeAddressColumn("Internal-IP", corev1.NodeInternalIP),
		nodeAddressColumn("External-IP", corev1.NodeExternalIP),
		nodeInfoColumn("OS-Image", "Its operating system.", func(info *corev1.NodeSystemInfo) string { return info.OSImage }),
		nodeInfoColumn("Kernel-Version", "Its kernel.", func(info *corev1.NodeSystemInfo) string { return info.KernelVersion }),
		nodeInfoColumn("Container-Runtime", "What runs its containers.", func(info *corev1.NodeSystemInfo) string { return info.ContainerRuntimeVersion }),
	), 4, text("Version", "The version of its nodelet.", func(node *corev1.Node) string { return node.Status.NodeInfo.KubeletVersion })),
})

func defaultNode(node *corev1.Node) {
	spec := &node.Spec
	if len(spec.PodCIDRs) > 0 {
		fill.Zero(&spec.PodCIDR, spec.PodCIDRs[0])
	}
	if spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR) {
		spec.PodCIDRs = []string{spec.PodCIDR}
	}
	allocateCapacity(&node.Status)
}

// nodeClaims keeps two nodes from having the same pod range.
func nodeClaims(node *corev1.Node) []string {
	if node.Spec.PodCIDR == "" {
		return nil
	}
	return []string{"podCIDR/" + node.Spec.PodCIDR}
}

func allocateCapacity(status *corev1.NodeStatus) {
	if status.Allocatable == nil {
		status.Allocatable = status.Capacity.DeepCopy()
	}
}

func validateNode(root *check.Field, node, old *corev1.Node) {
	spec := root.Child("spec")
	// Kubernetes reports a node's taints under its metadata.
	validateTaints(root.Child("metadata").Child("taints"), node.Spec.Taints)
	for i, cidr := range node.Spec.PodCIDRs {
		spec.Child("podCIDRs").Index(i).CIDR(cidr)
	}
	if old == nil {
		validateNodeStatus(root, node, nil)
		return
	}
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(node.Spec.PodCIDRs, old.Spec.PodCIDRs) {
		spec.Child("podCIDRs").Forbidden("cannot be changed once it is set")
	}
	if old.Spec.ProviderID != "" && node.Spec.ProviderID != old.Spec.ProviderID {
		spec.Child("providerID").Forbidden("cannot be changed once it is set")
	}
}

func validateTaints(list *check.Field, taints []corev1.Taint) {
	var seen check.Seen[corev1.Taint]
	for i, taint := range taints {
		f := list.Index(i)
		f.Child("key").Is(taint.Key, check.LabelKey)
		f.Child("value").Is(taint.Value, check.LabelValue)
		check.RequiredOneOf(f.Child("effect"), taint.Effect, podspec.TaintEffects...)
		if seen.Again(corev1.Taint{Key: taint.Key, Effect: taint.Effect}) {
			f.Duplicate(taint.ToString())
		}
	}
}

func validateNodeStatus(root *check.Field, node, _ *corev1.Node) {
	status := root.Child("status")
	for name, quantity := range node.Status.Capacity {
		status.Child("capacity").Child(string(name)).NotNegative(quantity)
	}
	for name, quantity := range node.Status.Allocatable {
		status.Child("allocatable").Child(string(name)).NotNegative(quantity)
	}
	var seen check.Seen[corev1.NodeAddress]
	for i, address := range node.Status.Addresses {
		if seen.Again(address) {
			status.Child("addresses").Index(i).Duplicate(address)
		}
	}
}

func nodeState(node *corev1.Node) string {
	state := "Unknown"
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			state = "NotReady"
			if condition.Status == corev1.ConditionTrue {
				state = "Ready"
			}
		}
	}
	if node.Spec.Unschedulable {
		state += ",SchedulingDisabled"
	}
	return state
}

func nodeRoles(node *corev1.Node) string {
	var roles []string
	for key, value := range node.Labels {
		if role, found := strings.CutPrefix(key, "node-role.kubernetes.io/"); found {
			roles = append(roles, role)
		} else if key == "kubernetes.io/role" && value != "" {
			roles = append(roles, value)
		}
	}
	slices.Sort(roles)
	return cmp.Or(commas(slices.Compact(roles)), none)
}

func nodeAddressColumn(name string, wanted corev1.NodeAddressType) Column[*corev1.Node] {
	return wide(text(name, "The node's first address of type "+string(wanted)+".", func(node *corev1.Node) string {
		for _, address := range node.Status.Addresses {
			if address.Type == wanted {
				return address.Address
			}
		}
		return none
	}))
}

func nodeInfoColumn(name, description string, read func(*corev1.NodeSystemInfo) string) Column[*corev1.Node] {
	return wide(text(name, description, func(node *corev1.Node) string { return cmp.Or(read(&node.Status.NodeInfo), unknown) }))
}

// keepNodelet stops an update that leaves out the annotation from cutting a node off from its nodelet.
func keepNodelet(node, old *corev1.Node) {
	if old != nil && node.Annotations[api.AnnotationNodelet] == "" && old.Annotations[api.AnnotationNodelet] != "" {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationNodelet, old.Annotations[api.AnnotationNodelet])
	}
}

package nodelet

import (
	"bytes"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/version"
)

// node is one hosted node.
type node struct {
	name string
	// podRange is the range that the Node has or last had, or else the one to ask for.
	podRange netip.Prefix
	// object is the Node as last seen. It stays when the Node is deleted; exists does not.
	object *corev1.Node
	exists bool
	// foreign is set while the Node names another nodelet, whose pods must not run here too.
	foreign bool
	// registered is set once it has been seen Ready under this process.
	registered bool

	pods map[*pod]struct{}
	// requested is what the admitted pods that have not stopped ask for.
	requested corev1.ResourceList
}

// ready reports whether the cluster takes the node for Ready.
func (n *node) ready() bool {
	return n.object != nil && slices.ContainsFunc(n.object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// usable reports whether new pods can be admitted and given addresses.
func (n *node) usable() bool {
	return n.exists && !n.foreign && n.object.Spec.PodCIDR != "" && len(n.object.Status.Addresses) > 0
}

func (n *Nodelet) syncAllNodes() {
	for _, name := range n.config.Nodes {
		n.nodeQueue.Add(api.Key{Name: name})
	}
}

func (n *Nodelet) nodeChanged(old, obj *corev1.Node) {
	name := either(old, obj).Name
	node := n.nodes[name]
	wasReady, wasUsable := node.ready(), node.usable()
	if node.exists = obj != nil; node.exists {
		node.object, node.foreign = obj, obj.Annotations[api.AnnotationNodelet] != n.config.Process.Name
		if prefix, err := netip.ParsePrefix(obj.Spec.PodCIDR); err == nil {
			node.podRange = prefix
		}
	}
	n.nodeQueue.Add(api.Key{Name: name})
	if node.ready() != wasReady || node.usable() != wasUsable {
		for p := range node.pods {
			n.podQueue.Add(p.key)
		}
	}
}

func either[T any](old, obj *T) *T {
	if obj == nil {
		return old
	}
	return obj
}

// syncNode registers a node, and puts right what the cluster wrongly believes about it.
func (n *Nodelet) syncNode(pass *controller.Pass) {
	node, machine := n.nodes[pass.Key.Name], n.runtime.Machine(pass.Key.Name)
	if !node.exists {
		configured := n.config.Cluster.Node(node.name)
		fresh := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.name, Labels: configured.Labels},
			Spec:       corev1.NodeSpec{Taints: configured.Taints},
		}
		n.claim(node, fresh)
		fresh.Status = nodeStatus(fresh, machine, pass.Now)
		n.register(pass, node, client.Create(api.Nodes, fresh))
		return
	}

	have := node.object
	if node.foreign {
		slog.Error("a Node of this name exists and is not this nodelet's: delete it, or annotate it", "node", node.name,
			"has", have.Annotations[api.AnnotationNodelet], "needs", api.AnnotationNodelet+"="+n.config.Process.Name)
	} else if have.Spec.PodCIDR == "" || have.Annotations[api.AnnotationNodeletAddress] != n.config.Address {
		claimed := have.DeepCopy()
		n.claim(node, claimed)
		n.register(pass, node, client.Update(api.Nodes, claimed))
	} else if status := nodeStatus(have, machine, pass.Now); !sameEncoding(&status, &have.Status) {
		for i := range status.Conditions {
			status.Conditions[i].LastHeartbeatTime = metav1.NewTime(pass.Now)
		}
		pass.Write(client.UpdateStatus(api.Nodes, &corev1.Node{ObjectMeta: client.Identity(have), Status: status})).Actor = source
	} else if node.ready() && !node.registered {
		node.registered = true
		if n.unregistered.Add(-1) == 0 {
			slog.Info("nodes are ready", "count", len(n.nodes))
		}
	}
}

// claim marks obj as this nodelet's. It leaves users' labels and taints alone.
func (n *Nodelet) claim(node *node, obj *corev1.Node) {
	if obj.Spec.PodCIDR == "" {
		obj.Spec.PodCIDR = node.podRange.String()
		labels := n.config.Cluster.Node(node.name).Labels
		maps.Copy(labels, obj.Labels)
		obj.Labels = labels
	}
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, api.AnnotationNodelet, n.config.Process.Name)
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, api.AnnotationNodeletAddress, n.config.Address)
}

// nodeStatus returns the status that a node should have. Resources and conditions that
// others have added to it stay.
func nodeStatus(have *corev1.Node, machine *lifecycle.Machine, now time.Time) corev1.NodeStatus {
	status := have.Status
	status.Capacity = corev1.ResourceList{}
	maps.Copy(status.Capacity, have.Status.Capacity)
	maps.Copy(status.Capacity, machine.Capacity)
	status.Allocatable, status.Images, status.NodeInfo = status.Capacity, machine.Images, machine.Info
	status.NodeInfo.KubeletVersion = version.Kubernetes

	ip := machine.IP
	if prefix, err := netip.ParsePrefix(have.Spec.PodCIDR); ip == "" && err == nil {
		ip = prefix.Addr().Next().String()
	}
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}, {Type: corev1.NodeHostName, Address: have.Name}}
	for _, address := range have.Status.Addresses {
		if address.Type != corev1.NodeInternalIP && address.Type != corev1.NodeHostName {
			status.Addresses = append(status.Addresses, address)
		}
	}

	status.Conditions = slices.Clone(status.Conditions)
	for _, want := range nodeConditions(machine) {
		want.LastHeartbeatTime, want.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
		i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type })
		if i < 0 {
			status.Conditions = append(status.Conditions, want)
			continue
		}
		if was := status.Conditions[i]; was.Status == want.Status {
			want.LastHeartbeatTime, want.LastTransitionTime = was.LastHeartbeatTime, was.LastTransitionTime
		}
		status.Conditions[i] = want
	}
	return status
}

func nodeConditions(machine *lifecycle.Machine) []corev1.NodeCondition {
	memory := corev1.NodeCondition{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "the node has enough memory"}
	if machine.MemoryPressure {
		memory.Status, memory.Reason, memory.Message = corev1.ConditionTrue, "KubeletHasInsufficientMemory", "the node is short of memory"
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "the nodelet is running pods"}
	if machine.Down != "" {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "KubeletNotReady", machine.Down
	}
	return []corev1.NodeCondition{
		memory,
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "the nodelet does not watch the disk"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "the nodelet does not count processes"},
		ready,
	}
}

type marshaler interface{ Marshal() ([]byte, error) }

// sameEncoding reports whether two statuses would be stored alike. It needs no
// reflection, and like the store it sees times to the second.
func sameEncoding(a, b marshaler) bool {
	left, _ := a.Marshal()
	right, _ := b.Marshal()
	return bytes.Equal(left, right)
}

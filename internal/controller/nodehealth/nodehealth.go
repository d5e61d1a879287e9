// Package nodehealth notices nodes that fail, and moves their pods away.
//
// A silent node goes through these steps. Each follows from what is stored, so a new
// leader picks up wherever the last one stopped.
//
//  1. Its conditions turn Unknown (monitor.go decides when).
//  2. It is tainted, and its pods are marked not ready, which takes them out of Services.
//  3. Each pod is deleted when its toleration of the taint ends (eviction.go).
//
// The deletion is an ordinary one, which only the pod's nodelet can finish. So a
// Deployment replaces the pod at once, but a StatefulSet's keeps its name taken for as
// long as it may still be running. Only a nodelet ever calls its node Ready again.
package nodehealth

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const actor = "node-controller"

var leaderLease = api.Key{Namespace: metav1.NamespaceSystem, Name: string(api.RoleControllerManager)}

type health struct {
	timings   timings.Profile
	nodes     client.Table[*corev1.Node]
	leases    client.Table[*coordinationv1.Lease]
	byNodelet client.Index[string, *corev1.Node]
	pods      owned.NodePods
	// nodeQueue's keys are nodes, and leaseQueue's the Leases of silent nodelets.
	nodeQueue, leaseQueue *controller.Queue

	// These belong to one tenure.
	monitor *monitor
	// unknown holds the nodes whose Ready condition is Unknown.
	unknown map[string]bool
}

// Register adds the controllers of node health and of eviction by taint.
func Register(r *controller.Runner, profile timings.Profile) {
	h := &health{timings: profile, nodes: client.Watch(r.Cache, api.Nodes), leases: client.Watch(r.Cache, api.Leases), pods: owned.PodsByNode(r)}
	h.byNodelet = client.IndexBy(h.nodes, nodeletOf)
	h.nodeQueue, h.leaseQueue = r.Add(actor, h.reconcile), r.Add("node-lease-controller", h.collectLease)
	r.OnStart(func(context.Context) { h.monitor, h.unknown = newMonitor(profile), map[string]bool{} })
	controller.On(h.nodeQueue, h.leases, h.leaseChanged)
	controller.On(h.nodeQueue, h.nodes, h.nodeChanged)
	controller.On(h.nodeQueue, client.Watch(r.Cache, api.Pods), func(_, pod *corev1.Pod) {
		if pod != nil && h.unknown[pod.Spec.NodeName] && podfacts.Ready(pod) {
			h.nodeQueue.Add(api.Key{Name: pod.Spec.NodeName})
		}
	})
	registerEviction(r, h)
}

// nodeletOf names the Lease that is a node's heartbeat.
func nodeletOf(node *corev1.Node) string {
	return cmp.Or(node.Annotations[api.AnnotationNodelet], node.Name)
}

func (h *health) leaseChanged(_, lease *coordinationv1.Lease) {
	switch {
	case lease == nil:
	case lease.Namespace == corev1.NamespaceNodeLease:
		h.monitor.heard(lease.Name)
	case api.KeyOf(lease) == leaderLease:
		// A heartbeat that came with this renewal is heard before any of these passes runs.
		for _, nodelet := range h.monitor.renewed(time.Now()) {
			h.lookAtLease(nodelet)
			for node := range h.byNodelet.Get(nodelet) {
				h.nodeQueue.Add(api.KeyOf(node))
			}
		}
	}
}

func (h *health) lookAtLease(nodelet string) {
	h.leaseQueue.Add(api.Key{Namespace: corev1.NamespaceNodeLease, Name: nodelet})
}

func (h *health) nodeChanged(old, node *corev1.Node) {
	if node == nil {
		delete(h.unknown, old.Name)
		h.lookAtLease(nodeletOf(old))
		return
	}
	h.monitor.expect(nodeletOf(node))
	if nodefacts.Status(node, corev1.NodeReady) == corev1.ConditionUnknown {
		h.unknown[node.Name] = true
	} else {
		delete(h.unknown, node.Name)
		if old == nil || reported(old, node) {
			h.monitor.heard(nodeletOf(node))
		}
	}
	h.nodeQueue.Add(api.KeyOf(node))
}

// reported tells whether a change to a node was a report of its health, which shows life as a heartbeat does.
func reported(old, node *corev1.Node) bool {
	was, is := nodefacts.Condition(old, corev1.NodeReady), nodefacts.Condition(node, corev1.NodeReady)
	return is != nil && (was == nil || was.Status != is.Status || !was.LastHeartbeatTime.Equal(&is.LastHeartbeatTime))
}

func (h *health) reconcile(pass *controller.Pass) {
	node := h.nodes.Get(pass.Key)
	if node == nil {
		return
	}
	if h.monitor.silent(nodeletOf(node)) {
		if conditions, changed := unknownConditions(node, pass.Now); changed {
			h.markUnknown(pass, node, conditions)
			return
		}
	}

	taints, withheld := planTaints(node, pass.Now, h.monitor.sure(pass.Now))
	if withheld {
		pass.RevisitAt(pass.Now.Add(h.timings.NodeHeartbeat))
	}
	if !slices.EqualFunc(taints, node.Spec.Taints, sameTaint) {
		tainted := *node
		tainted.Spec.Taints = taints
		pass.Write(client.Update(api.Nodes, &tainted))
	}
	// A node that calls itself not ready still has a nodelet to speak for its pods.
	if h.unknown[node.Name] {
		h.markPodsNotReady(pass, node)
	}
}

func (h *health) markUnknown(pass *controller.Pass, node *corev1.Node, conditions []corev1.NodeCondition) {
	marked := &corev1.Node{ObjectMeta: client.Identity(node), Status: node.Status}
	marked.Status.Conditions = conditions
	message := fmt.Sprintf("Node %s status is now: NodeNotReady", node.Name)
	pass.Write(client.UpdateStatus(api.Nodes, marked), client.Normal(api.Nodes.Resource, node, "NodeNotReady", message))
	slog.Warn("node is silent", "node", node.Name, "nodelet", nodeletOf(node))
}

// markPodsNotReady runs on every pass over an Unknown node, not only on the one that
// made it so. TestSuccessorMarksPodsNotReady guards that.
func (h *health) markPodsNotReady(pass *controller.Pass, node *corev1.Node) {
	for pod := range h.pods.Get(node.Name) {
		if !podfacts.Ready(pod) {
			continue
		}
		status := pod.Status
		podfacts.SetCondition(&status, corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation,
			Reason: "NodeNotReady", Message: "Nothing is known of the pod while its node is silent.",
		}, pass.Now)
		pass.Write(owned.SetPodStatus(pod, status), client.Warning(api.Pods.Resource, pod, "NodeNotReady", "Node is not ready"))
	}
}

// collectLease deletes the Lease of a silent nodelet that has no nodes left.
func (h *health) collectLease(pass *controller.Pass) {
	nodelet := pass.Key.Name
	if h.byNodelet.Len(nodelet) > 0 || !h.monitor.silent(nodelet) {
		return
	}
	if lease := h.leases.Get(pass.Key); lease != nil {
		pass.Write(client.Delete(api.Leases.Name, lease, nil))
		pass.RevisitAt(pass.Now.Add(h.timings.NodeHeartbeat))
		return
	}
	h.monitor.forget(nodelet)
}

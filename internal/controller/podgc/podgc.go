// Package podgc removes the pods that no nodelet and no owner ever will.
//
// Removing a bound pod without its nodelet's word frees its name, and a StatefulSet
// then starts that identity elsewhere. So it is done only when the node is known to
// be gone: its Node was deleted, or bears the out-of-service taint. Silence alone is
// never enough. TestStatefulPodWaitsUntilItsNodeIsGone guards this.
package podgc

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const actor = "pod-garbage-collector"

// DefaultFinishedLimit is how many finished pods a cluster keeps, unless told otherwise.
const DefaultFinishedLimit = 12_500

type collector struct {
	nodes  client.Table[*corev1.Node]
	pods   client.Table[*corev1.Pod]
	byNode owned.NodePods
	// finished has one group: the finished pods that have not been deleted.
	finished      client.Index[bool, *corev1.Pod]
	finishedLimit int
	// quarantine is how long a Node must stay away: a nodelet that lives registers it again.
	quarantine time.Duration

	nodeQueue, unboundQueue, finishedQueue *controller.Queue

	// missingSince holds the nodes that have pods but no Node. It belongs to one tenure.
	missingSince map[string]time.Time
}

// Register adds the collector. Past finishedLimit, the oldest finished pods are deleted;
// if it is not positive, all are kept.
func Register(r *controller.Runner, profile timings.Profile, finishedLimit int) {
	c := &collector{
		nodes: client.Watch(r.Cache, api.Nodes), pods: client.Watch(r.Cache, api.Pods), byNode: owned.PodsByNode(r),
		finishedLimit: finishedLimit, quarantine: profile.NodeSilence,
	}
	c.finished = client.IndexBy(c.pods, func(pod *corev1.Pod) bool { return podfacts.Finished(pod) && pod.DeletionTimestamp == nil })
	c.nodeQueue, c.unboundQueue, c.finishedQueue = r.Add(actor, c.collectOnNode), r.Add(actor, c.collectUnbound), r.Add(actor, c.collectFinished)
	r.OnStart(func(context.Context) { c.missingSince = map[string]time.Time{} })
	controller.On(c.nodeQueue, c.pods, c.podChanged)
	controller.On(c.nodeQueue, c.nodes, func(old, node *corev1.Node) {
		if node != nil {
			delete(c.missingSince, node.Name)
		}
		if node == nil || outOfService(node) {
			c.nodeQueue.Add(api.KeyOf(cmp.Or(node, old)))
		}
	})
}

func (c *collector) podChanged(old, pod *corev1.Pod) {
	if pod == nil {
		return
	}
	switch where := (api.Key{Name: pod.Spec.NodeName}); {
	case where.Name == "":
		if pod.DeletionTimestamp != nil {
			c.unboundQueue.Add(api.KeyOf(pod))
		}
	case old == nil || old.Spec.NodeName == "" || !podfacts.Active(pod):
		if node := c.nodes.Get(where); node == nil || outOfService(node) {
			c.nodeQueue.Add(where)
		}
	}
	if podfacts.Finished(pod) && c.tooManyFinished() {
		c.finishedQueue.Add(api.Key{})
	}
}

// outOfService reports whether an administrator has declared a failed node to be switched off.
func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }) && !nodefacts.Ready(node)
}

func (c *collector) collectOnNode(pass *controller.Pass) {
	name := pass.Key.Name
	switch node := c.nodes.Get(pass.Key); {
	case c.byNode.Len(name) == 0:
		delete(c.missingSince, name)
	case node == nil:
		c.missingSince[name] = cmp.Or(c.missingSince[name], pass.Now)
		if end := c.missingSince[name].Add(c.quarantine); pass.Now.Before(end) {
			pass.RevisitAt(end)
			return
		}
		for pod := range c.byNode.Get(name) {
			remove(pass, pod, "The pod's node no longer exists.")
		}
	case outOfService(node):
		for pod := range c.byNode.Get(name) {
			if pod.DeletionTimestamp != nil {
				remove(pass, pod, "The pod's node is out of service.")
			}
		}
	}
}

// collectUnbound ends a deleted pod that never had a node. A finalizer holds it, and may be waiting for that.
func (c *collector) collectUnbound(pass *controller.Pass) {
	if pod := c.pods.Get(pass.Key); pod != nil && pod.Spec.NodeName == "" && pod.DeletionTimestamp != nil {
		remove(pass, pod, "")
	}
}

// remove takes a pod one step toward its end: first it fails, so that its owner can
// count it, and then it is deleted with no grace. disruption, if any, says why.
func remove(pass *controller.Pass, pod *corev1.Pod, disruption string) {
	switch {
	case !podfacts.Finished(pod):
		status := pod.Status
		status.Phase = corev1.PodFailed
		if disruption != "" {
			podfacts.SetCondition(&status, corev1.PodCondition{
				Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, ObservedGeneration: pod.Generation,
				Reason: "DeletionByPodGC", Message: disruption,
			}, pass.Now)
		}
		pass.Write(owned.SetPodStatus(pod, status))
	case pod.DeletionTimestamp == nil || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0:
		pass.Write(client.Delete(api.Pods.Name, pod, metav1.NewDeleteOptions(0)))
	}
}

func (c *collector) tooManyFinished() bool {
	return c.finishedLimit > 0 && c.finished.Len(true) > c.finishedLimit
}

func (c *collector) collectFinished(pass *controller.Pass) {
	if !c.tooManyFinished() {
		return
	}
	for _, pod := range surplus(slices.Collect(c.finished.Get(true)), c.finishedLimit) {
		pass.Write(client.Delete(api.Pods.Name, pod, nil))
	}
	pass.Rest = time.Second // or else each pod that finishes would sort them all again
}

// surplus returns the finished pods to delete so that limit remain: evicted ones first, then the oldest.
func surplus(finished []*corev1.Pod, limit int) []*corev1.Pod {
	worth := func(pod *corev1.Pod) int {
		if pod.Status.Reason == "Evicted" {
			return 0
		}
		return 1
	}
	slices.SortFunc(finished, func(a, b *corev1.Pod) int {
		return cmp.Or(worth(a)-worth(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return finished[:max(0, len(finished)-limit)]
}

package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/timeline"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const keptEvents, longestMessage = 40, 500

// world is the little that a page shows of the store's objects. Keys are NAMESPACE/NAME.
type world struct {
	leases table[lease]
	nodes  table[node]
	pods   table[pod]
	events table[event]
	sample table[sample]
	// census counts rows of pods and nodes.
	census census
	// wholeNodes and wholePods are unset while only a part of a snapshot or digest has been applied.
	wholeNodes, wholePods bool
	// skimmed is reused for every pod, which spares the garbage collector.
	skimmed corev1.Pod
}

type lease struct {
	Holder   string        `json:"holder"`
	Term     uint64        `json:"term"`
	Acquired timeline.Time `json:"acquired"`
	Renewed  timeline.Time `json:"renewed"`
}

type node struct {
	Ready    bool   `json:"ready"`
	Cordoned bool   `json:"cordoned,omitempty"`
	Zone     string `json:"zone,omitempty"`
}

type event struct {
	At      timeline.Time `json:"at"`
	Warning bool          `json:"warning,omitempty"`
	Object  string        `json:"object"`
	Reason  string        `json:"reason"`
	Message string        `json:"message"`
}

type sample struct {
	Replicas int32 `json:"replicas"`
	Ready    int32 `json:"ready"`
}

func (w *world) forget(v *viewer) {
	w.leases.forget(v)
	w.nodes.forget(v)
	w.pods.forget(v)
	w.events.forget(v)
	w.sample.forget(v)
}

// clearNodes and clearWorkloads prepare for a new snapshot. Leases are only ever replaced.
func (w *world) clearNodes() {
	w.nodes.clear()
	w.census.failedNodes, w.wholeNodes = 0, false
}

func (w *world) clearWorkloads() {
	w.pods.clear()
	w.events.clear()
	w.sample.clear()
	w.census.readyPods, w.census.activePods = 0, 0
}

func (w *world) apply(change *skiffv1.Change) {
	key := api.Key{Namespace: change.Namespace, Name: change.Name}.String()
	switch change.Resource {
	case api.Pods.Name:
		var row *pod
		if change.Type != skiffv1.Change_TYPE_DELETED && skimPod(change.Body, &w.skimmed) == nil {
			row = podRow(&w.skimmed)
		}
		w.countPod(key, -1)
		w.pods.put(key, row)
		w.countPod(key, 1)
	case api.Nodes.Name:
		w.countNode(key, -1)
		w.nodes.put(key, rowOf(change, nodeRow))
		w.countNode(key, 1)
	case api.Leases.Name:
		w.leases.put(key, rowOf(change, leaseRow))
	case api.Deployments.Name:
		w.sample.put(change.Name, rowOf(change, func(d *appsv1.Deployment) sample {
			return sample{ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas}
		}))
	case api.Events.Name:
		if w.events.put(key, rowOf(change, eventRow)); len(w.events.rows) > keptEvents {
			rows := w.events.rows
			w.events.put(slices.MinFunc(slices.Collect(maps.Keys(rows)), func(a, b string) int { return cmp.Compare(rows[a].At, rows[b].At) }), nil)
		}
	}
}

func (w *world) countNode(key string, sign int) {
	if n, exists := w.nodes.rows[key]; exists && !n.Ready {
		w.census.failedNodes += sign
	}
}

func (w *world) countPod(key string, sign int) {
	switch w.pods.rows[key][2] {
	case podReady:
		w.census.readyPods += sign
		fallthrough
	case podStarting, podFailing:
		w.census.activePods += sign
	}
}

// rowOf returns nil for an object that is gone.
func rowOf[S, Row any, T interface {
	*S
	api.Object
}](change *skiffv1.Change, view func(T) Row) *Row {
	obj := T(new(S))
	if change.Type == skiffv1.Change_TYPE_DELETED || obj.Unmarshal(change.Body) != nil {
		return nil
	}
	return new(view(obj))
}

func nodeRow(n *corev1.Node) node {
	ready := slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return node{Ready: ready, Cordoned: n.Spec.Unschedulable, Zone: n.Labels[corev1.LabelTopologyZone]}
}

func leaseRow(l *coordinationv1.Lease) lease {
	at := func(t *metav1.MicroTime) timeline.Time {
		return timeline.At(ptr.Deref(t, metav1.NewMicroTime(time.Unix(0, 0))).Time)
	}
	return lease{
		Holder: ptr.Deref(l.Spec.HolderIdentity, ""), Term: uint64(ptr.Deref(l.Spec.LeaseTransitions, 0)) + 1,
		Acquired: at(l.Spec.AcquireTime), Renewed: at(l.Spec.RenewTime),
	}
}

func eventRow(e *corev1.Event) event {
	return event{
		At: max(timeline.At(e.LastTimestamp.Time), timeline.At(e.CreationTimestamp.Time)), Warning: e.Type == corev1.EventTypeWarning,
		Object: e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name, Reason: e.Reason, Message: e.Message[:min(len(e.Message), longestMessage)],
	}
}

package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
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
	// readyPods and activePods count rows of pods.
	readyPods, activePods int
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

// pod is its node, its owner as KIND/NAME, and its state. An array is short in JSON.
type pod [3]string

// The states of a pod.
const podReady, podStarting, podFailing, podTerminating, podDone = "r", "s", "f", "t", "d"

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

// clearWorkloads prepares for a new snapshot. Leases are only ever replaced.
func (w *world) clearWorkloads() {
	w.nodes.clear()
	w.pods.clear()
	w.events.clear()
	w.sample.clear()
	w.readyPods, w.activePods = 0, 0
}

func (w *world) apply(change *skiffv1.Change) {
	key := api.Key{Namespace: change.Namespace, Name: change.Name}.String()
	switch change.Resource {
	case api.Pods.Name:
		w.count(w.pods.rows[key], -1)
		row := rowOf(change, podRow)
		if row != nil && *row == (pod{}) {
			row = nil
		}
		w.pods.put(key, row)
		w.count(w.pods.rows[key], 1)
	case api.Nodes.Name:
		w.nodes.put(key, rowOf(change, nodeRow))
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

func (w *world) count(p pod, sign int) {
	switch p[2] {
	case podReady:
		w.readyPods += sign
		fallthrough
	case podStarting, podFailing:
		w.activePods += sign
	}
}

func (w *world) census() census {
	c := census{readyPods: w.readyPods, activePods: w.activePods}
	for _, n := range w.nodes.rows {
		if !n.Ready {
			c.failedNodes++
		}
	}
	return c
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

// podRow is empty for the mirror of a control-plane process, which has a row of its own.
func podRow(p *corev1.Pod) pod {
	if _, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]; mirror && p.Spec.NodeName == "" {
		return pod{}
	}
	owner, state := "", podStarting
	if ref := metav1.GetControllerOfNoCopy(p); ref != nil {
		owner = ref.Kind + "/" + ref.Name
	}
	switch {
	case p.DeletionTimestamp != nil:
		state = podTerminating
	case p.Status.Phase == corev1.PodSucceeded:
		state = podDone
	case podfacts.Ready(p):
		state = podReady
	case p.Status.Phase == corev1.PodFailed || slices.ContainsFunc(slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses), failing):
		state = podFailing
	}
	return pod{unique.Make(p.Spec.NodeName).Value(), unique.Make(owner).Value(), state}
}

func failing(container corev1.ContainerStatus) bool {
	if ended := container.State.Terminated; ended != nil {
		return ended.ExitCode != 0
	}
	waiting := container.State.Waiting
	return waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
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

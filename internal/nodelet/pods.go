package nodelet

import (
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/nodelet/journal"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// strayGrace is how long a pod gets to stop that the cluster no longer has. It is short
// because the pod's name and room may already be another's.
const strayGrace = 2 * time.Second

// pod is one pod of a hosted node.
type pod struct {
	lifecycle.Pod
	sandbox lifecycle.Sandbox
	node    *node
	// key is its place in the queues. It holds the UID, since a name can be taken again.
	key api.Key

	// counted is set while the node's tally includes it.
	counted bool
	// gone is set once the cluster no longer has it.
	gone bool
	// reported is the version at which its status is known to be right, or zero.
	reported api.Version
	// advances counts the passes that may have changed it.
	advances int
	// journalled is set while the journal has it running.
	journalled bool
}

// podChanged runs for all of a batch of changes before any pass does. So after a restart,
// every running pod has its address and its room again before a new pod gets either.
func (n *Nodelet) podChanged(old, obj *corev1.Pod) {
	if _, mirror := either(old, obj).Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return
	}
	switch p := n.pods[either(old, obj).UID]; {
	case obj == nil:
		if p != nil {
			n.abandon(p)
		}
	case p == nil:
		n.podQueue.Add(n.open(obj).key)
	case api.VersionOf(obj) == p.reported:
		p.Object = obj // the echo of our own report
	default:
		p.Update(obj)
		if podfacts.Finished(obj) {
			p.node.uncount(p)
		}
		n.podQueue.Add(p.key)
	}
}

func (n *Nodelet) open(obj *corev1.Pod) *pod {
	p := &pod{Pod: lifecycle.Recall(obj), node: n.nodes[obj.Spec.NodeName], key: api.Key{Name: string(obj.UID)}}
	p.Later = func(change func(time.Time)) {
		n.runner.Post(n.ctx, func() {
			change(time.Now())
			n.podQueue.Add(p.key)
		})
	}
	p.Node = p.node.object
	p.sandbox = n.runtime.Open(&p.Pod, time.Now())
	n.noteSandbox(p, journal.Found)
	if p.node.pods == nil {
		p.node.pods = map[*pod]struct{}{}
	}
	n.pods[obj.UID], p.node.pods[p] = p, struct{}{}
	if !p.StartedAt.IsZero() && !podfacts.Finished(obj) {
		p.node.count(p, requestsOf(obj))
	}
	return p
}

// adoptStrays stops what the runtime still runs for pods that were deleted while no nodelet watched.
func (n *Nodelet) adoptStrays() {
	strays := map[types.UID]*corev1.Pod{}
	for _, survivor := range n.runtime.Survivors() {
		strays[survivor.UID] = survivor
	}
	for obj := range n.table.All() {
		delete(strays, obj.UID)
	}
	for _, stray := range strays {
		n.abandon(n.open(stray))
	}
}

func (n *Nodelet) abandon(p *pod) {
	p.gone = true
	p.node.uncount(p)
	if p.Stopped() {
		n.forget(p)
		return
	}
	name := api.KeyOf(p.Object)
	slog.Debug("stopping a pod that the cluster no longer has", "pod", name, "uid", p.Object.UID)
	p.End(time.Now().Add(strayGrace), "", "")
	n.leaving[name] = append(n.leaving[name], p)
	n.podQueue.Add(p.key)
}

func (n *Nodelet) forget(p *pod) {
	p.sandbox.Close()
	delete(n.pods, p.Object.UID)
	delete(p.node.pods, p)
	name := api.KeyOf(p.Object)
	if leaving, found := n.leaving[name]; found {
		if n.leaving[name] = slices.DeleteFunc(leaving, func(other *pod) bool { return other == p }); len(n.leaving[name]) == 0 {
			delete(n.leaving, name)
		}
		if successor := n.table.Get(name); successor != nil {
			n.podQueue.Add(api.Key{Name: string(successor.UID)})
		}
	}
}

// syncPod advances a pod. It writes nothing, and so never waits for the control plane.
func (n *Nodelet) syncPod(pass *controller.Pass) {
	p := n.pods[types.UID(pass.Key.Name)]
	if p == nil {
		return
	}
	p.Node = p.node.object
	if wanted := !p.gone && p.Ending == nil && podfacts.Active(p.Object); wanted {
		// A pod waits for its node to be registered, and for the last bearer of its name to stop.
		if p.Node == nil || p.node.foreign && p.advances == 0 || p.StartedAt.IsZero() && (!p.node.usable() || len(n.leaving[api.KeyOf(p.Object)]) > 0) {
			return
		}
		if p.StartedAt.IsZero() {
			p.node.admit(p, n.runtime.Machine(p.node.name), pass.Now)
		}
	}
	pass.Revisit = p.Advance(p.sandbox, pass.Now, n.backoff)
	n.noteSandbox(p, journal.Started)
	p.advances++
	p.reported = 0
	pass.Events = p.takeEvents()
	if p.Stopped() {
		p.node.uncount(p)
	}
	if !p.gone {
		n.reporting.Add(p.key)
	} else if p.Stopped() {
		n.forget(p)
	}
}

func (p *pod) takeEvents() []client.Event {
	events := make([]client.Event, len(p.Events))
	for i, event := range p.Events {
		events[i] = client.Normal(api.Pods.Resource, p.Object, event.Reason, event.Message)
		events[i].Type, events[i].Host = event.Type, p.node.name
		if c := event.Container; c != lifecycle.WholePod && p.IsInit(c) {
			events[i].FieldPath = "spec.initContainers{" + p.Spec(c).Name + "}"
		} else if c != lifecycle.WholePod {
			events[i].FieldPath = "spec.containers{" + p.Spec(c).Name + "}"
		}
	}
	p.Events = nil
	return events
}

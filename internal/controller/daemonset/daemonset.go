// Package daemonset keeps one pod of a template on each node that it selects.
package daemonset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/history"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/timings"
)

type reconciler struct {
	sets    client.Table[*appsv1.DaemonSet]
	nodes   client.Table[*corev1.Node]
	roster  *owned.Roster[*appsv1.DaemonSet, facts]
	history *history.Keeper[*appsv1.DaemonSet]
	memos   owned.Memos[memo]
	backoff timings.Backoff
}

// memo is what is remembered about one generation of a DaemonSet.
type memo struct {
	generation int64
	placement  *placement
	// failures are by node.
	failures map[string]failures
}

type failures struct {
	count int
	last  time.Time
}

// Register adds the DaemonSet controller.
func Register(r *controller.Runner, profile timings.Profile) {
	c := &reconciler{sets: client.Watch(r.Cache, api.DaemonSets), nodes: client.Watch(r.Cache, api.Nodes), backoff: profile.DaemonRetry}
	q := r.Add("daemonset-controller", c.reconcile)
	selector := func(ds *appsv1.DaemonSet) *metav1.LabelSelector { return ds.Spec.Selector }
	c.memos = owned.KeepMemos[memo](r, q, c.sets)
	c.roster = owned.NewRoster(r, q, c.sets, owned.RosterRules[*appsv1.DaemonSet, facts]{
		Selector: selector, Read: read, Order: inOrder,
	})
	c.history = history.Keep(r, q, c.sets, history.Rules[*appsv1.DaemonSet]{
		Selector:   selector,
		Template:   func(ds *appsv1.DaemonSet) *corev1.PodTemplateSpec { return &ds.Spec.Template },
		Collisions: func(ds *appsv1.DaemonSet) *int32 { return ds.Status.CollisionCount },
		HashLabel:  appsv1.DefaultDaemonSetUniqueLabelKey,
	})
	controller.On(q, c.nodes, func(old, node *corev1.Node) {
		if old != nil && node != nil && maps.Equal(old.Labels, node.Labels) && slices.EqualFunc(old.Spec.Taints, node.Spec.Taints, sameTaint) {
			return
		}
		name := cmp.Or(node, old).Name
		for ds := range c.sets.All() {
			if n := c.memos.On(ds); n.placement != nil && n.placement.update(name, node) {
				delete(n.failures, name)
				q.Add(api.KeyOf(ds))
			}
		}
	})
}

func sameTaint(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }

func (c *reconciler) reconcile(pass *controller.Pass) {
	ds := c.sets.Get(pass.Key)
	if ds == nil || ds.DeletionTimestamp != nil || !c.roster.Claim(pass, ds) {
		return
	}
	pass.Serves(ds, ds.Status.ObservedGeneration)
	past := c.history.Sync(pass, ds)
	if past.Latest == nil {
		return
	}
	n := c.memos.On(ds)
	if n.placement == nil || n.generation != ds.Generation {
		*n = memo{ds.Generation, newPlacement(&ds.Spec.Template.Spec, c.nodes.All()), map[string]failures{}}
	}
	members, probation := c.roster.Of(ds), owned.NewProbation(ds.Spec.MinReadySeconds, pass.Now)
	p := planFor(ds.Spec.UpdateStrategy, hashOf(past.Latest), probation, n.placement.sites, members)

	for _, node := range p.create[:min(len(p.create), c.roster.Allowance(ds))] {
		c.roster.Create(pass, ds, newPod(ds, hashOf(past.Latest), node))
	}
	for _, m := range owned.Batch(p.remove) {
		owned.DeletePod(pass, api.DaemonSets.Resource, ds, m.Pod)
	}
	for _, m := range p.ended {
		c.clearAway(pass, ds, n, m)
	}
	past.Prune(pass, *ds.Spec.RevisionHistoryLimit, func(revision *appsv1.ControllerRevision) bool {
		hash := hashOf(revision)
		return slices.ContainsFunc(members, func(m *member) bool { return m.Facts.hash == hash })
	})

	p.status.ObservedGeneration, p.status.Conditions = ds.Generation, ds.Status.Conditions
	if past.Collisions > 0 {
		p.status.CollisionCount = &past.Collisions
	}
	if !owned.SameStatus(&p.status, &ds.Status) {
		pass.Write(client.UpdateStatus(api.DaemonSets, &appsv1.DaemonSet{ObjectMeta: client.Identity(ds), Status: p.status}))
	}
	if at, waiting := probation.Next(); waiting {
		pass.RevisitAt(at)
	}
}

func hashOf(revision *appsv1.ControllerRevision) string {
	return revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
}

// clearAway deletes an ended pod, ever more slowly on a node that keeps ending them.
func (c *reconciler) clearAway(pass *controller.Pass, ds *appsv1.DaemonSet, n *memo, m *member) {
	earlier := n.failures[m.Facts.node]
	if pass.Now.Sub(earlier.last) > 2*c.backoff.Longest {
		earlier = failures{}
	}
	if at := earlier.last.Add(c.backoff.After(earlier.count)); at.After(pass.Now) {
		pass.RevisitAt(at)
		return
	}
	n.failures[m.Facts.node] = failures{earlier.count + 1, pass.Now}
	phase := m.Pod.Status.Phase
	step := owned.DeletePod(pass, api.DaemonSets.Resource, ds, m.Pod)
	step.Events = append(step.Events, client.Warning(api.DaemonSets.Resource, ds, string(phase)+"DaemonPod",
		fmt.Sprintf("Replacing pod %s, which is %s on node %s", m.Pod.Name, phase, m.Facts.node)))
}

// Package statefulset keeps numbered pods with stable names and claims.
//
// An identity never runs twice, because its pod always has the same name: the store
// refuses a second while the first exists. This controller never forces a deletion, so
// the first exists until its nodelet has stopped it, or its node is known to be gone.
// TestStatefulIdentityNeverRunsTwice guards this.
package statefulset

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/history"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

type reconciler struct {
	sets    client.Table[*appsv1.StatefulSet]
	roster  *owned.Roster[*appsv1.StatefulSet, facts]
	history *history.Keeper[*appsv1.StatefulSet]
	claims  *claims
}

// Register adds the StatefulSet controller.
func Register(r *controller.Runner) {
	c := &reconciler{sets: client.Watch(r.Cache, api.StatefulSets)}
	q := r.Add("statefulset-controller", c.reconcile)
	selector := func(set *appsv1.StatefulSet) *metav1.LabelSelector { return set.Spec.Selector }
	c.roster = owned.NewRoster(r, q, c.sets, owned.RosterRules[*appsv1.StatefulSet, facts]{
		Selector: selector, Fits: namedFor, Read: read,
		Order: func(a, b *facts) int { return cmp.Compare(a.ordinal, b.ordinal) },
	})
	c.history = history.Keep(r, q, c.sets, history.Rules[*appsv1.StatefulSet]{
		Selector:   selector,
		Template:   func(set *appsv1.StatefulSet) *corev1.PodTemplateSpec { return &set.Spec.Template },
		Collisions: func(set *appsv1.StatefulSet) *int32 { return set.Status.CollisionCount },
		HashLabel:  "controller.kubernetes.io/hash",
	})
	c.claims = watchClaims(r, q, c.sets)
}

func (c *reconciler) reconcile(pass *controller.Pass) {
	set := c.sets.Get(pass.Key)
	if set == nil || !c.roster.Claim(pass, set) {
		return
	}
	pass.Serves(set, set.Status.ObservedGeneration)
	past := c.history.Sync(pass, set)
	if past.Latest == nil {
		return
	}
	members, current := c.roster.Of(set), cmp.Or(past.Named(set.Status.CurrentRevision), past.Latest)
	pl := planner{&set.Spec, past.Latest.Name, owned.NewProbation(set.Spec.MinReadySeconds, pass.Now), c.roster.Allowance(set)}
	if set.DeletionTimestamp == nil {
		p := pl.plan(members)
		c.create(pass, set, p.create, current, past.Latest)
		c.remove(pass, set, p.remove)
		c.restoreClaims(pass, set, members)
		past.Prune(pass, *set.Spec.RevisionHistoryLimit, func(revision *appsv1.ControllerRevision) bool {
			return revision == current || slices.ContainsFunc(members, func(m *member) bool { return m.Facts.revision == revision.Name })
		})
	}

	status := pl.status(members, current.Name)
	status.ObservedGeneration, status.CollisionCount, status.Conditions = set.Generation, &past.Collisions, set.Status.Conditions
	if !owned.SameStatus(&status, &set.Status) {
		pass.Write(client.UpdateStatus(api.StatefulSets, &appsv1.StatefulSet{ObjectMeta: client.Identity(set), Status: status}))
	}
	if at, waiting := pl.probation.Next(); waiting {
		pass.RevisitAt(at)
	}
}

// create makes each ordinal's claims, and in a later pass its pod.
func (c *reconciler) create(pass *controller.Pass, set *appsv1.StatefulSet, missing []int, current, latest *appsv1.ControllerRevision) {
	var heldBack *corev1.PodTemplateSpec
	for _, ordinal := range missing {
		if !c.claims.provide(pass, set, ordinal) {
			continue
		}
		if current == latest || ordinal >= firstUpdated(&set.Spec) {
			c.roster.Create(pass, set, newPod(set, ordinal, latest.Name, &set.Spec.Template))
			continue
		}
		if heldBack == nil {
			var err error
			if heldBack, err = history.TemplateOf(current); err != nil {
				pass.Record(client.Warning(api.StatefulSets.Resource, set, "FailedCreate", err.Error()))
				continue
			}
		}
		c.roster.Create(pass, set, newPod(set, ordinal, current.Name, heldBack))
	}
}

func (c *reconciler) remove(pass *controller.Pass, set *appsv1.StatefulSet, doomed []*member) {
	for _, m := range owned.Batch(doomed) {
		if !c.claims.settled(set, m) {
			continue
		}
		step := owned.DeletePod(pass, api.StatefulSets.Resource, set, m.Pod)
		if m.Pod.Status.Phase == corev1.PodFailed {
			step.Events = append(step.Events, client.Warning(api.StatefulSets.Resource, set, "RecreatingFailedPod", "Replacing failed pod "+m.Pod.Name))
		}
	}
}

// restoreClaims makes again the claims that were deleted before their pods could start.
func (c *reconciler) restoreClaims(pass *controller.Pass, set *appsv1.StatefulSet, members []*member) {
	if len(set.Spec.VolumeClaimTemplates) == 0 {
		return
	}
	first, end := ordinals(&set.Spec)
	for _, m := range members {
		if f := &m.Facts; f.pending && !f.terminating && first <= f.ordinal && f.ordinal < end {
			c.claims.provide(pass, set, f.ordinal)
		}
	}
}

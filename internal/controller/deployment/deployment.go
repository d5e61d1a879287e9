// Package deployment rolls each Deployment out: it keeps one ReplicaSet for each
// template that the Deployment has had, and shifts replicas to the current one.
//
// A pass takes one step. plan.go decides the sizes, sets.go names and numbers the
// ReplicaSets, and status.go tells how far the rollout has come.
package deployment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

type reconciler struct {
	deployments client.Table[*appsv1.Deployment]
	replicaSets client.Table[*appsv1.ReplicaSet]
	sets        owned.Children[*appsv1.Deployment, *appsv1.ReplicaSet]
	pods        owned.Index[*corev1.Pod]
	lull        owned.Lull
	// refusals says why a Deployment's last try to create its ReplicaSet was refused.
	refusals map[api.Key]string
}

// Register adds the Deployment controller.
func Register(r *controller.Runner) {
	pods := client.Watch(r.Cache, api.Pods)
	c := &reconciler{
		deployments: client.Watch(r.Cache, api.Deployments), replicaSets: client.Watch(r.Cache, api.ReplicaSets),
		pods: owned.IndexOf(r, pods), lull: owned.Notes[time.Time](r), refusals: owned.Notes[string](r),
	}
	queue := r.Add("deployment-controller", c.reconcile)
	controller.For(queue, c.deployments)
	c.sets = owned.Track(r, queue, c.deployments, c.replicaSets, func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector })
	controller.On(queue, pods, func(old, pod *corev1.Pod) {
		if old != nil && pod != nil && countAlike(old, pod) {
			return
		}
		if rs, found := owned.ControllerOf(c.replicaSets, cmp.Or(pod, old)); found {
			if d, found := owned.ControllerOf(c.deployments, rs); found {
				queue.Add(api.KeyOf(d))
			}
		}
	})
}

func countAlike(a, b *corev1.Pod) bool {
	aSince, aReady := podfacts.ReadySince(a)
	bSince, bReady := podfacts.ReadySince(b)
	return aReady == bReady && aSince.Equal(bSince) && podfacts.Active(a) == podfacts.Active(b) &&
		podfacts.Finished(a) == podfacts.Finished(b) && len(a.OwnerReferences) == len(b.OwnerReferences)
}

// rollout is a Deployment with its ReplicaSets, oldest first.
type rollout struct {
	*appsv1.Deployment
	goal    goal
	sets    []*appsv1.ReplicaSet
	members []member
	// current has the Deployment's template. It is nil if no set does, and has no UID if it is yet to be created.
	current *appsv1.ReplicaSet
	// revision is the one that current has, or is getting.
	revision string
	refusal  string
}

func (c *reconciler) reconcile(pass *controller.Pass) {
	d, refusal := c.deployments.Get(pass.Key), c.refusals[pass.Key]
	delete(c.refusals, pass.Key)
	if d == nil {
		delete(c.lull, pass.Key)
		return
	}
	pass.Serves(d, d.Status.ObservedGeneration)
	sets, settled := c.sets.Claim(pass, d)
	if !settled {
		return
	}
	r := c.survey(pass, d, sets)
	if d.DeletionTimestamp == nil {
		if r.current == nil && !d.Spec.Paused {
			r.current, r.refusal = newSet(d), refusal
			if c.replicaSets.Get(api.KeyOf(r.current)) != nil {
				// Another template, or another owner, has that name. The count goes into the next hash.
				status := d.Status
				status.CollisionCount = new(ptr.Deref(status.CollisionCount, 0) + 1)
				pass.Write(client.UpdateStatus(api.Deployments, &appsv1.Deployment{ObjectMeta: owned.AnyVersion(d), Status: status}))
				return
			}
			r.sets, r.members = append(r.sets, r.current), append(r.members, member{current: true})
		}
		for i, size := range plan(r.goal, r.members) {
			c.update(pass, r, r.sets[i], size)
		}
		if len(pass.Steps) == 0 {
			r.prune(pass)
		}
	}
	c.report(pass, r)
}

func (c *reconciler) survey(pass *controller.Pass, d *appsv1.Deployment, sets []*appsv1.ReplicaSet) *rollout {
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(number(a, api.AnnotationRevision), number(b, api.AnnotationRevision)), cmp.Compare(a.Name, b.Name))
	})
	r := &rollout{Deployment: d, goal: goalOf(d), sets: sets, members: make([]member, len(sets)), revision: d.Annotations[api.AnnotationRevision]}
	current, counted := findCurrent(d, sets), 0
	for i, rs := range sets {
		m := member{
			size: *rs.Spec.Replicas, current: i == current,
			sizedFor: number(rs, api.AnnotationDesiredReplicas), sizedWithin: number(rs, api.AnnotationMaxReplicas),
		}
		minReadySeconds := rs.Spec.MinReadySeconds
		if m.current {
			r.current, minReadySeconds = rs, d.Spec.MinReadySeconds
		}
		for pod := range c.pods.Of(rs) {
			m.Add(pass, pod, minReadySeconds)
			m.lingering = m.lingering || !podfacts.Finished(pod)
			counted++
		}
		// Until a set has seen its own last change, it may still be creating pods.
		m.lingering = m.lingering || rs.Status.ObservedGeneration < rs.Generation
		r.members[i] = m
	}
	owned.Pace(pass, counted)
	return r
}

// update gives a ReplicaSet its size and annotations, with the smallest write that will do.
func (c *reconciler) update(pass *controller.Pass, r *rollout, rs *appsv1.ReplicaSet, size int32) {
	next, was := *rs, *rs.Spec.Replicas
	next.Spec.Replicas = &size
	if rs == r.current {
		next.Annotations, next.Spec.MinReadySeconds = annotateCurrent(r.Deployment, rs, r.sets), r.Spec.MinReadySeconds
		r.revision = next.Annotations[api.AnnotationRevision]
	}
	if size > 0 || was > 0 || rs.UID == "" {
		next.Annotations = annotateSize(next.Annotations, r.goal)
	}
	var step *controller.Step
	switch {
	case rs.UID == "":
		step = c.create(pass, r.Deployment, &next)
	case next.Spec.MinReadySeconds != rs.Spec.MinReadySeconds || !maps.Equal(next.Annotations, rs.Annotations):
		step = pass.Write(client.Update(api.ReplicaSets, &next))
	case size != was:
		step = pass.Write(client.Scale(api.ReplicaSets.Name, &autoscalingv1.Scale{ObjectMeta: owned.AnyVersion(rs), Spec: autoscalingv1.ScaleSpec{Replicas: size}}))
	}
	if size != was {
		direction := "up"
		if size < was {
			direction = "down"
		}
		message := fmt.Sprintf("Scaled %s replica set %s from %d to %d", direction, rs.Name, was, size)
		step.Events = append(step.Events, client.Normal(api.Deployments.Resource, r.Deployment, "ScalingReplicaSet", message))
	}
}

func (c *reconciler) create(pass *controller.Pass, d *appsv1.Deployment, rs *appsv1.ReplicaSet) *controller.Step {
	explain := func(err error) string { return fmt.Sprintf("Failed to create new replica set %q: %v", rs.Name, err) }
	step := pass.Write(client.Create(api.ReplicaSets, rs))
	step.Failure = func(err error) client.Event {
		return client.Warning(api.Deployments.Resource, d, reasonCreateError, explain(err))
	}
	step.Done = func(result client.Result) {
		if owned.Refused(result.Err) {
			c.refusals[pass.Key] = explain(result.Err)
		}
	}
	return step
}

// prune deletes the earliest revisions beyond the history limit. It spares them during
// a rollout, which may yet be undone.
func (r *rollout) prune(pass *controller.Pass) {
	limit := int(*r.Spec.RevisionHistoryLimit)
	if len(r.sets) <= limit || !r.Spec.Paused && !r.complete(r.count()) {
		return
	}
	var old []int
	for i, rs := range r.sets {
		if rs != r.current && rs.DeletionTimestamp == nil {
			old = append(old, i)
		}
	}
	slices.SortStableFunc(old, func(a, b int) int {
		return cmp.Compare(number(r.sets[a], api.AnnotationRevision), number(r.sets[b], api.AnnotationRevision))
	})
	for _, i := range old[:max(0, len(old)-limit)] {
		if m := r.members[i]; m.size == 0 && !m.lingering {
			pass.Write(client.Delete(api.ReplicaSets.Name, r.sets[i], nil)).IfVersion = api.VersionOf(r.sets[i])
		}
	}
}

// report writes the status, and with it the revision annotation.
func (c *reconciler) report(pass *controller.Pass, r *rollout) {
	status, deadline := r.status(pass.Now)
	if !deadline.IsZero() {
		pass.RevisitAt(deadline)
	}
	stale := r.renumbered() || !sameStatus(status, r.Status)
	// Whoever sees the rollout complete should find that its ReplicaSets say the same.
	final := len(pass.Steps) == 0 && r.complete(status) && r.setsHaveReported()
	if c.lull.Due(pass, stale, final) {
		d := &appsv1.Deployment{ObjectMeta: owned.AnyVersion(r), Status: status}
		if r.revision != "" {
			d.Annotations = map[string]string{api.AnnotationRevision: r.revision}
		}
		pass.Write(client.UpdateStatus(api.Deployments, d))
	}
}

func (r *rollout) setsHaveReported() bool {
	for i, rs := range r.sets {
		if m := r.members[i]; rs.Status.Replicas != m.Active || rs.Status.AvailableReplicas != m.Available {
			return false
		}
	}
	return true
}

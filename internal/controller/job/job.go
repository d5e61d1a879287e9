// Package job runs a Job's pods until enough have succeeded, or too many have failed.
//
// Counting the pods that exist would be wrong: ended pods get deleted, and their work
// would be done again. Counting in memory would not survive a failover. So each pod is
// born with a finalizer, and its end moves into the Job's status in three passes:
//
//  1. Its UID is listed in status.uncountedTerminatedPods.
//  2. Once that is stored, the pod loses its finalizer and is free to vanish.
//  3. Once that is seen, one write takes the UID off the list and raises the counter.
//
// In every state of the cluster an ended pod is in exactly one of three places: among
// the unlisted pods with the finalizer, in the list, or in the counter. Their sum is
// exact, whichever writes were lost. TestCountsStayExact and
// TestJobCountsExactlyAcrossFailovers guard this.
package job

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
	"github.com/skiff-k8s/skiff/internal/timings"
)

type reconciler struct {
	jobs    client.Table[*batchv1.Job]
	roster  *owned.Roster[*batchv1.Job, facts]
	streaks owned.Memos[streak]
	backoff timings.Backoff
}

// Register adds the Job controller, and those that clean up after it.
func Register(r *controller.Runner, profile timings.Profile) {
	c := &reconciler{jobs: client.Watch(r.Cache, api.Jobs), backoff: profile.JobRetry}
	q := r.Add("job-controller", c.reconcile)
	c.streaks = owned.KeepMemos[streak](r, q, c.jobs)
	c.roster = owned.NewRoster(r, q, c.jobs, owned.RosterRules[*batchv1.Job, facts]{
		Selector: func(job *batchv1.Job) *metav1.LabelSelector { return job.Spec.Selector },
		Read:     read,
		Order:    func(a, b *facts) int { return cmp.Compare(a.index, b.index) },
	})
	registerStrays(r, c.jobs)
	registerTTL(r, c.jobs)
}

// ours reports whether no other controller is named to run the Job.
func ours(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

// over reports whether a Job counts no more pods.
func over(job *batchv1.Job) bool { return job.DeletionTimestamp != nil || Outcome(job) != nil }

func (c *reconciler) reconcile(pass *controller.Pass) {
	job := c.jobs.Get(pass.Key)
	if job == nil || !ours(job) || over(job) || !c.roster.Claim(pass, job) {
		return
	}
	p := planner{pass.Now, c.backoff, c.streaks.On(job), c.roster.Allowance(job)}.plan(job, c.roster.Of(job))
	for _, attempt := range p.create {
		c.roster.Create(pass, job, newPod(job, attempt))
	}
	for _, m := range owned.Batch(p.track) {
		pass.Write(setTracked(m.Pod, true))
	}
	for _, m := range owned.Batch(p.untrack) {
		pass.Write(setTracked(m.Pod, false))
	}
	for _, m := range owned.Batch(p.remove) {
		owned.DeletePod(pass, api.Jobs.Resource, job, m.Pod)
	}
	for _, at := range p.revisit {
		pass.RevisitAt(at)
	}
	if !owned.SameStatus(&p.status, &job.Status) {
		updated := &batchv1.Job{ObjectMeta: client.Identity(job), Status: p.status}
		pass.Write(client.UpdateStatus(api.Jobs, updated), news(job, updated)...)
	}
}

// news tells what a change of status means to a user.
func news(job, updated *batchv1.Job) []client.Event {
	resource := api.Jobs.Resource
	was, is := holding(&job.Status, batchv1.JobSuspended) != nil, holding(&updated.Status, batchv1.JobSuspended) != nil
	switch outcome := Outcome(updated); {
	case outcome != nil && outcome.Type == batchv1.JobComplete:
		return []client.Event{client.Normal(resource, job, "Completed", "Job completed")}
	case outcome != nil:
		return []client.Event{client.Warning(resource, job, outcome.Reason, outcome.Message)}
	case is && !was:
		return []client.Event{client.Normal(resource, job, "Suspended", "Job suspended")}
	case was && !is:
		return []client.Event{client.Normal(resource, job, "Resumed", "Job resumed")}
	}
	return nil
}

// registerStrays takes the finalizer off pods that no Job will count, so that they can be deleted.
func registerStrays(r *controller.Runner, jobs client.Table[*batchv1.Job]) {
	pods := client.Watch(r.Cache, api.Pods)
	children := owned.IndexOf(r, pods)
	stray := func(pod *corev1.Pod) bool {
		if pod == nil || !tracked(pod) {
			return false
		}
		job, found := owned.ControllerOf(jobs, pod)
		return !found || ours(job) && over(job)
	}
	q := r.Add("job-tracking-controller", func(pass *controller.Pass) {
		if pod := pods.Get(pass.Key); stray(pod) {
			pass.Write(setTracked(pod, false))
		}
	})
	look := func(_, pod *corev1.Pod) {
		if stray(pod) {
			q.Add(api.KeyOf(pod))
		}
	}
	controller.On(q, pods, look)
	controller.On(q, jobs, func(old, job *batchv1.Job) {
		if job == nil || old != nil && !over(old) && over(job) {
			for pod := range children.Of(old) {
				look(nil, pod)
			}
		}
	})
}

// registerTTL deletes ended Jobs, with their pods, once ttlSecondsAfterFinished has passed.
func registerTTL(r *controller.Runner, jobs client.Table[*batchv1.Job]) {
	expires := func(job *batchv1.Job) bool {
		return job != nil && job.Spec.TTLSecondsAfterFinished != nil && job.DeletionTimestamp == nil && Outcome(job) != nil
	}
	q := r.Add("ttl-after-finished-controller", func(pass *controller.Pass) {
		job := jobs.Get(pass.Key)
		if !expires(job) {
			return
		}
		if at := afterSeconds(Outcome(job).LastTransitionTime.Time, int64(*job.Spec.TTLSecondsAfterFinished)); at.After(pass.Now) {
			pass.RevisitAt(at)
			return
		}
		write := client.Delete(api.Jobs.Name, job, &metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)})
		write.IfVersion = api.VersionOf(job) // The TTL may just have been raised.
		pass.Write(write)
	})
	controller.On(q, jobs, func(old, job *batchv1.Job) {
		if expires(job) || expires(old) {
			q.Add(api.KeyOf(cmp.Or(job, old)))
		}
	})
}

// Package cronjob creates a Job for each tick of a CronJob's schedule.
//
// A tick takes two writes: its Job, and status.lastScheduleTime. A leader can die between
// them. Were the status first, the tick would be lost. With the Job first, its name stops
// a second one, but only while it exists: once a TTL or a user deletes it, the tick looks
// due again. So the Job is born with a finalizer, and each step takes its own pass:
//
//  1. Create the Job, which cannot vanish.
//  2. Record its tick in the status.
//  3. Remove the finalizer.
//
// At every moment after the first, the cache shows that the tick has had its Job.
// TestEachTickGetsOneJob and TestCronJobFiresOnceAcrossFailovers guard this.
package cronjob

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/job"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

const (
	// unrecordedTick is the finalizer of a Job whose tick may not be in the status yet.
	unrecordedTick = "skiff.dev/unrecorded-tick"
	// longestSleep bounds how late a tick is after the wall clock jumps, as when a laptop wakes.
	longestSleep = time.Minute
)

// Register adds the CronJob controller.
func Register(r *controller.Runner) {
	cronJobs, jobs := client.Watch(r.Cache, api.CronJobs), client.Watch(r.Cache, api.Jobs)
	byCronJob := client.IndexBy(jobs, cronJobOf)
	q := r.Add("cronjob-controller", func(pass *controller.Pass) {
		reconcile(pass, cronJobs.Get(pass.Key), slices.Collect(byCronJob.Get(pass.Key)))
	})
	controller.For(q, cronJobs)
	controller.On(q, jobs, func(old, child *batchv1.Job) {
		if old != nil && child != nil && sameForCronJob(old, child) {
			return
		}
		for _, key := range [...]api.Key{cronJobOf(old), cronJobOf(child)} {
			if key != (api.Key{}) {
				q.Add(key)
			}
		}
	})
}

// cronJobOf names the CronJob that controls a Job, or that has yet to let an orphan go.
func cronJobOf(child *batchv1.Job) api.Key {
	if child == nil {
		return api.Key{}
	}
	if ref := metav1.GetControllerOfNoCopy(child); ref != nil && ref.Kind == api.CronJobs.Kind {
		return api.Key{Namespace: child.Namespace, Name: ref.Name}
	}
	if held(child) {
		return api.Key{Namespace: child.Namespace, Name: child.Name[:max(strings.LastIndexByte(child.Name, '-'), 1)]}
	}
	return api.Key{}
}

func held(child *batchv1.Job) bool { return slices.Contains(child.Finalizers, unrecordedTick) }

func sameForCronJob(a, b *batchv1.Job) bool {
	return cronJobOf(a) == cronJobOf(b) && held(a) == held(b) && (job.Outcome(a) == nil) == (job.Outcome(b) == nil)
}

// reconcile gets the Jobs that cronJobOf files under the key. cronJob may be nil.
func reconcile(pass *controller.Pass, cronJob *batchv1.CronJob, filed []*batchv1.Job) {
	live := cronJob != nil && cronJob.DeletionTimestamp == nil
	jobs := slices.DeleteFunc(slices.Clone(filed), func(child *batchv1.Job) bool { return !live || !metav1.IsControlledBy(child, cronJob) })
	if live {
		// All else waits for the status, which must outlive the Jobs that it is made from.
		if status := statusOf(cronJob, jobs); !equality.Semantic.DeepEqual(status, cronJob.Status) {
			updated := &batchv1.CronJob{ObjectMeta: client.Identity(cronJob), Status: status}
			pass.Write(client.UpdateStatus(api.CronJobs, updated), departures(cronJob, jobs)...)
			return
		}
	}
	for _, child := range filed {
		if held(child) {
			rest := slices.DeleteFunc(slices.Clone(child.Finalizers), func(name string) bool { return name == unrecordedTick })
			pass.Write(owned.SetFinalizers(api.Jobs.Name, child, rest))
		}
	}
	if !live {
		return
	}
	for _, child := range beyondHistory(&cronJob.Spec, jobs) {
		deleteJob(pass, cronJob, child)
	}
	if !ptr.Deref(cronJob.Spec.Suspend, false) {
		followSchedule(pass, cronJob, jobs)
	}
}

func followSchedule(pass *controller.Pass, cronJob *batchv1.CronJob, jobs []*batchv1.Job) {
	resource := api.CronJobs.Resource
	schedule, err := parseSchedule(&cronJob.Spec)
	if err != nil {
		pass.Record(client.Warning(resource, cronJob, "UnparseableSchedule", err.Error()))
		return
	}
	verdict, due, next := decide(cronJob, schedule, pass.Now)
	if !next.IsZero() {
		pass.RevisitAt(next)
		pass.RevisitAt(pass.Now.Add(longestSleep))
	} else if verdict == idle {
		pass.Record(client.Warning(resource, cronJob, "InvalidSchedule", fmt.Sprintf("The schedule %q names a day that never comes", cronJob.Spec.Schedule)))
	}
	switch verdict {
	case start:
		child := jobFor(cronJob, due)
		step := pass.Write(client.Create(api.Jobs, child), client.Normal(resource, cronJob, "SuccessfulCreate", "Created job "+child.Name))
		step.Failure = func(err error) client.Event {
			return client.Warning(resource, cronJob, "FailedCreate", "Error creating job: "+err.Error())
		}
	case tooLate:
		pass.Record(client.Warning(resource, cronJob, "MissSchedule", "Skipped the run of "+due.UTC().Format(time.RFC3339)+": its starting deadline has passed"))
	case forbidden:
		pass.Record(client.Normal(resource, cronJob, "JobAlreadyActive", "Waiting for the running job, as the concurrency policy is Forbid"))
	case replace:
		for _, child := range jobs {
			if running(child) && child.DeletionTimestamp == nil {
				deleteJob(pass, cronJob, child)
			}
		}
	}
}

// jobFor names a Job by its tick: in minutes since 1970, or in seconds if it falls between two.
func jobFor(cronJob *batchv1.CronJob, tick time.Time) *batchv1.Job {
	template, suffix := &cronJob.Spec.JobTemplate, tick.Unix()
	if suffix%60 == 0 {
		suffix /= 60
	}
	zone, _ := time.LoadLocation(ptr.Deref(cronJob.Spec.TimeZone, "UTC")) // The schedule was read in it.
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cronJob.Namespace, Name: cronJob.Name + "-" + strconv.FormatInt(suffix, 10),
			Labels:          maps.Clone(template.Labels),
			Annotations:     labels.Merge(template.Annotations, labels.Set{batchv1.CronJobScheduledTimestampAnnotation: tick.In(zone).Format(time.RFC3339)}),
			OwnerReferences: []metav1.OwnerReference{api.CronJobs.ControllerRef(cronJob)},
			Finalizers:      []string{unrecordedTick},
		},
		Spec: template.Spec,
	}
}

func deleteJob(pass *controller.Pass, cronJob *batchv1.CronJob, child *batchv1.Job) {
	withPods := &metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}
	pass.Write(client.Delete(api.Jobs.Name, child, withPods), client.Normal(api.CronJobs.Resource, cronJob, "SuccessfulDelete", "Deleted job "+child.Name))
}

// departures tells of the Jobs that the stored status lists as active and no longer are.
func departures(cronJob *batchv1.CronJob, jobs []*batchv1.Job) (events []client.Event) {
	tell := func(ref corev1.ObjectReference, reason, what string) {
		events = append(events, client.Normal(api.CronJobs.Resource, cronJob, reason, "Job "+ref.Name+" "+what))
	}
	for _, ref := range cronJob.Status.Active {
		at := slices.IndexFunc(jobs, func(child *batchv1.Job) bool { return child.UID == ref.UID })
		if at < 0 {
			tell(ref, "MissingJob", "was active and is gone")
		} else if outcome := job.Outcome(jobs[at]); outcome != nil {
			tell(ref, "SawCompletedJob", "ended with condition "+string(outcome.Type))
		}
	}
	return events
}

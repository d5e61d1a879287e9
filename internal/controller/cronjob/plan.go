package cronjob

import (
	"cmp"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/controller/job"
)

// statusOf returns what a CronJob's status should be, given the Jobs that it controls.
func statusOf(cronJob *batchv1.CronJob, jobs []*batchv1.Job) batchv1.CronJobStatus {
	status := cronJob.Status
	status.Active = nil
	for _, child := range jobs {
		if tick, scheduled := tickOf(child); scheduled {
			status.LastScheduleTime = later(status.LastScheduleTime, &metav1.Time{Time: tick})
		}
		if running(child) {
			status.Active = append(status.Active, corev1.ObjectReference{
				APIVersion: api.Jobs.GroupVersion().String(), Kind: api.Jobs.Kind, Namespace: child.Namespace, Name: child.Name, UID: child.UID,
			})
		}
		status.LastSuccessfulTime = later(status.LastSuccessfulTime, child.Status.CompletionTime)
	}
	slices.SortFunc(status.Active, func(a, b corev1.ObjectReference) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func later(a, b *metav1.Time) *metav1.Time {
	if a == nil || a.Before(b) {
		return b
	}
	return a
}

// tickOf returns the time for which a Job was created. One that was made by hand has none.
func tickOf(child *batchv1.Job) (tick time.Time, scheduled bool) {
	tick, err := time.Parse(time.RFC3339, child.Annotations[batchv1.CronJobScheduledTimestampAnnotation])
	return tick, err == nil
}

// running reports whether a Job counts for the concurrency policy.
func running(child *batchv1.Job) bool {
	_, scheduled := tickOf(child)
	return scheduled && job.Outcome(child) == nil
}

// verdict is what becomes of the tick that is due.
type verdict int

const (
	idle      verdict = iota // None is due.
	start                    // Create its Job.
	tooLate                  // Its starting deadline has passed.
	forbidden                // It waits for the running Job to end.
	replace                  // Delete the running Jobs first.
)

// decide judges a CronJob whose status is up to date. Of several missed ticks only the last is made up for.
func decide(cronJob *batchv1.CronJob, schedule cron.Schedule, now time.Time) (v verdict, due, next time.Time) {
	spec, busy := &cronJob.Spec, len(cronJob.Status.Active) > 0
	due, next = ticksAround(schedule, cmp.Or(cronJob.Status.LastScheduleTime, &cronJob.CreationTimestamp).Time, now)
	switch {
	case due.IsZero():
		v = idle
	case spec.StartingDeadlineSeconds != nil && now.Unix()-due.Unix() > *spec.StartingDeadlineSeconds:
		v = tooLate
	case busy && spec.ConcurrencyPolicy == batchv1.ForbidConcurrent:
		v = forbidden
	case busy && spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent:
		v = replace
	default:
		v = start
	}
	return v, due, next
}

// beyondHistory returns the oldest finished Jobs that the history limits leave no room for.
func beyondHistory(spec *batchv1.CronJobSpec, jobs []*batchv1.Job) []*batchv1.Job {
	room := map[batchv1.JobConditionType]int32{
		batchv1.JobComplete: ptr.Deref(spec.SuccessfulJobsHistoryLimit, int32(len(jobs))),
		batchv1.JobFailed:   ptr.Deref(spec.FailedJobsHistoryLimit, int32(len(jobs))),
	}
	newestFirst := slices.SortedFunc(slices.Values(jobs), func(a, b *batchv1.Job) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	return slices.DeleteFunc(newestFirst, func(child *batchv1.Job) bool {
		outcome := job.Outcome(child)
		if outcome == nil || child.DeletionTimestamp != nil {
			return true
		}
		room[outcome.Type]--
		return room[outcome.Type] >= 0
	})
}

package job

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Outcome returns a Job's Complete or Failed condition, or nil if it has not ended.
func Outcome(job *batchv1.Job) *batchv1.JobCondition {
	return holding(&job.Status, batchv1.JobComplete, batchv1.JobFailed)
}

// doomed returns the condition that says how a Job will end, once that is decided.
func doomed(status *batchv1.JobStatus) *batchv1.JobCondition {
	return holding(status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
}

func holding(status *batchv1.JobStatus, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i := range status.Conditions {
		if c := &status.Conditions[i]; c.Status == corev1.ConditionTrue && slices.Contains(kinds, c.Type) {
			return c
		}
	}
	return nil
}

// setCondition copies the list first: it is shared with the cache.
func setCondition(status *batchv1.JobStatus, c batchv1.JobCondition, now time.Time) {
	c.LastProbeTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	others := slices.DeleteFunc(slices.Clone(status.Conditions), func(old batchv1.JobCondition) bool { return old.Type == c.Type })
	status.Conditions = append(others, c)
}

func condition(kind batchv1.JobConditionType, reason, message string) *batchv1.JobCondition {
	return &batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message}
}

func suspended(spec *batchv1.JobSpec) bool { return ptr.Deref(spec.Suspend, false) }

// noteSuspension keeps the Suspended condition and the start time, which a resume resets.
func noteSuspension(spec *batchv1.JobSpec, status *batchv1.JobStatus, now time.Time) {
	switch was := holding(status, batchv1.JobSuspended) != nil; {
	case suspended(spec) && !was:
		setCondition(status, *condition(batchv1.JobSuspended, "JobSuspended", "Job suspended"), now)
	case !suspended(spec) && was:
		setCondition(status, batchv1.JobCondition{Type: batchv1.JobSuspended, Status: corev1.ConditionFalse, Reason: "JobResumed", Message: "Job resumed"}, now)
		fallthrough
	case !suspended(spec) && status.StartTime == nil:
		status.StartTime = ptr.To(metav1.NewTime(now).Rfc3339Copy())
	}
}

// deadline is when a Job's time is up, or zero if its clock does not run.
func (t *tally) deadline() time.Time {
	if t.spec.ActiveDeadlineSeconds == nil || t.status.StartTime == nil || suspended(t.spec) {
		return time.Time{}
	}
	return afterSeconds(t.status.StartTime.Time, *t.spec.ActiveDeadlineSeconds)
}

// afterSeconds adds at most a century, as more would overflow.
func afterSeconds(start time.Time, seconds int64) time.Time {
	const century = 100 * 365 * 24 * 60 * 60
	return start.Add(time.Duration(min(seconds, century)) * time.Second)
}

// verdict returns how the Job is to end, or nil if that is still open. Failure goes first.
func (t *tally) verdict(now time.Time) *batchv1.JobCondition {
	const failure, success = batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet
	spec, limit, lost := t.spec, int(ptr.Deref(t.spec.BackoffLimit, 0)), t.failedIndexes.count()
	restartsInPlace := spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	switch deadline := t.deadline(); {
	case t.fatal != "":
		return condition(failure, batchv1.JobReasonPodFailurePolicy, t.fatal)
	case t.failed > limit, restartsInPlace && t.restarts >= max(limit, 1):
		return condition(failure, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	case !deadline.IsZero() && !now.Before(deadline):
		return condition(failure, batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline")
	case spec.MaxFailedIndexes != nil && lost > int(*spec.MaxFailedIndexes):
		return condition(failure, batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes")
	case lost > 0 && lost+t.succeeded >= completions(spec):
		return condition(failure, batchv1.JobReasonFailedIndexes, "Job has failed indexes")
	}
	if rule := metSuccessRule(spec.SuccessPolicy, t.completed, completions(spec)); rule >= 0 {
		return condition(success, batchv1.JobReasonSuccessPolicy, fmt.Sprintf("Matched rules at index %d", rule))
	}
	if len(t.active) == 0 && t.succeeded >= int(ptr.Deref(spec.Completions, 1)) {
		return condition(success, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
	}
	return nil
}

// finish gives a Job the final condition that doom announced.
func finish(status *batchv1.JobStatus, doom batchv1.JobCondition, now time.Time) {
	if doom.Type == batchv1.JobFailureTarget {
		doom.Type = batchv1.JobFailed
	} else {
		doom.Type, status.CompletionTime = batchv1.JobComplete, ptr.To(metav1.NewTime(now))
	}
	if status.StartTime == nil {
		status.StartTime = ptr.To(metav1.NewTime(now))
	}
	setCondition(status, doom, now)
}

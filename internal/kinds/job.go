package kinds

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.Jobs, Rules[*batchv1.Job]{
	Categories: inAll,
	Default:    defaultJob,
	Prepare:    prepareJob,
	Validate:   checked(validateJob),
	Warnings:   warned(func(root *check.Field, job *batchv1.Job) { warnOfJob(root.Child("spec"), &job.Spec) }),
	CopyStatus: func(to, from *batchv1.Job) { to.Status = from.Status },
	ValidateStatus: checked(func(root *check.Field, job, _ *batchv1.Job) {
		counts{"active": job.Status.Active, "succeeded": job.Status.Succeeded, "failed": job.Status.Failed}.validate(root.Child("status"))
	}),
	SpecChanged:     func(job, old *batchv1.Job) bool { return !check.Same(&job.Spec, &old.Spec) },
	OrphanByDefault: true,
	Fields: map[string]func(*batchv1.Job) string{
		"status.successful": func(job *batchv1.Job) string { return strconv.Itoa(int(job.Status.Succeeded)) },
	},
	Columns: append(columns(
		text("Status", "How far the job is.", jobState),
		text("Completions", "Pods that succeeded, of those needed.", jobCompletions),
		timed("Duration", "How long it ran, or has run.", jobDuration),
	), templateColumns(func(job *batchv1.Job) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return &job.Spec.Template, job.Spec.Selector
	})...),
})

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		spec.Parallelism = new(int32(1))
		fill.Nil(&spec.Completions, 1)
	}
	if spec.BackoffLimitPerIndex != nil {
		fill.Nil(&spec.BackoffLimit, math.MaxInt32)
	}
	fill.Nil(&spec.BackoffLimit, 6)
	fill.Nil(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fill.Nil(&spec.Suspend, false)
	fill.Nil(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fill.Nil(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	fill.Nil(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	defaultJobTemplate(spec)
}

// defaultJobTemplate fills in what a CronJob's template gets too.
func defaultJobTemplate(spec *batchv1.JobSpec) {
	if spec.PodFailurePolicy != nil {
		for _, rule := range spec.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				fill.Zero(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
	podspec.Default(&spec.Template.Spec)
}

// generatedLabels tell one job's pods from those of any other, even one of the same name.
func generatedLabels(job *batchv1.Job) map[string]string {
	return map[string]string{
		batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID),
		batchv1.JobNameLabel: job.Name, "job-name": job.Name,
	}
}

func prepareJob(job, old *batchv1.Job) {
	spec := &job.Spec
	if old == nil && !ptr.Deref(spec.ManualSelector, false) {
		spec.Template.Labels = labels.Merge(generatedLabels(job), spec.Template.Labels)
		selector := fill.Nil(&spec.Selector, metav1.LabelSelector{})
		if _, given := selector.MatchLabels[batchv1.ControllerUidLabel]; !given {
			selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{batchv1.ControllerUidLabel: string(job.UID)})
		}
	}
	if len(job.Labels) == 0 {
		job.Labels = maps.Clone(spec.Template.Labels)
	}
}

func warnOfJob(f *check.Field, spec *batchv1.JobSpec) {
	f.Child("scheduling").Ignored(spec.Scheduling != nil)
	warnOfTemplate(f, &spec.Template)
}

func jobState(job *batchv1.Job) string {
	holds := func(wanted batchv1.JobConditionType) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == wanted && c.Status == corev1.ConditionTrue })
	}
	if job.DeletionTimestamp != nil && !holds(batchv1.JobComplete) && !holds(batchv1.JobFailed) {
		return "Terminating"
	}
	for _, state := range []batchv1.JobConditionType{
		batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet,
	} {
		if holds(state) {
			return string(state)
		}
	}
	return "Running"
}

func jobCompletions(job *batchv1.Job) string {
	done := ratio(job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1))
	if parallelism := ptr.Deref(job.Spec.Parallelism, 0); job.Spec.Completions == nil && parallelism > 1 {
		return fmt.Sprintf("%s of %d", done, parallelism)
	}
	return done
}

func jobDuration(job *batchv1.Job, now time.Time) string {
	if job.Status.StartTime == nil {
		return ""
	}
	return since(job.Status.StartTime.Time, ptr.Deref(job.Status.CompletionTime, metav1.NewTime(now)).Time)
}

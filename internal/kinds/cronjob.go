package kinds

import (
	"strings"
	"time"
	_ "time/tzdata" // Every apiserver must know the same zones, whatever its machine has.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

// longestCronJobName leaves room in a label's value for the time that names each Job.
const longestCronJobName = 52

var _ = define(api.CronJobs, Rules[*batchv1.CronJob]{
	ShortNames: []string{"cj"}, Categories: inAll,
	Default:  defaultCronJob,
	Validate: checked(validateCronJob),
	Warnings: warned(func(root *check.Field, cj *batchv1.CronJob) {
		warnOfJob(root.Child("spec").Child("jobTemplate").Child("spec"), &cj.Spec.JobTemplate.Spec)
	}),
	CopyStatus:  func(to, from *batchv1.CronJob) { to.Status = from.Status },
	SpecChanged: func(cj, old *batchv1.CronJob) bool { return !check.Same(&cj.Spec, &old.Spec) },
	Columns: append(columns(
		text("Schedule", "When it runs, in cron's format.", func(cj *batchv1.CronJob) string { return cj.Spec.Schedule }),
		text("Timezone", "The zone of the schedule.", func(cj *batchv1.CronJob) string { return ptr.Deref(cj.Spec.TimeZone, none) }),
		newColumn("Suspend", "boolean", "Whether new runs are held back.", func(cj *batchv1.CronJob, _ time.Time) any {
			if ptr.Deref(cj.Spec.Suspend, false) {
				return "True"
			}
			return "False"
		}),
		number("Active", "Jobs that are running.", func(cj *batchv1.CronJob) int { return len(cj.Status.Active) }),
		timed("Last Schedule", "The time since it last ran.", func(cj *batchv1.CronJob, now time.Time) string {
			if cj.Status.LastScheduleTime == nil {
				return none
			}
			return since(cj.Status.LastScheduleTime.Time, now)
		}),
	), templateColumns(func(cj *batchv1.CronJob) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return &cj.Spec.JobTemplate.Spec.Template, cj.Spec.JobTemplate.Spec.Selector
	})...),
})

func defaultCronJob(cj *batchv1.CronJob) {
	spec := &cj.Spec
	fill.Zero(&spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	fill.Nil(&spec.Suspend, false)
	fill.Nil(&spec.SuccessfulJobsHistoryLimit, 3)
	fill.Nil(&spec.FailedJobsHistoryLimit, 1)
	defaultJobTemplate(&spec.JobTemplate.Spec)
}

func validateCronJob(root *check.Field, cj, _ *batchv1.CronJob) {
	if len(cj.Name) > longestCronJobName {
		root.Child("metadata").Child("name").Invalid(cj.Name, "must be no more than 52 characters")
	}
	f, spec := root.Child("spec"), &cj.Spec
	f.Child("schedule").RequiredIs(spec.Schedule, cronSchedule)
	if spec.TimeZone != nil {
		f.Child("timeZone").Is(*spec.TimeZone, timeZone)
	}
	check.OneOf(f.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	check.AtLeast(f.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
	check.AtLeast(f.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit, 0)
	check.AtLeast(f.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit, 0)

	template, job := f.Child("jobTemplate"), &spec.JobTemplate.Spec
	template.Child("metadata").Child("labels").Labels(spec.JobTemplate.Labels)
	template.Child("metadata").Child("annotations").Annotations(spec.JobTemplate.Annotations)
	validateJobSpec(template.Child("spec"), job)
	if job.Selector != nil {
		template.Child("spec").Child("selector").Invalid(job.Selector, "is generated for each Job: leave it out")
	}
	if ptr.Deref(job.ManualSelector, false) {
		check.OneOf(template.Child("spec").Child("manualSelector"), "true", "false")
	}
}

func cronSchedule(schedule string) []string {
	// This comes first because the parser panics on "TZ=x" with nothing after it.
	if strings.Contains(schedule, "TZ") {
		return []string{"cannot hold TZ or CRON_TZ: use the timeZone field"}
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func timeZone(name string) []string {
	if _, err := time.LoadLocation(name); err != nil || name == "" || strings.EqualFold(name, "Local") {
		return []string{`unknown time zone: use a name such as "Europe/Paris" or "Etc/UTC"`}
	}
	return nil
}

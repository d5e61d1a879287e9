package kinds

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

const (
	mostIndexes  = 100_000 // that a job may run at once, or keep a count of failures for
	mostJobRules = 20
)

func isIndexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func validateJob(root *check.Field, job, old *batchv1.Job) {
	f, spec := root.Child("spec"), &job.Spec
	validateJobSpec(f, spec)
	f.Child("selector").Selector(spec.Selector)
	if spec.Selector == nil {
		f.Child("selector").Required("")
	}
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		validateMatches(f, selector, &spec.Template)
		if old == nil && !ptr.Deref(spec.ManualSelector, false) {
			validateGeneratedSelector(f, job, selector)
		}
	}
	if completions := ptr.Deref(spec.Completions, 0); isIndexed(spec) && completions > 0 {
		if host := fmt.Sprintf("%s-%d", job.Name, completions-1); len(check.DNSLabel(host)) > 0 {
			root.Child("metadata").Child("name").Invalid(job.Name, "would give a pod the host name "+host+", which is not a DNS label")
		}
	}
	if old != nil {
		validateJobUpdate(f, spec, old)
	}
}

func validateGeneratedSelector(spec *check.Field, job *batchv1.Job, selector labels.Selector) {
	generated := generatedLabels(job)
	for key, value := range generated {
		if job.Spec.Template.Labels[key] != value {
			spec.Child("template").Child("metadata").Child("labels").Key(key).Invalid(job.Spec.Template.Labels[key], "is generated: leave it out")
		}
	}
	if !selector.Matches(labels.Set(generated)) {
		spec.Child("selector").Invalid(job.Spec.Selector, "is generated: leave it out, or set manualSelector")
	}
}

// validateJobSpec checks a job, or a CronJob's template for one, but for its selector.
func validateJobSpec(f *check.Field, spec *batchv1.JobSpec) {
	check.AtLeast(f.Child("parallelism"), spec.Parallelism, 0)
	check.AtLeast(f.Child("completions"), spec.Completions, 0)
	check.AtLeast(f.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 0)
	check.AtLeast(f.Child("backoffLimit"), spec.BackoffLimit, 0)
	check.AtLeast(f.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished, 0)
	check.OptionalOneOf(f.Child("completionMode"), spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	if spec.ManagedBy != nil {
		f.Add(validation.IsDomainPrefixedPath(f.Child("managedBy").Path(), *spec.ManagedBy)...)
	}
	validateIndexing(f, spec)

	podspec.ValidateTemplate(f.Child("template"), &spec.Template)
	restart, policy := f.Child("template").Child("spec").Child("restartPolicy"), spec.Template.Spec.RestartPolicy
	switch {
	case policy == corev1.RestartPolicyAlways:
		restart.Required(`valid values: "OnFailure", "Never"`)
	case policy != corev1.RestartPolicyNever && spec.PodFailurePolicy != nil:
		restart.Invalid(policy, `must be "Never" when there is a podFailurePolicy`)
	}
	if spec.PodFailurePolicy == nil {
		check.OptionalOneOf(f.Child("podReplacementPolicy"), spec.PodReplacementPolicy, batchv1.Failed, batchv1.TerminatingOrFailed)
		return
	}
	check.OptionalOneOf(f.Child("podReplacementPolicy"), spec.PodReplacementPolicy, batchv1.Failed)
	rules := f.Child("podFailurePolicy").Child("rules")
	rules.MaxItems(len(spec.PodFailurePolicy.Rules), mostJobRules)
	for i, rule := range spec.PodFailurePolicy.Rules {
		validateFailureRule(rules.Index(i), rule, spec)
	}
}

func validateIndexing(f *check.Field, spec *batchv1.JobSpec) {
	check.AtLeast(f.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, 0)
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		f.Child("backoffLimitPerIndex").Required("when maxFailedIndexes is specified")
	}
	if !isIndexed(spec) {
		const why = "requires completionMode Indexed"
		if spec.BackoffLimitPerIndex != nil {
			f.Child("backoffLimitPerIndex").Invalid(*spec.BackoffLimitPerIndex, why)
		}
		if spec.MaxFailedIndexes != nil {
			f.Child("maxFailedIndexes").Invalid(*spec.MaxFailedIndexes, why)
		}
		if spec.SuccessPolicy != nil {
			f.Child("successPolicy").Invalid(spec.SuccessPolicy, why)
		}
		return
	}
	if spec.Completions == nil {
		f.Child("completions").Required("when completionMode is Indexed")
		return
	}
	if parallelism := ptr.Deref(spec.Parallelism, 0); parallelism > mostIndexes {
		f.Child("parallelism").Invalid(parallelism, fmt.Sprintf("must be at most %d when completionMode is Indexed", mostIndexes))
	}
	check.Between(f.Child("maxFailedIndexes"), spec.MaxFailedIndexes, 0, min(*spec.Completions, mostIndexes))
	if *spec.Completions > mostIndexes && spec.BackoffLimitPerIndex != nil && spec.MaxFailedIndexes == nil {
		f.Child("maxFailedIndexes").Required(fmt.Sprintf("with backoffLimitPerIndex and more than %d completions", mostIndexes))
	}
	if spec.SuccessPolicy != nil {
		validateSuccessRules(f.Child("successPolicy").Child("rules"), spec.SuccessPolicy.Rules, *spec.Completions)
	}
}

func validateSuccessRules(list *check.Field, rules []batchv1.SuccessPolicyRule, completions int32) {
	if len(rules) == 0 {
		list.Required("")
	}
	list.MaxItems(len(rules), mostJobRules)
	for i, rule := range rules {
		f, candidates := list.Index(i), completions
		if rule.SucceededIndexes == nil && rule.SucceededCount == nil {
			f.Required("needs succeededIndexes or succeededCount")
		}
		if rule.SucceededIndexes != nil {
			count, ok := countIndexes(*rule.SucceededIndexes, completions)
			if !ok {
				f.Child("succeededIndexes").Invalid(*rule.SucceededIndexes, `must be rising indexes below completions, as in "0,2-4"`)
				continue
			}
			candidates = count
		}
		check.Between(f.Child("succeededCount"), rule.SucceededCount, 0, candidates)
	}
}

// countIndexes counts the indexes in a list such as "0,2-4".
func countIndexes(list string, completions int32) (count int32, ok bool) {
	next := int64(0)
	for interval := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(interval, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseInt(from, 10, 32)
		last, lastErr := strconv.ParseInt(to, 10, 32)
		if firstErr != nil || lastErr != nil || first < next || last < first || last >= int64(completions) {
			return 0, false
		}
		count, next = count+int32(last)-int32(first)+1, last+1
	}
	return count, true
}

func validateFailureRule(f *check.Field, rule batchv1.PodFailurePolicyRule, spec *batchv1.JobSpec) {
	check.RequiredOneOf(f.Child("action"), rule.Action,
		batchv1.PodFailurePolicyActionCount, batchv1.PodFailurePolicyActionFailIndex, batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionIgnore)
	if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
		f.Child("action").Invalid(rule.Action, "requires backoffLimitPerIndex")
	}
	if check.Count(rule.OnExitCodes != nil, len(rule.OnPodConditions) > 0) != 1 {
		f.Invalid(rule, "needs exactly one of onExitCodes and onPodConditions")
	}
	for i, pattern := range rule.OnPodConditions {
		at := f.Child("onPodConditions").Index(i)
		at.Child("type").Is(string(pattern.Type), check.LabelKey)
		check.OneOf(at.Child("status"), pattern.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
	}
	if rule.OnExitCodes != nil {
		validateExitCodes(f.Child("onExitCodes"), rule.OnExitCodes, &spec.Template.Spec)
	}
}

func validateExitCodes(f *check.Field, codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec) {
	check.RequiredOneOf(f.Child("operator"), codes.Operator, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)
	if name := codes.ContainerName; name != nil {
		if !slices.ContainsFunc(slices.Collect(podspec.Containers(pod)), func(c *corev1.Container) bool { return c.Name == *name }) {
			f.Child("containerName").Invalid(*name, "must name one of the template's containers")
		}
	}
	values := f.Child("values")
	if len(codes.Values) == 0 || !slices.IsSorted(codes.Values) {
		values.Invalid(codes.Values, "must be one or more exit codes, in rising order")
	}
	for i, code := range codes.Values {
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			values.Index(i).Invalid(code, "must not be 0 for the In operator")
		}
		if i > 0 && code == codes.Values[i-1] {
			values.Index(i).Duplicate(code)
		}
	}
}

func validateJobUpdate(f *check.Field, spec *batchv1.JobSpec, old *batchv1.Job) {
	was := &old.Spec
	elastic := isIndexed(spec) && ptr.Equal(spec.Completions, spec.Parallelism)
	f.Child("completions").Immutable(spec.Completions, elastic || ptr.Equal(spec.Completions, was.Completions))
	f.Child("selector").Immutable(spec.Selector, check.Same(spec.Selector, was.Selector))
	f.Child("completionMode").Immutable(spec.CompletionMode, ptr.Equal(spec.CompletionMode, was.CompletionMode))
	f.Child("podFailurePolicy").Immutable(spec.PodFailurePolicy, check.Same(spec.PodFailurePolicy, was.PodFailurePolicy))
	f.Child("successPolicy").Immutable(spec.SuccessPolicy, check.Same(spec.SuccessPolicy, was.SuccessPolicy))
	f.Child("backoffLimitPerIndex").Immutable(spec.BackoffLimitPerIndex, ptr.Equal(spec.BackoffLimitPerIndex, was.BackoffLimitPerIndex))
	f.Child("managedBy").Immutable(spec.ManagedBy, ptr.Equal(spec.ManagedBy, was.ManagedBy))

	template := spec.Template
	if ptr.Deref(was.Suspend, false) && old.Status.StartTime == nil {
		// A queue may decide where a job runs, until it first does.
		template.Labels, template.Annotations = was.Template.Labels, was.Template.Annotations
		now, before := &template.Spec, &was.Template.Spec
		now.NodeSelector, now.Tolerations, now.SchedulingGates = before.NodeSelector, before.Tolerations, before.SchedulingGates
		if podspec.SamePodAffinity(now, before) {
			now.Affinity = before.Affinity
		}
	}
	f.Child("template").Immutable(spec.Template, check.Same(&template, &was.Template))
}

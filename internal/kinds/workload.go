package kinds

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

// validateSelects checks that a workload would recognise the pods that it makes.
// One that did not would make more without end.
func validateSelects(spec *check.Field, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	f := spec.Child("selector")
	f.Selector(selector)
	if selector == nil {
		f.Required("")
	} else if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		f.Invalid(selector, "an empty selector would select every pod")
	}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		f.Invalid(selector, "invalid label selector")
	} else {
		validateMatches(spec, parsed, template)
	}
}

func validateMatches(spec *check.Field, selector labels.Selector, template *corev1.PodTemplateSpec) {
	if !selector.Matches(labels.Set(template.Labels)) {
		spec.Child("template").Child("metadata").Child("labels").Invalid(template.Labels, "`selector` does not match template `labels`")
	}
}

// validateLastingPods checks the selector and template of a workload whose pods never end.
func validateLastingPods(spec *check.Field, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	validateSelects(spec, selector, template)
	validateLastingTemplate(spec.Child("template"), template)
}

func validateLastingTemplate(f *check.Field, template *corev1.PodTemplateSpec) {
	podspec.ValidateTemplate(f, template)
	check.OneOf(f.Child("spec").Child("restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		f.Child("spec").Child("activeDeadlineSeconds").Forbidden("only a Job's pods, or a bare one, may have a deadline")
	}
}

// scalable is the part of a workload that its scale subresource shows.
type scalable struct {
	desired  **int32
	current  int32
	selector *metav1.LabelSelector
}

// Scale is the kind of every scale subresource. It has only a table.
var Scale = New(api.Scales, Rules[*autoscalingv1.Scale]{Columns: columns(
	number("Desired", "The replicas that are wanted.", func(s *autoscalingv1.Scale) int32 { return s.Spec.Replicas }),
	number("Available", "The replicas that exist.", func(s *autoscalingv1.Scale) int32 { return s.Status.Replicas }),
)})

func scaleSubresource[T api.Object](parts func(T) scalable) []Subresource[T] {
	view := func(obj T) (api.Object, error) {
		part := parts(obj)
		selector, err := metav1.LabelSelectorAsSelector(part.selector)
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return &autoscalingv1.Scale{
			ObjectMeta: metav1.ObjectMeta{
				Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
				ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
			},
			Spec:   autoscalingv1.ScaleSpec{Replicas: ptr.Deref(*part.desired, 0)},
			Status: autoscalingv1.ScaleStatus{Replicas: part.current, Selector: selector.String()},
		}, nil
	}
	apply := func(obj T, body api.Object) error {
		replicas := new(api.As[*autoscalingv1.Scale](body).Spec.Replicas)
		var problems field.ErrorList
		check.AtLeast(check.Root(&problems).Child("spec").Child("replicas"), replicas, 0)
		if len(problems) > 0 {
			return Invalid(api.Scales.Resource, obj.GetName(), problems)
		}
		*parts(obj).desired = replicas
		return nil
	}
	return []Subresource[T]{{Name: "scale", Body: api.Scales.Resource, Verbs: []string{"get", "patch", "update"}, View: view, Apply: apply}}
}

// templateColumns are the wide columns of a workload: its containers, their images and its selector.
func templateColumns[T api.Object](parts func(T) (*corev1.PodTemplateSpec, *metav1.LabelSelector)) []Column[T] {
	ofContainers := func(show func(corev1.Container) string) func(T) string {
		return func(obj T) string {
			template, _ := parts(obj)
			if template == nil {
				return ""
			}
			return commas(each(template.Spec.Containers, show))
		}
	}
	return []Column[T]{
		wide(text("Containers", "The names of the template's containers.", ofContainers(func(c corev1.Container) string { return c.Name }))),
		wide(text("Images", "The images of the template's containers.", ofContainers(func(c corev1.Container) string { return c.Image }))),
		wide(text("Selector", "The labels by which it knows its pods.", func(obj T) string {
			_, selector := parts(obj)
			return metav1.FormatLabelSelector(selector)
		})),
	}
}

// warnOfTemplate warns of the pods that a workload's spec would make.
func warnOfTemplate(spec *check.Field, template *corev1.PodTemplateSpec) {
	if template != nil {
		podspec.Warn(spec.Child("template"), template.Annotations, &template.Spec)
	}
}

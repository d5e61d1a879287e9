package kinds

import (
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.ReplicationControllers, Rules[*corev1.ReplicationController]{
	ShortNames: []string{"rc"}, Categories: inAll,
	Default:  defaultReplicationController,
	Validate: checked(validateReplicationController),
	Warnings: warned(func(root *check.Field, rc *corev1.ReplicationController) {
		warnOfTemplate(root.Child("spec"), rc.Spec.Template)
	}),
	CopyStatus: func(to, from *corev1.ReplicationController) { to.Status = from.Status },
	ValidateStatus: checked(func(root *check.Field, rc, _ *corev1.ReplicationController) {
		counts{"replicas": rc.Status.Replicas, "readyReplicas": rc.Status.ReadyReplicas, "availableReplicas": rc.Status.AvailableReplicas}.validate(root.Child("status"))
	}),
	SpecChanged: func(rc, old *corev1.ReplicationController) bool { return !check.Same(&rc.Spec, &old.Spec) },
	Subresources: scaleSubresource(func(rc *corev1.ReplicationController) scalable {
		return scalable{&rc.Spec.Replicas, rc.Status.Replicas, &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}}
	}),
	OrphanByDefault: true,
	Fields: map[string]func(*corev1.ReplicationController) string{
		"status.replicas": func(rc *corev1.ReplicationController) string { return strconv.Itoa(int(rc.Status.Replicas)) },
	},
	Columns: append(columns(
		number("Desired", "Pods wanted.", func(rc *corev1.ReplicationController) int32 { return ptr.Deref(rc.Spec.Replicas, 0) }),
		number("Current", "Pods that exist.", func(rc *corev1.ReplicationController) int32 { return rc.Status.Replicas }),
		number("Ready", "Pods that are ready.", func(rc *corev1.ReplicationController) int32 { return rc.Status.ReadyReplicas }),
	), templateColumns(func(rc *corev1.ReplicationController) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return rc.Spec.Template, &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}
	})...),
})

func defaultReplicationController(rc *corev1.ReplicationController) {
	fill.Nil(&rc.Spec.Replicas, 1)
	template := rc.Spec.Template
	if template == nil {
		return
	}
	if len(rc.Spec.Selector) == 0 {
		rc.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(rc.Labels) == 0 {
		rc.Labels = maps.Clone(template.Labels)
	}
	podspec.Default(&template.Spec)
}

func validateReplicationController(root *check.Field, rc, _ *corev1.ReplicationController) {
	f, spec := root.Child("spec"), &rc.Spec
	check.AtLeast(f.Child("replicas"), spec.Replicas, 0)
	check.AtLeast(f.Child("minReadySeconds"), &spec.MinReadySeconds, 0)
	if len(spec.Selector) == 0 {
		f.Child("selector").Required("")
	}
	if spec.Template == nil {
		f.Child("template").Required("")
		return
	}
	validateMatches(f, labels.SelectorFromValidatedSet(spec.Selector), spec.Template)
	validateLastingTemplate(f.Child("template"), spec.Template)
}

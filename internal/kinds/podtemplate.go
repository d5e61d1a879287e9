package kinds

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.Define[corev1.PodTemplate](corev1.SchemeGroupVersion, "PodTemplate", "podtemplates", api.Namespaced), Rules[*corev1.PodTemplate]{
	Default: func(t *corev1.PodTemplate) { podspec.Default(&t.Template.Spec) },
	Validate: checked(func(root *check.Field, t, _ *corev1.PodTemplate) {
		podspec.ValidateTemplate(root.Child("template"), &t.Template)
	}),
	SpecChanged: func(t, old *corev1.PodTemplate) bool { return !check.Same(&t.Template, &old.Template) },
	Columns:     podTemplateColumns(),
})

func podTemplateColumns() []Column[*corev1.PodTemplate] {
	shared := templateColumns(func(t *corev1.PodTemplate) (*corev1.PodTemplateSpec, *metav1.LabelSelector) { return &t.Template, nil })
	containers, images := shared[0], shared[1]
	containers.Priority, images.Priority = 0, 0
	return []Column[*corev1.PodTemplate]{
		NameColumn[*corev1.PodTemplate](), containers, images,
		text("Pod Labels", "The labels of its pods.", func(t *corev1.PodTemplate) string { return labels.FormatLabels(t.Template.Labels) }),
	}
}

package podspec

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// ValidateTemplate checks a pod template that has its defaults.
func ValidateTemplate(f *check.Field, template *corev1.PodTemplateSpec) {
	f.Child("labels").Labels(template.Labels)
	f.Child("annotations").Annotations(template.Annotations)
	Validate(f.Child("spec"), &template.Spec)
}

// Validate checks a pod's spec that has its defaults.
func Validate(f *check.Field, spec *corev1.PodSpec) {
	if len(spec.Containers) == 0 {
		f.Child("containers").Required("")
	}
	for i := range spec.Containers {
		f.Child("containers").Index(i).Child("name").RequiredIs(spec.Containers[i].Name, check.DNSLabel)
		f.Child("containers").Index(i).Child("image").Present(spec.Containers[i].Image)
	}
	check.OneOf(f.Child("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	f.Child("nodeSelector").Labels(spec.NodeSelector)
}

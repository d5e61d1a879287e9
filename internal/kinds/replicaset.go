package kinds

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.ReplicaSets, Rules[*appsv1.ReplicaSet]{
	ShortNames: []string{"rs"}, Categories: inAll,
	Default: func(rs *appsv1.ReplicaSet) {
		fill.Nil(&rs.Spec.Replicas, 1)
		podspec.Default(&rs.Spec.Template.Spec)
	},
	Validate:   checked(validateReplicaSet),
	Warnings:   warned(func(root *check.Field, rs *appsv1.ReplicaSet) { warnOfTemplate(root.Child("spec"), &rs.Spec.Template) }),
	CopyStatus: func(to, from *appsv1.ReplicaSet) { to.Status = from.Status },
	ValidateStatus: checked(func(root *check.Field, rs, _ *appsv1.ReplicaSet) {
		counts{"replicas": rs.Status.Replicas, "readyReplicas": rs.Status.ReadyReplicas, "availableReplicas": rs.Status.AvailableReplicas}.validate(root.Child("status"))
	}),
	SpecChanged: func(rs, old *appsv1.ReplicaSet) bool { return !check.Same(&rs.Spec, &old.Spec) },
	Subresources: scaleSubresource(func(rs *appsv1.ReplicaSet) scalable {
		return scalable{&rs.Spec.Replicas, rs.Status.Replicas, rs.Spec.Selector}
	}),
	Fields: map[string]func(*appsv1.ReplicaSet) string{
		"status.replicas": func(rs *appsv1.ReplicaSet) string { return strconv.Itoa(int(rs.Status.Replicas)) },
	},
	Columns: append(columns(
		number("Desired", "Pods wanted.", func(rs *appsv1.ReplicaSet) int32 { return ptr.Deref(rs.Spec.Replicas, 0) }),
		number("Current", "Pods that exist.", func(rs *appsv1.ReplicaSet) int32 { return rs.Status.Replicas }),
		number("Ready", "Pods that are ready.", func(rs *appsv1.ReplicaSet) int32 { return rs.Status.ReadyReplicas }),
	), templateColumns(func(rs *appsv1.ReplicaSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return &rs.Spec.Template, rs.Spec.Selector
	})...),
})

func validateReplicaSet(root *check.Field, rs, old *appsv1.ReplicaSet) {
	f, spec := root.Child("spec"), &rs.Spec
	check.AtLeast(f.Child("replicas"), spec.Replicas, 0)
	check.AtLeast(f.Child("minReadySeconds"), &spec.MinReadySeconds, 0)
	validateLastingPods(f, spec.Selector, &spec.Template)
	if old != nil {
		f.Child("selector").Immutable(spec.Selector, check.Same(spec.Selector, old.Spec.Selector))
	}
}

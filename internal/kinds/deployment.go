package kinds

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.Deployments, Rules[*appsv1.Deployment]{
	ShortNames: []string{"deploy"}, Categories: inAll,
	Default:    defaultDeployment,
	Validate:   checked(validateDeployment),
	Warnings:   warned(func(root *check.Field, d *appsv1.Deployment) { warnOfTemplate(root.Child("spec"), &d.Spec.Template) }),
	CopyStatus: copyDeploymentStatus,
	ValidateStatus: checked(func(root *check.Field, d, _ *appsv1.Deployment) {
		counts{
			"replicas": d.Status.Replicas, "updatedReplicas": d.Status.UpdatedReplicas, "readyReplicas": d.Status.ReadyReplicas,
			"availableReplicas": d.Status.AvailableReplicas, "unavailableReplicas": d.Status.UnavailableReplicas,
		}.validate(root.Child("status"))
	}),
	// Annotations count, since they are copied to the ReplicaSet.
	SpecChanged: func(d, old *appsv1.Deployment) bool {
		return !check.Same(&d.Spec, &old.Spec) || !maps.Equal(withRevisionOf(old, d.Annotations), old.Annotations)
	},
	Subresources: scaleSubresource(func(d *appsv1.Deployment) scalable {
		return scalable{&d.Spec.Replicas, d.Status.Replicas, d.Spec.Selector}
	}),
	Columns: append(columns(
		text("Ready", "Ready pods, of those wanted.", func(d *appsv1.Deployment) string {
			return ratio(d.Status.ReadyReplicas, ptr.Deref(d.Spec.Replicas, 0))
		}),
		number("Up-to-date", "Pods of the present template.", func(d *appsv1.Deployment) int32 { return d.Status.UpdatedReplicas }),
		number("Available", "Pods that have been ready for long enough.", func(d *appsv1.Deployment) int32 { return d.Status.AvailableReplicas }),
	), templateColumns(func(d *appsv1.Deployment) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return &d.Spec.Template, d.Spec.Selector
	})...),
})

// copyDeploymentStatus takes the revision annotation for a part of the status: the
// controller writes them together, and that is no new generation.
func copyDeploymentStatus(to, from *appsv1.Deployment) {
	to.Status = from.Status
	if from.Annotations[api.AnnotationRevision] != "" {
		to.Annotations = withRevisionOf(from, to.Annotations)
	}
}

// withRevisionOf returns annotations with d's revision, or with none if d has none.
func withRevisionOf(d *appsv1.Deployment, annotations map[string]string) map[string]string {
	revision := d.Annotations[api.AnnotationRevision]
	if revision == annotations[api.AnnotationRevision] {
		return annotations
	}
	changed := map[string]string{}
	maps.Copy(changed, annotations)
	if changed[api.AnnotationRevision] = revision; revision == "" {
		delete(changed, api.AnnotationRevision)
	}
	return changed
}

func defaultDeployment(d *appsv1.Deployment) {
	spec := &d.Spec
	fill.Nil(&spec.Replicas, 1)
	fill.Nil(&spec.RevisionHistoryLimit, 10)
	fill.Nil(&spec.ProgressDeadlineSeconds, 600)
	fill.Zero(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		rolling := fill.Nil(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fill.Nil(&rolling.MaxSurge, intstr.FromString("25%"))
		fill.Nil(&rolling.MaxUnavailable, intstr.FromString("25%"))
	}
	podspec.Default(&spec.Template.Spec)
}

func validateDeployment(root *check.Field, d, old *appsv1.Deployment) {
	f, spec := root.Child("spec"), &d.Spec
	check.AtLeast(f.Child("replicas"), spec.Replicas, 0)
	validateLastingPods(f, spec.Selector, &spec.Template)
	validateDeploymentStrategy(f.Child("strategy"), spec.Strategy)
	check.AtLeast(f.Child("minReadySeconds"), &spec.MinReadySeconds, 0)
	check.AtLeast(f.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit, 0)
	if deadline := spec.ProgressDeadlineSeconds; deadline != nil && *deadline <= spec.MinReadySeconds {
		f.Child("progressDeadlineSeconds").Invalid(*deadline, "must be greater than minReadySeconds")
	}
	if old != nil {
		f.Child("selector").Immutable(spec.Selector, check.Same(spec.Selector, old.Spec.Selector))
	}
}

func validateDeploymentStrategy(f *check.Field, strategy appsv1.DeploymentStrategy) {
	check.OneOf(f, strategy.Type, appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.RollingUpdate == nil {
		return
	}
	rolling := f.Child("rollingUpdate")
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		rolling.Forbidden("may not be specified when strategy `type` is 'Recreate'")
		return
	}
	unavailable := rolling.Child("maxUnavailable").CountOrPercent(strategy.RollingUpdate.MaxUnavailable, 100)
	surge := rolling.Child("maxSurge").CountOrPercent(strategy.RollingUpdate.MaxSurge, check.Unbounded)
	if unavailable == 0 && surge == 0 {
		rolling.Child("maxUnavailable").Invalid(strategy.RollingUpdate.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
	}
}

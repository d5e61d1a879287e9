package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = define(api.DaemonSets, Rules[*appsv1.DaemonSet]{
	ShortNames: []string{"ds"}, Categories: inAll,
	Default:    defaultDaemonSet,
	Validate:   checked(validateDaemonSet),
	Warnings:   warned(func(root *check.Field, ds *appsv1.DaemonSet) { warnOfTemplate(root.Child("spec"), &ds.Spec.Template) }),
	CopyStatus: func(to, from *appsv1.DaemonSet) { to.Status = from.Status },
	ValidateStatus: checked(func(root *check.Field, ds, _ *appsv1.DaemonSet) {
		counts{
			"currentNumberScheduled": ds.Status.CurrentNumberScheduled, "desiredNumberScheduled": ds.Status.DesiredNumberScheduled,
			"numberReady": ds.Status.NumberReady, "numberAvailable": ds.Status.NumberAvailable, "updatedNumberScheduled": ds.Status.UpdatedNumberScheduled,
		}.validate(root.Child("status"))
	}),
	SpecChanged: func(ds, old *appsv1.DaemonSet) bool { return !check.Same(&ds.Spec, &old.Spec) },
	Columns: append(columns(
		number("Desired", "Nodes that should have a pod.", func(ds *appsv1.DaemonSet) int32 { return ds.Status.DesiredNumberScheduled }),
		number("Current", "Those that have one.", func(ds *appsv1.DaemonSet) int32 { return ds.Status.CurrentNumberScheduled }),
		number("Ready", "Those whose pod is ready.", func(ds *appsv1.DaemonSet) int32 { return ds.Status.NumberReady }),
		number("Up-to-date", "Those whose pod is of the present template.", func(ds *appsv1.DaemonSet) int32 { return ds.Status.UpdatedNumberScheduled }),
		number("Available", "Those whose pod has been ready for long enough.", func(ds *appsv1.DaemonSet) int32 { return ds.Status.NumberAvailable }),
		text("Node Selector", "The labels that a node needs.", func(ds *appsv1.DaemonSet) string { return labels.FormatLabels(ds.Spec.Template.Spec.NodeSelector) }),
	), templateColumns(func(ds *appsv1.DaemonSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return &ds.Spec.Template, ds.Spec.Selector
	})...),
})

func defaultDaemonSet(ds *appsv1.DaemonSet) {
	spec := &ds.Spec
	fill.Nil(&spec.RevisionHistoryLimit, 10)
	fill.Zero(&spec.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		rolling := fill.Nil(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fill.Nil(&rolling.MaxUnavailable, intstr.FromInt32(1))
		fill.Nil(&rolling.MaxSurge, intstr.FromInt32(0))
	}
	podspec.Default(&spec.Template.Spec)
}

func validateDaemonSet(root *check.Field, ds, old *appsv1.DaemonSet) {
	f, spec := root.Child("spec"), &ds.Spec
	if spec.Selector == nil {
		validateMatches(f, labels.Nothing(), &spec.Template) // Kubernetes reports no more than this.
	} else {
		validateLastingPods(f, spec.Selector, &spec.Template)
	}
	check.AtLeast(f.Child("minReadySeconds"), &spec.MinReadySeconds, 0)
	check.AtLeast(f.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit, 0)
	validateDaemonUpdates(f.Child("updateStrategy"), spec.UpdateStrategy)
	if old != nil {
		f.Child("selector").Immutable(spec.Selector, check.Same(spec.Selector, old.Spec.Selector))
	}
}

func validateDaemonUpdates(f *check.Field, strategy appsv1.DaemonSetUpdateStrategy) {
	check.OneOf(f, strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	rolling, at := strategy.RollingUpdate, f.Child("rollingUpdate")
	if rolling == nil || strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	unavailable := at.Child("maxUnavailable").CountOrPercent(rolling.MaxUnavailable, 100)
	surge := at.Child("maxSurge").CountOrPercent(rolling.MaxSurge, 100)
	switch {
	case unavailable != 0 && surge != 0:
		at.Child("maxSurge").Invalid(rolling.MaxSurge, "must be 0 unless maxUnavailable is")
	case unavailable == 0 && surge == 0:
		at.Child("maxUnavailable").Required("cannot be 0 when maxSurge is 0")
	}
}

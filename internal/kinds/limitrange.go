package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/podspec"
)

var _ = defineInert(api.Define[corev1.LimitRange](corev1.SchemeGroupVersion, "LimitRange", "limitranges", api.Namespaced),
	"pods get neither its defaults nor its bounds", Rules[*corev1.LimitRange]{
		ShortNames:     []string{"limits"},
		Default:        defaultLimitRange,
		Validate:       checked(validateLimitRange),
		CreateOnUpdate: true,
		Columns:        creationColumns[*corev1.LimitRange](),
	})

func defaultLimitRange(limits *corev1.LimitRange) {
	for i := range limits.Spec.Limits {
		if item := &limits.Spec.Limits[i]; item.Type == corev1.LimitTypeContainer {
			podspec.FillAmounts(&item.Default, item.Max)
			podspec.FillAmounts(&item.DefaultRequest, item.Default)
			podspec.FillAmounts(&item.DefaultRequest, item.Min)
		}
	}
}

func validateLimitRange(root *check.Field, limits, _ *corev1.LimitRange) {
	var types check.Seen[corev1.LimitType]
	for i, item := range limits.Spec.Limits {
		f := root.Child("spec").Child("limits").Index(i)
		if types.Again(item.Type) {
			f.Child("type").Duplicate(item.Type)
		}
		atMost := func(name string, amounts corev1.ResourceList, boundName string, bounds corev1.ResourceList) {
			for resource, amount := range amounts {
				if bound, bounded := bounds[resource]; bounded && amount.Cmp(bound) > 0 {
					f.Child(name).Key(string(resource)).Invalid(amount.String(), "is greater than the "+boundName+" of "+bound.String())
				}
			}
		}
		atMost("min", item.Min, "max", item.Max)
		atMost("default", item.Default, "max", item.Max)
		atMost("defaultRequest", item.DefaultRequest, "default", item.Default)
	}
}

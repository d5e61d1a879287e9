package podspec

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

// largestAmount, which is 8Pi, keeps an amount within an int64 even when it is counted in thousandths.
const largestAmount = 1 << 53

func validateResources(f *check.Field, resources *corev1.ResourceRequirements) {
	for name, limit := range resources.Limits {
		validateAmount(f.Child("limits").Key(string(name)), name, limit)
	}
	for name, request := range resources.Requests {
		validateAmount(f.Child("requests").Key(string(name)), name, request)
		switch limit, limited := resources.Limits[name]; {
		case !limited && !canOvercommit(name):
			f.Child("limits").Required("Limit must be set for non overcommitable resources")
		case limited && !canOvercommit(name) && request.Cmp(limit) != 0:
			f.Child("requests").Invalid(show(request), fmt.Sprintf("must be equal to %s limit of %s", name, show(limit)))
		case limited && request.Cmp(limit) > 0:
			f.Child("requests").Invalid(show(request), fmt.Sprintf("must be less than or equal to %s limit of %s", name, show(limit)))
		}
	}
}

func show(quantity resource.Quantity) string { return quantity.String() }

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// isExtended reports whether a resource is one that a device or an operator adds to nodes.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func canOvercommit(name corev1.ResourceName) bool { return !isExtended(name) && !isHugePages(name) }

func validateAmount(f *check.Field, name corev1.ResourceName, amount resource.Quantity) {
	f.Is(string(name), check.LabelKey)
	standard := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || isHugePages(name)
	if !standard && !strings.Contains(string(name), "/") {
		f.Invalid(name, `must be cpu, memory, ephemeral-storage, hugepages-SIZE or a name with a domain, such as "example.com/gpu"`)
	}
	f.NotNegative(amount)
	if amount.AsApproximateFloat64() > largestAmount {
		f.Invalid(show(amount), "must be at most 8Pi")
	} else if isExtended(name) && amount.MilliValue()%1000 != 0 {
		f.Invalid(show(amount), "must be an integer")
	}
}

// defaultPodResources gives a pod with limits of its own the requests that follow:
// what its containers request or, where they request nothing, the limit.
func defaultPodResources(spec *corev1.PodSpec) {
	if spec.Resources == nil || len(spec.Resources.Limits) == 0 {
		return
	}
	sum := containerRequests(spec)
	maps.DeleteFunc(sum, func(name corev1.ResourceName, _ resource.Quantity) bool { return !isShared(name) })
	FillAmounts(&spec.Resources.Requests, sum)
	FillAmounts(&spec.Resources.Requests, spec.Resources.Limits)
}

// isShared reports whether a pod may have an amount of a resource for its containers to share.
func isShared(name corev1.ResourceName) bool { return resourcehelper.IsSupportedPodLevelResource(name) }

func containerRequests(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

func validatePodResources(f *check.Field, spec *corev1.PodSpec) {
	validateResources(f, spec.Resources)
	sum := containerRequests(spec)
	for name, request := range spec.Resources.Requests {
		if !isShared(name) {
			check.OneOf(f.Child("requests").Key(string(name)), name, corev1.ResourceCPU, corev1.ResourceMemory)
		} else if request.Cmp(sum[name]) < 0 {
			f.Child("requests").Key(string(name)).Invalid(show(request), "must be at least the containers' requests of "+show(sum[name]))
		}
	}
	for i := range spec.Containers {
		for name, limit := range spec.Containers[i].Resources.Limits {
			if shared, limited := spec.Resources.Limits[name]; limited && limit.Cmp(shared) > 0 {
				f.Child("containers").Index(i).Key(string(name)).Child("limits").Invalid(show(limit), "must be at most the pod's limit of "+show(shared))
			}
		}
	}
}

package podspec

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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

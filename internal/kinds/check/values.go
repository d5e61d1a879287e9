package check

import (
	"math"
	"net/netip"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Labels checks a set of labels.
func (f *Field) Labels(labels map[string]string) {
	for key, value := range labels {
		f.Is(key, LabelKey)
		f.Is(value, LabelValue)
	}
}

// Annotations checks a set of annotations.
func (f *Field) Annotations(annotations map[string]string) {
	size := 0
	for key, value := range annotations {
		for _, why := range LabelKey(strings.ToLower(key)) {
			f.Invalid(key, why)
		}
		size += len(key) + len(value)
	}
	f.MaxBytes(size, apivalidation.TotalAnnotationSizeLimitB)
}

// Selector checks a label selector, if there is one.
func (f *Field) Selector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	f.Child("matchLabels").Labels(selector.MatchLabels)
	for i, requirement := range selector.MatchExpressions {
		at := f.Child("matchExpressions").Index(i).Path()
		f.Add(metavalidation.ValidateLabelSelectorRequirement(requirement, metavalidation.LabelSelectorValidationOptions{}, at)...)
	}
}

// IP checks an address. Forms that programs read in different ways, such as 010.0.0.1, are refused.
func (f *Field) IP(address string) {
	if !isPlainIP(address) {
		f.Add(validation.IsValidIPForLegacyField(f.Path(), address, true, nil)...)
	}
}

// CIDR checks a range of addresses.
func (f *Field) CIDR(cidr string) {
	f.Add(validation.IsValidCIDRForLegacyField(f.Path(), cidr, false, nil)...)
}

// PortOrName checks a port given by number or by name.
func (f *Field) PortOrName(port intstr.IntOrString) {
	switch port.Type {
	case intstr.Int:
		f.Port(port.IntVal)
	case intstr.String:
		f.Is(port.StrVal, PortName)
	default:
		f.Invalid(port.StrVal, "must be a number or a name")
	}
}

// NotNegative checks a quantity.
func (f *Field) NotNegative(quantity resource.Quantity) {
	if quantity.Sign() < 0 {
		shown := quantity
		f.Invalid(shown.String(), "must be greater than or equal to 0")
	}
}

// Positive checks a quantity, if it is set.
func (f *Field) Positive(quantity *resource.Quantity) {
	if quantity != nil && quantity.Sign() <= 0 {
		shown := *quantity
		f.Invalid(shown.String(), "must be greater than zero")
	}
}

// Unbounded is the mostPercent of a share that may pass 100%.
const Unbounded = math.MaxInt32

// CountOrPercent checks a value such as 3 or "25%", and returns its number: zero if it is not set.
func (f *Field) CountOrPercent(value *intstr.IntOrString, mostPercent int) int {
	if value == nil {
		return 0
	}
	if value.Type == intstr.Int {
		AtLeast(f, &value.IntVal, 0)
		return int(value.IntVal)
	}
	digits, isPercent := strings.CutSuffix(value.StrVal, "%")
	percent, err := strconv.ParseUint(digits, 10, 31)
	switch {
	case value.Type != intstr.String || !isPercent || err != nil:
		f.Invalid(value.StrVal, `must be a whole number or a percentage, such as 3 or "25%"`)
	case int(percent) > mostPercent:
		f.Invalid(value.StrVal, "must not be greater than "+strconv.Itoa(mostPercent)+"%")
	}
	return int(percent)
}

func isPlainIP(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4()
}

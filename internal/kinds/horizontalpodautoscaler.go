package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

var autoscalers = define(api.HorizontalPodAutoscalers, Rules[*autoscaler]{
	ShortNames: []string{"hpa"}, Categories: inAll,
	Default:    defaultAutoscaler,
	Validate:   checked(validateAutoscaler),
	Warnings:   autoscalerWarnings,
	CopyStatus: func(to, from *autoscaler) { to.Status = from.Status },
	Columns: columns(
		text("Reference", "What it scales.", func(hpa *autoscaler) string { return hpa.Spec.ScaleTargetRef.Kind + "/" + hpa.Spec.ScaleTargetRef.Name }),
		text("Targets", "Each metric's present value and target.", autoscalerTargets),
		text("MinPods", "The fewest replicas.", func(hpa *autoscaler) string { return fmt.Sprint(ptr.Deref(hpa.Spec.MinReplicas, 1)) }),
		number("MaxPods", "The most replicas.", func(hpa *autoscaler) int32 { return hpa.Spec.MaxReplicas }),
		number("Replicas", "The replicas that it last saw.", func(hpa *autoscaler) int32 { return hpa.Status.CurrentReplicas }),
	),
})

func defaultAutoscaler(hpa *autoscaler) {
	spec := &hpa.Spec
	fill.Nil(&spec.MinReplicas, 1)
	if len(spec.Metrics) == 0 {
		spec.Metrics = []autoscalingv2.MetricSpec{cpuTarget(80)}
	}
	if spec.Behavior == nil {
		return
	}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	asManyAgain := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	defaultScalingRules(&spec.Behavior.ScaleUp, fourPods, asManyAgain)
	defaultScalingRules(&spec.Behavior.ScaleDown, asManyAgain)
	fill.Nil(&spec.Behavior.ScaleUp.StabilizationWindowSeconds, 0)
}

func cpuTarget(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name:   corev1.ResourceCPU,
		Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
	}}
}

func defaultScalingRules(field **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	rules := fill.Nil(field, autoscalingv2.HPAScalingRules{})
	fill.Nil(&rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if rules.Policies == nil {
		rules.Policies = policies
	}
}

func validateAutoscaler(root *check.Field, hpa, _ *autoscaler) {
	f, spec := root.Child("spec"), &hpa.Spec
	check.AtLeast(f.Child("minReplicas"), spec.MinReplicas, 1)
	check.AtLeast(f.Child("maxReplicas"), &spec.MaxReplicas, max(1, ptr.Deref(spec.MinReplicas, 1)))
	target, ref := f.Child("scaleTargetRef"), spec.ScaleTargetRef
	target.Child("kind").RequiredIs(ref.Kind, content.IsPathSegmentName)
	target.Child("name").RequiredIs(ref.Name, content.IsPathSegmentName)
	if version, err := schema.ParseGroupVersion(ref.APIVersion); err != nil || version.Group == "" && ref.Kind != "ReplicationController" {
		target.Child("apiVersion").Invalid(ref.APIVersion, `must have a group and a version, as in "apps/v1"`)
	}
	if ptr.Deref(spec.MinReplicas, 1) == 0 {
		f.Child("metrics").Forbidden("no metric can be read from zero pods, so none would ever be started again")
	}
	for i, metric := range spec.Metrics {
		validateMetric(f.Child("metrics").Index(i), metric)
	}
	if spec.Behavior != nil {
		validateScalingRules(f.Child("behavior").Child("scaleUp"), spec.Behavior.ScaleUp)
		validateScalingRules(f.Child("behavior").Child("scaleDown"), spec.Behavior.ScaleDown)
	}
}

func autoscalerWarnings(hpa *autoscaler) (warnings []string) {
	for i, metric := range hpa.Spec.Metrics {
		for _, source := range metricSources(metric) {
			if !source.isResource() || source.name != "cpu" && source.name != "memory" {
				warnings = append(warnings, fmt.Sprintf("spec.metrics[%d]: skiff measures only cpu and memory; with this metric unknown, the autoscaler never scales down", i))
			}
		}
	}
	return warnings
}

// metricSource is what the five kinds of metric have in common.
type metricSource struct {
	kind   autoscalingv2.MetricSourceType
	name   string
	target autoscalingv2.MetricTarget
}

func (s metricSource) isResource() bool { return strings.HasSuffix(string(s.kind), "Resource") }

func metricSources(metric autoscalingv2.MetricSpec) (sources []metricSource) {
	if s := metric.Object; s != nil {
		sources = append(sources, metricSource{autoscalingv2.ObjectMetricSourceType, s.Metric.Name, s.Target})
	}
	if s := metric.External; s != nil {
		sources = append(sources, metricSource{autoscalingv2.ExternalMetricSourceType, s.Metric.Name, s.Target})
	}
	if s := metric.Pods; s != nil {
		sources = append(sources, metricSource{autoscalingv2.PodsMetricSourceType, s.Metric.Name, s.Target})
	}
	if s := metric.Resource; s != nil {
		sources = append(sources, metricSource{autoscalingv2.ResourceMetricSourceType, string(s.Name), s.Target})
	}
	if s := metric.ContainerResource; s != nil {
		sources = append(sources, metricSource{autoscalingv2.ContainerResourceMetricSourceType, string(s.Name), s.Target})
	}
	return sources
}

// metricField is the name of the field that a metric of this type fills.
func metricField(kind autoscalingv2.MetricSourceType) string {
	return strings.ToLower(string(kind[:1])) + string(kind[1:])
}

func validateMetric(f *check.Field, metric autoscalingv2.MetricSpec) {
	known := []autoscalingv2.MetricSourceType{
		autoscalingv2.ContainerResourceMetricSourceType, autoscalingv2.ExternalMetricSourceType, autoscalingv2.ObjectMetricSourceType,
		autoscalingv2.PodsMetricSourceType, autoscalingv2.ResourceMetricSourceType,
	}
	check.RequiredOneOf(f.Child("type"), metric.Type, known...)
	if !slices.Contains(known, metric.Type) {
		return
	}
	filled := false
	for _, source := range metricSources(metric) {
		if source.kind != metric.Type {
			f.Child(metricField(source.kind)).Forbidden("does not go with type " + string(metric.Type))
			continue
		}
		filled = true
		validateMetricSource(f.Child(metricField(source.kind)), source)
	}
	if !filled {
		f.Child(metricField(metric.Type)).Required("must be set for type " + string(metric.Type))
	}
	if metric.ContainerResource != nil {
		f.Child("containerResource").Child("container").RequiredIs(metric.ContainerResource.Container, check.DNSLabel)
	}
}

func validateMetricSource(f *check.Field, source metricSource) {
	at, target := f.Child("target"), source.target
	if at.Child("type").Present(string(target.Type)) && !slices.Contains([]string{"Utilization", "Value", "AverageValue"}, string(target.Type)) {
		at.Child("type").Invalid(target.Type, "must be Utilization, Value or AverageValue")
	}
	at.Child("value").Positive(target.Value)
	at.Child("averageValue").Positive(target.AverageValue)
	check.AtLeast(at.Child("averageUtilization"), target.AverageUtilization, 1)
	if !source.isResource() {
		f.Child("metric").Child("name").Present(source.name)
		if target.AverageValue == nil && (target.Value == nil || source.kind == autoscalingv2.PodsMetricSourceType) {
			at.Child("averageValue").Required("")
		}
		return
	}
	f.Child("name").Present(source.name)
	switch check.Count(target.AverageUtilization != nil, target.AverageValue != nil) {
	case 0:
		at.Child("averageUtilization").Required("or else averageValue")
	case 2:
		at.Child("averageValue").Forbidden("cannot be set beside averageUtilization")
	}
}

func validateScalingRules(f *check.Field, rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	check.Between(f.Child("stabilizationWindowSeconds"), rules.StabilizationWindowSeconds, 0, 3600)
	check.OptionalOneOf(f.Child("selectPolicy"), rules.SelectPolicy,
		autoscalingv2.DisabledPolicySelect, autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect)
	if rules.Tolerance != nil {
		f.Child("tolerance").NotNegative(*rules.Tolerance)
	}
	if len(rules.Policies) == 0 {
		f.Child("policies").Required("")
	}
	for i, policy := range rules.Policies {
		at := f.Child("policies").Index(i)
		check.OneOf(at.Child("type"), policy.Type, autoscalingv2.PercentScalingPolicy, autoscalingv2.PodsScalingPolicy)
		check.AtLeast(at.Child("value"), &policy.Value, 1)
		check.Between(at.Child("periodSeconds"), &policy.PeriodSeconds, 1, 1800)
	}
}

func autoscalerTargets(hpa *autoscaler) string {
	var texts []string
	for i, metric := range hpa.Spec.Metrics {
		var status autoscalingv2.MetricStatus
		if i < len(hpa.Status.CurrentMetrics) {
			status = hpa.Status.CurrentMetrics[i]
		}
		for _, source := range metricSources(metric) {
			texts = append(texts, metricProgress(source, currentValue(status)))
		}
	}
	if len(texts) > 2 {
		return fmt.Sprintf("%s, %s + %d more...", texts[0], texts[1], len(texts)-2)
	}
	return cmp.Or(strings.Join(texts, ", "), none)
}

func currentValue(status autoscalingv2.MetricStatus) autoscalingv2.MetricValueStatus {
	switch {
	case status.Resource != nil:
		return status.Resource.Current
	case status.ContainerResource != nil:
		return status.ContainerResource.Current
	case status.Pods != nil:
		return status.Pods.Current
	case status.Object != nil:
		return status.Object.Current
	case status.External != nil:
		return status.External.Current
	}
	return autoscalingv2.MetricValueStatus{}
}

func metricProgress(source metricSource, current autoscalingv2.MetricValueStatus) string {
	amount := func(quantity *resource.Quantity) string {
		if quantity == nil {
			return unknown
		}
		return new(*quantity).String()
	}
	percent := func(number *int32) string {
		if number == nil {
			return unknown
		}
		return fmt.Sprintf("%d%%", *number)
	}
	average := amount(current.AverageValue) + "/" + amount(source.target.AverageValue)
	switch averaged := source.target.AverageValue != nil; {
	case source.isResource() && averaged:
		return source.name + ": " + average
	case source.isResource():
		return source.name + ": " + percent(current.AverageUtilization) + "/" + percent(source.target.AverageUtilization)
	case source.kind == autoscalingv2.PodsMetricSourceType:
		return average
	case averaged:
		return average + " (avg)"
	default:
		return amount(current.Value) + "/" + amount(source.target.Value)
	}
}

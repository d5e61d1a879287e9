package kinds

import (
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

type autoscalerV1 = autoscalingv1.HorizontalPodAutoscaler

// autoscaling/v1 knows one metric, CPU utilization. A write through it keeps the others, and the behavior.
var _ = defineAlias(autoscalers,
	api.Define[autoscalerV1](autoscalingv1.SchemeGroupVersion, "HorizontalPodAutoscaler", "horizontalpodautoscalers", api.Namespaced),
	showAutoscaler, storeAutoscaler)

func isCPUTarget(metric autoscalingv2.MetricSpec) bool {
	return metric.Resource != nil && metric.Resource.Name == corev1.ResourceCPU && metric.Resource.Target.AverageUtilization != nil
}

func isCPUReading(metric autoscalingv2.MetricStatus) bool {
	return metric.Resource != nil && metric.Resource.Name == corev1.ResourceCPU
}

func showAutoscaler(hpa *autoscaler) *autoscalerV1 {
	spec, status := &hpa.Spec, &hpa.Status
	shown := &autoscalerV1{
		ObjectMeta: hpa.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(spec.ScaleTargetRef), MinReplicas: spec.MinReplicas, MaxReplicas: spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: status.ObservedGeneration, LastScaleTime: status.LastScaleTime,
			CurrentReplicas: status.CurrentReplicas, DesiredReplicas: status.DesiredReplicas,
		},
	}
	if i := slices.IndexFunc(spec.Metrics, isCPUTarget); i >= 0 {
		shown.Spec.TargetCPUUtilizationPercentage = spec.Metrics[i].Resource.Target.AverageUtilization
	}
	if i := slices.IndexFunc(status.CurrentMetrics, isCPUReading); i >= 0 {
		shown.Status.CurrentCPUUtilizationPercentage = status.CurrentMetrics[i].Resource.Current.AverageUtilization
	}
	return shown
}

func storeAutoscaler(shown *autoscalerV1, old *autoscaler) *autoscaler {
	hpa := &autoscaler{}
	if old != nil {
		hpa = old.DeepCopy()
	}
	hpa.ObjectMeta = shown.ObjectMeta
	spec, status := &hpa.Spec, &hpa.Status
	spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference(shown.Spec.ScaleTargetRef)
	spec.MinReplicas, spec.MaxReplicas = shown.Spec.MinReplicas, shown.Spec.MaxReplicas
	switch i, percent := slices.IndexFunc(spec.Metrics, isCPUTarget), shown.Spec.TargetCPUUtilizationPercentage; {
	case percent == nil:
		spec.Metrics = slices.DeleteFunc(spec.Metrics, isCPUTarget)
	case i >= 0:
		spec.Metrics[i].Resource.Target.AverageUtilization = percent
	default:
		spec.Metrics = append(spec.Metrics, cpuTarget(*percent))
	}
	status.ObservedGeneration, status.LastScaleTime = shown.Status.ObservedGeneration, shown.Status.LastScaleTime
	status.CurrentReplicas, status.DesiredReplicas = shown.Status.CurrentReplicas, shown.Status.DesiredReplicas
	if i, percent := slices.IndexFunc(status.CurrentMetrics, isCPUReading), shown.Status.CurrentCPUUtilizationPercentage; i >= 0 {
		status.CurrentMetrics[i].Resource.Current.AverageUtilization = percent
	} else if percent != nil {
		status.CurrentMetrics = append(status.CurrentMetrics, autoscalingv2.MetricStatus{
			Type:     autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: percent}},
		})
	}
	return hpa
}

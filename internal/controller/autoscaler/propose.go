package autoscaler

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// warmUp is how long after its start an unready pod's CPU use says nothing about the load.
const warmUp = 5 * time.Minute

// metric is a Resource or ContainerResource metric.
type metric struct {
	resource corev1.ResourceName
	// container is empty for the whole pod.
	container string
	target    autoscalingv2.MetricTarget
}

func metricOf(spec autoscalingv2.MetricSpec) (metric, error) {
	switch {
	case spec.Resource != nil:
		return metric{spec.Resource.Name, "", spec.Resource.Target}, nil
	case spec.ContainerResource != nil:
		return metric{spec.ContainerResource.Name, spec.ContainerResource.Container, spec.ContainerResource.Target}, nil
	}
	return metric{}, fmt.Errorf("skiff has no source of %s metrics, only of cpu and memory", spec.Type)
}

func (m metric) String() string {
	name := string(m.resource) + " resource"
	if m.container != "" {
		name = string(m.resource) + " container resource"
	}
	if m.target.AverageUtilization != nil {
		name += " utilization (percentage of request)"
	}
	return name
}

func (m metric) status(current autoscalingv2.MetricValueStatus) autoscalingv2.MetricStatus {
	if m.container != "" {
		return autoscalingv2.MetricStatus{
			Type:              autoscalingv2.ContainerResourceMetricSourceType,
			ContainerResource: &autoscalingv2.ContainerResourceMetricStatus{Name: m.resource, Container: m.container, Current: current},
		}
	}
	return autoscalingv2.MetricStatus{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{Name: m.resource, Current: current}}
}

// load is what some pods use, what they should use, and what they asked for, in thousandths.
type load struct{ pods, used, target, requested float64 }

func (l *load) add(other load) {
	*l = load{l.pods + other.pods, l.used + other.used, l.target + other.target, l.requested + other.requested}
}

func (l load) ratio() float64 { return l.used / l.target }

// tolerance is how far a ratio may fall below one, or rise above it, and cause nothing.
type tolerance struct{ down, up float64 }

// slack keeps an error of rounding from tipping a decision.
const slack = 1e-9

func (t tolerance) covers(ratio float64) bool {
	return 1-t.down-slack <= ratio && ratio <= 1+t.up+slack
}

// propose returns the replicas that would bring the metric to its target, and its present value.
//
// Pods that are starting or have no sample are assumed to argue against the change:
// to be idle when scaling up, and fully used when scaling down.
func (m metric) propose(replicas int32, pods []*corev1.Pod, usage map[string]*metricsv1beta1.PodMetrics, within tolerance, now time.Time) (int32, autoscalingv2.MetricValueStatus, error) {
	var measured, starting, silent load
	var current autoscalingv2.MetricValueStatus
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || podfacts.Finished(pod) {
			continue
		}
		one, err := m.expectOf(pod)
		if err != nil {
			return 0, current, err
		}
		used, sampled := m.usedBy(usage[pod.Name])
		switch {
		case pod.Status.Phase == corev1.PodPending, sampled && m.resource == corev1.ResourceCPU && warmingUp(pod, usage[pod.Name], now):
			starting.add(one)
		case !sampled:
			silent.add(one)
		default:
			one.used = used
			measured.add(one)
		}
	}
	if measured.pods == 0 {
		return 0, current, fmt.Errorf("no ready pod has reported its use of %s", m.resource)
	}
	current.AverageValue = resource.NewMilliQuantity(int64(measured.used/measured.pods), resource.DecimalSI)
	if m.target.AverageUtilization != nil {
		if measured.requested == 0 {
			return 0, current, errors.New("the pods request no " + string(m.resource))
		}
		current.AverageUtilization = new(wholeDown(100 * measured.used / measured.requested))
	}

	assumed, rising := measured, measured.ratio() > 1
	if rising {
		assumed.add(starting)
	} else {
		silent.used = max(silent.target, silent.requested)
	}
	assumed.add(silent)
	proposal := wholeUp(assumed.ratio() * assumed.pods)
	if within.covers(assumed.ratio()) || rising != (assumed.ratio() > 1) || rising != (proposal > replicas) {
		return replicas, current, nil
	}
	return proposal, current, nil
}

func wholeUp(x float64) int32   { return int32(min(math.Ceil(x-slack), math.MaxInt32)) }
func wholeDown(x float64) int32 { return int32(max(0, min(math.Floor(x+slack), math.MaxInt32))) }

// expectOf returns the load of pod, less what it uses.
func (m metric) expectOf(pod *corev1.Pod) (load, error) {
	if m.target.AverageUtilization == nil {
		return load{pods: 1, target: float64(m.target.AverageValue.MilliValue())}, nil
	}
	requested, err := m.requestedBy(pod)
	return load{pods: 1, requested: requested, target: requested * float64(*m.target.AverageUtilization) / 100}, err
}

func (m metric) requestedBy(pod *corev1.Pod) (total float64, err error) {
	if pod.Spec.Resources != nil && m.container == "" {
		if request, has := pod.Spec.Resources.Requests[m.resource]; has {
			return float64(request.MilliValue()), nil
		}
	}
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		lasting := i < len(pod.Spec.Containers) || ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		if !lasting || m.container != "" && m.container != container.Name {
			continue
		}
		request, has := container.Resources.Requests[m.resource]
		if !has {
			return 0, fmt.Errorf("missing request for %s in container %s of Pod %s", m.resource, container.Name, pod.Name)
		}
		total += float64(request.MilliValue())
	}
	return total, nil
}

func (m metric) usedBy(sample *metricsv1beta1.PodMetrics) (total float64, sampled bool) {
	if sample == nil {
		return 0, false
	}
	for _, container := range sample.Containers {
		if used, has := container.Usage[m.resource]; has && (m.container == "" || m.container == container.Name) {
			total, sampled = total+float64(used.MilliValue()), true
		}
	}
	return total, sampled
}

func warmingUp(pod *corev1.Pod, sample *metricsv1beta1.PodMetrics, now time.Time) bool {
	ready := podfacts.Condition(&pod.Status, corev1.PodReady)
	if ready == nil || pod.Status.StartTime == nil {
		return true
	}
	if now.Sub(pod.Status.StartTime.Time) < warmUp {
		return ready.Status != corev1.ConditionTrue || sample.Timestamp.Before(&ready.LastTransitionTime)
	}
	// An older pod that turned unready may be overloaded. One that never was ready is not.
	const firstReport = 30 * time.Second
	return ready.Status != corev1.ConditionTrue && ready.LastTransitionTime.Sub(pod.Status.StartTime.Time) < firstReport
}

package autoscaler

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
)

// decision is one look at one autoscaler, building up its next status.
type decision struct {
	hpa      *autoscaler
	now      time.Time
	status   autoscalingv2.HorizontalPodAutoscalerStatus
	warnings []client.Event
	// why explains desiredReplicas, if that is not currentReplicas.
	why string
}

func newDecision(hpa *autoscaler, now time.Time) *decision {
	d := &decision{hpa: hpa, now: now, status: hpa.Status}
	d.status.Conditions = slices.Clone(d.status.Conditions)
	return d
}

// decide sets the desired replicas, and reports whether it could.
func (d *decision) decide(replicas int32, pods []*corev1.Pod, sample sample, b behavior, past *history) bool {
	spec, status := &d.hpa.Spec, &d.status
	status.CurrentReplicas = replicas
	d.set(autoscalingv2.AbleToScale, true, "SucceededGetScale", "the target's scale was read")
	switch {
	case replicas == 0:
		status.DesiredReplicas, status.CurrentMetrics = 0, nil
		d.set(autoscalingv2.ScalingActive, false, "ScalingDisabled", "the target has been scaled to zero, which turns autoscaling off")
	case replicas > spec.MaxReplicas:
		status.DesiredReplicas, d.why = spec.MaxReplicas, "Current number of replicas above Spec.MaxReplicas"
	case replicas < *spec.MinReplicas:
		status.DesiredReplicas, d.why = *spec.MinReplicas, "Current number of replicas below Spec.MinReplicas"
	default:
		proposal, ok := d.measure(replicas, pods, sample, b.tolerance())
		if !ok {
			return false
		}
		status.DesiredReplicas = d.restrain(replicas, proposal, b, past)
	}
	return true
}

// measure returns the highest proposal of any metric. While one metric is unknown, the
// others may scale up but not down.
func (d *decision) measure(replicas int32, pods []*corev1.Pod, sample sample, within tolerance) (highest int32, ok bool) {
	var leading string
	d.status.CurrentMetrics = make([]autoscalingv2.MetricStatus, len(d.hpa.Spec.Metrics))
	for i, spec := range d.hpa.Spec.Metrics {
		var proposal int32
		var current autoscalingv2.MetricValueStatus
		m, err := metricOf(spec)
		if err == nil {
			err = sample.err
		}
		if err == nil {
			proposal, current, err = m.propose(replicas, pods, sample.usage, within, d.now)
		}
		if err != nil {
			d.warn("FailedGet"+string(spec.Type)+"Metric", err)
			continue
		}
		d.status.CurrentMetrics[i] = m.status(current)
		if leading == "" || proposal > highest {
			highest, leading = proposal, m.String()
		}
	}
	if len(d.warnings) > 0 && highest < replicas {
		d.set(autoscalingv2.ScalingActive, false, d.warnings[0].Reason, "the replica count cannot be computed: "+d.warnings[0].Message)
		return 0, false
	}
	d.set(autoscalingv2.ScalingActive, true, "ValidMetricFound", "the replica count follows "+leading)
	if d.why = "All metrics below target"; highest > replicas {
		d.why = leading + " above target"
	}
	return highest, true
}

// restrain applies the stabilization windows, the policies and the bounds to a proposal.
func (d *decision) restrain(replicas, proposal int32, b behavior, past *history) int32 {
	stable := past.stabilize(b, replicas, proposal, d.now)
	switch {
	case stable > proposal:
		d.set(autoscalingv2.AbleToScale, true, "ScaleDownStabilized", "a recent recommendation was higher than this one, and stands")
	case stable < proposal:
		d.set(autoscalingv2.AbleToScale, true, "ScaleUpStabilized", "a recent recommendation was lower than this one, and stands")
	default:
		d.set(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "no recent recommendation holds back a change")
	}
	limited := func(to int32, reason, bound string) int32 {
		d.set(autoscalingv2.ScalingLimited, true, reason, fmt.Sprintf("the desired replica count is beyond what %s allows", bound))
		return to
	}
	fewest, most := past.reach(b, replicas, d.now)
	switch spec := &d.hpa.Spec; {
	case stable > most && most < spec.MaxReplicas:
		return limited(most, "ScaleUpLimit", "the rate of scaling up")
	case stable > spec.MaxReplicas:
		return limited(spec.MaxReplicas, "TooManyReplicas", "maxReplicas")
	case stable < fewest && fewest > *spec.MinReplicas:
		return limited(fewest, "ScaleDownLimit", "the rate of scaling down")
	case stable < *spec.MinReplicas:
		return limited(*spec.MinReplicas, "TooFewReplicas", "minReplicas")
	}
	d.set(autoscalingv2.ScalingLimited, false, "DesiredWithinRange", "the desired replica count is within range")
	return stable
}

func (d *decision) warn(reason string, err error) {
	d.warnings = append(d.warnings, client.Warning(api.HorizontalPodAutoscalers.Resource, d.hpa, reason, err.Error()))
}

// fail turns a condition false, with an Event to match.
func (d *decision) fail(kind autoscalingv2.HorizontalPodAutoscalerConditionType, reason string, err error) {
	d.warn(reason, err)
	d.set(kind, false, reason, err.Error())
}

func (d *decision) set(kind autoscalingv2.HorizontalPodAutoscalerConditionType, holds bool, reason, message string) {
	i := slices.IndexFunc(d.status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Type == kind })
	if i < 0 {
		i, d.status.Conditions = len(d.status.Conditions), append(d.status.Conditions, autoscalingv2.HorizontalPodAutoscalerCondition{Type: kind})
	}
	condition, status := &d.status.Conditions[i], corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if condition.Status != status {
		condition.LastTransitionTime = metav1.NewTime(d.now)
	}
	condition.Status, condition.Reason, condition.Message = status, reason, message
}

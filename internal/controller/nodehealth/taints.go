package nodehealth

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
)

// conditionTaints says which taint keeps new pods off a node in which condition.
var conditionTaints = []struct {
	kind   corev1.NodeConditionType
	status corev1.ConditionStatus
	key    string
}{
	{corev1.NodeReady, corev1.ConditionFalse, corev1.TaintNodeNotReady},
	{corev1.NodeReady, corev1.ConditionUnknown, corev1.TaintNodeUnreachable},
	{corev1.NodeMemoryPressure, corev1.ConditionTrue, corev1.TaintNodeMemoryPressure},
	{corev1.NodeDiskPressure, corev1.ConditionTrue, corev1.TaintNodeDiskPressure},
	{corev1.NodePIDPressure, corev1.ConditionTrue, corev1.TaintNodePIDPressure},
	{corev1.NodeNetworkUnavailable, corev1.ConditionTrue, corev1.TaintNodeNetworkUnavailable},
}

// reportedConditions are those that only a nodelet can vouch for.
var reportedConditions = []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady}

// unknownConditions returns a silent node's conditions, and whether they differ from its present ones.
func unknownConditions(node *corev1.Node, now time.Time) (conditions []corev1.NodeCondition, changed bool) {
	conditions = slices.Clone(node.Status.Conditions)
	for _, kind := range reportedConditions {
		unknown := corev1.NodeCondition{Type: kind, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(now)}
		switch i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); {
		case i < 0:
			unknown.Reason, unknown.Message = "NodeStatusNeverUpdated", "No nodelet has ever reported on this node."
			unknown.LastHeartbeatTime = node.CreationTimestamp
			conditions, changed = append(conditions, unknown), true
		case conditions[i].Status != corev1.ConditionUnknown:
			unknown.Reason, unknown.Message = "NodeStatusUnknown", "The nodelet has stopped sending heartbeats."
			unknown.LastHeartbeatTime = conditions[i].LastHeartbeatTime
			conditions[i], changed = unknown, true
		}
	}
	return conditions, changed
}

// planTaints returns the taints that a node's state calls for, beside its users' own.
// Unless mayEvict, it adds none that evicts, and withheld says if it would have.
func planTaints(node *corev1.Node, now time.Time, mayEvict bool) (taints []corev1.Taint, withheld bool) {
	var wanted []corev1.Taint
	if node.Spec.Unschedulable {
		wanted = append(wanted, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, rule := range conditionTaints {
		if nodefacts.Status(node, rule.kind) != rule.status {
			continue
		}
		wanted = append(wanted, corev1.Taint{Key: rule.key, Effect: corev1.TaintEffectNoSchedule})
		if rule.kind == corev1.NodeReady {
			wanted = append(wanted, corev1.Taint{Key: rule.key, Effect: corev1.TaintEffectNoExecute})
		}
	}

	taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return managed(t) && !contains(wanted, t) })
	for _, taint := range wanted {
		switch {
		case contains(taints, taint):
		case taint.Effect == corev1.TaintEffectNoExecute && !mayEvict:
			withheld = true
		default:
			taint.TimeAdded = new(metav1.NewTime(now))
			taints = append(taints, taint)
		}
	}
	return taints, withheld
}

// managed reports whether planTaints decides if a node has this taint.
func managed(taint corev1.Taint) bool {
	if taint.Effect != corev1.TaintEffectNoSchedule {
		return taint.Effect == corev1.TaintEffectNoExecute && aboutReadiness(taint)
	}
	for _, rule := range conditionTaints {
		if rule.key == taint.Key {
			return true
		}
	}
	return taint.Key == corev1.TaintNodeUnschedulable
}

func aboutReadiness(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
}

func contains(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return sameTaint(t, taint) })
}

func sameTaint(a, b corev1.Taint) bool { return a.MatchTaint(&b) }

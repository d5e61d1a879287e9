// Package nodefacts answers the questions that several components ask about a node.
package nodefacts

import corev1 "k8s.io/api/core/v1"

// Condition returns the condition of that type, or nil.
func Condition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == kind {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// Status returns the status of a condition. It is empty if the node has none of that type.
func Status(node *corev1.Node, kind corev1.NodeConditionType) corev1.ConditionStatus {
	if condition := Condition(node, kind); condition != nil {
		return condition.Status
	}
	return ""
}

// Ready reports whether the node's Ready condition is True.
func Ready(node *corev1.Node) bool { return Status(node, corev1.NodeReady) == corev1.ConditionTrue }

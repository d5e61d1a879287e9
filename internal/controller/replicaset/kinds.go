package replicaset

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

var replicaSets = kind[*appsv1.ReplicaSet]{
	actor:    "replicaset-controller",
	resource: api.ReplicaSets,
	selector: func(rs *appsv1.ReplicaSet) *metav1.LabelSelector { return rs.Spec.Selector },
	view: func(rs *appsv1.ReplicaSet) set {
		replicas := *rs.Spec.Replicas
		desired, deployed := rs.Annotations[api.AnnotationDesiredReplicas]
		return set{
			replicas: replicas, minReadySeconds: rs.Spec.MinReadySeconds, template: &rs.Spec.Template, status: rs.Status,
			midRollout: deployed && replicas > 0 && desired != strconv.Itoa(int(replicas)),
		}
	},
	withStatus: func(identity metav1.ObjectMeta, status appsv1.ReplicaSetStatus) *appsv1.ReplicaSet {
		return &appsv1.ReplicaSet{ObjectMeta: identity, Status: status}
	},
}

var replicationControllers = kind[*corev1.ReplicationController]{
	actor:    "replication-controller",
	resource: api.ReplicationControllers,
	selector: func(rc *corev1.ReplicationController) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}
	},
	view: func(rc *corev1.ReplicationController) set {
		status := appsv1.ReplicaSetStatus{
			ObservedGeneration: rc.Status.ObservedGeneration, Replicas: rc.Status.Replicas, FullyLabeledReplicas: rc.Status.FullyLabeledReplicas,
			ReadyReplicas: rc.Status.ReadyReplicas, AvailableReplicas: rc.Status.AvailableReplicas,
		}
		for _, c := range rc.Status.Conditions {
			status.Conditions = append(status.Conditions, appsv1.ReplicaSetCondition{
				Type: appsv1.ReplicaSetConditionType(c.Type), Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
			})
		}
		return set{replicas: *rc.Spec.Replicas, minReadySeconds: rc.Spec.MinReadySeconds, template: rc.Spec.Template, status: status}
	},
	withStatus: func(identity metav1.ObjectMeta, status appsv1.ReplicaSetStatus) *corev1.ReplicationController {
		rc := &corev1.ReplicationController{ObjectMeta: identity, Status: corev1.ReplicationControllerStatus{
			ObservedGeneration: status.ObservedGeneration, Replicas: status.Replicas, FullyLabeledReplicas: status.FullyLabeledReplicas,
			ReadyReplicas: status.ReadyReplicas, AvailableReplicas: status.AvailableReplicas,
		}}
		for _, c := range status.Conditions {
			rc.Status.Conditions = append(rc.Status.Conditions, corev1.ReplicationControllerCondition{
				Type: corev1.ReplicationControllerConditionType(c.Type), Status: c.Status, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
			})
		}
		return rc
	},
}

package deployment

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
)

// The reasons of the Progressing condition. kubectl and Helm match on them.
const (
	reasonCreated     = "NewReplicaSetCreated"
	reasonFound       = "FoundNewReplicaSet"
	reasonUpdated     = "ReplicaSetUpdated"
	reasonComplete    = "NewReplicaSetAvailable"
	reasonTimedOut    = "ProgressDeadlineExceeded"
	reasonPaused      = "DeploymentPaused"
	reasonResumed     = "DeploymentResumed"
	reasonCreateError = "ReplicaSetCreateError"
)

// count returns the status without its conditions.
func (r *rollout) count() appsv1.DeploymentStatus {
	status := appsv1.DeploymentStatus{ObservedGeneration: r.Generation, CollisionCount: r.Status.CollisionCount}
	var wanted int64
	for _, m := range r.members {
		wanted += int64(m.size)
		status.Replicas += m.Active
		status.ReadyReplicas += m.Ready
		status.AvailableReplicas += m.Available
		if m.current {
			status.UpdatedReplicas = m.Active
		}
	}
	status.UnavailableReplicas = max(0, int32(min(wanted, math.MaxInt32))-status.AvailableReplicas)
	return status
}

func (r *rollout) complete(status appsv1.DeploymentStatus) bool {
	want := r.goal.replicas
	return status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want
}

// renumbered reports whether the stored status is about an earlier revision.
func (r *rollout) renumbered() bool { return r.revision != r.Annotations[api.AnnotationRevision] }

// status also returns when the rollout will have stalled, if it is under way.
func (r *rollout) status(now time.Time) (status appsv1.DeploymentStatus, deadline time.Time) {
	status = r.count()
	conditions := conditions{slices.Clone(r.Status.Conditions), metav1.NewTime(now)}
	if status.AvailableReplicas >= r.goal.fewest() {
		conditions.set(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		conditions.set(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
	if *r.Spec.ProgressDeadlineSeconds == math.MaxInt32 {
		conditions.remove(appsv1.DeploymentProgressing)
	} else if r.DeletionTimestamp == nil {
		deadline = r.judgeProgress(&conditions, status)
	}
	if failure := r.replicaFailure(); failure != nil {
		conditions.set(appsv1.DeploymentReplicaFailure, failure.Status, failure.Reason, failure.Message)
	} else {
		conditions.remove(appsv1.DeploymentReplicaFailure)
	}
	status.Conditions = conditions.list
	return status, deadline
}

// judgeProgress sets the Progressing condition. Its lastUpdateTime is when the rollout
// last moved, so the deadline survives a change of leader.
func (r *rollout) judgeProgress(conditions *conditions, status appsv1.DeploymentStatus) (deadline time.Time) {
	before := conditions.get(appsv1.DeploymentProgressing)
	set := func(status corev1.ConditionStatus, reason, format string) {
		conditions.set(appsv1.DeploymentProgressing, status, reason, fmt.Sprintf(format, r.current.Name))
	}
	advance := func(reason, format string) {
		set(corev1.ConditionTrue, reason, format)
		conditions.find(appsv1.DeploymentProgressing).LastUpdateTime = conditions.now
	}
	switch {
	case r.Spec.Paused:
		if before.Reason != reasonTimedOut {
			conditions.set(appsv1.DeploymentProgressing, corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
		}
		return time.Time{}
	case r.refusal != "":
		conditions.set(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonCreateError, r.refusal)
		return time.Time{}
	case r.complete(status), before.Reason == reasonComplete && !r.renumbered() && status.Replicas == status.UpdatedReplicas:
		// Once a revision is out, neither scaling nor a pod's failure is a rollout.
		set(corev1.ConditionTrue, reasonComplete, "ReplicaSet %q has successfully progressed.")
		return time.Time{}
	case movedOn(r.Status, status):
		advance(reasonUpdated, "ReplicaSet %q is progressing.")
	case r.renumbered() && r.current.Generation <= 1:
		advance(reasonCreated, "Created new replica set %q")
	case r.renumbered(), before.Reason == "", before.Reason == reasonComplete, before.Reason == reasonCreateError:
		advance(reasonFound, "Found new replica set %q")
	case before.Reason == reasonPaused:
		conditions.set(appsv1.DeploymentProgressing, corev1.ConditionUnknown, reasonResumed, "Deployment is resumed")
	case before.Reason == reasonTimedOut:
		return time.Time{}
	}
	// The stored time has lost its fraction of a second, so one more is allowed.
	lastMoved := conditions.get(appsv1.DeploymentProgressing).LastUpdateTime
	deadline = lastMoved.Add(time.Duration(*r.Spec.ProgressDeadlineSeconds+1) * time.Second)
	if deadline.After(conditions.now.Time) {
		return deadline
	}
	set(corev1.ConditionFalse, reasonTimedOut, "ReplicaSet %q has timed out progressing.")
	return time.Time{}
}

func movedOn(from, to appsv1.DeploymentStatus) bool {
	return to.UpdatedReplicas > from.UpdatedReplicas || to.Replicas-to.UpdatedReplicas < from.Replicas-from.UpdatedReplicas ||
		to.ReadyReplicas > from.ReadyReplicas || to.AvailableReplicas > from.AvailableReplicas
}

// replicaFailure returns that condition of the current set, or else of another.
func (r *rollout) replicaFailure() (failure *appsv1.ReplicaSetCondition) {
	for _, rs := range r.sets {
		for i, condition := range rs.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure && (failure == nil || rs == r.current) {
				failure = &rs.Status.Conditions[i]
			}
		}
	}
	return failure
}

func sameStatus(a, b appsv1.DeploymentStatus) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.Replicas == b.Replicas && a.UpdatedReplicas == b.UpdatedReplicas &&
		a.ReadyReplicas == b.ReadyReplicas && a.AvailableReplicas == b.AvailableReplicas && a.UnavailableReplicas == b.UnavailableReplicas &&
		slices.Equal(a.Conditions, b.Conditions)
}

// conditions is a Deployment's conditions, being brought up to now.
type conditions struct {
	list []appsv1.DeploymentCondition
	now  metav1.Time
}

func (c *conditions) find(kind appsv1.DeploymentConditionType) *appsv1.DeploymentCondition {
	if i := slices.IndexFunc(c.list, func(other appsv1.DeploymentCondition) bool { return other.Type == kind }); i >= 0 {
		return &c.list[i]
	}
	return nil
}

// get returns the zero condition for one that is missing.
func (c *conditions) get(kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	return ptr.Deref(c.find(kind), appsv1.DeploymentCondition{})
}

func (c *conditions) set(kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	if c.find(kind) == nil {
		c.list = append(c.list, appsv1.DeploymentCondition{Type: kind})
	}
	condition := c.find(kind)
	if condition.Status != status {
		condition.Status, condition.LastTransitionTime, condition.LastUpdateTime = status, c.now, c.now
	}
	if condition.Reason != reason || condition.Message != message {
		condition.Reason, condition.Message, condition.LastUpdateTime = reason, message, c.now
	}
}

func (c *conditions) remove(kind appsv1.DeploymentConditionType) {
	c.list = slices.DeleteFunc(c.list, func(other appsv1.DeploymentCondition) bool { return other.Type == kind })
}

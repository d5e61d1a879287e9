// Package replicaset keeps the number of pods of each ReplicaSet and
// ReplicationController at what its spec asks for.
//
// It counts the pods in the cache and creates or deletes the difference. That is exact
// only because the runner shows a pass all that earlier passes wrote.
package replicaset

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

const (
	// maxBurst is the most pods that one pass creates or deletes.
	maxBurst = 500
	// A set whose pods keep dying young, say because a node refuses them, replaces
	// them ever more slowly.
	youth        = time.Minute
	restPerDeath = 20 * time.Millisecond
	longestRest  = 2 * time.Second
)

// set is what a ReplicaSet and a ReplicationController have in common.
type set struct {
	replicas, minReadySeconds int32
	template                  *corev1.PodTemplateSpec
	status                    appsv1.ReplicaSetStatus
	// midRollout is set while a Deployment is about to change replicas again.
	midRollout bool
}

// kind fits one of the two resources to the shared logic.
type kind[O api.Object] struct {
	actor    string
	resource api.Type[O]
	selector func(O) *metav1.LabelSelector
	view     func(O) set
	// withStatus returns an object to send to the status subresource.
	withStatus func(metav1.ObjectMeta, appsv1.ReplicaSetStatus) O
}

type reconciler[O api.Object] struct {
	kind[O]
	sets     client.Table[O]
	siblings owned.Index[O]
	pods     owned.Children[O, *corev1.Pod]
	lull     owned.Lull
	troubles map[api.Key]trouble
}

// trouble is what is remembered of a set whose writes were lately refused.
type trouble struct {
	// burst drops to one at a refusal, and doubles with each pass that meets none.
	burst int
	// reason and message are empty if the last pass met none.
	reason, message string
}

// Register adds the ReplicaSet and ReplicationController controllers.
func Register(r *controller.Runner) {
	register(r, replicaSets)
	register(r, replicationControllers)
}

func register[O api.Object](r *controller.Runner, kind kind[O]) {
	c := &reconciler[O]{kind: kind, sets: client.Watch(r.Cache, kind.resource), lull: owned.Notes[time.Time](r), troubles: owned.Notes[trouble](r)}
	queue := r.Add(kind.actor, c.reconcile)
	controller.For(queue, c.sets)
	c.siblings = owned.IndexOf(r, c.sets)
	c.pods = owned.Track(r, queue, c.sets, client.Watch(r.Cache, api.Pods), kind.selector)
}

func (c *reconciler[O]) reconcile(pass *controller.Pass) {
	owner := c.sets.Get(pass.Key)
	if owned.Absent(owner) {
		delete(c.troubles, pass.Key)
		delete(c.lull, pass.Key)
		return
	}
	pods, settled := c.pods.Claim(pass, owner)
	set := c.view(owner)
	pass.Serves(owner, set.status.ObservedGeneration)
	status := statusOf(pass, set, pods, c.troubles[pass.Key])
	status.ObservedGeneration = owner.GetGeneration()

	if settled && owner.GetDeletionTimestamp() == nil {
		c.resize(pass, owner, set, pods, int(set.replicas-status.Replicas))
	}

	final := status.Replicas == set.replicas && status.AvailableReplicas == set.replicas && !set.midRollout
	if c.lull.Due(pass, !sameStatus(status, set.status), final) {
		pass.Write(client.UpdateStatus(c.resource, c.withStatus(owned.AnyVersion(owner), status)))
	}
}

// resize creates the pods that are missing, or deletes those that are too many.
func (c *reconciler[O]) resize(pass *controller.Pass, owner O, set set, pods []*corev1.Pod, missing int) {
	burst := maxBurst
	if past, troubled := c.troubles[pass.Key]; troubled {
		burst = past.burst
		if c.troubles[pass.Key] = (trouble{burst: 2 * burst}); missing == 0 || 2*burst > maxBurst {
			delete(c.troubles, pass.Key)
		}
	}
	noteRefusal := func(reason string) func(client.Result) {
		return func(result client.Result) {
			if owned.Refused(result.Err) {
				c.troubles[pass.Key] = trouble{1, reason, result.Err.Error()}
			}
		}
	}
	switch {
	case missing > 0:
		done := noteRefusal("FailedCreate")
		for range min(missing, burst) {
			owned.CreatePod(pass, c.resource.Resource, owner, owned.NewPod(c.resource.Resource, owner, set.template)).Done = done
		}
		if excess := diedYoung(pods, pass.Now) - int(set.replicas); excess > 0 {
			pass.Rest = max(pass.Rest, min(time.Duration(excess)*restPerDeath, longestRest))
		}
	case missing < 0:
		active := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !podfacts.Active(pod) })
		if set.replicas > 0 {
			sortForDeletion(active, c.neighbours(owner), set.minReadySeconds, pass.Now)
		}
		done := noteRefusal("FailedDelete")
		for _, pod := range active[:min(-missing, burst)] {
			owned.DeletePod(pass, c.resource.Resource, owner, pod).Done = done
		}
	}
}

func diedYoung(pods []*corev1.Pod, now time.Time) (count int) {
	for _, pod := range pods {
		if podfacts.Finished(pod) && pod.DeletionTimestamp == nil && now.Sub(pod.CreationTimestamp.Time) < youth {
			count++
		}
	}
	return count
}

// neighbours counts, by node, the active pods of the other sets with the same controller.
func (c *reconciler[O]) neighbours(owner O) map[string]int {
	onNode := map[string]int{}
	ref := metav1.GetControllerOfNoCopy(owner)
	if ref == nil {
		return onNode
	}
	for sibling := range c.siblings.Of(&metav1.ObjectMeta{Namespace: owner.GetNamespace(), UID: ref.UID}) {
		if sibling.GetUID() == owner.GetUID() {
			continue
		}
		for pod := range c.pods.Of(sibling) {
			if podfacts.Active(pod) {
				onNode[pod.Spec.NodeName]++
			}
		}
	}
	return onNode
}

func statusOf(pass *controller.Pass, set set, pods []*corev1.Pod, past trouble) appsv1.ReplicaSetStatus {
	var census owned.Census
	var status appsv1.ReplicaSetStatus
	fullLabels := owned.Compile(&metav1.LabelSelector{MatchLabels: set.template.Labels})
	for _, pod := range pods {
		census.Add(pass, pod, set.minReadySeconds)
		if podfacts.Active(pod) && fullLabels.Matches(pod.Labels) {
			status.FullyLabeledReplicas++
		}
	}
	status.Replicas, status.ReadyReplicas, status.AvailableReplicas = census.Active, census.Ready, census.Available

	failing := past.reason != "" && census.Active != set.replicas
	for _, condition := range set.status.Conditions {
		if condition.Type != appsv1.ReplicaSetReplicaFailure {
			status.Conditions = append(status.Conditions, condition)
		} else if failing && condition.Reason == past.reason {
			// The first message stays. Each names another pod, and writing it would prompt the next try.
			status.Conditions, failing = append(status.Conditions, condition), false
		}
	}
	if failing {
		status.Conditions = append(status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
			Reason: past.reason, Message: past.message, LastTransitionTime: metav1.NewTime(pass.Now),
		})
	}
	return status
}

func sameStatus(a, b appsv1.ReplicaSetStatus) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.Replicas == b.Replicas && a.FullyLabeledReplicas == b.FullyLabeledReplicas &&
		a.ReadyReplicas == b.ReadyReplicas && a.AvailableReplicas == b.AvailableReplicas && slices.Equal(a.Conditions, b.Conditions)
}

package check

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
)

// Inspected are the resources whose changes must come with their Object.
var Inspected = []*api.Resource{
	api.Pods.Resource, api.Nodes.Resource, api.Services.Resource, api.ReplicaSets.Resource, api.Deployments.Resource,
	api.StatefulSets.Resource, api.DaemonSets.Resource, api.Jobs.Resource,
}

// state is the inspected objects at one version: the last change to each, by resource and UID.
type state map[string]map[types.UID]Change

// replay yields each change to an inspected object, with the object as it was before, after
// applying the change to s.
func (s state) replay(changes []Change) iter.Seq2[Change, api.Object] {
	return func(yield func(Change, api.Object) bool) {
		for _, change := range changes {
			if change.Object == nil {
				continue
			}
			if s[change.Resource] == nil {
				s[change.Resource] = map[types.UID]Change{}
			}
			objects, uid := s[change.Resource], change.Object.GetUID()
			before := objects[uid].Object
			if objects[uid] = change; change.Deleted {
				delete(objects, uid)
			}
			if !yield(change, before) {
				return
			}
		}
	}
}

// all returns a resource's objects in order of key.
func all[T api.Object](s state, resource api.Type[T]) (objects []T) {
	for _, change := range slices.SortedFunc(maps.Values(s[resource.Name]), func(a, b Change) int { return a.Key.Compare(b.Key) }) {
		objects = append(objects, change.Object.(T))
	}
	return objects
}

// activePods returns the pods that the owner controls, and that are neither finished nor being deleted.
func (s state) activePods(owner types.UID) (pods []*corev1.Pod) {
	for _, change := range s[api.Pods.Name] {
		if pod := change.Object.(*corev1.Pod); ownerOf(pod).UID == owner && podfacts.Active(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func ownerOf(obj metav1.Object) metav1.OwnerReference {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return *ref
	}
	return metav1.OwnerReference{}
}

// destination is the node that a DaemonSet's pod is on, or is meant for.
func destination(pod *corev1.Pod) string {
	if a := pod.Spec.Affinity; pod.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) > 0 && len(term.MatchFields[0].Values) > 0 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

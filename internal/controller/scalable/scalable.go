// Package scalable reads the workloads that have a scale subresource, whatever their kind.
package scalable

import (
	"fmt"
	"iter"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/controller/owned"
)

// Workload is an object with a number of replicas.
type Workload struct {
	api.Object
	Resource *api.Resource
	Replicas int32
	Selector *metav1.LabelSelector
}

// Workloads finds them in a runner's cache.
type Workloads struct {
	cache     *client.Cache
	resources map[schema.GroupKind]*api.Resource
	sets      owned.Index[*appsv1.ReplicaSet]
	pods      owned.Index[*corev1.Pod]
}

// Watch adds the workloads and their pods to the runner's cache.
func Watch(r *controller.Runner) Workloads {
	sets := client.Watch(r.Cache, api.ReplicaSets)
	w := Workloads{r.Cache, map[schema.GroupKind]*api.Resource{}, owned.IndexOf(r, sets), owned.IndexOf(r, client.Watch(r.Cache, api.Pods))}
	for _, resource := range []*api.Resource{
		sets.Resource, client.Watch(r.Cache, api.Deployments).Resource,
		client.Watch(r.Cache, api.StatefulSets).Resource, client.Watch(r.Cache, api.ReplicationControllers).Resource,
	} {
		w.resources[resource.GroupKind()] = resource
	}
	return w
}

// Find returns the workload that a reference names, or why there is none.
func (w Workloads) Find(apiVersion, kind string, key api.Key) (Workload, error) {
	groupKind := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	resource := w.resources[groupKind]
	if resource == nil {
		return Workload{}, fmt.Errorf("%s is not a Deployment, ReplicaSet, StatefulSet or ReplicationController", groupKind)
	}
	switch obj := w.cache.Lookup(resource.Name, key).(type) {
	case *appsv1.Deployment:
		return Workload{obj, resource, *obj.Spec.Replicas, obj.Spec.Selector}, nil
	case *appsv1.ReplicaSet:
		return Workload{obj, resource, *obj.Spec.Replicas, obj.Spec.Selector}, nil
	case *appsv1.StatefulSet:
		return Workload{obj, resource, *obj.Spec.Replicas, obj.Spec.Selector}, nil
	case *corev1.ReplicationController:
		return Workload{obj, resource, *obj.Spec.Replicas, &metav1.LabelSelector{MatchLabels: obj.Spec.Selector}}, nil
	}
	return Workload{}, apierrors.NewNotFound(resource.GroupResource(), key.Name)
}

// Behind returns the workload that a controller reference leads to. For a
// Deployment's ReplicaSet, that is the Deployment.
func (w Workloads) Behind(namespace string, ref *metav1.OwnerReference) (Workload, error) {
	workload, err := w.Find(ref.APIVersion, ref.Kind, api.Key{Namespace: namespace, Name: ref.Name})
	if err != nil {
		return workload, err
	}
	if workload.GetUID() != ref.UID {
		return Workload{}, apierrors.NewNotFound(workload.Resource.GroupResource(), ref.Name)
	}
	if above := metav1.GetControllerOfNoCopy(workload); above != nil && ref.Kind == api.ReplicaSets.Kind && above.Kind == api.Deployments.Kind {
		return w.Behind(namespace, above)
	}
	return workload, nil
}

// PodsOf yields the pods that workload controls, itself or through ReplicaSets.
func (w Workloads) PodsOf(workload Workload) iter.Seq[*corev1.Pod] {
	if workload.Resource != api.Deployments.Resource {
		return w.pods.Of(workload)
	}
	return func(yield func(*corev1.Pod) bool) {
		for rs := range w.sets.Of(workload) {
			for pod := range w.pods.Of(rs) {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

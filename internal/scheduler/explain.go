package scheduler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
)

// Explanation is what the scheduler would make of a pod in the cluster as it is now.
type Explanation struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Node is the one that the pod is bound to, if any.
	Node string `json:"node,omitempty"`
	// Held says why the scheduler leaves an unbound pod alone, if it does.
	Held string `json:"held,omitempty"`
	placement.Explanation
}

// Explain builds a scheduler's model from a snapshot of the cluster, and asks it about one pod.
func Explain(ctx context.Context, cluster *client.Client, key api.Key) (Explanation, error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	cache := client.NewCache(cluster)
	model := New(cache).model
	cache.Start(ctx)
	if err := cache.Reach(ctx, 0); err != nil {
		return Explanation{}, err
	}
	pod := client.Watch(cache, api.Pods).Get(key)
	if pod == nil {
		return Explanation{}, apierrors.NewNotFound(api.Pods.GroupResource(), key.Name)
	}
	x := Explanation{Namespace: key.Namespace, Pod: key.Name, Node: pod.Spec.NodeName}
	if podfacts.Finished(pod) { // the model has no use for these
		pod = pod.DeepCopy()
		pod.Status.Phase = corev1.PodPending
		model.SetPod(pod)
		x.Held = "it has finished"
	} else if x.Node == "" {
		x.Held = whyNotOurs(pod)
	}
	for other := range model.Unbound() {
		if whyNotOurs(other.Object) == "" {
			model.Nominate(other, other.Object.Status.NominatedNodeName)
		}
	}
	x.Explanation = model.Explain(model.Pod(pod.UID))
	return x, nil
}

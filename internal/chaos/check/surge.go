package check

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
)

// surges checks that a Deployment's ReplicaSets together stay within its replicas and maxSurge.
type surges struct {
	// resized holds the Deployments that have been scaled, paused or given another strategy.
	// They are not judged, since a change of size does not wait for old pods to go.
	resized map[types.UID]bool
	// late holds the pods whose creation was on its way when their ReplicaSet shrank. The
	// rollout could not know of them, and their ReplicaSet's allowance bounds them.
	late map[types.UID]bool
}

// exceeded takes in a change that has led to now. If that is a pod too many, it says how, with proof.
func (s surges) exceeded(now state, change Change, old api.Object) (excess string, proof []Event) {
	if before, ok := old.(*appsv1.Deployment); ok {
		was, is := before.Spec, change.Object.(*appsv1.Deployment).Spec
		if is.Paused || !ptr.Equal(was.Replicas, is.Replicas) || !equality.Semantic.DeepEqual(was.Strategy, is.Strategy) {
			s.resized[before.UID] = true
		}
	}
	pod, isPod := change.Object.(*corev1.Pod)
	if !isPod || !change.Created || change.Lease == "" {
		return "", nil
	}
	set, inSet := now[api.ReplicaSets.Name][ownerOf(pod).UID].Object.(*appsv1.ReplicaSet)
	if !inSet {
		return "", nil
	}
	d, deployed := now[api.Deployments.Name][ownerOf(set).UID].Object.(*appsv1.Deployment)
	if !deployed || s.resized[d.UID] {
		return "", nil
	}
	if len(now.activePods(set.UID)) > int(ptr.Deref(set.Spec.Replicas, 1)) {
		s.late[pod.UID] = true
		return "", nil
	}
	total := 0
	for uid, last := range now[api.ReplicaSets.Name] {
		if ownerOf(last.Object).UID != d.UID {
			continue
		}
		if pods := len(slices.DeleteFunc(now.activePods(uid), func(p *corev1.Pod) bool { return s.late[p.UID] })); pods > 0 {
			total += pods
			proof = append(proof, last.event("last wrote %s, which has %d pods", last.Key.Name, pods))
		}
	}
	if most := mostPods(d); total > most {
		return fmt.Sprintf("Deployment %s had %d pods where its replicas and surge allowed %d", d.Name, total, most), append(proof, change.event("created %s", pod.Name))
	}
	return "", nil
}

func mostPods(d *appsv1.Deployment) int {
	replicas, surge := int(ptr.Deref(d.Spec.Replicas, 1)), 0
	if rolling := d.Spec.Strategy.RollingUpdate; rolling != nil {
		surge, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	}
	return replicas + surge
}

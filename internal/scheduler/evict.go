package scheduler

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/scheduler/placement"
)

// evict marks a victim as disrupted, so that its owner can tell this from a failure of
// its own, and then deletes it.
func (t *tenure) evict(victim *placement.Pod, preemptor *entry, node string) {
	pod := victim.Object
	if waiting := t.entries[pod.UID]; waiting != nil && !waiting.binding {
		// It only holds the room while it waits for volumes, and can look elsewhere.
		t.model.Release(victim)
		t.retry(waiting)
		return
	}
	t.model.Doom(victim)
	succeeded := func(result client.Result) bool {
		if result.Err != nil && !apierrors.IsNotFound(result.Err) {
			t.model.Spare(victim)
			t.backOff(preemptor, "preempt "+api.KeyOf(pod).String(), result.Err, func() { t.retry(preemptor) })
		}
		return result.Err == nil
	}
	t.write(preemptor, markDisrupted(pod), func(result client.Result) {
		if !succeeded(result) {
			return
		}
		t.write(preemptor, client.Delete(api.Pods.Name, pod, nil), func(result client.Result) {
			if succeeded(result) {
				victimsTotal.Inc()
				t.tell(client.Normal(api.Pods.Resource, pod, "Preempted", fmt.Sprintf("Preempted by pod %s on node %s", preemptor.Object.UID, node)))
			}
		})
	})
}

// markDisrupted is a patch, because the rest of a running pod's status is its nodelet's.
func markDisrupted(pod *corev1.Pod) client.Write {
	patch, _ := json.Marshal(map[string]corev1.PodStatus{"status": {Conditions: []corev1.PodCondition{{ // these types always encode
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(), ObservedGeneration: pod.Generation,
		Reason: corev1.PodReasonPreemptionByScheduler, Message: name + ": preempting to accommodate a higher priority pod",
	}}}})
	write := client.Patch(api.Pods.Name, pod, types.StrategicMergePatchType, patch)
	write.Subresource = "status"
	return write
}

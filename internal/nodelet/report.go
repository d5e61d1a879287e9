package nodelet

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/podfacts"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/controller"
	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
)

// reportPod writes a pod's status, and completes its deletion once it has stopped. Both
// writes are conditional, so one whose outcome is unknown can simply be made again.
func (n *Nodelet) reportPod(pass *controller.Pass) {
	p := n.pods[types.UID(pass.Key.Name)]
	if p == nil || p.gone {
		return
	}
	obj := p.Object
	deletable := p.Stopped() && obj.DeletionTimestamp != nil && ptr.Deref(obj.DeletionGracePeriodSeconds, 1) > 0
	// How a server ended matters to nobody once it is gone. How a task ended does.
	unmourned := deletable && len(obj.Finalizers) == 0 && obj.Spec.RestartPolicy == corev1.RestartPolicyAlways
	if !unmourned && p.reported != api.VersionOf(obj) {
		if status := p.status(pass); status.Phase != obj.Status.Phase || !sameEncoding(&status, &obj.Status) {
			advances := p.advances
			step := pass.Write(client.UpdateStatus(api.Pods, &corev1.Pod{ObjectMeta: client.Identity(obj), Status: status}))
			step.Actor, step.Done = source, func(result client.Result) {
				if result.Err == nil && p.advances == advances {
					p.reported = result.Version
				}
				if deletable {
					n.reporting.Add(p.key)
				}
			}
			return
		}
	}
	if deletable {
		pass.Write(client.Delete(api.Pods.Name, obj, &metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})).Actor = source
	}
}

// status is the lifecycle's, except that a pod does not turn Ready while its node is not:
// the node lifecycle controller would only turn it back.
func (p *pod) status(pass *controller.Pass) corev1.PodStatus {
	status := lifecycle.Status(&p.Pod, pass.Now)
	if p.node.ready() {
		return status
	}
	was, is := podfacts.Condition(&p.Object.Status, corev1.PodReady), podfacts.Condition(&status, corev1.PodReady)
	if was != nil && is != nil && is.Status == corev1.ConditionTrue {
		*is = *was
	}
	return status
}
